//! Puts parameters into a statement's text, for an engine or a protocol that cannot carry them apart.

use bytes::Bytes;
use lakegate_model::{Error, ErrorKind, Result, Value};

use crate::rewrite::{Author, respell};
use crate::{Lexed, Lexing, TokenKind, lex};

pub fn parameter_count(lexed: &Lexed) -> usize {
    parameters(lexed).count()
}

/// Replaces each `?` with an expression, which is re-spelled if it was lexed under other rules.
pub fn bind_text(lexed: &Lexed, arguments: &[Lexed]) -> Result<Bytes> {
    let operands = arguments.iter().map(|argument| Operand::of_text(argument, lexed.lexing()));
    bind(lexed, &operands.collect::<Result<Vec<_>>>()?)
}

/// Replaces each `?` with a literal in the statement's own lexing.
pub fn bind_values(lexed: &Lexed, values: &[Value]) -> Result<Bytes> {
    let operands = values.iter().map(|value| Operand::of_value(value, lexed.lexing()));
    bind(lexed, &operands.collect::<Result<Vec<_>>>()?)
}

fn parameters(lexed: &Lexed) -> impl Iterator<Item = usize> {
    (0..lexed.tokens().len()).filter(|&at| lexed.token_kind(at) == Some(TokenKind::Parameter))
}

