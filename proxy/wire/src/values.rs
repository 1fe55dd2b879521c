//! [`Encoding::Values`]: each cell is a tag and its data, and a tag ends each row.

use bytes::{BufMut, BytesMut};
use lakegate_model::{Chunk, Encoding, Schema, Value};

use crate::reader::{Decoded, Put, Reader};
use crate::{Batch, Cell, DecodeError};

const END_OF_ROW: u8 = 0;
const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 3;
const UNSIGNED: u8 = 4;
const DOUBLE: u8 = 5;
const TEXT: u8 = 6;
const BINARY: u8 = 7;

/// Builds a chunk cell by cell.
#[derive(Debug, Default)]
pub struct Writer {
    bytes: BytesMut,
    rows: usize,
}

impl Writer {
    pub fn push(&mut self, cell: Cell) {
        let out = &mut self.bytes;
        let mut fixed = |tag, data: &[u8]| {
            out.put_u8(tag);
            out.put_slice(data);
        };
        match cell {
            Cell::Null => fixed(NULL, &[]),
            Cell::Boolean(truth) => fixed(BOOLEAN, &[truth.into()]),
            Cell::Integer(number) => fixed(INTEGER, &number.to_le_bytes()),
            Cell::Unsigned(number) => fixed(UNSIGNED, &number.to_le_bytes()),
            Cell::Double(number) => fixed(DOUBLE, &number.to_le_bytes()),
            Cell::Text(text) => {
                out.put_u8(TEXT);
                out.put_lenenc_bytes(text.as_bytes());
            }
            Cell::Binary(bytes) => {
                out.put_u8(BINARY);
                out.put_lenenc_bytes(bytes);
            }
        }
    }

    pub fn end_row(&mut self) {
        self.bytes.put_u8(END_OF_ROW);
        self.rows += 1;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes written so far.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn finish(self) -> Chunk {
        Chunk { encoding: Encoding::Values, bytes: self.bytes.freeze(), rows: self.rows }
    }
}

pub fn encode(rows: &[Vec<Value>]) -> Chunk {
    let mut writer = Writer::default();
    for row in rows {
        row.iter().for_each(|value| writer.push(value.into()));
        writer.end_row();
    }
    writer.finish()
}

pub(crate) fn decode(bytes: &[u8], schema: &Schema) -> Decoded<Batch> {
    let (mut reader, mut cells) = (Reader::new(bytes, "a row"), Vec::new());
    while !reader.is_empty() {
        for _ in &schema.columns {
            cells.push(read_cell(&mut reader)?);
        }
        if !reader.eat(END_OF_ROW) {
            return Err(DecodeError::Invalid("a row has more cells than its result has columns"));
        }
    }
    Ok(Batch::from_cells(&cells, schema))
}

pub(crate) fn row_length(bytes: &[u8]) -> Option<usize> {
    let mut reader = Reader::new(bytes, "a row");
    while !reader.eat(END_OF_ROW) {
        read_cell(&mut reader).ok()?;
    }
    Some(bytes.len() - reader.rest().len())
}

fn read_cell<'a>(reader: &mut Reader<'a>) -> Decoded<Cell<'a>> {
    Ok(match reader.u8()? {
        NULL => Cell::Null,
        BOOLEAN => Cell::Boolean(reader.u8()? != 0),
        INTEGER => Cell::Integer(i64::from_le_bytes(reader.array()?)),
        UNSIGNED => Cell::Unsigned(reader.u64()?),
        DOUBLE => Cell::Double(f64::from_le_bytes(reader.array()?)),
        TEXT => Cell::from_bytes(reader.lenenc_bytes()?),
        BINARY => Cell::Binary(reader.lenenc_bytes()?),
        _ => return Err(DecodeError::Truncated("a row")),
    })
}
