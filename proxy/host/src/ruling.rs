use std::collections::HashMap;
use std::sync::Arc;

use lakegate_model::{Client, Identity, Limit, Location, Schema, TableName};
use lakegate_sql::{Analysis, Lexed, TableEdit};
use serde::Serialize;

/// What the chain judges.
#[derive(Clone)]
pub struct Statement {
    pub identity: Arc<Identity>,
    pub client: Arc<Client>,
    pub home_pool: String,
    /// Logical.
    pub location: Location,
    pub lexed: Lexed,
    pub analysis: Arc<Analysis>,
    /// Column lists, under the names of an earlier [`Verdict::Need`]. An empty list means that there
    /// is no such table.
    pub known: HashMap<TableName, Arc<Schema>>,
}

/// What the chain made of a statement.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    pub verdict: Verdict,
    /// One for each of [`Analysis::tables`].
    pub tables: Vec<TableEdit>,
    pub limits: Vec<Limit>,
    /// Pools in order of preference. Empty means no opinion.
    pub route: Vec<String>,
    /// One for each plugin that ran.
    pub steps: Vec<Step>,
    pub annotations: Vec<(String, String)>,
    pub observed: Observed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Allow,
    Deny {
        plugin: String,
        reason: String,
    },
    /// Fetch these tables' column lists and judge again. Names are completed from the location.
    Need(Vec<TableName>),
}

/// What one plugin did, for people to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    pub plugin: String,
    pub actions: Vec<String>,
}

/// What a ruling hung on, beyond the identity, home pool, location, lexing, shape, and the column
/// lists in its [`TableEdit::columns`]. The decision cache must key on all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub text: bool,
    /// Its address, source or protocol.
    pub client: bool,
    pub clock: bool,
    /// A plugin ran that has not declared itself pure.
    pub impure: bool,
}
