//! A page's `columns`, to and from a [`Schema`].

use bytes::Bytes;
use lakegate_model::{Column, DataType, Encoding, Schema};
use serde::Deserialize;
use serde_json::json;

use super::Times;
use super::page::to_json;
use crate::DecodeError;
use crate::reader::Decoded;

const MOST_DIGITS: u8 = 38;
/// The length of a `varchar` that has none.
const UNBOUNDED: u32 = i32::MAX as u32;

pub fn read_columns(json: &Bytes) -> Decoded<Schema> {
    #[derive(Deserialize)]
    struct Described {
        name: String,
        r#type: String,
    }
    let column = |Described { name, r#type }| {
        let data_type = match r#type.as_str() {
            "unknown" => DataType::Null,
            "time" => DataType::Time { precision: 3 },
            "timestamp" => DataType::Timestamp { precision: 3 },
            spelling => DataType::parse(spelling),
        };
        Column::new(name, data_type)
    };
    let described: Vec<Described> = serde_json::from_slice(json)
        .map_err(|_| DecodeError::Invalid("a column lacks its name or its type"))?;
    let columns = described.into_iter().map(column).collect();
    Ok(Schema { columns, native: Some((Encoding::TrinoJson, json.clone())) })
}

/// The engine's own description, where it is Trino.
pub fn write_columns(schema: &Schema, times: Times) -> Bytes {
    if let Some((Encoding::TrinoJson, json)) = &schema.native {
        return json.clone();
    }
    let describe = |column: &Column| {
        let (spelling, arguments) = match nearest_type(&column.data_type) {
            DataType::Timestamp { .. } if times == Times::Milliseconds => {
                ("timestamp".to_owned(), Vec::new())
            }
            data_type => (data_type.to_string(), arguments(&data_type)),
        };
        let arguments = arguments.iter().map(|value| json!({ "kind": "LONG", "value": value }));
        let signature = json!({
            "rawType": spelling.split('(').next(),
            "arguments": arguments.collect::<Vec<_>>(),
        });
        json!({ "name": column.name, "type": spelling, "typeSignature": signature })
    };
    to_json(&schema.columns.iter().map(describe).collect::<Vec<_>>())
}

/// The type of Trino's that holds every value of another engine's type. Failing that, text.
pub(super) fn nearest_type(data_type: &DataType) -> DataType {
    match *data_type {
        DataType::UnsignedBigInt => DataType::Decimal { precision: 20, scale: 0 },
        DataType::Decimal { precision: precision @ 1..=MOST_DIGITS, scale }
            if scale <= precision =>
        {
            data_type.clone()
        }
        // MySQL's `TIME` is a duration, such as -838:59:59.
        DataType::Decimal { .. } | DataType::Time { .. } | DataType::Other(_) => DataType::TEXT,
        DataType::Varchar { length: Some(UNBOUNDED..) } => DataType::TEXT,
        _ => data_type.clone(),
    }
}

fn arguments(data_type: &DataType) -> Vec<u32> {
    match *data_type {
        DataType::Decimal { precision, scale } => vec![precision.into(), scale.into()],
        DataType::Char { length } => vec![length],
        DataType::Varchar { length } => vec![length.unwrap_or(UNBOUNDED)],
        DataType::Timestamp { precision } => vec![precision.into()],
        _ => Vec::new(),
    }
}
