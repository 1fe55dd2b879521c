//! Lends connections to sessions.
//!
//! A connection is *idle* in the pool, *warm* or *pinned* in a [`Claim`], or running an
//! [`Operation`]. Between the last two it moves without touching anything that sessions share.

mod backend;
mod claim;
mod metrics;
mod operation;
mod pins;
mod resumed;
mod worker;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ThreadId;

use humantime_serde::re::humantime::format_duration;
use lakegate_model::{Bookmark, Dialect, Error, ErrorKind, Result, SessionState};
use parking_lot::RwLock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use self::backend::{Backend, Busy};
pub use self::claim::Claim;
use self::metrics::{Counted, Metrics};
pub use self::operation::Operation;
use self::resumed::Resumed;
use self::worker::Workers;
use crate::config::Blueprint;
use crate::{Connection, Driver, PoolConfig, PoolLimits, Profile};

/// Like backends of one engine, and the connections to them.
pub struct Pool {
    name: String,
    catalogs: BTreeMap<String, String>,
    limits: PoolLimits,
    driver: Box<dyn Driver>,
    backends: Vec<Arc<Backend>>,
    blueprint: Option<Blueprint>,
    profile: RwLock<Option<Arc<Profile>>>,
    /// One permit for each connection that is lent. Its queue is first come, first served.
    permits: Arc<Semaphore>,
    /// One more for lookups. A pinned session that needs one would else wait for itself.
    spare: Arc<Semaphore>,
    waiting: AtomicUsize,
    workers: Workers,
    metrics: Metrics,
}

/// An open connection.
struct Pooled {
    connection: Box<dyn Connection>,
    backend: Arc<Backend>,
    _open: Counted,
}

/// A connection that is lent. Dropping it closes the connection and frees its place.
struct Lease {
    pooled: Pooled,
    worker: ThreadId,
    _busy: Busy,
    permit: OwnedSemaphorePermit,
}

#[derive(Clone, Copy)]
enum Errand {
    Statement,
    Lookup,
}

impl Pool {
    /// Reads the secrets and certificates that `config` names, and does not contact the engine.
    pub fn new(name: &str, config: &PoolConfig, base: &Path) -> Result<Arc<Self>> {
        let blueprint = Blueprint::read(config, base)?;
        let (catalogs, driver) = (config.catalogs.clone(), blueprint.driver()?);
        let pool = Self::assemble(name, catalogs, config.backends.clone(), config.limits, driver);
        Ok(Arc::new(Self { blueprint: Some(blueprint), ..pool }))
    }

    /// A pool for a driver made elsewhere. One that has no backends connects to `""`.
    pub fn with_driver(
        name: &str,
        catalogs: BTreeMap<String, String>,
        backends: Vec<String>,
        limits: PoolLimits,
        driver: impl Driver,
    ) -> Arc<Self> {
        Arc::new(Self::assemble(name, catalogs, backends, limits, Box::new(driver)))
    }

    fn assemble(
        name: &str,
        catalogs: BTreeMap<String, String>,
        mut backends: Vec<String>,
        mut limits: PoolLimits,
        driver: Box<dyn Driver>,
    ) -> Self {
        if backends.is_empty() {
            backends.push(String::new());
        }
        limits.max_connections = limits.max_connections.min(Semaphore::MAX_PERMITS);
        Self {
            name: name.to_owned(),
            catalogs,
            limits,
            driver,
            backends: backends.into_iter().map(Backend::new).collect(),
            blueprint: None,
            profile: RwLock::default(),
            permits: Arc::new(Semaphore::new(limits.max_connections)),
            spare: Arc::new(Semaphore::new(1)),
            waiting: AtomicUsize::new(0),
            workers: Workers::default(),
            metrics: Metrics::new(name),
        }
    }

    /// Whether building anew would give the same pool, secrets and certificates included.
    pub fn is_built_from(&self, config: &PoolConfig, base: &Path) -> bool {
        Blueprint::read(config, base).is_ok_and(|next| self.blueprint == Some(next))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn dialect(&self) -> Dialect {
        self.driver.dialect()
    }

    /// The engine's name, as clients show it.
    pub fn product(&self) -> &'static str {
        match (&self.blueprint, self.dialect()) {
            (Some(blueprint), _) => blueprint.config.engine.product(),
            (None, dialect) => dialect.name(),
        }
    }

    pub fn catalogs(&self) -> &BTreeMap<String, String> {
        &self.catalogs
    }

    /// Asks the engine, unless the answer is known.
    pub async fn profile(self: &Arc<Self>) -> Result<Arc<Profile>> {
        if let Some(profile) = self.known_profile() {
            return Ok(profile);
        }
        let lease =
            self.lease(&SessionState::default(), Errand::Lookup).await.map_err(|e| self.sign(e))?;
        let profile = lease.pooled.connection.profile();
        if !self.is_spare(&lease) {
            self.workers.shelve(self, lease);
        }
        Ok(profile)
    }

    /// The profile of the backend that was last connected to.
    pub fn known_profile(&self) -> Option<Arc<Profile>> {
        self.profile.read().clone()
    }

    pub fn claim(self: &Arc<Self>) -> Claim {
        Claim::new(self.clone())
    }