fn bind(lexed: &Lexed, operands: &[Operand]) -> Result<Bytes> {
    let (wanted, given) = (parameter_count(lexed), operands.len());
    if wanted != given {
        let message = format!("the statement has {wanted} parameters, but {given} were given");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let text = lexed.text();
    let mut output = Vec::with_capacity(text.len());
    let (mut copied, mut tokens) = (0, lexed.tokens().len());
    for (at, operand) in parameters(lexed).zip(operands) {
        let (start, end) = (lexed.tokens()[at].start as usize, lexed.tokens()[at].end as usize);
        output.extend_from_slice(&text[copied..start]);
        // A blank after MySQL's `--` would make it a comment.
        if output.last().is_some_and(|last| !b" (,=-".contains(last)) {
            output.push(b' ');
        }
        tokens += operand.write(lexed, at, &mut output) - 1;
        if text.get(end).is_some_and(|next| !b" ),".contains(next)) {
            output.push(b' ');
        }
        copied = end;
    }
    output.extend_from_slice(&text[copied..]);
    let output = Bytes::from(output);
    // The proof that no value has run into the text around it.
    match lex(output.clone(), lexed.lexing()) {
        Ok((bound, None)) if bound.tokens().len() == tokens => Ok(output),
        _ => Err(Error::new(ErrorKind::Invalid, "a parameter would change the text around it")),
    }
}

/// One whole expression, in the statement's lexing.
struct Operand {
    expression: Lexed,
    /// Its value, if that could be a number of rows.
    count: Option<u64>,
}

impl Operand {
    fn of_value(value: &Value, lexing: Lexing) -> Result<Self> {
        // Drivers for loosely typed languages send a limit as any of these.
        let count = match value {
            Value::Double(number) => number.to_string().parse().ok(),
            Value::Text(digits) | Value::Decimal(digits) => digits.parse().ok(),
            _ => None,
        };
        Ok(Self { expression: lex(lexing.literal(value)?.into(), lexing)?.0, count })
    }

    fn of_text(argument: &Lexed, lexing: Lexing) -> Result<Self> {
        let all = 0..argument.tokens().len();
        if argument.items(all.clone()).is_none_or(|items| items.len() > 1)
            || parameter_count(argument) > 0
        {
            let message = "a parameter's value must be one expression, with no `?` of its own";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let value = typed_value(argument);
        if argument.lexing().spells_like(lexing) {
            let count = match value {
                Some(Value::Integer(number)) => number.try_into().ok(),
                _ => None,
            };
            return Ok(Self { expression: argument.clone(), count });
        }
        if let Some(value) = value {
            return Self::of_value(&value, lexing);
        }
        let text = respell(argument, all, lexing, Author::Client)?;
        Ok(Self { expression: lex(text.into(), lexing)?.0, count: None })
    }

    /// Writes what takes the place of the parameter at `at`. Returns how many tokens that is.
    fn write(&self, statement: &Lexed, at: usize, output: &mut Vec<u8>) -> usize {
        if let Some(count) = self.count.filter(|_| counts_rows(statement, at)) {
            output.extend_from_slice(count.to_string().as_bytes());
            return 1;
        }
        let tokens = self.expression.tokens().len();
        let text = self.expression.source(0..tokens);
        // Brackets are the rule. But `ESCAPE` and `INTERVAL` take only a bare literal, which is
        // safe unless it has a string beside it to be joined with.
        let could_join = |neighbour| {
            matches!(
                statement.token_kind(neighbour),
                Some(TokenKind::String | TokenKind::Parameter)
            )
        };
        let is_literal = self.expression.token_kind(0).is_some_and(TokenKind::is_literal)
            || ["NULL", "TRUE", "FALSE"].iter().any(|word| self.expression.is_keyword(0, word));
        if tokens == 1 && is_literal && !could_join(at.wrapping_sub(1)) && !could_join(at + 1) {
            output.extend_from_slice(text);
            return 1;
        }
        output.extend([b"(", text, b")"].concat());
        tokens + 2
    }
}

/// Whether only plain digits may stand here.
fn counts_rows(statement: &Lexed, at: usize) -> bool {
    let follows = |distance, word| statement.is_keyword(at.wrapping_sub(distance), word);
    ["LIMIT", "OFFSET", "FIRST", "NEXT"].into_iter().any(|word| follows(1, word))
        || follows(3, "LIMIT") && statement.raw(at - 1) == b","
}

/// The value of a literal such as `BIGINT '1'`, which is how Trino's drivers write parameters.
fn typed_value(argument: &Lexed) -> Option<Value> {
    if argument.tokens().len() != 2 {
        return None;
    }
    let text = String::from_utf8(argument.string(1)?.into_owned()).ok()?;
    Some(match argument.name(0)?.to_ascii_uppercase().as_str() {
        "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" => Value::Integer(text.parse().ok()?),
        "REAL" | "DOUBLE" => Value::Double(text.parse().ok()?),
        "BOOLEAN" => Value::Boolean(text.parse().ok()?),
        "DECIMAL" => Value::Decimal(text),
        "DATE" => Value::Date(text),
        "TIME" => Value::Time(text),
        "TIMESTAMP" => Value::Timestamp(text),
        "CHAR" | "VARCHAR" | "UUID" | "JSON" => Value::Text(text),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use lakegate_model::Dialect::{Mysql, Spark, Sqlite, Trino};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::testing::{every_lexing, lexed, lexed_in, seeded};

    fn shown(bound: Result<Bytes>) -> String {
        bound.map_or_else(|error| error.message, |text| String::from_utf8_lossy(&text).into_owned())
    }

    #[test]
    fn values_become_literals() {
        let cases = [
            (Trino, "SELECT '?', ? -- ?", vec![r"a'\".into()], r"SELECT '?', 'a''\' -- ?"),
            (Spark, "SELECT ?", vec!["'${a}".into()], r"SELECT '\'$\{a}'"),
            (Mysql, "SELECT 1--?, 2-?", vec![1.into(), (-1).into()], "SELECT 1--1, 2-(-1)"),
            (Mysql, "SELECT ?'alias'", vec!["a".into()], "SELECT ('a') 'alias'"),
            (Spark, "SELECT r?FROM t", vec!["a".into()], "SELECT r 'a' FROM t"),
            (Trino, "a=? LIMIT ?", vec!["5".into(), Value::Double(5.0)], "a='5' LIMIT 5"),
            (Sqlite, "LIMIT ?, ?", vec!["1".into(), "2".into()], "LIMIT 1, 2"),
            (Trino, "?", vec![Value::Date("2024-01-31".into())], "(DATE '2024-01-31')"),
            (Trino, "?, ?", vec![Value::Null], "the statement has 2 parameters, but 1 were given"),
        ];
        for (dialect, text, values, want) in cases {
            assert_eq!(shown(bind_values(&lexed(dialect, text), &values)), want, "{text}");
        }
    }

    #[test]
    fn a_trino_argument_stays_one_operand_in_any_dialect() {
        let refusal = "a parameter's value must be one expression, with no `?` of its own";
        let cases = [
            (Trino, "a AND ?", "true OR true -- c", "a AND (true OR true)"),
            (Trino, "a LIKE b ESCAPE ?", r"'\'", r"a LIKE b ESCAPE '\'"),
            (Trino, "a = ?", "BIGINT '5'", "a = (BIGINT '5')"),
            (Trino, "FETCH FIRST ? ROWS ONLY", "BIGINT '5'", "FETCH FIRST 5 ROWS ONLY"),
            (Mysql, "a = ? AND b", r"'x\'", r"a = 'x\\' AND b"),
            (Mysql, "a = ?", "DOUBLE '1.5'", "a = 1.5e0"),
            (Sqlite, "a = ?", "DATE '2024-01-31'", "a = '2024-01-31'"),
            (Spark, "a = ?", "DECIMAL '-1.50'", "a = (-1.50)"),
            (Spark, "a = ?", "CAST(NULL AS BIGINT)", "a = (CAST(NULL AS BIGINT))"),
            (Trino, "f(?)", "1, 2", refusal),
            (Trino, "f(?)", "1) OR (1", refusal),
            (Trino, "f(?)", "?", refusal),
            (Trino, "f(?)", "", refusal),
        ];
        for (dialect, text, argument, want) in cases {
            let bound = bind_text(&lexed(dialect, text), &[lexed(Trino, argument)]);
            assert_eq!(shown(bound), want, "{argument}");
        }
    }

    const AWKWARD: &str = r#"['"`\\$\{\}\[\]?%_ua0é😀;#/*\n\r ,)-]{0,10}"#;

    fn any_value() -> impl Strategy<Value = Value> {
        prop_oneof![
            6 => AWKWARD.prop_map(Value::Text),
            1 => AWKWARD.prop_map(Value::Timestamp),
            1 => AWKWARD.prop_map(|text| Value::Binary(text.into())),
            1 => any::<i64>().prop_map(Value::Integer),
            1 => any::<u64>().prop_map(Value::Unsigned),
            1 => (-1e30..1e30).prop_map(Value::Double),
            1 => "-?[0-9]{0,3}\\.[0-9]{1,3}".prop_map(Value::Decimal),
        ]
    }

    /// Walks both texts: each token but `?` must be there unchanged, and for `?` just its value.
    fn assert_only_parameters_changed(statement: &Lexed, bound: Bytes, values: &[Value]) {
        let (bound, rest) = lex(bound, statement.lexing()).unwrap();
        let (mut at, mut values) = (0, values.iter());
        for token in 0..statement.tokens().len() {
            if statement.raw(token) != b"?" {
                assert_eq!(bound.raw(at), statement.raw(token));
                at += 1;
                continue;
            }
            let is_bracketed = bound.raw(at) == b"(";
            let last = (at..at + 4).find(|&last| !is_bracketed || bound.raw(last) == b")").unwrap();
            if let Some(Value::Text(text) | Value::Timestamp(text)) = values.next() {
                let string = bound.string(last - usize::from(is_bracketed));
                assert_eq!(string.as_deref(), Some(text.as_bytes()));
            }
            at = last + 1;
        }
        assert_eq!((at, rest), (bound.tokens().len(), None));
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn no_value_changes_the_statement_around_it(
            lexing in select(every_lexing()),
            before in select(vec!["", "a", "x", "r", "N", "U&", "1-", "1 ", "'s'", "/* c */", "a/"]),
            between in select(vec!["", " ", ",", "-", "*", "-- c\n"]),
            after in select(vec!["", "a", "e1", "'s'", ".a", "-1", "/2", "{a}"]),
            values in [any_value(), any_value()],
        ) {
            let text = format!("SELECT {before}?{between}?{after} FROM t WHERE b = 'c'");
            let statement = lexed_in(lexing, &text);
            prop_assume!(parameter_count(&statement) == 2);
            let bound = bind_values(&statement, &values).unwrap();
            assert_only_parameters_changed(&statement, bound, &values);

            let trino = Lexing::new(Trino);
            let arguments = values.each_ref().map(|it| lexed_in(trino, &trino.literal(it).unwrap()));
            let bound = bind_text(&statement, &arguments).unwrap();
            assert_only_parameters_changed(&statement, bound, &values);
        }
    }
}
