//! Errors that the gateway raises in an engine's place. They carry MySQL's numbers, which clients test for.

use lakegate_model::{Error, ErrorKind, SqlState, TableName};

pub(crate) fn unknown_database(name: impl std::fmt::Display) -> Error {
    invalid(1049, b"42000", format!("Unknown database '{name}'"))
}

pub(crate) fn no_database() -> Error {
    invalid(1046, b"3D000", "No database selected".to_owned())
}

pub(crate) fn no_such_table(name: &TableName) -> Error {
    invalid(1146, b"42S02", format!("Table '{name}' doesn't exist"))
}

pub(crate) fn unknown_variable(name: &str) -> Error {
    invalid(1193, b"HY000", format!("Unknown system variable '{name}'"))
}

pub(crate) fn empty_query() -> Error {
    invalid(1065, b"42000", "Query was empty".to_owned())
}

fn invalid(code: i32, sqlstate: &[u8; 5], message: String) -> Error {
    Error {
        engine_code: Some(code),
        sqlstate: SqlState::parse(sqlstate).unwrap_or(SqlState::GENERAL),
        ..Error::new(ErrorKind::Invalid, message)
    }
}
