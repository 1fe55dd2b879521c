//! Parameter blocks. In [`Params`] one is the NULL bitmap, the byte 1, the types and the values.

use std::collections::BTreeMap;
use std::mem;

use bytes::{BufMut, Bytes};
use lakegate_model::{DataType, Encoding, Params, Value};
use mysql_common::constants::ColumnType::{self, *};
use smallvec::{SmallVec, smallvec};

use super::Capabilities;
use super::binary::{Layout, is_null};
use crate::reader::{Decoded, Put, Reader};
use crate::{Cell, DecodeError};

/// A column type and its flags.
type Type = [u8; 2];
/// Most clients send them with each execution, which then allocates nothing for them.
type Types = SmallVec<[Type; 8]>;

/// What a server remembers of one prepared statement's parameters between commands.
#[derive(Debug)]
pub struct Bindings {
    count: usize,
    /// Clients may send these with the first execution only.
    types: Types,
    long_data: BTreeMap<usize, Vec<u8>>,
}

impl Bindings {
    pub fn new(count: u16) -> Self {
        Self { count: count.into(), types: Types::new(), long_data: BTreeMap::new() }
    }

    /// Adds to a parameter's value for the next execution.
    pub fn add_long_data(&mut self, parameter: u16, data: &[u8]) -> Decoded<()> {
        if usize::from(parameter) >= self.count {
            return Err(DecodeError::Invalid("long data names a parameter that does not exist"));
        }
        self.long_data.entry(parameter.into()).or_default().extend(data);
        Ok(())
    }

    pub fn clear_long_data(&mut self) {
        self.long_data.clear();
    }

    /// Makes an execution's block stand alone: with its types and long data, and no attributes.
    pub fn bind(&mut self, block: &[u8], capabilities: Capabilities) -> Decoded<Params> {
        let (count, long_data) = (self.count, mem::take(&mut self.long_data));
        if count == 0 {
            return Ok(Params { encoding: Encoding::MysqlBinary, bytes: Bytes::new(), count });
        }
        let mut reader = Reader::new(block, "the parameter list");
        // The count is there whether or not the command's flag says so: Connector/Python omits it.
        let has_names = capabilities.contains(Capabilities::CLIENT_QUERY_ATTRIBUTES);
        let sent = if has_names { reader.length()? } else { count };
        let nulls = reader.take(sent.div_ceil(8))?;
        if reader.u8()? != 0 {
            self.types = read_types(&mut reader, sent, has_names)?;
            self.types.truncate(count);
        } else if self.types.is_empty() && sent >= count && (0..count).all(|at| is_null(nulls, at))
        {
            // Connector/J sends no types while every value is NULL.
            self.types = smallvec![[MYSQL_TYPE_NULL as u8, 0]; count];
        }
        if sent < count || self.types.len() < count {
            return Err(DecodeError::Invalid("a parameter has no type or no value"));
        }

        let mut bytes = Vec::with_capacity(block.len() + 2 * count);
        bytes.put_bytes(0, count.div_ceil(8));
        bytes.put_u8(1);
        bytes.put_slice(self.types.as_flattened());
        for (index, &kind) in self.types.iter().enumerate() {
            if let Some(data) = long_data.get(&index) {
                if layout(kind) != Layout::Bytes {
                    return Err(DecodeError::Invalid("long data was sent for a number or a time"));
                }
                bytes.put_lenenc_bytes(data);
            } else if is_null(nulls, index) {
                bytes[index / 8] |= 1 << (index % 8);
            } else {
                let start = reader.rest();
                layout(kind).take(&mut reader)?;
                bytes.put_slice(&start[..start.len() - reader.rest().len()]);
            }
        }
        Ok(Params { encoding: Encoding::MysqlBinary, bytes: bytes.into(), count })
    }
}

/// Moves past the attributes that precede the text of `COM_QUERY`.
pub(super) fn skip_attributes(reader: &mut Reader) -> Decoded<()> {
    let (count, _sets) = (reader.length()?, reader.lenenc()?);
    if count > 0 {
        let nulls = reader.take(count.div_ceil(8))?;
        reader.u8()?;
        for (index, kind) in read_types(reader, count, true)?.into_iter().enumerate() {
            if !is_null(nulls, index) {
                layout(kind).take(reader)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn decode(block: &[u8], count: usize) -> Decoded<Vec<Value>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut reader = Reader::new(block, "the parameter list");
    let nulls = reader.take(count.div_ceil(8))?;
    reader.u8()?;
    let types = read_types(&mut reader, count, false)?;
    let value = |(index, kind): (usize, Type)| {
        let data_type = data_type(kind);
        let cell = match data_type {
            _ if is_null(nulls, index) => Cell::Null,
            DataType::Binary => Cell::Binary(reader.lenenc_bytes()?),
            _ => layout(kind).read(&mut reader, &data_type)?,
        };
        Ok(cell.into_value(&data_type))
    };
    types.into_iter().enumerate().map(value).collect()
}

fn read_types(reader: &mut Reader, count: usize, has_names: bool) -> Decoded<Types> {
    let read = |_| {
        let kind = reader.array()?;
        if has_names {
            reader.lenenc_bytes()?;
        }
        Ok(kind)
    };
    (0..count).map(read).collect()
}

fn layout([column_type, flags]: Type) -> Layout {
    Layout::of(column_type, flags & 0x80 != 0)
}

/// What a parameter's bytes mean, where they are not a number.
fn data_type([column_type, _]: Type) -> DataType {
    match ColumnType::try_from(column_type) {
        Ok(MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => {
            DataType::Decimal { precision: 65, scale: 30 }
        }
        Ok(MYSQL_TYPE_DATE) => DataType::Date,
        Ok(MYSQL_TYPE_TIME) => DataType::Time { precision: 0 },
        Ok(MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP) => DataType::Timestamp { precision: 0 },
        Ok(
            MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB,
        ) => DataType::Binary,
        _ => DataType::TEXT,
    }
}
