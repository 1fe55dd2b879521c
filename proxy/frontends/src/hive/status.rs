//! Errors and warnings, as a `TStatus`.

use lakegate_model::{Error, Outcome, Warning};
use lakegate_wire::hive::{Status, StatusCode};

pub(super) fn failed(error: &Error) -> Status {
    Status {
        code: StatusCode::ERROR,
        info_messages: Vec::new(),
        sql_state: Some(error.sqlstate.to_string()),
        error_code: Some(error.engine_code.unwrap_or(0)),
        error_message: Some(error.to_string()),
    }
}

/// The code is plain success even with warnings, as PyHive fails on `SUCCESS_WITH_INFO`.
pub(super) fn succeeded(outcome: Option<&Outcome>) -> Status {
    let info_messages = outcome.into_iter().flat_map(warnings).collect();
    Status { info_messages, ..Status::default() }
}

pub(super) fn warnings(outcome: &Outcome) -> impl Iterator<Item = String> {
    outcome.warnings.iter().map(|Warning { message, .. }| format!("WARNING: {message}"))
}
