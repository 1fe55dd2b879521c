//! What a session's last statement left to be asked about.
//!
//! The gateway answers for it, because the backend connection may be someone else's by then.

use lakegate_model::{Error, Outcome, Severity, Warning};
use lakegate_sql::SessionValues;

use crate::session::Shared;

/// MySQL's `ER_UNKNOWN_ERROR`.
pub(crate) const GENERAL_CODE: u32 = 1105;

#[derive(Debug, Default)]
pub(crate) struct Diagnostics {
    pub warnings: Vec<Warning>,
    pub warning_count: u64,
    pub insert_id: u64,
    row_count: i64,
    found_rows: u64,
}

impl Diagnostics {
    /// `rows` is how many the result had, if the statement had one.
    pub fn note_outcome(&mut self, outcome: &Outcome, rows: Option<u64>) {
        self.warnings.clone_from(&outcome.warnings);
        self.warning_count = outcome.warning_count.into();
        match rows {
            Some(rows) => {
                self.row_count = -1;
                self.found_rows = outcome.found_rows.unwrap_or(rows);
            }
            None => self.row_count = i64::try_from(outcome.affected_rows).unwrap_or(i64::MAX),
        }
        if outcome.insert_id != 0 {
            self.insert_id = outcome.insert_id;
        }
    }

    pub fn note_error(&mut self, error: &Error) {
        let code = error.engine_code.and_then(|code| u32::try_from(code).ok());
        let (code, message) = (code.unwrap_or(GENERAL_CODE), error.message.clone());
        self.warnings = vec![Warning { severity: Severity::Error, code, message }];
        self.warning_count = 1;
        self.row_count = -1;
    }

    pub fn errors(&self) -> impl Iterator<Item = &Warning> {
        self.warnings.iter().filter(|warning| warning.severity == Severity::Error)
    }

    pub fn values<'a>(&self, session: &'a Shared) -> SessionValues<'a> {
        SessionValues {
            connection_id: session.id.into(),
            user: &session.account,
            row_count: self.row_count,
            found_rows: self.found_rows,
            warning_count: self.warning_count,
            error_count: self.errors().count() as u64,
        }
    }
}
