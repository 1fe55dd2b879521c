use std::fmt;

use bytes::Bytes;

use crate::Encoding;

/// The columns of a result, or the parameters of a prepared statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// The engine's own description, for a frontend that speaks the same protocol to pass on.
    pub native: Option<(Encoding, Bytes)>,
}

impl FromIterator<Column> for Schema {
    fn from_iter<I: IntoIterator<Item = Column>>(columns: I) -> Self {
        Self { columns: columns.into_iter().collect(), native: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
}

impl Column {
    /// A column that may hold NULL.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true }
    }
}

/// A column's logical type, whatever its encoding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    UnsignedBigInt,
    Real,
    Double,
    Decimal { precision: u8, scale: u8 },
    Char { length: u32 },
    Varchar { length: Option<u32> },
    Binary,
    Date,
    Time { precision: u8 },
    Timestamp { precision: u8 },
    Json,
    /// Any other type, under the engine's name for it. Its values travel as text.
    Other(String),
}

impl DataType {
    pub const TEXT: Self = Self::Varchar { length: None };
}

/// The standard SQL spelling, which is also what plugins see.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("unknown"),
            Self::Boolean => f.write_str("boolean"),
            Self::TinyInt => f.write_str("tinyint"),
            Self::SmallInt => f.write_str("smallint"),
            Self::Integer => f.write_str("integer"),
            Self::BigInt => f.write_str("bigint"),
            Self::UnsignedBigInt => f.write_str("decimal(20,0)"),
            Self::Real => f.write_str("real"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Char { length } => write!(f, "char({length})"),
            Self::Varchar { length: Some(length) } => write!(f, "varchar({length})"),
            Self::Varchar { length: None } => f.write_str("varchar"),
            Self::Binary => f.write_str("varbinary"),
            Self::Date => f.write_str("date"),
            Self::Time { precision } => write!(f, "time({precision})"),
            Self::Timestamp { precision } => write!(f, "timestamp({precision})"),
            Self::Json => f.write_str("json"),
            Self::Other(name) => f.write_str(name),
        }
    }
}
