//! SQLite types values, and clients want typed columns.
//!
//! A column has its declared type if its first rows fit that, else the narrowest that they do fit.
//! A later value that does not fit is an error: it is never rounded or cut.

use lakegate_model::{Column, DataType, Error, ErrorKind, Result, Schema, Value};
use rusqlite::types::Value as Cell;

use crate::config::invalid;

/// By the rules of SQLite's column affinity, and a few well-known names besides.
pub fn declared(declaration: &str) -> Option<DataType> {
    let declaration = declaration.to_ascii_uppercase();
    let mut parts = declaration.split(['(', ',', ')']).map(str::trim);
    let name = parts.next()?;
    let mut size = || parts.next().and_then(|digits| digits.parse::<u8>().ok());
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    Some(match name {
        "BOOL" | "BOOLEAN" => DataType::Boolean,
        "DATE" => DataType::Date,
        "DATETIME" | "TIMESTAMP" => DataType::Timestamp { precision: size().unwrap_or(0).min(6) },
        "DECIMAL" | "NUMERIC" => {
            DataType::Decimal { precision: size()?, scale: size().unwrap_or(0) }
        }
        _ if has(&["INT"]) => DataType::BigInt,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => DataType::TEXT,
        _ if has(&["BLOB"]) => DataType::Binary,
        _ if has(&["REAL", "FLOA", "DOUB"]) => DataType::Double,
        _ => return None,
    })
}

pub fn infer(columns: &[(String, Option<DataType>)], first_rows: &[Vec<Cell>]) -> Schema {
    let column = |(index, (name, declared)): (usize, &(String, Option<DataType>))| {
        let cells = || first_rows.iter().filter_map(|row| row.get(index));
        // Without a value to go by, text is the type that most later values fit.
        let has_value = cells().any(|cell| *cell != Cell::Null);
        let numbers = [DataType::BigInt, DataType::Double].into_iter().filter(|_| has_value);
        let mut candidates = declared.clone().into_iter().chain(numbers).chain([DataType::TEXT]);
        let fitting = candidates.find(|to| cells().all(|cell| fit(cell.clone(), to).is_some()));
        Column::new(name, fitting.unwrap_or(DataType::Binary))
    };
    columns.iter().enumerate().map(column).collect()
}

pub fn fit_row(row: Vec<Cell>, schema: &Schema) -> Result<Vec<Value>> {
    if row.len() != schema.columns.len() {
        return Err(misfit("is in a column that was added while the statement began"));
    }
    let fit_cell = |(cell, Column { name, data_type, .. }): (Cell, &Column)| {
        fit(cell, data_type).ok_or_else(|| {
            misfit(&format!(
                "in column `{name}` does not fit {data_type}, the type of its first rows; \
                 CAST the column to one type"
            ))
        })
    };
    row.into_iter().zip(&schema.columns).map(fit_cell).collect()
}

pub fn misfit(what: &str) -> Error {
    Error::new(ErrorKind::Engine, format!("a value {what}"))
}

fn fit(cell: Cell, to: &DataType) -> Option<Value> {
    Some(match (cell, to) {
        (Cell::Null, _) => Value::Null,
        (Cell::Integer(flag @ (0 | 1)), DataType::Boolean) => Value::Boolean(flag == 1),
        (Cell::Integer(number), DataType::BigInt) => Value::Integer(number),
        (Cell::Integer(number), DataType::Double) if number.unsigned_abs() <= 1 << 53 => {
            Value::Double(number as f64)
        }
        (Cell::Real(number), DataType::Double) => Value::Double(number),
        (Cell::Integer(number), &DataType::Decimal { precision, scale }) => {
            decimal(&number.to_string(), precision, scale)?
        }
        (Cell::Real(number), &DataType::Decimal { precision, scale }) if number.is_finite() => {
            decimal(&number.to_string(), precision, scale)?
        }
        (Cell::Text(text), DataType::Date) if has_form(&text, "0000-00-00") => Value::Date(text),
        (Cell::Text(text), &DataType::Timestamp { precision }) => {
            let length = if precision == 0 { 19 } else { 20 + usize::from(precision) };
            let form = "0000-00-00 00:00:00.000000".get(..length)?;
            let padded = format!("{text}{}", form.get(text.len().max(19)..)?);
            has_form(&padded, form).then_some(Value::Timestamp(padded))?
        }
        (Cell::Blob(bytes), DataType::Binary) => Value::Binary(bytes.into()),
        (cell, DataType::Binary) => Value::Binary(text_of(cell)?.into()),
        (cell, DataType::Varchar { .. }) => Value::Text(text_of(cell)?),
        _ => return None,
    })
}

