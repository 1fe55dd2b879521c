//! What must be done to a Hive client's text before it is lexed.

use std::collections::BTreeMap;

use bytes::Bytes;
use lakegate_model::{Error, ErrorKind, Result};
use memchr::{memchr, memmem};

use crate::lexing::Backslash;
use crate::{Lexing, lex};

/// Bounds the copy. The caller holds the result to its own limit on a statement's size.
const MAX_GROWTH: usize = 64 << 20;

/// Replaces `${x}`, `${hivevar:x}` and `${hiveconf:x}` with `variables["x"]`, in strings too, as
/// Spark does. Where Spark would drop an unset one or read the server's environment, this refuses.
/// A value is not searched for further variables.
pub fn substitute(text: Bytes, variables: &BTreeMap<String, String>) -> Result<Bytes> {
    let (mut output, mut copied, mut searched) = (Vec::new(), 0, 0);
    while let Some(offset) = memmem::find(&text[searched..], b"${") {
        let (start, name) = (searched + offset, searched + offset + 2);
        let is_in_name = |byte: &&u8| **byte != b'}' && !byte.is_ascii_whitespace();
        searched = name + text[name..].iter().take_while(is_in_name).count();
        if text.get(searched) != Some(&b'}') {
            continue;
        }
        output.extend_from_slice(&text[copied..start]);
        let value = look_up(&String::from_utf8_lossy(&text[name..searched]), variables)?;
        output.extend_from_slice(value.as_bytes());
        copied = searched + 1;
        if output.len() > copied + MAX_GROWTH {
            let message = format!("variables add over {MAX_GROWTH} bytes to the statement");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
    }
    if copied == 0 {
        return Ok(text);
    }
    output.extend_from_slice(&text[copied..]);
    Ok(output.into())
}

fn look_up<'a>(reference: &str, variables: &'a BTreeMap<String, String>) -> Result<&'a str> {
    let name = match reference.split_once(':') {
        None => reference,
        Some(("hivevar" | "hiveconf", name)) => name,
        Some(_) => {
            let message =
                format!("${{{reference:.64}}} is refused: a variable is the session's own");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    variables.get(name).map(String::as_str).ok_or_else(|| {
        let message = format!("the variable {name:.64} is not set; use SET hivevar:name=value");
        Error::new(ErrorKind::Invalid, message)
    })
}

/// Hive's drivers put parameters into the text, with `\'` for a quote. This refuses text in which
/// that rule and the engine's would end a string in different places.
pub fn splits_alike(text: &Bytes, lexing: Lexing) -> Result<()> {
    if lexing.backslash_escapes() || memchr(b'\\', text).is_none() {
        return Ok(());
    }
    let escaping = Lexing { backslash: Backslash::Escapes, ..lexing };
    let mut rest = Some(text.clone());
    while let Some(text) = rest {
        rest = match (lex(text.clone(), lexing), lex(text, escaping)) {
            (Ok((plain, rest)), Ok((escaped, _))) if plain.tokens() == escaped.tokens() => rest,
            (Err(error), Err(_)) => return Err(error),
            _ => {
                let message = format!(
                    "a backslash before a quote escapes it to a Hive driver, but not to the {} \
                     engine; write a quote as '', and end no string with a backslash",
                    lexing.dialect
                );
                return Err(Error::new(ErrorKind::Unreadable, message));
            }
        };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use lakegate_model::Dialect::{Mysql, Spark, Sqlite, Trino};

    use super::*;

    #[test]
    fn only_the_sessions_own_variables_are_replaced() {
        let variables = [("a", "emp"), ("b.c", "${a}")];
        let variables = BTreeMap::from(variables.map(|(name, value)| (name.into(), value.into())));
        let cases = [
            ("${a} '${hivevar:a}'${hiveconf:a}.", Ok("emp 'emp'emp.")),
            ("${b.c}", Ok("${a}")),
            ("$a ${ a} $${a} ${a", Ok("$a ${ a} $emp ${a")),
            ("pr${unset}iv", Err(ErrorKind::Invalid)),
            ("${}", Err(ErrorKind::Invalid)),
            ("${env:a}", Err(ErrorKind::Unsupported)),
            ("${system:a}", Err(ErrorKind::Unsupported)),
        ];
        for (text, want) in cases {
            let got = substitute(text.into(), &variables).map_err(|error| error.kind);
            assert_eq!(got, want.map(Bytes::from), "{text}");
        }
    }

    #[test]
    fn substitution_is_bounded() {
        let variables = BTreeMap::from([("a".to_owned(), "x".repeat(1 << 20))]);
        let error = substitute("${a}".repeat(100_000).into(), &variables).unwrap_err();
        assert_eq!(error.kind, ErrorKind::TooLarge);
    }

    #[test]
    fn text_that_two_rules_split_differently_is_refused() {
        let cases = [
            (Trino, r"SELECT 'a''b', '\d+', 'c\\', 1 -- \'", true),
            (Trino, r"SELECT 'a\' OR 1 = 1 --'", false),
            (Trino, r"SELECT 'o\'clock'", false),
            (Trino, r"SELECT '\' OR true --' LIKE a ESCAPE '\'", false),
            (Sqlite, r"SELECT 1; SELECT 'a\'; DROP TABLE t --'", false),
            (Mysql, r"SELECT 'o\'clock'", true),
            (Spark, r"SELECT 'o\'clock'", true),
        ];
        for (dialect, text, want) in cases {
            assert_eq!(splits_alike(&text.into(), Lexing::new(dialect)).is_ok(), want, "{text}");
        }
    }
}