    /// Whether its operations have bookmarks.
    pub fn can_resume(&self) -> bool {
        self.driver.can_resume()
    }

    /// Goes on with a query of `user` that any process detached. It gives `Columns` again before
    /// its rows. Resuming one bookmark twice gives the same page twice.
    pub fn resume(self: &Arc<Self>, at: Bookmark, user: &str) -> Result<Box<dyn Operation>> {
        let query = self.backend(&at.backend, "query").and_then(|_| self.driver.resume(at, user));
        Ok(Box::new(Resumed { pool: self.clone(), query: query.map_err(|e| self.sign(e))? }))
    }

    /// The one that holds a query or a transaction.
    fn backend(&self, address: &str, held: &str) -> Result<&Arc<Backend>> {
        self.backends.iter().find(|backend| backend.address == address).ok_or_else(|| {
            let message = format!("the backend of this {held} is no longer in the pool");
            Error::new(ErrorKind::NoSuchHandle, message)
        })
    }

    /// A clean connection that suits `state`.
    async fn lease(self: &Arc<Self>, state: &SessionState, errand: Errand) -> Result<Lease> {
        let permit = self.permit(errand).await?;
        let worker = self.workers.enlist(self);
        let (pooled, busy) = match self.workers.take_idle(self, worker, state) {
            Some(pooled) => {
                let busy = pooled.backend.occupy();
                (pooled, busy)
            }
            None => self.connect(state).await?,
        };
        Ok(Lease { pooled, worker, _busy: busy, permit })
    }

    async fn permit(&self, errand: Errand) -> Result<OwnedSemaphorePermit> {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Ok(permit);
        }
        let (permits, _waiter) = match errand {
            Errand::Lookup => (&self.spare, None),
            Errand::Statement => {
                // Counted first: a statement that ends after the search then sees this waiter.
                let waiter = Waiter::join(self);
                self.workers.reclaim_one();
                (&self.permits, Some(waiter))
            }
        };
        let PoolLimits { wait_timeout, max_connections, .. } = self.limits;
        if let Ok(Ok(permit)) = timeout(wait_timeout, permits.clone().acquire_owned()).await {
            return Ok(permit);
        }
        self.metrics.wait_timeouts.inc();
        let message = format!(
            "all {max_connections} connections stayed in use for {}; \
             try again, or raise `limits.max_connections`",
            format_duration(wait_timeout)
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    fn is_spare(&self, lease: &Lease) -> bool {
        Arc::ptr_eq(lease.permit.semaphore(), &self.spare)
    }

    fn has_waiters(&self) -> bool {
        self.waiting.load(Ordering::SeqCst) > 0
    }

    /// Tries each backend once, the least busy first. A transaction has only its own.
    async fn connect(&self, state: &SessionState) -> Result<(Pooled, Busy)> {
        let mut backends = match &state.transaction {
            Some(transaction) => vec![self.backend(&transaction.backend, "transaction")?],
            None => self.backends.iter().collect(),
        };
        backends.sort_by_cached_key(|backend| backend.rank());
        let limit = self.limits.connect_timeout;
        let mut cause = String::new();
        for backend in backends {
            let busy = backend.occupy();
            cause = match timeout(limit, self.driver.connect(&backend.address, state)).await {
                Ok(Ok(connection)) => {
                    self.metrics.connects.inc();
                    self.learn(connection.profile());
                    let _open = Counted::new(&self.metrics.open);
                    return Ok((Pooled { connection, backend: backend.clone(), _open }, busy));
                }
                Ok(Err(error)) => error.message,
                Err(_) => format!("no login within {}", format_duration(limit)),
            };
            tracing::warn!(pool = self.name, backend = backend.address, cause, "cannot connect");
            self.metrics.connect_failures.inc();
            backend.note_failure();
        }
        Err(Error::new(ErrorKind::Unavailable, format!("cannot connect to the engine: {cause}")))
    }

    fn learn(&self, profile: Arc<Profile>) {
        let mut known = self.profile.write();
        if known.as_ref() != Some(&profile) {
            *known = Some(profile);
        }
    }

    /// Resets the connection for the next claim, or closes it.
    async fn recycle(&self, mut lease: Lease) {
        let reset = lease.pooled.connection.reset();
        match timeout(self.limits.connect_timeout, reset).await {
            Ok(Ok(())) => self.workers.shelve(self, lease),
            failure => {
                tracing::debug!(pool = self.name, ?failure, "closing a connection: no reset");
                self.metrics.reset_failures.inc();
            }
        }
    }

    /// Names the pool in an error, unless that is the engine's own answer to a statement.
    fn sign(&self, mut error: Error) -> Error {
        if error.kind != ErrorKind::Engine {
            error.message = format!("pool `{}`: {}", self.name, error.message);
        }
        error
    }
}

/// A statement in the queue for a connection.
struct Waiter<'a>(&'a Pool);

impl<'a> Waiter<'a> {
    fn join(pool: &'a Pool) -> Self {
        pool.waiting.fetch_add(1, Ordering::SeqCst);
        pool.metrics.waiting.inc();
        Self(pool)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::SeqCst);
        self.0.metrics.waiting.dec();
    }
}

/// Without a runtime the task is dropped, which closes the connection that it owns.
pub fn in_background(task: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(task);
    }
}
