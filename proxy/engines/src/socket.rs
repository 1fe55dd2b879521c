//! TCP, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// Finds a peer that vanished without a word, and keeps firewalls from forgetting the connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub enum Socket {
    Plain(Tcp),
    Tls(Box<TlsStream<Tcp>>),
}

/// Empty after a failed TLS handshake or move to another runtime.
pub struct Tcp(Option<TcpStream>);

impl Socket {
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<(Self, SocketAddr)> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let peer = stream.peer_addr()?;
        Ok((Self::Plain(Tcp(Some(stream))), peer))
    }

    pub async fn secure(&mut self, config: Arc<ClientConfig>, host: &str) -> io::Result<()> {
        let Self::Plain(tcp) = self else { return Ok(()) };
        let tcp = Tcp(tcp.0.take());
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        *self = Self::Tls(Box::new(TlsConnector::from(config).connect(name, tcp).await?));
        Ok(())
    }

    /// Registers it with the current runtime, so that no other thread has to wake its reader.
    pub fn change_runtime(&mut self) {
        let tcp = match self {
            Self::Plain(tcp) => tcp,
            Self::Tls(tls) => tls.get_mut().0,
        };
        tcp.0 =
            tcp.0.take().and_then(|stream| stream.into_std().and_then(TcpStream::from_std).ok());
    }

    pub fn into_stream(self) -> Box<dyn Stream> {
        match self {
            Self::Plain(tcp) => Box::new(tcp),
            Self::Tls(tls) => tls,
        }
    }

    pub fn stream(&mut self) -> Pin<&mut dyn Stream> {
        match self {
            Self::Plain(tcp) => Pin::new(tcp),
            Self::Tls(tls) => Pin::new(&mut **tls),
        }
    }
}

/// Reads `host:port` or `[v6]:port`.
pub fn host_and_port(backend: &str) -> Option<(&str, u16)> {
    let (host, port) = backend.rsplit_once(':')?;
    let is_valid = !host.is_empty() && !host.contains('/');
    is_valid.then_some((host.trim_matches(['[', ']']), port.parse().ok()?))
}

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Tcp {
    fn get(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        self.0.as_mut().map(Pin::new).ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get()?.poll_read(cx, buf)
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get()?.poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get()?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get()?.poll_shutdown(cx)
    }
}
