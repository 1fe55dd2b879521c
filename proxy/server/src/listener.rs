//! Accepts connections and hands each to a worker. Pingora's types stay in this module.
//!
//! One thread accepts for all workers. Left to the kernel, a pool of a few long-lived connections
//! would load them unevenly, and `SO_REUSEPORT` would let a second gateway take the port unnoticed.

use std::io;
use std::net::{self, SocketAddr, TcpListener};
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use pingora_core::apps::ServerApp;
use pingora_core::listeners::{L4BufferSettings, ListenerConfig, TcpSocketOptions};
use pingora_core::protocols::{Stream, TcpKeepalive};
use pingora_core::server::{Fds, ShutdownWatch};
use pingora_core::services::Service as _;
use pingora_core::services::listening::Service;
use prometheus::IntCounter;
use tokio::net::TcpStream;
use tokio::sync::watch;
use toml::Spanned;

use crate::config::Source;
use crate::setup::Reception;
use crate::worker::Workers;

/// Finds a vanished client within two minutes, so that its locks and its transaction are let go.
const KEEPALIVE: TcpKeepalive = TcpKeepalive {
    idle: Duration::from_secs(60),
    interval: Duration::from_secs(10),
    count: 6,
    #[cfg(target_os = "linux")]
    user_timeout: Duration::ZERO,
};

/// A bound socket. Pingora is given these, since it would retry a failed bind and then panic.
pub struct Socket {
    pub listener: TcpListener,
    /// With the port that the system chose, where the config has 0.
    pub address: SocketAddr,
}

impl Socket {
    pub fn bind(address: &Spanned<SocketAddr>, source: &Source) -> Result<Self> {
        let bind = || {
            let listener = TcpListener::bind(address.get_ref())?;
            listener.set_nonblocking(true)?;
            io::Result::Ok(Self { address: listener.local_addr()?, listener })
        };
        bind().with_context(|| {
            format!("{}: cannot listen on {}", source.place(address.span()), address.get_ref())
        })
    }
}

pub struct Acceptor {
    /// The listener's place in the config.
    pub index: usize,
    pub reception: watch::Receiver<Reception>,
    pub workers: Arc<Workers>,
    pub refused: IntCounter,
}

impl Acceptor {
    /// Accepts until `draining` turns true. Each connection holds a clone of it while it lasts.
    pub async fn run(self, socket: Socket, draining: watch::Receiver<bool>) {
        let address = socket.address.to_string();
        let mut sockets = Fds::new();
        sockets.add(address.clone(), socket.listener.into_raw_fd());
        let mut options = TcpSocketOptions::default();
        options.tcp_keepalive = Some(KEEPALIVE);

        // Pingora sets TCP_NODELAY itself.
        let mut service = Service::new(address.clone(), self);
        service.add_listener(
            ListenerConfig::tcp(address)
                .tcp_socket_options(options)
                .l4_buffer(L4BufferSettings::unbuffered()),
        );
        service.start_service(Some(Arc::new(Mutex::new(sockets))), draining, 1).await;
    }

    async fn admit(&self, stream: net::TcpStream, draining: ShutdownWatch) -> io::Result<()> {
        let (frontend, limit) = {
            let reception = self.reception.borrow();
            (reception.frontends.get(self.index).cloned(), reception.server.max_connections)
        };
        let frontend = frontend.ok_or_else(|| io::Error::other("the listener has no frontend"))?;
        if self.workers.open_connections() >= limit.get() {
            self.refused.inc();
            let reason = format!("too many connections: `server.max_connections` is {limit}");
            frontend.refuse(TcpStream::from_std(stream)?, &reason).await;
            return Ok(());
        }
        // An IPv4 client of an IPv6 socket must still match a policy's IPv4 ranges.
        let peer = stream.peer_addr()?.ip().to_canonical();
        self.workers.assign(async move {
            match TcpStream::from_std(stream) {
                Ok(stream) => frontend.serve(stream, Some(peer), draining.clone()).await,
                Err(error) => tracing::warn!("cannot serve a connection: {error}"),
            }
        });
        Ok(())
    }
}

#[async_trait]
impl ServerApp for Acceptor {
    async fn process_new(
        self: &Arc<Self>,
        stream: Stream,
        drain: &ShutdownWatch,
    ) -> Option<Stream> {
        match detach(stream) {
            Ok(stream) => {
                // Health checks that connect and reset at once end here.
                if let Err(error) = self.admit(stream, drain.clone()).await {
                    tracing::debug!("lost a new connection: {error}");
                }
            }
            Err(error) => tracing::warn!("cannot take a connection: {error}"),
        }
        None
    }
}

/// Takes the socket off this thread's reactor, so that a worker can poll it. It also leaves
/// Pingora's wrapper behind, which reads the clock around every wait.
#[allow(unsafe_code)]
fn detach(stream: Stream) -> io::Result<net::TcpStream> {
    // SAFETY: a stream's id is its descriptor, which stays open until `stream` is dropped.
    let descriptor = unsafe { BorrowedFd::borrow_raw(stream.id()) };
    Ok(descriptor.try_clone_to_owned()?.into())
}
