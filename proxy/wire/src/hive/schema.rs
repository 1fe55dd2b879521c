//! `TTableSchema`, to and from a [`Schema`].

use std::collections::BTreeMap;

use bytes::{BufMut, Bytes, BytesMut};
use lakegate_model::{Column, DataType, Encoding, Schema};

use super::TypeId;
use super::thrift::{Input, Tag, Thrift, structs};
use crate::reader::Decoded;

const PRECISION: &str = "precision";
const SCALE: &str = "scale";
const LENGTH: &str = "characterMaximumLength";

/// A result's columns, still encoded, so that an engine's own description can be passed on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSchema(Bytes);

impl TableSchema {
    pub fn of(schema: &Schema) -> Self {
        if let Some((Encoding::HiveColumns, native)) = &schema.native {
            return Self(native.clone());
        }
        let describe = |(position, column): (i32, &Column)| ColumnDesc {
            name: column.name.clone(),
            type_desc: HiveType::of(&column.data_type).describe(),
            position,
        };
        let mut out = BytesMut::new();
        Columns { columns: (1..).zip(&schema.columns).map(describe).collect() }.write(&mut out);
        Self(out.freeze())
    }

    /// The protocol does not tell how fine a timestamp is: Spark's have 6 digits, Hive's 9.
    pub fn to_schema(&self, timestamp_precision: u8) -> Decoded<Schema> {
        let column = |ColumnDesc { name, type_desc, .. }| {
            Column::new(name, HiveType::read(type_desc).data_type(timestamp_precision))
        };
        let columns = Columns::read(&mut Input::new(&self.0))?.columns;
        let native = Some((Encoding::HiveColumns, Bytes::copy_from_slice(&self.0)));
        Ok(Schema { columns: columns.into_iter().map(column).collect(), native })
    }
}

impl Thrift for TableSchema {
    const TAG: Tag = Tag::Struct;

    fn read(input: &mut Input) -> Decoded<Self> {
        input.capture(|input| input.skip(Tag::Struct)).map(|(bytes, ())| Self(bytes))
    }

    fn write(&self, out: &mut BytesMut) {
        out.put_slice(&self.0);
    }
}

/// A column's type, as Hive tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HiveType {
    pub id: TypeId,
    /// A decimal's precision, or the most characters of a `CHAR` or `VARCHAR`.
    pub size: Option<u32>,
    pub scale: Option<u32>,
}

impl HiveType {
    /// What Hive has no type for, or only a narrower one, is a string.
    pub fn of(data_type: &DataType) -> Self {
        let plain = |id| Self { id, size: None, scale: None };
        let sized = |id, size| Self { size: Some(size), ..plain(id) };
        let decimal =
            |precision, scale| Self { scale: Some(scale), ..sized(TypeId::DECIMAL, precision) };
        match *data_type {
            DataType::Null => plain(TypeId::NULL),
            DataType::Boolean => plain(TypeId::BOOLEAN),
            DataType::TinyInt => plain(TypeId::TINYINT),
            DataType::SmallInt => plain(TypeId::SMALLINT),
            DataType::Integer => plain(TypeId::INT),
            DataType::BigInt => plain(TypeId::BIGINT),
            DataType::UnsignedBigInt => decimal(20, 0),
            DataType::Real => plain(TypeId::FLOAT),
            DataType::Double => plain(TypeId::DOUBLE),
            DataType::Decimal { precision: precision @ 1..=38, scale } => {
                decimal(precision.into(), scale.into())
            }
            DataType::Char { length: length @ 1..=255 } => sized(TypeId::CHAR, length),
            DataType::Varchar { length: Some(length @ 1..=65_535) } => {
                sized(TypeId::VARCHAR, length)
            }
            DataType::Binary => plain(TypeId::BINARY),
            DataType::Date => plain(TypeId::DATE),
            DataType::Timestamp { precision: ..=9 } => plain(TypeId::TIMESTAMP),
            _ => plain(TypeId::STRING),
        }
    }

    fn data_type(self, timestamp_precision: u8) -> DataType {
        let digits = |digits: Option<u32>| digits.and_then(|digits| digits.try_into().ok());
        let other = |name: &str| DataType::Other(name.into());
        match self.id {
            TypeId::NULL => DataType::Null,
            TypeId::BOOLEAN => DataType::Boolean,
            TypeId::TINYINT => DataType::TinyInt,
            TypeId::SMALLINT => DataType::SmallInt,
            TypeId::INT => DataType::Integer,
            TypeId::BIGINT => DataType::BigInt,
            TypeId::FLOAT => DataType::Real,
            TypeId::DOUBLE => DataType::Double,
            TypeId::DECIMAL => match (digits(self.size), digits(self.scale)) {
                (Some(precision), Some(scale)) => DataType::Decimal { precision, scale },
                _ => other("decimal"),
            },
            TypeId::CHAR => self.size.map_or(DataType::TEXT, |length| DataType::Char { length }),
            TypeId::STRING | TypeId::VARCHAR => DataType::Varchar { length: self.size },
            TypeId::BINARY => DataType::Binary,
            TypeId::DATE => DataType::Date,
            TypeId::TIMESTAMP => DataType::Timestamp { precision: timestamp_precision },
            TypeId::TIMESTAMP_LOCAL_TZ => other("timestamp with local time zone"),
            TypeId::INTERVAL_YEAR_MONTH => other("interval year to month"),
            TypeId::INTERVAL_DAY_TIME => other("interval day to second"),
            TypeId::ARRAY => other("array"),
            TypeId::MAP => other("map"),
            TypeId::STRUCT => other("struct"),
            TypeId::UNION => other("uniontype"),
            _ => other("user_defined"),
        }
    }

    /// Engines describe even nested types by one primitive entry, and send their values as text.
    fn read(description: TypeDesc) -> Self {
        let Some(entry) = description.types.into_iter().next().and_then(|it| it.primitive) else {
            return Self { id: TypeId::USER_DEFINED, size: None, scale: None };
        };
        let qualifiers = entry.qualifiers.unwrap_or_default().qualifiers;
        let number = |name| u32::try_from(qualifiers.get(name)?.number?).ok();
        Self { id: entry.id, size: number(PRECISION).or(number(LENGTH)), scale: number(SCALE) }
    }

    fn describe(self) -> TypeDesc {
        let size = if self.id == TypeId::DECIMAL { PRECISION } else { LENGTH };
        let qualifier = |(name, number): (&str, Option<u32>)| {
            Some((name.to_owned(), TypeQualifierValue { number: Some(number? as i32) }))
        };
        let qualifiers = [(size, self.size), (SCALE, self.scale)].into_iter().filter_map(qualifier);
        let qualifiers = self.size.map(|_| TypeQualifiers { qualifiers: qualifiers.collect() });
        let primitive = Some(PrimitiveTypeEntry { id: self.id, qualifiers });
        TypeDesc { types: vec![TypeEntry { primitive }] }
    }
}

structs! {
    struct Columns {
        1 columns: Vec<ColumnDesc>,
    }

    struct ColumnDesc {
        1 name: String,
        2 type_desc: TypeDesc,
        3 position: i32,
    }

    struct TypeDesc {
        1 types: Vec<TypeEntry>,
    }

    struct TypeEntry {
        1 primitive: Option<PrimitiveTypeEntry>,
    }

    struct PrimitiveTypeEntry {
        1 id: TypeId,
        2 qualifiers: Option<TypeQualifiers>,
    }

    struct TypeQualifiers {
        1 qualifiers: BTreeMap<String, TypeQualifierValue>,
    }

    struct TypeQualifierValue {
        1 number: Option<i32>,
    }
}
