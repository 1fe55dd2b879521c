//! Catalog questions, and the columns of a prepared statement.
//!
//! They run outside the session's transaction, which any failure would abort.

use std::sync::Arc;

use bytes::Bytes;
use lakegate_model::{Column, DataType, Dialect, ErrorKind, Event, Lookup, Result};
use lakegate_model::{SessionState, Value};
use lakegate_sql::{Lexing, lex};
use lakegate_wire::trino::write_pair;
use lakegate_wire::values;

use super::coordinator::Coordinator;
use super::failure::is_named;
use super::headers;
use super::query::Query;
use crate::driver::lookup_schema;

/// The text goes in a header, and servers commonly take 8 kB of those.
const LONGEST_DESCRIBED: usize = 6 * 1024;

pub async fn answer(
    coordinator: Arc<Coordinator>,
    state: Arc<SessionState>,
    lookup: Lookup,
) -> Result<Vec<Event>> {
    let (session, text) = (headers::session(&SessionState::default())?, question(&lookup)?);
    let rows = match Query::submit(coordinator, &state.user, session, text.into())?.rows().await {
        Err(error) if is_named(&error, "CATALOG_NOT_FOUND") => Vec::new(),
        rows => rows?,
    };
    let mut events = vec![Event::Columns(Arc::new(lookup_schema(&lookup)))];
    events.extend((!rows.is_empty()).then(|| Event::Rows(values::encode(&rows))));
    Ok(events)
}

fn question(lookup: &Lookup) -> Result<String> {
    let lexing = Lexing::new(Dialect::Trino);
    // Trino resolves a name in any case, quoted or not, and lists it in lower case.
    let is = |column: &str, name: &str| {
        lexing.literal(&name.to_lowercase().into()).map(|name| format!("{column} = {name}"))
    };
    let (catalog, view, items, filter, order) = match lookup {
        Lookup::Schemas(at) => {
            let only =
                if at.schema.is_empty() { "true".into() } else { is("schema_name", &at.schema)? };
            (&at.catalog, "schemata", "schema_name", only, "schema_name")
        }
        Lookup::Tables(at) => {
            let items = "table_name, IF(table_type LIKE '%VIEW', 'VIEW', 'BASE TABLE')";
            (&at.catalog, "tables", items, is("table_schema", &at.schema)?, "table_name")
        }
        Lookup::Columns(name) => {
            let items = "column_name, data_type, is_nullable, column_default";
            let (schema, table) =
                (is("table_schema", &name.schema)?, is("table_name", &name.table)?);
            (&name.catalog, "columns", items, format!("{schema} AND {table}"), "ordinal_position")
        }
    };
    let view = format!("{}.information_schema.{view}", lexing.checked_name(catalog)?);
    Ok(format!("SELECT {items} FROM {view} WHERE {filter} ORDER BY {order}"))
}

/// The columns of a query, if Trino can tell them. It analyses the text, and runs nothing.
pub async fn describe(
    coordinator: Arc<Coordinator>,
    state: Arc<SessionState>,
    text: Bytes,
) -> Result<Vec<Event>> {
    let entry = str::from_utf8(&text).ok().map(|text| write_pair("described", text));
    let Some(entry) = entry.filter(|entry| entry.len() <= LONGEST_DESCRIBED && is_query(&text))
    else {
        return Ok(Vec::new());
    };
    let mut session = headers::session(&SessionState { transaction: None, ..(*state).clone() })?;
    session.insert("x-trino-prepared-statement", headers::verbatim("statement", &entry)?);
    let query =
        Query::submit(coordinator, &state.user, session, "DESCRIBE OUTPUT described".into());
    let rows = match query?.rows().await {
        // It may fail only for want of its parameters' types. If not, its execution will say why.
        Err(error) if error.kind == ErrorKind::Engine => return Ok(Vec::new()),
        rows => rows?,
    };
    let column = |row: &Vec<Value>| match &row[..] {
        [Value::Text(name), _catalog, _schema, _table, Value::Text(spelling), ..] => {
            Some(Column::new(name.as_str(), DataType::parse(spelling)))
        }
        _ => None,
    };
    let schema = rows.iter().map(column).collect::<Option<_>>();
    Ok(schema.map(|schema| Event::Columns(Arc::new(schema))).into_iter().collect())
}

/// Trino would describe an update as the one column that holds its count.
fn is_query(text: &Bytes) -> bool {
    lex(text.clone(), Lexing::new(Dialect::Trino)).is_ok_and(|(lexed, _)| {
        ["SELECT", "WITH", "VALUES", "TABLE"].iter().any(|word| lexed.is_keyword(0, word))
    })
}
