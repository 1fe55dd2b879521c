//! `ColumnDefinition41`, to and from a [`Schema`].

use bytes::{BufMut, Bytes, BytesMut};
use lakegate_model::{Column, DataType, Encoding, Schema};
use mysql_common::collations::{Collation, CollationId};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::{self, *};

use super::binary::Layout;
use super::frame::write_packet;
use crate::reader::{Decoded, Put, Reader};

/// `utf8mb4_general_ci`, which every server and client knows.
pub const UTF8MB4: u8 = 45;
const BINARY: u16 = 63;
/// The `decimals` of a number whose point floats.
const NOT_FIXED: u8 = 31;
const LONGEST_VARCHAR: u32 = 16_383;

/// What follows a definition's names: a length, which is always 12, and the type.
const TYPE_LENGTH: usize = 13;

/// Whether definitions have MariaDB's extra field, which tells JSON from text, for example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metadata {
    #[default]
    Standard,
    Extended,
}

/// The names of a collation's character set and of itself.
pub fn collation_names(id: u16) -> Option<(&'static str, &'static str)> {
    collation(id).map(|collation| (collation.charset, collation.collation))
}

fn collation(id: u16) -> Option<Collation<'static>> {
    let id = CollationId::from(id);
    (id != CollationId::UNKNOWN_COLLATION_ID).then(|| id.into())
}

/// Writes the payload that starts a result.
pub fn write_column_count(out: &mut BytesMut, schema: &Schema) {
    out.put_lenenc(schema.columns.len() as u64);
}

/// Writes a packet for each column: the engine's own, where it speaks MySQL.
pub fn write_columns(out: &mut BytesMut, sequence: &mut u8, schema: &Schema, metadata: Metadata) {
    let Some(packets) = native(schema) else {
        for column in &schema.columns {
            write_packet(out, sequence, |out| write_definition(out, "", column, metadata));
        }
        return;
    };
    // A native schema has been read once already, so each of its definitions splits.
    for parts in definitions(packets).flat_map(Parts::of) {
        write_packet(out, sequence, |out| {
            out.put_slice(parts.names);
            match (metadata, parts.extension) {
                (Metadata::Standard, _) => {}
                (Metadata::Extended, []) => out.put_u8(0),
                (Metadata::Extended, extension) => out.put_slice(extension),
            }
            out.put_slice(parts.format);
        });
    }
}

/// Writes the definitions that answer `COM_FIELD_LIST`. Each ends with a default value, here NULL.
pub fn write_field_list<'a>(
    out: &mut BytesMut,
    sequence: &mut u8,
    table: &str,
    columns: impl IntoIterator<Item = &'a Column>,
    metadata: Metadata,
) {
    for column in columns {
        write_packet(out, sequence, |out| {
            write_definition(out, table, column, metadata);
            out.put_u8(0xfb);
        });
    }
}

/// Reads a run of definition packets, and keeps a copy. Binary rows have the same as text ones.
pub(super) fn read_schema(packets: &[u8]) -> Decoded<Schema> {
    let column = |payload: &[u8]| {
        let (name, format) = read_definition(payload)?;
        Ok(Column {
            name: String::from_utf8_lossy(name).into_owned(),
            data_type: format.data_type(),
            nullable: !format.flags.contains(ColumnFlags::NOT_NULL_FLAG),
        })
    };
    let columns = definitions(packets).map(column).collect::<Decoded<_>>()?;
    Ok(Schema { columns, native: Some((Encoding::MysqlText, Bytes::copy_from_slice(packets))) })
}

/// The layout of each column in binary rows, under the definitions that [`write_columns`] gives.
pub(super) fn layouts(schema: &Schema) -> Decoded<Vec<Layout>> {
    match native(schema) {
        Some(packets) => {
            definitions(packets).map(|it| Ok(read_definition(it)?.1.layout())).collect()
        }
        None => Ok(schema.columns.iter().map(|it| Format::of(&it.data_type).layout()).collect()),
    }
}

pub(super) fn native(schema: &Schema) -> Option<&[u8]> {
    match &schema.native {
        Some((Encoding::MysqlText, packets)) => Some(packets),
        _ => None,
    }
}

