//! `analyze` and `columns_read`, through the crate's public API.
#![cfg(test)]

mod corpus;


use bytes::Bytes;
use lakegate_model::{Dialect, Result};
use lakegate_sql::{Analysis, Lexed, Lexing, analyze, lex};

fn try_read(dialect: Dialect, sql: &str) -> Result<(Lexed, Analysis)> {
    let (lexed, _) = lex(Bytes::copy_from_slice(sql.as_bytes()), Lexing::new(dialect))?;
    let analysis = analyze(&lexed)?;
    Ok((lexed, analysis))
}
