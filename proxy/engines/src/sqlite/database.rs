//! One open SQLite connection, on its own thread.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lakegate_model::{Column, DataType, Delivery, SqlState, Transaction, Value, Work};
use lakegate_model::{Error, ErrorKind, Event, Outcome, Params, Result, Schema, SessionChange};
use lakegate_wire::values;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{ErrorCode, Rows, Statement};

use super::names::{self, Resolved};
use super::{Layout, Stop, Task, functions, lookup, types};
use crate::config::invalid;

/// A chunk ends at whichever comes first. Column types are inferred from the first chunk.
const CHUNK_ROWS: usize = 1024;
const CHUNK_BYTES: usize = 128 << 10;
/// Virtual machine steps between two looks at the stop flag.
const STEPS: i32 = 1000;
const BUSY_PAUSE: Duration = Duration::from_millis(5);

pub struct Database {
    sqlite: rusqlite::Connection,
    schemas: Vec<String>,
    /// Present while a client's statement runs. The driver's own are not confined.
    confinement: Arc<Mutex<Option<Confinement>>>,
}

struct Confinement {
    /// The schemas that the statement names, or means by a bare name.
    schemas: Vec<String>,
    stop: Stop,
}

impl Database {
    /// `main` stays empty and in memory, so that no schema is favoured and `USE` costs nothing.
    pub fn open(layout: &Layout) -> Result<Self> {
        let sqlite = rusqlite::Connection::open_in_memory().map_err(engine_error)?;
        let schemas = layout.files.iter().map(|(name, _)| name.clone()).collect();
        let mut database = Self { sqlite, schemas, confinement: Arc::default() };
        database.configure(layout.busy_timeout).map_err(engine_error)?;
        for (name, file) in &layout.files {
            database.attach(name, file).map_err(|cause| {
                tracing::warn!(file = %file.display(), %cause, "cannot open a SQLite schema");
                // SQLite's full message has the path in it.
                let cause = cause.sqlite_error().map(ToString::to_string).unwrap_or_default();
                Error::new(ErrorKind::Unavailable, format!("cannot open schema `{name}`: {cause}"))
            })?;
        }
        Ok(database)
    }

