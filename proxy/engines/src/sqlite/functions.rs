//! Functions that masks use and SQLite lacks.

use regex::Regex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};
use sha2::{Digest, Sha256};

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub fn register(sqlite: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    sqlite.create_scalar_function("regexp_replace", 3, flags, |call| regexp_replace(call))?;
    sqlite.create_scalar_function("sha256_hex", 1, flags, |call| {
        let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        Ok(match call.get_raw(0) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(digest(bytes)),
            other => text(other).map(|text| digest(text.as_bytes())),
        })
    })
}

fn regexp_replace(call: &Context<'_>) -> Result<Option<String>> {
    let [Some(subject), Some(pattern), Some(replacement)] =
        [0, 1, 2].map(|at| text(call.get_raw(at)))
    else {
        return Ok(None);
    };
    let regex = call.get_or_create_aux(1, |_| Regex::new(&pattern).map_err(Cause::from))?;
    Ok(Some(regex.replace_all(&subject, replacement).into_owned()))
}

/// A mask may be put on a column of any type, and must not fail on a value.
fn text(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(format!("{number:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Some(String::from_utf8_lossy(bytes).into())
        }
    }
}
