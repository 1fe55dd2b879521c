//! Answers the statements that are about the session, which the gateway owns.

use std::sync::Arc;

use lakegate_host::SessionChoice;
use lakegate_model::{
    Column, DataType, Error, ErrorKind, Event, Location, Outcome, Result, Schema, SessionChange,
    Severity, Transaction, Value, Warning,
};
use lakegate_sql::Local;

use crate::decisions::Context;
use crate::plan::Plan;
use crate::session::Shared;
use crate::{Generation, errors};

/// Gives the whole answer to a statement that the chain has allowed.
pub(crate) struct Answerer<'a> {
    pub generation: &'a Generation,
    pub session: &'a Shared,
    pub context: &'a Context,
    pub plan: &'a Plan,
}

impl Answerer<'_> {
    pub async fn answer(&self, local: Local) -> Result<Vec<Event>> {
        match local {
            Local::Use(location) => self.move_to(location).await,
            Local::SetPool(pool) => self.move_home(pool).await,
            Local::Kill { id, scope } => {
                self.session.gateway.sessions.kill(&self.session.identity, id, scope)?;
                Ok(done())
            }
            Local::ShowWarnings { errors_only, offset, limit } => {
                let state = self.session.state.lock();
                let rows = (state.diagnostics.warnings.iter())
                    .filter(|warning| !errors_only || warning.severity == Severity::Error)
                    .skip(offset)
                    .take(limit.unwrap_or(usize::MAX));
                let columns = [
                    Column::new("Level", DataType::TEXT),
                    Column::new("Code", DataType::Integer),
                    Column::new("Message", DataType::TEXT),
                ];
                Ok(result(columns, rows.map(warning_row).collect()))
            }
            Local::CountWarnings { errors_only } => {
                let values = self.session.state.lock().diagnostics.values(self.session);
                let (label, count) = match errors_only {
                    true => ("@@session.error_count", values.error_count),
                    false => ("@@session.warning_count", values.warning_count),
                };
                let column = Column::new(label, DataType::UnsignedBigInt);
                Ok(result([column], vec![vec![Value::Unsigned(count)]]))
            }
        }
    }

    /// Completes a schema's name from the session.
    pub fn complete(&self, mut location: Location) -> Location {
        let here = &self.context.location;
        if location.catalog.is_empty() {
            location.catalog.clone_from(&here.catalog);
        }
        if location.schema.is_empty() {
            location.schema.clone_from(&here.schema);
        }
        location
    }

    async fn move_to(&self, written: Location) -> Result<Vec<Event>> {
        let location = self.complete(written.clone());
        let (schemas, user) = (&self.session.gateway.schemas, &self.session.identity.user);
        let mut exists = Ok(false);
        for pool in self.generation.pools_with(&location.catalog, &self.context.home) {
            exists = schemas.exists(self.generation, pool, user, &location).await;
            if exists.is_ok() {
                break;
            }
        }
        if !exists? {
            return Err(errors::unknown_database(written));
        }
        self.session.state.lock().move_to(location.clone());
        Ok(vec![Event::Changed(SessionChange::Location(location)), Event::End(Outcome::default())])
    }

    async fn move_home(&self, pool: Option<String>) -> Result<Vec<Event>> {
        let Shared { gateway, identity, client, state, .. } = self.session;
        if state.lock().status().transaction != Transaction::None {
            let message = "the pool cannot be changed while a transaction is open";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let pool = pool.unwrap_or_else(|| state.lock().first_home().to_owned());
        let asked =
            SessionChoice { pool: Some(pool.clone()), location: self.context.location.clone() };
        let chosen = self.generation.chain.open_session(identity, client, asked).await?;
        if let Some(other) = chosen.pool.filter(|chosen| *chosen != pool) {
            let message = format!("pool `{pool}` denied: a plugin keeps this session on `{other}`");
            return Err(Error::new(ErrorKind::Denied, message));
        }
        let home = self.generation.named_pool(&pool)?;
        gateway.profile(&pool).await;
        state.lock().move_home(home)?;
        Ok(done())
    }
}

/// Whether a statement shows the last one's diagnostics, and so must leave them as they are.
pub(crate) fn reads_diagnostics(local: &Local) -> bool {
    matches!(local, Local::ShowWarnings { .. } | Local::CountWarnings { .. })
}

pub(crate) fn done() -> Vec<Event> {
    vec![Event::End(Outcome::default())]
}

pub(crate) fn result(
    columns: impl IntoIterator<Item = Column>,
    rows: Vec<Vec<Value>>,
) -> Vec<Event> {
    let mut events = vec![Event::Columns(Arc::new(Schema::from_iter(columns)))];
    events.extend((!rows.is_empty()).then(|| Event::Rows(lakegate_wire::values::encode(&rows))));
    events.extend(done());
    events
}

fn warning_row(warning: &Warning) -> Vec<Value> {
    let level = match warning.severity {
        Severity::Note => "Note",
        Severity::Warning => "Warning",
        Severity::Error => "Error",
    };
    vec![level.into(), i64::from(warning.code).into(), warning.message.as_str().into()]
}
