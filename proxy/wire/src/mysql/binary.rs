//! One value in the binary protocol, which prepared statements' parameters and rows share.

use std::fmt::Write;

use bytes::{BufMut, BytesMut};
use lakegate_model::DataType;
use mysql_common::constants::ColumnType::{self, *};

use crate::reader::{Decoded, Put, Reader};
use crate::{Cell, DecodeError};

/// How a value is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Null,
    Signed(usize),
    Unsigned(usize),
    Float,
    Double,
    Date,
    DateTime,
    Time,
    Bytes,
}

impl Layout {
    pub fn of(column_type: u8, unsigned: bool) -> Self {
        let integer = if unsigned { Self::Unsigned } else { Self::Signed };
        match ColumnType::try_from(column_type) {
            Ok(MYSQL_TYPE_NULL) => Self::Null,
            Ok(MYSQL_TYPE_TINY) => integer(1),
            Ok(MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR) => integer(2),
            Ok(MYSQL_TYPE_LONG | MYSQL_TYPE_INT24) => integer(4),
            Ok(MYSQL_TYPE_LONGLONG) => integer(8),
            Ok(MYSQL_TYPE_FLOAT) => Self::Float,
            Ok(MYSQL_TYPE_DOUBLE) => Self::Double,
            Ok(MYSQL_TYPE_DATE) => Self::Date,
            Ok(MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP) => Self::DateTime,
            Ok(MYSQL_TYPE_TIME) => Self::Time,
            _ => Self::Bytes,
        }
    }

    /// Takes a value's bytes, without their length.
    pub fn take<'a>(self, reader: &mut Reader<'a>) -> Decoded<&'a [u8]> {
        let length = match self {
            Self::Null => 0,
            Self::Signed(width) | Self::Unsigned(width) => width,
            Self::Float => 4,
            Self::Double => 8,
            Self::Date | Self::DateTime | Self::Time | Self::Bytes => reader.length()?,
        };
        reader.take(length)
    }

    /// Reads a value. A time shows at least as many digits of a second as `data_type` has.
    pub fn read<'a>(self, reader: &mut Reader<'a>, data_type: &DataType) -> Decoded<Cell<'a>> {
        let bytes = self.take(reader)?;
        if self == Self::Bytes {
            return Ok(Cell::from_bytes(bytes));
        }
        // A time leaves off the fields at its end that are zero.
        let mut padded = [0; 12];
        let head = padded.get_mut(..bytes.len());
        head.ok_or(DecodeError::Invalid("a date or time is too long"))?.copy_from_slice(bytes);
        let mut fields = Reader::new(&padded, "a value");
        Ok(match self {
            Self::Null | Self::Bytes => Cell::Null,
            Self::Signed(width) => {
                let unused = 64 - 8 * width;
                Cell::Integer((fields.u64()? << unused).cast_signed() >> unused)
            }
            Self::Unsigned(_) => Cell::Unsigned(fields.u64()?),
            Self::Float => {
                // By way of its shortest text, so that 1.1 does not become 1.100000023841858.
                let number = f32::from_le_bytes(fields.array()?);
                Cell::Double(number.to_string().parse().unwrap_or(number.into()))
            }
            Self::Double => Cell::Double(f64::from_le_bytes(fields.array()?)),
            Self::Date => Cell::Text(read_date(&mut fields)?.into()),
            Self::DateTime => {
                let date = read_date(&mut fields)?;
                Cell::Text(format!("{date} {}", read_clock(&mut fields, 0, data_type)?).into())
            }
            Self::Time => {
                let (sign, days) = (if fields.u8()? == 0 { "" } else { "-" }, fields.u32()?);
                Cell::Text(format!("{sign}{}", read_clock(&mut fields, days, data_type)?).into())
            }
        })
    }

    /// Writes a value that is not NULL, or gives `None` if this layout cannot hold it.
    pub fn write(self, cell: &Cell, out: &mut BytesMut) -> Option<()> {
        match self {
            Self::Null => return None,
            Self::Signed(width) => {
                let (number, unused) = (cell.to_integer::<i64>()?, 64 - 8 * width);
                (number << unused >> unused == number).then(|| out.put_int_le(number, width))?;
            }
            Self::Unsigned(width) => {
                let (number, unused) = (cell.to_integer::<u64>()?, 64 - 8 * width);
                (number << unused >> unused == number).then(|| out.put_uint_le(number, width))?;
            }
            Self::Float => out.put_f32_le(cell.to_double()? as f32),
            Self::Double => out.put_f64_le(cell.to_double()?),
            Self::Date | Self::DateTime => write_date_time(&cell.to_text()?, out)?,
            Self::Time => write_time(&cell.to_text()?, out)?,
            Self::Bytes => out.put_lenenc_bytes(&cell.to_bytes()?),
        }
        Some(())
    }
}

