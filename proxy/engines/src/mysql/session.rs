//! The state of a server's session, and the round trips that change or read it.

use std::collections::VecDeque;
use std::sync::Arc;

use lakegate_model::{Dialect, Effects, Error, ErrorKind, Event, Location, Lookup, Outcome, Pin};
use lakegate_model::{Result, SessionChange, SessionState, Severity, Transaction, Value, Warning};
use lakegate_sql::Lexing;
use lakegate_wire::mysql::{Command, Expect, Status};
use lakegate_wire::values;

use super::Family;
use super::link::Link;
use super::login::Login;
use super::lookup::{self, LetterCase};
use super::settings::{BASICS, Variables};
use super::spelling::{NO_LIMIT, text};
use super::statements::Statements;
use crate::driver::lookup_schema;
use crate::{PoolLimits, Profile};

pub struct Session {
    pub link: Link,
    pub statements: Statements,
    pub profile: Arc<Profile>,
    /// Events to hand on before anything else happens.
    pub outbox: VecDeque<Result<Event>>,
    family: Family,
    letter_case: LetterCase,
    variables: Variables,
    schema: String,
    /// The roles that a fresh login has.
    roles: Option<String>,
    /// The state that it is known to be in line with.
    aligned: Option<Arc<SessionState>>,
    /// To be restored before the next statement.
    insert_id: Option<u64>,
    /// As last reported.
    transaction: Transaction,
    /// An error carries no status, so one with autocommit off may have opened a transaction.
    maybe_in_transaction: bool,
    has_unreplayable_setting: bool,
}

impl Session {
    pub async fn open(
        mut link: Link,
        login: &Login,
        family: Family,
        limits: &PoolLimits,
    ) -> Result<Self> {
        let mut variables = Variables::new(family, &login.version);
        let settings = variables.read(&mut link, &BASICS).await?;
        if !settings.contains_key("sql_mode") {
            return Err(Error::new(ErrorKind::Unavailable, "it does not tell its sql_mode"));
        }
        let mut lexing = Lexing::for_server(Dialect::Mysql, &login.version);
        for (name, value) in &settings {
            lexing = lexing.with_setting(name, value)?;
        }
        let folds = select(&mut link, family, "@@lower_case_table_names").await?;
        let is_exact = folds.is_some_and(|folds| folds == "0");
        let roles = current_roles(&mut link, family).await?;
        Ok(Self {
            link,
            roles,
            statements: Statements::new(limits.statement_cache),
            profile: Arc::new(Profile { version: login.version.clone(), lexing, settings }),
            outbox: VecDeque::new(),
            family,
            letter_case: if is_exact { LetterCase::Significant } else { LetterCase::Ignored },
            variables,
            schema: String::new(),
            aligned: None,
            insert_id: None,
            transaction: Transaction::None,
            maybe_in_transaction: false,
            has_unreplayable_setting: false,
        })
    }

    pub async fn reset(&mut self, login: &mut Login) -> Result<()> {
        if self.family == Family::Doris {
            // Which state their resets clear differs from release to release.
            return Err(Error::new(ErrorKind::Unsupported, "this engine has no dependable reset"));
        }
        login.again(&mut self.link).await?;
        // Both MySQL and MariaDB keep the effect of SET ROLE through every kind of reset.
        if current_roles(&mut self.link, self.family).await? != self.roles {
            return Err(Error::new(ErrorKind::Unsupported, "its roles have changed"));
        }
        self.statements.forget();
        self.variables.forget();
        self.schema.clear();
        (self.aligned, self.insert_id, self.transaction) = (None, None, Transaction::None);
        (self.maybe_in_transaction, self.has_unreplayable_setting) = (false, false);
        Ok(())
    }

    pub fn is_pinned(&self) -> bool {
        self.transaction != Transaction::None
            || self.maybe_in_transaction
            || self.has_unreplayable_setting
    }

    /// Only a new login leads back to no schema.
    pub fn can_reach(&self, state: &SessionState) -> bool {
        self.schema.is_empty() || !state.location.schema.is_empty()
    }

