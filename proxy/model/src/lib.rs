//! The words that Lakegate's crates share. Internal: no stability promise.
//!
//! Nothing here knows a protocol, an engine or a plugin. The only I/O is reading a config's files.

mod chunk;
mod column;
mod dialect;
mod error;
mod event;
mod identity;
mod limits;
mod name;
mod scheduling;
mod secret;
mod state;
mod text_file;
pub mod units;
mod value;
mod work;

pub use chunk::{Chunk, Encoding};
pub use column::{Column, DataType, Schema};
pub use dialect::Dialect;
pub use error::{Blame, Delivery, Error, ErrorKind, QueryId, Result, SqlState};
pub use event::{Event, Outcome, Progress, SessionChange, Severity, Stage, Warning};
pub use identity::{Client, Credential, Evidence, Identity, Login, Provenance, Warrant};
pub use limits::{Bounds, Limit, OnExceed};
pub use name::{Location, TableName};
pub use scheduling::{give_way, prefetch};
pub use secret::{Secret, SecretError, SecretSource};
pub use state::{AffectedRows, Bookmark, EngineTransaction, SessionState, Settings, Transaction};
pub use text_file::read_text;
pub use value::Value;
pub use work::{Effects, Lookup, Params, Pin, Sql, Work};
