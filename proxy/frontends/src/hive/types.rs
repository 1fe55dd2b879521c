//! Column types, as `java.sql.Types` and JDBC's metadata tell them.

use lakegate_model::DataType;
use lakegate_wire::hive::{HiveType, TypeId};

/// A type that results can have.
#[derive(Clone, Copy)]
pub(super) struct JdbcType {
    pub name: &'static str,
    /// From `java.sql.Types`.
    pub code: i64,
    /// The most digits or characters.
    pub size: Option<i64>,
    pub is_numeric: bool,
}

/// In the order of their codes, as JDBC asks.
pub(super) const TYPES: [(TypeId, JdbcType); 15] = [
    (TypeId::TINYINT, number("TINYINT", -6, 3)),
    (TypeId::BIGINT, number("BIGINT", -5, 19)),
    (TypeId::BINARY, other("BINARY", -2, None)),
    (TypeId::NULL, other("VOID", 0, None)),
    (TypeId::CHAR, other("CHAR", 1, Some(255))),
    (TypeId::DECIMAL, number("DECIMAL", 3, 38)),
    (TypeId::INT, number("INT", 4, 10)),
    (TypeId::SMALLINT, number("SMALLINT", 5, 5)),
    (TypeId::FLOAT, number("FLOAT", 6, 7)),
    (TypeId::DOUBLE, number("DOUBLE", 8, 15)),
    (TypeId::STRING, STRING),
    (TypeId::VARCHAR, other("VARCHAR", 12, Some(65_535))),
    (TypeId::BOOLEAN, other("BOOLEAN", 16, None)),
    (TypeId::DATE, other("DATE", 91, Some(10))),
    (TypeId::TIMESTAMP, other("TIMESTAMP", 93, Some(29))),
];

const STRING: JdbcType = other("STRING", 12, Some(i32::MAX as i64));

/// How Spark's and Hive's catalogs begin to spell a nested type, which their results keep.
const NESTED: [(&str, i64); 3] = [("array<", 2003), ("map<", 2000), ("struct<", 2002)];

const fn number(name: &'static str, code: i64, digits: i64) -> JdbcType {
    JdbcType { name, code, size: Some(digits), is_numeric: true }
}

const fn other(name: &'static str, code: i64, size: Option<i64>) -> JdbcType {
    JdbcType { name, code, size, is_numeric: false }
}

/// A table's column, with the type that it has in a result.
pub(super) struct ColumnType {
    pub base: JdbcType,
    /// With its size, such as `DECIMAL(38,10)`.
    pub name: String,
    pub scale: Option<i64>,
}

impl ColumnType {
    pub fn of(data_type: &DataType, spelling: &str) -> Self {
        if let Some(&(_, code)) = NESTED.iter().find(|(start, _)| spelling.starts_with(start)) {
            return Self { base: other("", code, None), name: spelling.into(), scale: None };
        }
        let HiveType { id, size, scale } = HiveType::of(data_type);
        let mut base = TYPES.iter().find(|(known, _)| *known == id).map_or(STRING, |it| it.1);
        base.size = size.map(i64::from).or(base.size);
        let name = match (size, scale) {
            (Some(precision), Some(scale)) => format!("{}({precision},{scale})", base.name),
            (Some(length), None) => format!("{}({length})", base.name),
            (None, _) => base.name.into(),
        };
        let scale = match (id, data_type) {
            (TypeId::TIMESTAMP, DataType::Timestamp { precision }) => Some((*precision).into()),
            (TypeId::TINYINT | TypeId::SMALLINT | TypeId::INT | TypeId::BIGINT, _) => Some(0),
            _ => scale.map(i64::from),
        };
        Self { base, name, scale }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_listed_with_the_type_of_its_values() {
        let cases = [
            ("int(11)", ("INT", 4, Some(10), Some(0))),
            ("bigint unsigned", ("DECIMAL(20,0)", 3, Some(20), Some(0))),
            ("decimal(38,10)", ("DECIMAL(38,10)", 3, Some(38), Some(10))),
            ("decimal(65,30)", ("STRING", 12, STRING.size, None)),
            ("varchar(20)", ("VARCHAR(20)", 12, Some(20), None)),
            ("datetime(6)", ("TIMESTAMP", 93, Some(29), Some(6))),
            ("timestamp(12)", ("STRING", 12, STRING.size, None)),
            ("array(integer)", ("STRING", 12, STRING.size, None)),
            ("array<int>", ("array<int>", 2003, None, None)),
        ];
        for (spelling, want) in cases {
            let got = ColumnType::of(&DataType::parse(spelling), spelling);
            assert_eq!((&*got.name, got.base.code, got.base.size, got.scale), want, "{spelling}");
        }
    }
}
