use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A limit that a plugin put on one statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limit {
    pub bounds: Bounds,
    pub on_exceed: OnExceed,
    /// The pools where it holds, or none for all. A limit may be set before the pool is chosen.
    pub pools: Vec<String>,
    /// The plugin that set it, for the error or warning.
    pub plugin: String,
}

/// The most that a statement may produce or take. Reaching a bound exactly is within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    pub time: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnExceed {
    #[default]
    Error,
    /// Ends a plain read with a warning. It does not apply to writes or metadata.
    Truncate,
}
