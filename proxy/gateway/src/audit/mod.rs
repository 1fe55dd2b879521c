//! The audit log. Workers queue what happened, and a thread of its own formats and writes it.

mod line;
mod lists;
mod log;
mod protection;
mod subject;
mod uncached;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use lakegate_host::ShadowEffect;
use lakegate_model::units::Size;
use lakegate_model::{Client, Error, ErrorKind, Identity, Login, QueryId, Result};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::line::{Applicant, Ending, Entry, FORMAT_VERSION};
pub(crate) use self::lists::{Lists, full_name};
pub(crate) use self::log::Log;
use self::log::{Line, Output, format};
pub(crate) use self::subject::{Fields, Omission, Subject};

/// The `[audit]` section.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditConfig {
    /// A file, or `-` for standard output.
    pub path: PathBuf,
    /// How much may wait to be written. Past it, statements are refused rather than go unrecorded.
    #[serde(default = "default_backlog")]
    #[schemars(with = "Size")]
    pub max_backlog: ByteSize,
    /// Whether lines also have the statement with its literals, where none looks like a secret.
    #[serde(default)]
    pub literals: bool,
    /// A statement's text is cut here.
    #[serde(default = "default_sql")]
    #[schemars(with = "Size")]
    pub max_sql: ByteSize,
    /// Larger columns and lineage are left out. Zero turns them off.
    #[serde(default = "default_lineage")]
    #[schemars(with = "Size")]
    pub max_lineage: ByteSize,
}

fn default_sql() -> ByteSize {
    ByteSize::kib(16)
}

fn default_lineage() -> ByteSize {
    ByteSize::kib(256)
}

fn default_backlog() -> ByteSize {
    ByteSize::mib(64)
}

/// One generation's use of the log.
pub(crate) struct Audit {
    pub config: AuditConfig,
    pub log: Arc<Log>,
    /// Where the log is to go, once the whole generation has proved good.
    next_output: Mutex<Option<Output>>,
}

impl Audit {
    /// Each generation opens the file anew, so a reload follows a rotated log.
    pub fn open(
        config: &AuditConfig,
        base: &Path,
        previous: Option<&Arc<Log>>,
    ) -> Result<Arc<Self>, String> {
        let output = Output::open(&config.path, base)?;
        let (log, next_output) = match previous {
            Some(log) => (Arc::clone(log), Some(output)),
            None => (Log::start(output)?, None),
        };
        Ok(Arc::new(Self { config: config.clone(), log, next_output: next_output.into() }))
    }

    pub fn come_into_force(&self) {
        if let Some(output) = self.next_output.lock().take() {
            self.log.redirect(output);
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.log.backlog() as u64 <= self.config.max_backlog.as_u64() {
            return Ok(());
        }
        let message = "the audit log cannot be written, and is over `audit.max_backlog`";
        Err(Error::new(ErrorKind::Internal, message))
    }

    pub fn note_statement(&self, entry: Entry) {
        self.log.append(Line::Statement(entry));
    }

    /// Gives a refusal the id of its line.
    pub fn note_login(
        &self,
        login: &Login,
        result: Result<Identity>,
        shadow: &[ShadowEffect],
    ) -> Result<Identity> {
        self.check()?;
        let id = QueryId { session: rand::random(), sequence: 0 };
        let mut text = Vec::new();
        format(&mut text, |text| line::write_login(text, id, login, &result, shadow));
        self.log.append(Line::Formatted(text));
        result.map_err(|error| error.with_query_id(id))
    }

    /// Gives the error the id of its line. One that has an id has a statement's line already.
    pub fn note_refused_session(&self, applicant: &Applicant, error: Error) -> Error {
        if error.query_id.is_some() {
            return error;
        }
        let id = QueryId { session: rand::random(), sequence: 0 };
        let mut text = Vec::new();
        format(&mut text, |text| applicant.write_refusal(text, id, &error));
        self.log.append(Line::Formatted(text));
        error.with_query_id(id)
    }

    pub fn note_shadow(
        &self,
        hook: &str,
        who: &Identity,
        client: &Client,
        effects: &[ShadowEffect],
    ) {
        let mut text = Vec::new();
        format(&mut text, |text| line::write_shadow(text, hook, who, client, effects));
        self.log.append(Line::Formatted(text));
    }
}
