use bytes::Bytes;

/// One SQL value: a parameter, a setting, or a cell of a small result. Bulk rows are [`Chunk`]s.
///
/// [`Chunk`]: crate::Chunk
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Unsigned(u64),
    Double(f64),
    /// Decimals and times are exact text, so no digit is lost on the way.
    Decimal(String),
    Date(String),
    Time(String),
    Timestamp(String),
    Text(String),
    Binary(Bytes),
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}