    pub fn is_aligned(&self, state: &Arc<SessionState>) -> bool {
        self.aligned.as_ref().is_some_and(|aligned| Arc::ptr_eq(aligned, state))
    }

    pub async fn align(&mut self, state: &Arc<SessionState>) -> Result<()> {
        if self.is_aligned(state) {
            return Ok(());
        }
        self.aligned = None;
        if !self.can_reach(state) {
            let message = "a connection with a transaction or temporary state cannot leave its \
                           schema for none; choose a schema of this pool with USE";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if self.schema != state.location.schema {
            self.enter(&state.location.schema).await?;
        }
        let mut wanted = self.profile.settings.clone();
        wanted.extend(state.settings.clone());
        let changes = self.variables.changes(&wanted);
        if changes.iter().any(|(name, _)| name != "autocommit") {
            self.statements.close_all(&mut self.link);
        }
        if !changes.is_empty() {
            self.variables.assign(&mut self.link, changes).await?;
        }
        if let Some(id) = self.insert_id {
            self.link.query(format!("SET @@SESSION.last_insert_id = {id}")).await?;
            self.insert_id = None;
        }
        self.aligned = Some(state.clone());
        Ok(())
    }

    async fn enter(&mut self, schema: &str) -> Result<()> {
        self.statements.close_all(&mut self.link);
        if !schema.is_ascii() {
            // The server reads the name in this character set.
            let utf8 = ("character_set_client".to_owned(), Some(Value::from("utf8mb4")));
            self.variables.assign(&mut self.link, vec![utf8]).await?;
        }
        self.link.ask(&Command::InitDb(schema.to_owned()), Expect::Text).await?;
        schema.clone_into(&mut self.schema);
        Ok(())
    }

    pub fn restore_insert_id(&mut self, id: u64) {
        if self.family == Family::Mysql {
            (self.insert_id, self.aligned) = (Some(id), None);
        }
    }

    pub async fn last_insert_id(&mut self) -> Option<u64> {
        if self.insert_id.is_some() || self.family == Family::Doris {
            return self.insert_id;
        }
        select(&mut self.link, self.family, "LAST_INSERT_ID()").await.ok()??.parse().ok()
    }

    /// Works under any settings, so it needs no alignment.
    pub async fn look_up(&mut self, lookup: &Lookup) -> Result<Outcome> {
        let rows = lookup::answer(&mut self.link, self.family, self.letter_case, lookup).await?;
        if !self.is_pinned() && self.link.status().contains(Status::SERVER_STATUS_IN_TRANS) {
            // With autocommit off, the lookup opened this one.
            self.link.query("ROLLBACK AND NO CHAIN NO RELEASE").await?;
        }
        self.outbox.push_back(Ok(Event::Columns(Arc::new(lookup_schema(lookup)))));
        if !rows.is_empty() {
            self.outbox.push_back(Ok(Event::Rows(values::encode(&rows))));
        }
        Ok(Outcome::default())
    }

    /// Takes note of how the client's statement ended, before any other command hides its status.
    pub fn note_end(&mut self, end: &Result<Outcome>) {
        let status = self.link.status();
        if end.is_err() {
            self.maybe_in_transaction = !status.contains(Status::SERVER_STATUS_AUTOCOMMIT);
            return;
        }
        self.maybe_in_transaction = false;
        let transaction = if !status.contains(Status::SERVER_STATUS_IN_TRANS) {
            Transaction::None
        } else if status.contains(Status::SERVER_STATUS_IN_TRANS_READONLY) {
            Transaction::OpenReadOnly
        } else {
            Transaction::Open
        };
        if transaction != self.transaction {
            self.transaction = transaction;
            self.report(SessionChange::Transaction(transaction));
        }
    }

    /// Whether [`Self::read_effects`] has anything to do.
    pub fn has_effects_to_read(effects: &Effects) -> bool {
        effects.moves
            || effects.counts_found_rows
            || !effects.settings.is_empty()
            || effects.pins.contains(&Pin::Unknown)
    }

    /// It comes first, because most other statements clear them.
    pub async fn read_warnings(&mut self) -> Result<Vec<Warning>> {
        let rows = match self.link.query(format!("SHOW WARNINGS {NO_LIMIT}")).await {
            Err(error) if error.kind == ErrorKind::Engine => Vec::new(),
            rows => rows?,
        };
        let warning = |row: &Vec<Value>| {
            let [level, code, message] = &row[..] else { return None };
            let severity = match text(level)?.as_str() {
                "Note" => Severity::Note,
                "Error" => Severity::Error,
                _ => Severity::Warning,
            };
            Some(Warning { severity, code: text(code)?.parse().ok()?, message: text(message)? })
        };
        Ok(rows.iter().filter_map(warning).collect())
    }

    /// `outcome` is absent if the statement failed, perhaps half-way.
    pub async fn read_effects(
        &mut self,
        effects: &Effects,
        state: &SessionState,
        outcome: Option<&mut Outcome>,
    ) -> Result<()> {
        let succeeded = outcome.is_some();
        if let Some(outcome) = outcome.filter(|_| effects.counts_found_rows) {
            let count = select(&mut self.link, self.family, "FOUND_ROWS()").await?;
            outcome.found_rows = count.and_then(|count| count.parse().ok());
        }
        if effects.pins.contains(&Pin::Unknown) {
            // Whatever stored code did, the next statement must be read as the gateway reads it.
            self.variables.doubt("sql_mode");
            self.variables.doubt("character_set_client");
            self.aligned = None;
        }
        if !effects.settings.is_empty() {
            self.read_settings(&effects.settings, succeeded).await?;
        }
        if effects.moves {
            let schema = select(&mut self.link, self.family, "DATABASE()").await?;
            self.statements.close_all(&mut self.link);
            (self.schema, self.aligned) = (schema.unwrap_or_default(), None);
            let location = Location::new(&state.location.catalog, &self.schema);
            self.report(SessionChange::Location(location));
        }
        Ok(())
    }

    async fn read_settings(&mut self, assigned: &[String], succeeded: bool) -> Result<()> {
        self.aligned = None;
        if assigned.iter().any(|name| name != "autocommit") {
            self.statements.close_all(&mut self.link);
        }
        self.has_unreplayable_setting |=
            !assigned.iter().all(|name| Variables::is_replayable(name));
        // To report one that the account may not set would make every later replay fail. So after a
        // failure, those that are new go back to their defaults, if they ever left them.
        let (names, new): (Vec<_>, Vec<_>) = Variables::affected_by(assigned)
            .into_iter()
            .partition(|name| succeeded || self.variables.was_set(name));
        for name in new {
            match self.variables.assign(&mut self.link, vec![(name.to_owned(), None)]).await {
                Err(error) if error.kind != ErrorKind::Engine => return Err(error),
                _ => {}
            }
        }
        if names.is_empty() {
            return Ok(());
        }
        let values = self.variables.read(&mut self.link, &names).await?;
        self.has_unreplayable_setting |= values.len() < names.len();
        for (name, value) in values {
            self.report(SessionChange::Setting { name, value });
        }
        Ok(())
    }

    fn report(&mut self, change: SessionChange) {
        self.outbox.push_back(Ok(Event::Changed(change)));
    }
}

/// `None` also on a server that has no roles.
async fn current_roles(link: &mut Link, family: Family) -> Result<Option<String>> {
    match select(link, family, "CURRENT_ROLE()").await {
        Err(error) if error.kind == ErrorKind::Engine => Ok(None),
        roles => roles,
    }
}

async fn select(link: &mut Link, family: Family, expression: &str) -> Result<Option<String>> {
    let rows = link.query(format!("SELECT {} {NO_LIMIT}", family.utf8(expression))).await?;
    Ok(rows.first().and_then(|row| row.first()).and_then(text))
}
