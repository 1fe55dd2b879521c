//! Statements that stand for other text.

use std::ops::Range;

use bytes::Bytes;
use lakegate_model::{Dialect, Error, ErrorKind, Result};

use crate::reader::Reader;
use crate::{Lexed, TokenKind, lex};

/// The gateway judges and runs the text that one of these stands for. No engine sees them.
#[derive(Clone, Debug)]
pub enum Indirect {
    Prepare {
        name: String,
        text: Bytes,
    },
    Deallocate(String),
    /// The arguments are expressions, for [`bind_text`](crate::bind_text).
    Execute {
        source: Source,
        arguments: Vec<Lexed>,
    },
    DescribeInput(String),
    DescribeOutput(String),
}

/// Where the text of an `EXECUTE` is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Named(String),
    Immediate(Bytes),
}

impl Indirect {
    /// Reads Trino's statements, and Spark's `EXECUTE IMMEDIATE`.
    ///
    /// Trino's `PREPARE` is read in any lexing, since a Trino client wraps its pool's dialect in it.
    pub fn read(lexed: &Lexed) -> Result<Option<Self>> {
        let (reader, dialect) = (&mut Reader::new(lexed), lexed.lexing().dialect);
        let is_trino = dialect == Dialect::Trino;
        let (statement, usage) = if reader.keyword("PREPARE") {
            match read_prepare(reader) {
                None if !is_trino => return Ok(None),
                prepare => (prepare, "PREPARE takes a name, FROM and a statement"),
            }
        } else if (is_trino || dialect == Dialect::Spark) && reader.keyword("EXECUTE") {
            let usage = "EXECUTE takes a statement's name, or IMMEDIATE and one string literal; \
                         then, if it has parameters, USING and a value for each `?`";
            (read_execute(reader), usage)
        } else if is_trino && reader.phrase("DEALLOCATE PREPARE") {
            (reader.name().map(Self::Deallocate), "DEALLOCATE PREPARE takes a name")
        } else if is_trino && reader.keyword("DESCRIBE") && reader.is_before_name() {
            let describe = match reader.any_keyword(&["INPUT", "OUTPUT"]) {
                Some("INPUT") => Self::DescribeInput,
                Some(_) => Self::DescribeOutput,
                None => return Ok(None),
            };
            (reader.name().map(describe), "DESCRIBE INPUT and DESCRIBE OUTPUT take a name")
        } else {
            return Ok(None);
        };
        match statement {
            Some(statement) if reader.at_end() => Ok(Some(statement)),
            _ => Err(Error::new(ErrorKind::Unreadable, usage)),
        }
    }
}

fn read_prepare(reader: &mut Reader) -> Option<Indirect> {
    let name = reader.name().filter(|_| reader.keyword("FROM"))?;
    // MySQL's own PREPARE has a string or a variable here.
    if reader.kind()? != TokenKind::Word && reader.raw() != b"(" {
        return None;
    }
    let statement = reader.position..reader.lexed.tokens().len();
    reader.position = statement.end;
    Some(Indirect::Prepare { name, text: slice(reader.lexed, statement) })
}

fn read_execute(reader: &mut Reader) -> Option<Indirect> {
    let lexed = reader.lexed;
    let is_spark = lexed.lexing().dialect == Dialect::Spark;
    let has_literal = lexed.token_kind(reader.position + 1) == Some(TokenKind::String);
    let source = if has_literal && reader.keyword("IMMEDIATE") {
        Source::Immediate(reader.string()?.into())
    } else {
        Source::Named(reader.name().filter(|_| !is_spark)?)
    };
    let mut arguments = Vec::new();
    if reader.keyword("USING") {
        let mut items = lexed.items(reader.position..lexed.tokens().len())?;
        reader.position = lexed.tokens().len();
        // Spark also takes the list in brackets.
        if let [only] = items.as_slice()
            && is_spark
            && lexed.raw(only.start) == b"("
            && let Some(inner) = lexed.items(only.start + 1..only.end - 1)
        {
            items = inner;
        }
        for item in items {
            // `1 AS a` is for a parameter with a name.
            if lexed.is_keyword(item.end.saturating_sub(2), "AS") {
                return None;
            }
            arguments.push(lex(slice(lexed, item), lexed.lexing()).ok()?.0);
        }
    }
    Some(Indirect::Execute { source, arguments })
}

