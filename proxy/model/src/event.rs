use std::sync::Arc;

use bytes::Bytes;

use crate::{Chunk, EngineTransaction, Location, Schema, Transaction, Value};

/// One step of a statement's answer.
///
/// A result is `Columns`, any number of `Rows`, then `End`; one without rows is `End` alone. A
/// procedure may give several results. `Progress`, `Log` and `Changed` may come anywhere before the
/// last `End`. An error takes the place of whatever was still to come.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Progress(Progress),
    Log(String),
    /// The parameters of a statement that was prepared. It precedes `Columns`.
    Parameters(Arc<Schema>),
    Columns(Arc<Schema>),
    Rows(Chunk),
    Changed(SessionChange),
    End(Outcome),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub stage: Stage,
    /// Units of work, such as splits or tasks. Both are zero where the engine does not tell.
    pub completed: u64,
    pub total: u64,
    /// Trino's `stats` object, free of engine addresses, for a Trino frontend to pass on.
    pub native: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Queued,
    Running,
}

/// What a statement did to the session, as the engine tells it.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionChange {
    /// The current catalog and schema, in the engine's names.
    Location(Location),
    /// A setting's evaluated value, under its name: in lower case, unless the engine minds.
    Setting {
        name: String,
        value: Value,
    },
    /// A setting is back at the engine's default.
    SettingCleared(String),
    Transaction(Transaction),
    /// A transaction that no connection holds has begun or ended.
    EngineTransaction(Option<EngineTransaction>),
    /// A statement was prepared under a name. The gateway keeps these, so no driver reports one.
    Prepared {
        name: String,
        text: String,
    },
    Deallocated(String),
}

/// How one result ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub affected_rows: u64,
    /// The engine counted `affected_rows`. Trino's clients tell no count from a count of zero.
    pub has_update_count: bool,
    /// Trino's word for what the statement did, such as `INSERT` or `SET SESSION`.
    pub update_type: Option<String>,
    pub insert_id: u64,
    /// The rows that the query would have had without its `LIMIT`, where it asked for that count.
    pub found_rows: Option<u64>,
    /// The engine's summary, such as `Rows matched: 1  Changed: 1  Warnings: 0`.
    pub info: Bytes,
    /// How many warnings there were. Engines keep only the first so many in `warnings`.
    pub warning_count: u32,
    pub warnings: Vec<Warning>,
    /// A limit ended the result early. One of the warnings says so.
    pub truncated: bool,
    /// Another result of the same statement follows.
    pub more_results: bool,
    /// Status bits in the engine's protocol, for a frontend that speaks it to pass on.
    pub native_status: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub severity: Severity,
    pub code: u32,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Note,
    Warning,
    Error,
}