/// The payloads of a run of definition packets, each of which is one frame.
fn definitions(mut packets: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (&[low, middle, high, _sequence], rest) = packets.split_first_chunk()?;
        let payload;
        (payload, packets) =
            rest.split_at_checked(u32::from_le_bytes([low, middle, high, 0]) as usize)?;
        Some(payload)
    })
}

/// A definition, cut where [`Metadata::Extended`] has its extra field.
struct Parts<'a> {
    names: &'a [u8],
    /// The column's own, among `names`.
    name: &'a [u8],
    /// With its length. Empty if the engine sent none.
    extension: &'a [u8],
    format: &'a [u8],
}

impl<'a> Parts<'a> {
    fn of(payload: &'a [u8]) -> Decoded<Self> {
        let mut reader = Reader::new(payload, "a column definition");
        // The catalog, the schema, and the table's alias and name.
        for _ in 0..4 {
            reader.lenenc_bytes()?;
        }
        let (name, _original_name) = (reader.lenenc_bytes()?, reader.lenenc_bytes()?);
        let (names, rest) = payload.split_at(payload.len() - reader.rest().len());
        // A standard definition goes on with 12 and that many bytes.
        let is_extended = rest.len() > TYPE_LENGTH
            && reader.lenenc_bytes().is_ok()
            && reader.rest().len() == TYPE_LENGTH
            && reader.rest().first() == Some(&12);
        let (extension, format) =
            rest.split_at(if is_extended { rest.len() - TYPE_LENGTH } else { 0 });
        Ok(Self { names, name, extension, format })
    }
}

fn read_definition(payload: &[u8]) -> Decoded<(&[u8], Format)> {
    let Parts { name, format, .. } = Parts::of(payload)?;
    let mut reader = Reader::new(format, "a column definition");
    reader.lenenc()?;
    let format = Format {
        collation: reader.u16()?,
        length: reader.u32()?,
        column_type: reader.u8()?,
        flags: ColumnFlags::from_bits_retain(reader.u16()?),
        decimals: reader.u8()?,
    };
    Ok((name, format))
}

fn write_definition(out: &mut BytesMut, table: &str, column: &Column, metadata: Metadata) {
    let mut format = Format::of(&column.data_type);
    format.flags.set(ColumnFlags::NOT_NULL_FLAG, !column.nullable);
    for name in ["def", "", table, table, &column.name, &column.name] {
        out.put_lenenc_bytes(name.as_bytes());
    }
    if metadata == Metadata::Extended {
        out.put_u8(0);
    }
    // The length of what follows.
    out.put_u8(12);
    out.put_u16_le(format.collation);
    out.put_u32_le(format.length);
    out.put_u8(format.column_type);
    out.put_u16_le(format.flags.bits());
    out.put_u8(format.decimals);
    out.put_u16(0);
}

/// A column's type, as MySQL tells it.
struct Format {
    collation: u16,
    /// The most bytes that a value takes as text.
    length: u32,
    column_type: u8,
    flags: ColumnFlags,
    decimals: u8,
}

