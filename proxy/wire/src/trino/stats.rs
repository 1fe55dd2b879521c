use lakegate_model::{Progress, Stage};
use serde::{Deserialize, Serialize};

use super::page::to_json;

/// `StatementStats`. It has only the fields named here, so none can carry an engine's address.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stats {
    pub state: String,
    pub queued: bool,
    pub scheduled: bool,
    pub nodes: i64,
    pub total_splits: i64,
    pub queued_splits: i64,
    pub running_splits: i64,
    pub completed_splits: i64,
    pub cpu_time_millis: i64,
    pub wall_time_millis: i64,
    pub queued_time_millis: i64,
    pub elapsed_time_millis: i64,
    pub processed_rows: i64,
    pub processed_bytes: i64,
    pub physical_input_bytes: i64,
    pub physical_written_bytes: i64,
    pub peak_memory_bytes: i64,
    pub spilled_bytes: i64,
    /// A number, or the text `NaN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_percentage: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_percentage: Option<serde_json::Value>,
    /// The same figures for each stage of the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_stage: Option<serde_json::Value>,
    /// Not one of Trino's. Python's client shows these figures, and drops a poll's warnings.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Stats {
    /// The figures of a query that is under way: the engine's own, where it is Trino.
    pub fn of(progress: &Progress) -> Self {
        let native = progress.native.as_ref().and_then(|json| serde_json::from_slice(json).ok());
        native.unwrap_or_else(|| {
            let queued = progress.stage == Stage::Queued;
            let share = 100.0 * progress.completed as f64 / progress.total as f64;
            Self {
                state: if queued { "QUEUED" } else { "RUNNING" }.to_owned(),
                queued,
                scheduled: !queued,
                total_splits: i32::try_from(progress.total).unwrap_or(i32::MAX).into(),
                completed_splits: i32::try_from(progress.completed).unwrap_or(i32::MAX).into(),
                progress_percentage: share.is_finite().then(|| share.into()),
                ..Self::default()
            }
        })
    }

    /// The same figures, for a query that is `FINISHED` or `FAILED`.
    pub fn ended(self, state: &str) -> Self {
        Self { state: state.to_owned(), queued: false, ..self }
    }

    pub fn to_progress(&self) -> Progress {
        Progress {
            stage: if self.queued { Stage::Queued } else { Stage::Running },
            completed: self.completed_splits.try_into().unwrap_or(0),
            total: self.total_splits.try_into().unwrap_or(0),
            native: Some(to_json(self)),
        }
    }
}
