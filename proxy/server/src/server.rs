//! A running gateway, from its start to the end of its drain.
//!
//! The calling thread accepts connections and answers the admin listener, workers serve the
//! connections, and one more thread builds reloads, so none of these waits for another.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use lakegate_gateway::Gateway;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::admin::Admin;
use crate::config::Config;
use crate::listener::{Acceptor, Socket};
use crate::metrics::Metrics;
use crate::protocol::Handles;
use crate::reload::Reloader;
use crate::setup::{self, Reception, Setup};
use crate::signals::Stop;
use crate::watcher::Watcher;
use crate::worker::{RuntimeThread, Workers};

/// How long drivers get to stop the statements of connections that were cut.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

pub struct Server {
    /// One for each listener, in order.
    pub addresses: Vec<SocketAddr>,
    pub admin_address: Option<SocketAddr>,
    /// Listeners and connections hold its receivers, so it closes when the last of them ends.
    draining: watch::Sender<bool>,
    reception: watch::Receiver<Reception>,
    gateway: Arc<Gateway>,
    stop: Stop,
    reloader: RuntimeThread,
    workers: Arc<Workers>,
}

impl Server {
    pub async fn start(path: &Path) -> Result<Self> {
        // First, so that a SIGHUP during the start is kept rather than fatal.
        let reload_signal = signal(SignalKind::hangup())?;
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            warn!("cannot raise the limit on open files: {error}");
        }
        let mut watcher = Watcher::new(path);
        let config = Config::read(path)?;
        let (sockets, admin_socket) = bind(&config)?;
        let host = setup::plugin_host()?;
        let Setup { generation, certificates, files } = Setup::build(&config, &host, None).await?;
        watcher.follow(files);

        let metrics = Metrics::register()?;
        let workers = Workers::start(config.server.threads).context("cannot start the workers")?;
        let workers = Arc::new(workers);
        workers.warm_up(&generation);
        let gateway = Gateway::new(generation);
        let handles = Handles::new(&config);
        let reception = Reception::new(&config, certificates, &gateway, &handles);
        let reception = watch::Sender::new(reception);
        let server = Self {
            addresses: sockets.iter().map(|socket| socket.address).collect(),
            admin_address: admin_socket.as_ref().map(|socket| socket.address),
            draining: watch::Sender::new(false),
            reception: reception.subscribe(),
            gateway: gateway.clone(),
            stop: Stop::install()?,
            reloader: RuntimeThread::start("reload".to_owned())?,
            workers: workers.clone(),
        };

        for (index, (socket, listener)) in sockets.into_iter().zip(&config.listeners).enumerate() {
            info!("listening for {} on {}", listener.protocol.name, socket.address);
            let acceptor = Acceptor {
                index,
                reception: reception.subscribe(),
                workers: workers.clone(),
                refused: metrics.refused_connections.clone(),
            };
            tokio::spawn(acceptor.run(socket, server.draining.subscribe()));
        }
        if let Some(socket) = admin_socket {
            info!("listening for admin on {}", socket.address);
            let admin = Admin {
                draining: server.draining.clone(),
                workers: workers.clone(),
                open_connections: metrics.open_connections.clone(),
            };
            admin.spawn(socket)?;
        }
        info!(version = env!("CARGO_PKG_VERSION"), threads = config.server.threads, "ready");

        let reloader =
            Reloader { config, host, gateway, handles, reception, workers, watcher, metrics };
        server.reloader.spawn(reloader.run(reload_signal));
        Ok(server)
    }

    pub async fn serve_until_stopped(mut self) {
        self.stop.requested().await;
        self.drain().await;
    }

    /// Stops accepting, and waits for open connections to end. Another signal ends the wait.
    pub async fn drain(mut self) {
        self.draining.send_replace(true);
        info!(connections = self.workers.open_connections(), "draining");
        self.end_connections().await;
        self.gateway.flush_audit();
    }

    async fn end_connections(&mut self) {
        let timeout = self.reception.borrow().server.drain_timeout;
        let cause = tokio::select! {
            () = self.draining.closed() => return info!("drained"),
            () = sleep(timeout) => "`server.drain_timeout` has passed",
            () = self.stop.requested() => "asked again to stop",
        };
        warn!(connections = self.workers.open_connections(), "{cause}; cutting what is left");
        self.workers.cut_connections();
        sleep(CANCEL_GRACE).await;
    }
}

/// Binds the listeners' sockets and the admin's.
fn bind(config: &Config) -> Result<(Vec<Socket>, Option<Socket>)> {
    if config.listeners.is_empty() {
        return Err(config
            .source
            .error(None, "there is nothing to serve; add a [[listeners]] entry"));
    }
    let bind = |address| Socket::bind(address, &config.source);
    let sockets = config.listeners.iter().map(|listener| bind(&listener.address));
    let admin = config.admin.as_ref().map(|admin| bind(&admin.address));
    Ok((sockets.collect::<Result<_>>()?, admin.transpose()?))
}
