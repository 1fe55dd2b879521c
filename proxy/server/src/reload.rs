//! Builds the next generation on the side, and swaps it in. A failed build changes nothing.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use lakegate_gateway::Gateway;
use lakegate_host::Host;
use tokio::signal::unix::Signal;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use crate::config::{Config, ListenerConfig};
use crate::metrics::Metrics;
use crate::protocol::Handles;
use crate::setup::{Reception, Setup};
use crate::watcher::{Files, Watcher};
use crate::worker::Workers;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A failed build is tried again, as its cause may be a missing file that is not yet watched.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub struct Reloader {
    /// The config in force.
    pub config: Config,
    pub host: Host,
    pub gateway: Arc<Gateway>,
    pub handles: Handles,
    pub reception: watch::Sender<Reception>,
    pub workers: Arc<Workers>,
    pub watcher: Watcher,
    pub metrics: Metrics,
}

#[derive(Clone, Copy, PartialEq)]
enum Trigger {
    Signal,
    ChangedFile,
    Retry,
}

impl Reloader {
    pub async fn run(mut self, mut signal: Signal) {
        let mut retry_at = None;
        loop {
            let trigger = tokio::select! {
                Some(()) = signal.recv() => Trigger::Signal,
                trigger = self.poll_files(retry_at) => trigger,
            };
            match self.reload().await {
                Ok(()) => {
                    retry_at = None;
                    self.metrics.applied_reloads.inc();
                    info!("reloaded after {}", trigger.cause());
                }
                Err(error) => {
                    retry_at = Some(Instant::now() + RETRY_INTERVAL);
                    if trigger != Trigger::Retry {
                        self.metrics.failed_reloads.inc();
                        error!("reload failed, and nothing has changed: {error:#}");
                    }
                }
            }
        }
    }

    async fn poll_files(&mut self, retry_at: Option<Instant>) -> Trigger {
        loop {
            sleep(POLL_INTERVAL).await;
            match self.watcher.poll() {
                Files::Changed => return Trigger::ChangedFile,
                Files::Unchanged if retry_at.is_some_and(|at| at <= Instant::now()) => {
                    return Trigger::Retry;
                }
                Files::Unchanged | Files::Changing => {}
            }
        }
    }

    async fn reload(&mut self) -> Result<()> {
        self.watcher.mark();
        let mut next = Config::read(self.config.source.path())?;
        let deferred = self.defer_to_restart(&mut next)?;
        let previous = self.gateway.generation();
        let setup = Setup::build(&next, &self.host, Some(&previous)).await?;

        self.watcher.follow(setup.files);
        self.workers.warm_up(&setup.generation);
        self.gateway.swap(setup.generation);
        let reception = Reception::new(&next, setup.certificates, &self.gateway, &self.handles);
        self.reception.send_replace(reception);
        self.config = next;
        for section in deferred {
            warn!("the change to {section} needs a restart; the rest is in force");
        }
        Ok(())
    }

    /// Puts back the running value of whatever only a restart can change, and names those parts.
    fn defer_to_restart(&self, next: &mut Config) -> Result<Vec<&'static str>> {
        let running = &self.config;
        let mut deferred = Vec::new();
        if next.server.threads != running.server.threads {
            next.server.threads = running.server.threads;
            deferred.push("`server.threads`");
        }
        if next.admin != running.admin {
            next.admin.clone_from(&running.admin);
            deferred.push("[admin]");
        }
        if !self.handles.are_built_from(next) {
            deferred.push("an idle timeout, `hive.max_sessions` or `http.max_held`");
        }
        let socket =
            |listener: &ListenerConfig| (listener.protocol.name, *listener.address.get_ref());
        if !next.listeners.iter().map(socket).eq(running.listeners.iter().map(socket)) {
            next.listeners.clone_from(&running.listeners);
            deferred.push("[[listeners]]");
            let mut pools = running.listeners.iter().map(|listener| listener.pool.get_ref());
            if let Some(pool) = pools.find(|pool| !next.pools.contains_key(*pool)) {
                let message = format!(
                    "the change to [[listeners]] needs a restart, and until then they need the pool `{pool}`"
                );
                return Err(next.source.error(None, &message));
            }
        }
        Ok(deferred)
    }
}

impl Trigger {
    fn cause(self) -> &'static str {
        match self {
            Self::Signal => "SIGHUP",
            Self::ChangedFile => "a file changed",
            Self::Retry => "an earlier failure",
        }
    }
}
