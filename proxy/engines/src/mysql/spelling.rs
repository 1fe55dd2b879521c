//! SQL of the driver's own.
//!
//! It must mean the same under any `sql_mode` and character set, since it is what puts those back
//! after a statement has set one that the gateway refuses.

use lakegate_model::{Dialect, Result, Value};
use lakegate_sql::Lexing;

use super::Family;
use crate::config::invalid;

/// Overrides `sql_select_limit`.
pub const NO_LIMIT: &str = "LIMIT 2147483647";

impl Family {
    pub(super) fn literal(self, value: &Value) -> Result<String> {
        let Value::Text(text) = value else { return Lexing::new(Dialect::Mysql).literal(value) };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " _,.:+-=/".contains(c);
        match self {
            // Under EMPTY_STRING_IS_NULL, '' is not a string.
            Self::Mysql if text.is_empty() || !text.chars().all(is_plain) => {
                Ok(format!("_utf8mb4 X'{}'", hex::encode(text)))
            }
            Self::Mysql => Ok(format!("_utf8mb4'{text}'")),
            Self::Doris if text.contains('\\') => {
                Err(invalid("a name or setting with a backslash cannot be sent to this engine"))
            }
            Self::Doris => Lexing::new(Dialect::Mysql).literal(value),
        }
    }

    /// Selects `expression` as UTF-8 that `character_set_results` leaves alone. Doris has no other.
    pub(super) fn utf8(self, expression: &str) -> String {
        match self {
            Self::Mysql => format!("CAST(CONVERT({expression} USING utf8mb4) AS BINARY)"),
            Self::Doris => expression.to_owned(),
        }
    }
}

/// A cell of the driver's own queries, unless it is NULL.
pub fn text(cell: &Value) -> Option<String> {
    match cell {
        Value::Null => None,
        Value::Binary(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        Value::Boolean(truth) => Some(u8::from(*truth).to_string()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Unsigned(number) => Some(number.to_string()),
        Value::Double(number) => Some(number.to_string()),
        Value::Decimal(text)
        | Value::Date(text)
        | Value::Time(text)
        | Value::Timestamp(text)
        | Value::Text(text) => Some(text.clone()),
    }
}