fn text_of(cell: Cell) -> Option<String> {
    match cell {
        Cell::Integer(number) => Some(number.to_string()),
        Cell::Real(number) => Some(format!("{number:?}")),
        Cell::Text(text) => Some(text),
        Cell::Null | Cell::Blob(_) => None,
    }
}

fn decimal(digits: &str, precision: u8, scale: u8) -> Option<Value> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let width = usize::from(scale);
    let fits = fraction.len() <= width
        && whole.trim_start_matches(['-', '0']).len() + width <= usize::from(precision);
    let text = if scale == 0 { whole.to_owned() } else { format!("{whole}.{fraction:0<width$}") };
    fits.then_some(Value::Decimal(text))
}

/// A `0` in `form` stands for any digit.
fn has_form(text: &str, form: &str) -> bool {
    let matches = |(got, want): (u8, u8)| got == want || (want == b'0' && got.is_ascii_digit());
    text.len() == form.len() && text.bytes().zip(form.bytes()).all(matches)
}

/// A parameter, as SQLite would read the same value from a literal.
pub fn cell(value: Value) -> Result<Cell> {
    let out_of_range = || invalid("a parameter is out of SQLite's range");
    Ok(match value {
        Value::Null => Cell::Null,
        Value::Boolean(flag) => Cell::Integer(flag.into()),
        Value::Integer(number) => Cell::Integer(number),
        Value::Unsigned(number) => Cell::Integer(number.try_into().map_err(|_| out_of_range())?),
        Value::Double(number) => Cell::Real(number),
        Value::Decimal(digits) => match digits.parse() {
            Ok(number) => Cell::Integer(number),
            Err(_) => Cell::Real(digits.parse().map_err(|_| out_of_range())?),
        },
        Value::Date(text) | Value::Time(text) | Value::Timestamp(text) | Value::Text(text) => {
            Cell::Text(text)
        }
        Value::Binary(bytes) => Cell::Blob(bytes.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_fits_its_declared_type_exactly_or_not_at_all() {
        let text = |text: &str| Cell::Text(text.into());
        let cases = [
            ("decimal(5, 2)", Cell::Real(-1.5), Some(Value::Decimal("-1.50".into()))),
            ("decimal(5, 2)", Cell::Integer(999), Some(Value::Decimal("999.00".into()))),
            ("decimal(5, 2)", Cell::Integer(1000), None),
            ("decimal(5, 2)", Cell::Real(1.005), None),
            ("int", Cell::Real(1.5), None),
            ("double", Cell::Integer(3), Some(Value::Double(3.0))),
            ("double", Cell::Integer((1 << 53) + 1), None),
            ("boolean", Cell::Integer(2), None),
            ("date", text("2024-02-29"), Some(Value::Date("2024-02-29".into()))),
            ("date", text("yesterday!"), None),
            ("datetime", text("2024-02-29 01:02:03.5"), None),
            ("datetime", text("2024-02-29"), None),
            (
                "datetime(3)",
                text("2024-02-29 01:02:03.5"),
                Some(Value::Timestamp("2024-02-29 01:02:03.500".into())),
            ),
            ("varchar(9)", Cell::Blob(vec![0xff]), None),
        ];
        for (declaration, cell, want) in cases {
            let got = fit(cell.clone(), &declared(declaration).unwrap());
            assert_eq!(got, want, "{declaration} {cell:?}");
        }
    }
}
