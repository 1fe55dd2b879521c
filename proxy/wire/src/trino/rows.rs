//! [`Encoding::TrinoJson`], to and from a [`Batch`].
//!
//! A row's comma counts as its start, so a chunk whose first rows were cut off starts with one.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::BufMut;
use lakegate_model::{Chunk, Column, DataType, Encoding, Error, ErrorKind, Result, Schema};

use super::Times;
use super::columns::nearest_type;
use super::json::Scanner;
use super::page::put_json;
use crate::reader::Decoded;
use crate::{Batch, Cell, DecodeError};

const MISMATCH: DecodeError = DecodeError::Invalid("a row does not match its result's columns");

/// Gathers the rows of one page from chunks of any encoding.
#[derive(Debug)]
pub struct RowWriter {
    out: Vec<u8>,
    rows: usize,
    times: Times,
}

impl RowWriter {
    pub fn new(times: Times) -> Self {
        Self { out: Vec::new(), rows: 0, times }
    }

    /// Copies Trino's own rows, and translates others. It fails at a value that its column's type
    /// cannot hold. The rows before that one stay written.
    pub fn push(&mut self, chunk: &Chunk, schema: &Schema) -> Result<()> {
        if chunk.encoding != Encoding::TrinoJson {
            return self.translate(&crate::decode(chunk, schema)?, schema);
        }
        if chunk.rows > 0 {
            self.out.put_u8(b',');
            self.out.put_slice(text(&chunk.bytes));
            self.rows += chunk.rows;
        }
        Ok(())
    }

    /// The bytes written so far.
    pub fn size(&self) -> usize {
        self.out.len()
    }

    /// `None` without rows.
    pub fn finish(self) -> Option<Chunk> {
        let Self { out, rows, .. } = self;
        (rows > 0).then(|| Chunk { encoding: Encoding::TrinoJson, bytes: out.into(), rows })
    }

    fn translate(&mut self, batch: &Batch, schema: &Schema) -> Result<()> {
        let types: Vec<_> = schema.columns.iter().map(|it| nearest_type(&it.data_type)).collect();
        for row in 0..batch.rows() {
            let start = self.out.len();
            self.out.put_slice(b",[");
            for (index, (cell, data_type)) in batch.row(row).zip(&types).enumerate() {
                if index > 0 {
                    self.out.put_u8(b',');
                }
                if self.put_cell(&cell, data_type).is_none() {
                    self.out.truncate(start);
                    return Err(misfit(&schema.columns[index]));
                }
            }
            self.out.put_u8(b']');
            self.rows += 1;
        }
        Ok(())
    }

    fn put_cell(&mut self, cell: &Cell, data_type: &DataType) -> Option<()> {
        let out = &mut self.out;
        match data_type {
            _ if matches!(cell, Cell::Null) => out.put_slice(b"null"),
            DataType::Boolean => put_json(out, &cell.to_boolean()?),
            // Java's client would wrap a number that is too wide for its column.
            DataType::TinyInt => put_json(out, &cell.to_integer::<i8>()?),
            DataType::SmallInt => put_json(out, &cell.to_integer::<i16>()?),
            DataType::Integer => put_json(out, &cell.to_integer::<i32>()?),
            DataType::BigInt => put_json(out, &cell.to_integer::<i64>()?),
            DataType::Real | DataType::Double => match cell.to_double()? {
                f64::INFINITY => put_json(out, "Infinity"),
                f64::NEG_INFINITY => put_json(out, "-Infinity"),
                number if number.is_nan() => put_json(out, "NaN"),
                number => put_json(out, &number),
            },
            DataType::Binary => put_json(out, &BASE64.encode(cell.to_bytes()?)),
            DataType::Timestamp { precision } => {
                put_json(out, &self.times.spell(&cell.to_text()?, *precision));
            }
            _ => put_json(out, &cell.to_text()?),
        }
        Some(())
    }
}

fn misfit(Column { name, data_type, .. }: &Column) -> Error {
    let message =
        format!("column {name} is of type {data_type} and holds a value that is not; cast it");
    Error::new(ErrorKind::Unsupported, message)
}

/// A chunk's rows, as they stand between the brackets of `data`.
pub(super) fn text(rows: &[u8]) -> &[u8] {
    let mut scanner = Scanner::new(rows);
    scanner.eat(b',');
    scanner.rest()
}

pub(crate) fn row_length(rows: &[u8]) -> Option<usize> {
    let mut scanner = Scanner::new(text(rows));
    scanner.value()?;
    Some(rows.len() - scanner.rest().len())
}

pub(crate) fn decode(rows: &[u8], schema: &Schema) -> Decoded<Batch> {
    let (mut scanner, mut cells, mut blobs) = (Scanner::new(rows), Vec::new(), Vec::new());
    while !scanner.is_empty() {
        scanner.eat(b',');
        if !scanner.eat(b'[') {
            return Err(MISMATCH);
        }
        for column in &schema.columns {
            scanner.eat(b',');
            let cell = scanner.value().and_then(|(value, _)| read_cell(value)).ok_or(MISMATCH)?;
            if let (DataType::Binary, Cell::Text(text)) = (&column.data_type, &cell) {
                blobs.push((cells.len(), BASE64.decode(text.as_bytes()).map_err(|_| MISMATCH)?));
            }
            cells.push(cell);
        }
        if !scanner.eat(b']') {
            return Err(MISMATCH);
        }
    }
    // A cell borrows its bytes, so these could not take their places while `blobs` grew.
    for (index, blob) in &blobs {
        cells[*index] = Cell::Binary(blob);
    }
    Ok(Batch::from_cells(&cells, schema))
}

/// Numbers stay text until the batch reads them as their column's type. Nested values stay JSON.
fn read_cell(value: &[u8]) -> Option<Cell<'_>> {
    Some(match value {
        b"null" => Cell::Null,
        b"true" => Cell::Boolean(true),
        b"false" => Cell::Boolean(false),
        [b'"', inside @ .., b'"'] => Cell::Text(match memchr::memchr(b'\\', inside) {
            None => Cow::Borrowed(str::from_utf8(inside).ok()?),
            Some(_) => Cow::Owned(serde_json::from_slice(value).ok()?),
        }),
        _ => Cell::Text(str::from_utf8(value).ok()?.into()),
    })
}