impl Format {
    fn of(data_type: &DataType) -> Self {
        let plain = |column_type: ColumnType, length, decimals| Self {
            collation: BINARY,
            length,
            column_type: column_type as u8,
            flags: ColumnFlags::BINARY_FLAG,
            decimals,
        };
        let text = |column_type, characters: u32| Self {
            collation: UTF8MB4.into(),
            flags: ColumnFlags::empty(),
            ..plain(column_type, characters.saturating_mul(4), 0)
        };
        let time = |column_type, whole: u32, precision: u8| {
            plain(column_type, whole + u32::from(precision + precision.min(1)), precision)
        };
        let flagged = |format: Self, flag| Self { flags: format.flags | flag, ..format };
        match *data_type {
            DataType::Null => plain(MYSQL_TYPE_NULL, 0, 0),
            DataType::Boolean => plain(MYSQL_TYPE_TINY, 1, 0),
            DataType::TinyInt => plain(MYSQL_TYPE_TINY, 4, 0),
            DataType::SmallInt => plain(MYSQL_TYPE_SHORT, 6, 0),
            DataType::Integer => plain(MYSQL_TYPE_LONG, 11, 0),
            DataType::BigInt => plain(MYSQL_TYPE_LONGLONG, 20, 0),
            DataType::UnsignedBigInt => {
                flagged(plain(MYSQL_TYPE_LONGLONG, 20, 0), ColumnFlags::UNSIGNED_FLAG)
            }
            DataType::Real => plain(MYSQL_TYPE_FLOAT, 12, NOT_FIXED),
            DataType::Double => plain(MYSQL_TYPE_DOUBLE, 22, NOT_FIXED),
            DataType::Decimal { precision, scale } => {
                let sign_and_point = 1 + u32::from(scale > 0);
                plain(MYSQL_TYPE_NEWDECIMAL, u32::from(precision) + sign_and_point, scale)
            }
            DataType::Date => plain(MYSQL_TYPE_DATE, 10, 0),
            DataType::Time { precision: digits @ ..=6 } => time(MYSQL_TYPE_TIME, 10, digits),
            DataType::Timestamp { precision: digits @ ..=6 } => {
                time(MYSQL_TYPE_DATETIME, 19, digits)
            }
            DataType::Binary => {
                flagged(plain(MYSQL_TYPE_BLOB, u32::MAX, 0), ColumnFlags::BLOB_FLAG)
            }
            DataType::Json => flagged(plain(MYSQL_TYPE_JSON, u32::MAX, 0), ColumnFlags::BLOB_FLAG),
            DataType::Char { length } => text(MYSQL_TYPE_STRING, length),
            DataType::Varchar { length: Some(length) } => text(MYSQL_TYPE_VAR_STRING, length),
            // MySQL's times stop at microseconds, so finer ones go as text.
            DataType::Varchar { length: None }
            | DataType::Time { .. }
            | DataType::Timestamp { .. }
            | DataType::Other(_) => text(MYSQL_TYPE_VAR_STRING, LONGEST_VARCHAR),
        }
    }

    fn data_type(&self) -> DataType {
        let unsigned = self.flags.contains(ColumnFlags::UNSIGNED_FLAG);
        let widened = |signed, wider| if unsigned { wider } else { signed };
        let precision = self.decimals.min(6);
        let character_width = collation(self.collation).map_or(1, |it| it.max_len.max(1));
        let length = self.length / u32::from(character_width);
        match ColumnType::try_from(self.column_type) {
            Ok(MYSQL_TYPE_NULL) => DataType::Null,
            // `BOOLEAN` is `TINYINT(1)`, and may hold 2.
            Ok(MYSQL_TYPE_TINY) => widened(DataType::TinyInt, DataType::SmallInt),
            Ok(MYSQL_TYPE_SHORT) => widened(DataType::SmallInt, DataType::Integer),
            Ok(MYSQL_TYPE_YEAR) => DataType::SmallInt,
            Ok(MYSQL_TYPE_INT24) => DataType::Integer,
            Ok(MYSQL_TYPE_LONG) => widened(DataType::Integer, DataType::BigInt),
            Ok(MYSQL_TYPE_LONGLONG) => widened(DataType::BigInt, DataType::UnsignedBigInt),
            Ok(MYSQL_TYPE_FLOAT) => DataType::Real,
            Ok(MYSQL_TYPE_DOUBLE) => DataType::Double,
            Ok(MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => {
                let sign_and_point = u32::from(!unsigned) + u32::from(self.decimals > 0);
                let digits = self.length.saturating_sub(sign_and_point);
                let precision = digits.try_into().unwrap_or(u8::MAX);
                DataType::Decimal { precision, scale: self.decimals }
            }
            Ok(MYSQL_TYPE_DATE) => DataType::Date,
            Ok(MYSQL_TYPE_TIME) => DataType::Time { precision },
            Ok(MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP) => DataType::Timestamp { precision },
            Ok(MYSQL_TYPE_JSON) => DataType::Json,
            _ if self.collation == BINARY => DataType::Binary,
            _ if self.flags.intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => {
                DataType::Varchar { length: Some(length) }
            }
            Ok(MYSQL_TYPE_STRING) => DataType::Char { length },
            Ok(MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR) => {
                DataType::Varchar { length: Some(length) }
            }
            _ => DataType::TEXT,
        }
    }

    fn layout(&self) -> Layout {
        Layout::of(self.column_type, self.flags.contains(ColumnFlags::UNSIGNED_FLAG))
    }
}