    fn configure(&mut self, busy_timeout: Duration) -> rusqlite::Result<()> {
        self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
        self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        functions::register(&self.sqlite)?;

        let confinement = self.confinement.clone();
        let stopped = move || confinement.lock().as_ref().is_some_and(|now| now.stop.is_asked());
        self.sqlite.progress_handler(STEPS, Some(stopped.clone()))?;
        self.sqlite.busy_handler(Some(move |tries: i32| {
            std::thread::sleep(BUSY_PAUSE);
            !stopped() && BUSY_PAUSE * tries.unsigned_abs() < busy_timeout
        }))?;
        let confinement = self.confinement.clone();
        self.sqlite.authorizer(Some(move |context: AuthContext<'_>| match &*confinement.lock() {
            Some(confinement) if !confinement.allows(&context) => Authorization::Deny,
            _ => Authorization::Allow,
        }))
    }

    /// A file made here gets a write-ahead log, so that a slow reader holds up no writer.
    fn attach(&self, name: &str, file: &std::path::Path) -> rusqlite::Result<()> {
        // A change of journal mode does not wait for locks, so connections take turns.
        static CREATING: Mutex<()> = Mutex::new(());
        let turn = Some(CREATING.lock()).filter(|_| !file.exists());
        self.sqlite.execute("ATTACH ?1 AS ?2", (file.to_string_lossy(), name))?;
        if turn.is_some() {
            self.sqlite.pragma_update(Some(name), "journal_mode", "wal")?;
        }
        Ok(())
    }

    /// Only an insert sets it, short of unsafe code.
    pub fn restore_insert_id(&self, id: u64) -> rusqlite::Result<()> {
        self.sqlite.execute_batch(&format!(
            "CREATE TEMP TABLE t(a); INSERT INTO temp.t(rowid) VALUES ({}); DROP TABLE temp.t",
            id.cast_signed()
        ))
    }

    pub fn run(&self, task: &Task) {
        let was_open = self.in_transaction();
        let mut end = match &task.work {
            Work::Query(sql) => self.execute(task, &sql.text, None),
            Work::Execute(sql, params) => self.execute(task, &sql.text, Some(params)),
            Work::Prepare(sql) => self.describe(task, &sql.text),
            Work::Metadata(lookup) => lookup::answer(&self.sqlite, &self.schemas, lookup)
                .map_err(engine_error)
                .and_then(|(schema, rows)| {
                    task.emit(Event::Columns(Arc::new(schema)))?;
                    task.emit_rows(&rows).map(|()| Outcome::default())
                }),
        };
        *self.confinement.lock() = None;
        if let Err(error) = &mut end {
            if task.stop.is_asked() {
                *error = cancelled();
            }
            if was_open && !self.in_transaction() {
                error.message.push_str("; the transaction was rolled back");
            }
        }
        if was_open != self.in_transaction() {
            let now = if was_open { Transaction::None } else { Transaction::Open };
            let _ = task.emit(Event::Changed(SessionChange::Transaction(now)));
        }
        // A closed queue means that the connection was dropped, and the thread is about to end.
        let _ = task.events.blocking_send(end.map(Event::End));
    }

    fn in_transaction(&self) -> bool {
        !self.sqlite.is_autocommit()
    }

    fn prepare(&self, task: &Task, text: &Bytes) -> Result<(Statement<'_>, Resolved)> {
        let is_temporary = |table: &str| {
            let sql = "SELECT 1 FROM temp.sqlite_schema WHERE name = ?1 COLLATE NOCASE \
                       AND type IN ('table', 'view')";
            self.sqlite.prepare(sql).and_then(|mut query| query.exists([table])).unwrap_or(false)
        };
        let resolved = names::resolve(text, &task.state.location.schema, is_temporary)?;
        let (schemas, stop) = (resolved.schemas.clone(), task.stop.clone());
        *self.confinement.lock() = Some(Confinement { schemas, stop });
        Ok((self.sqlite.prepare(&resolved.text).map_err(engine_error)?, resolved))
    }

    fn describe(&self, task: &Task, text: &Bytes) -> Result<Outcome> {
        let (statement, _) = self.prepare(task, text)?;
        let parameters = (0..statement.parameter_count()).map(|_| Column::new("?", DataType::TEXT));
        task.emit(Event::Parameters(Arc::new(parameters.collect())))?;
        let schema = types::infer(&declared(&statement), &[]);
        task.emit(Event::Columns(Arc::new(schema)))?;
        Ok(Outcome::default())
    }

    fn execute(&self, task: &Task, text: &Bytes, params: Option<&Params>) -> Result<Outcome> {
        let (mut statement, resolved) = self.prepare(task, text)?;
        if resolved.ends_transaction && !self.in_transaction() {
            return Ok(Outcome::default());
        }
        bind(&mut statement, params)?;
        let autocommit = task.state.settings.get("autocommit") != Some(&Value::Integer(0));
        if !autocommit && resolved.writes && !self.in_transaction() {
            self.sqlite.execute_batch("BEGIN").map_err(engine_error)?;
        }
        if task.stop.is_asked() {
            return Err(cancelled());
        }
        let changes_before = self.sqlite.total_changes();
        if statement.column_count() == 0 {
            statement.raw_execute().map_err(engine_error)?;
        } else {
            stream(task, &mut statement)?;
        }
        // Both counters keep their values through statements that change nothing.
        let mut outcome = Outcome::default();
        if self.sqlite.total_changes() != changes_before {
            outcome.affected_rows = self.sqlite.changes();
            if resolved.inserts {
                outcome.insert_id = self.sqlite.last_insert_rowid().cast_unsigned();
            }
        }
        Ok(outcome)
    }
}

impl Confinement {
    fn allows(&self, context: &AuthContext<'_>) -> bool {
        match (context.action, context.database_name) {
            (
                AuthAction::Attach { .. }
                | AuthAction::Detach { .. }
                | AuthAction::Pragma { .. }
                | AuthAction::CreateVtable { .. }
                | AuthAction::CreateTrigger { .. }
                | AuthAction::CreateTempTrigger { .. }
                | AuthAction::Function { function_name: "load_extension" }
                | AuthAction::Unknown { .. },
                _,
            ) => false,
            (AuthAction::CreateTable { .. } | AuthAction::CreateView { .. }, Some("main")) => false,
            // Table-valued functions live in `main`, and `ALTER TABLE` puts a column's name here.
            (AuthAction::AlterTable { .. }, _) | (_, None | Some("main" | "temp")) => true,
            (_, Some(schema)) => {
                context.accessor.is_some()
                    || self.schemas.iter().any(|named| named.eq_ignore_ascii_case(schema))
            }
        }
    }
}