fn read_date(fields: &mut Reader) -> Decoded<String> {
    Ok(format!("{:04}-{:02}-{:02}", fields.u16()?, fields.u8()?, fields.u8()?))
}

fn read_clock(fields: &mut Reader, days: u32, data_type: &DataType) -> Decoded<String> {
    let hours = u64::from(days) * 24 + u64::from(fields.u8()?);
    let mut text = format!("{hours:02}:{:02}:{:02}", fields.u8()?, fields.u8()?);
    let precision = match data_type {
        DataType::Time { precision } | DataType::Timestamp { precision } => usize::from(*precision),
        _ => 0,
    };
    let micros = format!("{:06}", fields.u32()?);
    let fraction = micros.trim_end_matches('0');
    if precision > 0 || !fraction.is_empty() {
        let _infallible = write!(text, ".{fraction:0<precision$}");
    }
    Ok(text)
}

fn write_date_time(text: &str, out: &mut BytesMut) -> Option<()> {
    let (date, clock) = text.split_once([' ', 'T']).unwrap_or((text, "0:0:0"));
    let mut parts = date.splitn(3, '-');
    let year: u16 = parts.next()?.parse().ok()?;
    let (month, day) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let (hours, minutes, seconds, micros) = parse_clock(clock)?;
    let time = [u8::try_from(hours).ok()?, minutes, seconds];
    let fields = [&year.to_le_bytes()[..], &[month, day], &time, &micros.to_le_bytes()].concat();
    put_shortest(&fields, &[0, 4, 7, 11], out)
}

fn write_time(text: &str, out: &mut BytesMut) -> Option<()> {
    let clock = text.strip_prefix('-');
    let (hours, minutes, seconds, micros) = parse_clock(clock.unwrap_or(text))?;
    let (sign, days) = ([clock.is_some().into()], (hours / 24).to_le_bytes());
    let time = [(hours % 24) as u8, minutes, seconds];
    put_shortest(&[&sign[..], &days, &time, &micros.to_le_bytes()].concat(), &[0, 8, 12], out)
}

/// Hours, minutes, seconds and microseconds. Finer digits do not fit, unless they are zeros.
fn parse_clock(text: &str) -> Option<(u32, u8, u8, u32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = Some(fraction.trim_end_matches('0')).filter(|digits| digits.len() <= 6)?;
    let mut parts = whole.splitn(3, ':');
    let (hours, minutes) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let seconds = parts.next().unwrap_or("0").parse().ok()?;
    Some((hours, minutes, seconds, format!("{fraction:0<6}").parse().ok()?))
}

/// Writes the first of the allowed `lengths` that leaves off only zeros.
fn put_shortest(fields: &[u8], lengths: &[usize], out: &mut BytesMut) -> Option<()> {
    let mut splits = lengths.iter().filter_map(|&length| fields.split_at_checked(length));
    let (kept, _) = splits.find(|(_, dropped)| dropped.iter().all(|&byte| byte == 0))?;
    out.put_lenenc_bytes(kept);
    Some(())
}

/// Whether a bit of a NULL bitmap is set.
pub(super) fn is_null(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}