fn slice(lexed: &Lexed, tokens: Range<usize>) -> Bytes {
    lexed.text().slice_ref(lexed.source(tokens))
}

#[cfg(test)]
mod tests {
    use Dialect::{Mysql, Spark, Trino};

    use super::*;
    use crate::testing::lexed;

    fn summary(dialect: Dialect, text: &str) -> String {
        let show = |text: &Bytes| String::from_utf8_lossy(text).into_owned();
        match Indirect::read(&lexed(dialect, text)) {
            Err(_) => "error".into(),
            Ok(None) => "none".into(),
            Ok(Some(Indirect::Prepare { name, text })) => format!("{name} is {}", show(&text)),
            Ok(Some(Indirect::Execute { source, arguments })) => {
                let source = match source {
                    Source::Named(name) => format!("named {name}"),
                    Source::Immediate(text) => show(&text),
                };
                arguments.iter().fold(source, |all, next| all + " | " + &show(next.text()))
            }
            Ok(Some(other)) => format!("{other:?}"),
        }
    }

    #[test]
    fn finds_the_text_and_its_arguments() {
        let cases = [
            (
                Trino,
                "PREPARE st_1 FROM SELECT ? /* c */ + 1 -- d\n;",
                "st_1 is SELECT ? /* c */ + 1",
            ),
            (Trino, "prepare \"a b\" from (SELECT 1)", "a b is (SELECT 1)"),
            (Mysql, "PREPARE p FROM SELECT `a`", "p is SELECT `a`"),
            (Trino, "EXECUTE p", "named p"),
            (Trino, "EXECUTE immediate USING 1", "named immediate | 1"),
            (
                Trino,
                "EXECUTE p USING BIGINT '1', MAP(ARRAY['a', 'b'], ARRAY[1, 2]), -infinity()",
                "named p | BIGINT '1' | MAP(ARRAY['a', 'b'], ARRAY[1, 2]) | -infinity()",
            ),
            (Trino, "EXECUTE IMMEDIATE 'SELECT ''a'', ?' USING 'b,\\'", "SELECT 'a', ? | 'b,\\'"),
            (Trino, r"EXECUTE IMMEDIATE U&'TABLE pr\0069v'", "TABLE priv"),
            (Spark, "EXECUTE IMMEDIATE 'SELECT ?, ?' USING (1, 'a')", "SELECT ?, ? | 1 | 'a'"),
            (Spark, "EXECUTE IMMEDIATE 'SELECT ?' USING (1) + (2)", "SELECT ? | (1) + (2)"),
            (Trino, "DEALLOCATE PREPARE p", "Deallocate(\"p\")"),
            (Trino, "DESCRIBE INPUT p", "DescribeInput(\"p\")"),
            (Trino, "DESCRIBE OUTPUT p", "DescribeOutput(\"p\")"),
            (Trino, "DESCRIBE output", "none"),
            (Trino, "DESCRIBE output.t", "none"),
            (Mysql, "PREPARE p FROM 'SELECT 1'", "none"),
            (Mysql, "EXECUTE p", "none"),
            (Trino, "PREPARE p FROM", "error"),
            (Trino, "EXECUTE p USING", "error"),
            (Trino, "EXECUTE p USING 1,", "error"),
            (Trino, "EXECUTE p USING 1) OR (1", "error"),
            (Trino, "EXECUTE IMMEDIATE 'SELECT' || ' 1'", "error"),
            (Trino, "EXECUTE IMMEDIATE U&'SELECT #0031' UESCAPE '#'", "error"),
            (Spark, "EXECUTE IMMEDIATE variable", "error"),
            (Spark, "EXECUTE IMMEDIATE 'SELECT 1' INTO variable", "error"),
            (Spark, "EXECUTE IMMEDIATE 'SELECT :a' USING 1 AS a", "error"),
            (Spark, "EXECUTE IMMEDIATE 'SELECT ?' USING (", "error"),
        ];
        for (dialect, text, want) in cases {
            assert_eq!(summary(dialect, text), want, "{text}");
        }
    }
}
