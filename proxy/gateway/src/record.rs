//! The books of one statement: its id, and its entries in the diagnostics, metrics and audit log.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use lakegate_engines::Pool;
use lakegate_model::{Error, ErrorKind, Outcome, QueryId, Result};

use crate::audit::{Audit, Ending, Entry, Subject};
use crate::decisions::{Case, Context};
use crate::judge::Decision;
use crate::meter::Usage;
use crate::session::Shared;
use crate::{Generation, Session, metrics};

/// Closed exactly once: by an outcome, by an error, or as cancelled when it is dropped.
pub(crate) struct Record {
    id: QueryId,
    session: Arc<Shared>,
    /// Counted from here, so that a `KILL` during judgement is not missed.
    kills_seen: u64,
    trail: Option<Trail>,
    purpose: Purpose,
    is_closed: bool,
    pub usage: Usage,
}

/// What only the audit log needs.
struct Trail {
    audit: Arc<Audit>,
    began: Instant,
    subject: Option<Arc<str>>,
    pool: Option<Arc<Pool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Run,
    Prepare,
    /// Such as `SHOW WARNINGS`, which must not replace what it shows.
    ReadDiagnostics,
}

impl Record {
    pub fn begin(session: &Session, generation: &Generation) -> Self {
        let session = Arc::clone(&session.shared);
        let trail = |audit| Trail { audit, began: Instant::now(), subject: None, pool: None };
        Self {
            id: session.next_query_id(),
            kills_seen: session.control.query_kills(),
            session,
            trail: generation.audit.clone().map(trail),
            purpose: Purpose::Run,
            is_closed: false,
            usage: Usage::default(),
        }
    }

    pub fn preparing(mut self) -> Self {
        self.purpose = Purpose::Prepare;
        self
    }

    pub fn keep_diagnostics(&mut self) {
        self.purpose = Purpose::ReadDiagnostics;
    }

    pub fn session(&self) -> &Arc<Shared> {
        &self.session
    }

    pub fn kills_seen(&self) -> u64 {
        self.kills_seen
    }

    /// Checks what must hold for any statement, cached or not, and gives its context.
    pub fn admit(&self) -> Result<Arc<Context>> {
        self.session.check_expiry()?;
        if let Some(trail) = &self.trail {
            trail.audit.check()?;
        }
        Ok(Arc::clone(self.session.state.lock().context()))
    }

    pub fn describe(&mut self, case: Case<'_>, decision: Option<&Arc<Decision>>) {
        if let Some(trail) = &mut self.trail {
            trail.subject = Some(match decision {
                Some(decision) => decision.subject.fields(case.context, Some(case.lexed)),
                None => Subject::default().fields(case.context, Some(case.lexed)),
            });
        }
    }

    pub fn ran_on(&mut self, pool: &Arc<Pool>) {
        if let Some(trail) = &mut self.trail {
            trail.pool = Some(Arc::clone(pool));
        }
    }

    /// Notes the end of one result. `rows` is how many it had, if it had columns.
    pub fn note(&mut self, outcome: &Outcome, rows: Option<u64>) {
        if self.purpose == Purpose::Run {
            self.session.state.lock().diagnostics.note_outcome(outcome, rows);
        }
    }

    pub fn finish(&mut self, outcome: &Outcome) {
        let ending = match self.purpose {
            Purpose::Prepare => Ending::Prepared,
            _ if outcome.truncated => Ending::Truncated,
            _ => Ending::Finished,
        };
        self.close(ending, outcome.affected_rows, None);
    }

    /// Returns the error as the client is to see it.
    pub fn fail(&mut self, error: Error) -> Error {
        let ending = match error.kind {
            ErrorKind::Denied => Ending::Denied,
            ErrorKind::Cancelled => Ending::Cancelled,
            _ => Ending::Failed,
        };
        self.session.state.lock().diagnostics.note_error(&error);
        self.close(ending, 0, Some(&error));
        error.with_query_id(self.id)
    }

    fn close(&mut self, ending: Ending, affected_rows: u64, error: Option<&Error>) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let metrics = metrics::get();
        match ending {
            Ending::Prepared => {}
            Ending::Finished => metrics.finished.inc(),
            Ending::Truncated => metrics.truncated.inc(),
            Ending::Denied => metrics.denied.inc(),
            Ending::Cancelled => metrics.cancelled.inc(),
            Ending::Failed => metrics.failed.inc(),
        }
        let Some(Trail { audit, began, subject, pool }) = self.trail.take() else { return };
        let unread = || Subject::default().fields(self.session.state.lock().context(), None);
        audit.note_statement(Entry {
            time: SystemTime::now(),
            id: self.id,
            client: Arc::clone(&self.session.client),
            subject: subject.unwrap_or_else(unread),
            pool,
            usage: self.usage,
            affected_rows,
            elapsed: began.elapsed(),
            ending,
            error: error.cloned().map(Box::new),
        });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.close(Ending::Cancelled, 0, None);
    }
}