impl Task {
    /// Waits while the reader is behind.
    fn emit(&self, event: Event) -> Result<()> {
        self.events.blocking_send(Ok(event)).map_err(|_| cancelled())
    }

    fn emit_rows(&self, rows: &[Vec<Value>]) -> Result<()> {
        if rows.is_empty() { Ok(()) } else { self.emit(Event::Rows(values::encode(rows))) }
    }
}

fn bind(statement: &mut Statement<'_>, params: Option<&Params>) -> Result<()> {
    let values = params.map(lakegate_wire::params).transpose()?.unwrap_or_default();
    let (wanted, given) = (statement.parameter_count(), values.len());
    if wanted != given {
        return Err(invalid(format!("the statement has {wanted} parameters, and got {given}")));
    }
    for (index, value) in (1..).zip(values) {
        statement
            .raw_bind_parameter::<usize, _>(index, types::cell(value)?)
            .map_err(engine_error)?;
    }
    Ok(())
}

fn declared(statement: &Statement<'_>) -> Vec<(String, Option<DataType>)> {
    let describe = |column: rusqlite::Column<'_>| {
        (column.name().to_owned(), column.decl_type().and_then(types::declared))
    };
    statement.columns().map(describe).collect()
}

fn stream(task: &Task, statement: &mut Statement<'_>) -> Result<()> {
    // Holds the statement's columns only once it has stepped: that may prepare it again.
    let mut columns = declared(statement);
    let mut rows = statement.raw_query();
    let mut cells = read_chunk(&mut rows)?;
    if let Some(stepped) = rows.as_ref() {
        columns = declared(stepped);
    }
    let schema: Arc<Schema> = Arc::new(types::infer(&columns, &cells));
    task.emit(Event::Columns(schema.clone()))?;
    while !cells.is_empty() {
        let fitted = cells.into_iter().map(|row| types::fit_row(row, &schema));
        task.emit_rows(&fitted.collect::<Result<Vec<_>>>()?)?;
        cells = read_chunk(&mut rows)?;
    }
    Ok(())
}

fn read_chunk(rows: &mut Rows<'_>) -> Result<Vec<Vec<Cell>>> {
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    while chunk.len() < CHUNK_ROWS && bytes < CHUNK_BYTES {
        let Some(row) = rows.next().map_err(engine_error)? else { break };
        let cells = (0..row.as_ref().column_count()).map(|index| {
            let value = row.get_ref(index).map_err(engine_error)?;
            bytes += value.as_bytes().map_or(8, <[u8]>::len);
            Ok(match value {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Integer(number),
                ValueRef::Real(number) => Cell::Real(number),
                ValueRef::Text(text) => Cell::Text(
                    String::from_utf8(text.to_vec()).map_err(|_| types::misfit("is not UTF-8"))?,
                ),
                ValueRef::Blob(blob) => Cell::Blob(blob.to_vec()),
            })
        });
        chunk.push(cells.collect::<Result<_>>()?);
    }
    Ok(chunk)
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the statement was cancelled").with_delivery(Delivery::Sent)
}

/// SQLite's error numbers mean other things to every client, so only a SQLSTATE is given.
fn engine_error(error: rusqlite::Error) -> Error {
    let (code, message) = match error {
        rusqlite::Error::SqlInputError { error, msg, .. }
        | rusqlite::Error::SqliteFailure(error, Some(msg)) => (Some(error.code), msg),
        other => (other.sqlite_error_code(), other.to_string()),
    };
    let sqlstate = match code {
        Some(ErrorCode::AuthorizationForStatementDenied) => {
            let message = format!("the embedded engine does not offer this statement: {message}");
            return Error::new(ErrorKind::Unsupported, message);
        }
        Some(ErrorCode::ConstraintViolation) => b"23000",
        _ if message.starts_with("no such table") => b"42S02",
        _ => b"HY000",
    };
    let sqlstate = SqlState::parse(sqlstate).unwrap_or(SqlState::GENERAL);
    Error { sqlstate, ..Error::new(ErrorKind::Engine, message) }
}
