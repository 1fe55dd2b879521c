//! The server of an `http` listener. It knows HTTP, and which protocol each path belongs to.

mod config;
mod credentials;
mod request;
mod response;

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::response::Response as Streamed;
use bytesize::ByteSize;
use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use lakegate_model::give_way;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, rustls};

use crate::socket::Drain;
use crate::{api, hive, trino};
pub use config::Config;
pub use credentials::{Credentials, credentials};
pub(crate) use request::{Body, Link};
pub use response::Refusal;
pub(crate) use response::{AlmostFinished, Portable, Response, Unfinished, json, with_type};

/// A `HeaderMap` cannot hold twice as many.
const MOST_HEADERS: usize = 16_384;
/// hyper panics at a smaller one.
const LEAST_BUFFER: usize = 8192;
const HEAD_TOO_LARGE: &str = "refused a request that is over `http.max_header_size` or \
    `http.max_header_count`, or whose URI is over 64 KiB";

/// Serves the connections of one listener.
pub struct Frontend {
    config: Config,
    tls: Option<TlsAcceptor>,
    hive: hive::Frontend,
    trino: trino::Frontend,
    api: api::Frontend,
}

/// What a connection is doing, for a drain.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Idle,
    Answering,
    /// Its last response left a query or a transaction unfinished.
    Awaited,
}

impl Frontend {
    pub fn new(
        config: &Config,
        tls: Option<Arc<rustls::ServerConfig>>,
        hive: hive::Frontend,
        trino: trino::Frontend,
        api: api::Frontend,
    ) -> Self {
        Self { config: config.clone(), tls: tls.map(Into::into), hive, trino, api }
    }

    /// Serves one connection to its end. Once `draining` is true, that comes with the first response
    /// that leaves nothing to finish here, or when the connection has been idle for `drain_idle`.
    pub async fn serve<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        stream: S,
        peer: Option<IpAddr>,
        draining: watch::Receiver<bool>,
    ) {
        let stranger = match self.trino.gateway().admit_stranger() {
            Ok(stranger) => stranger,
            Err(reason) => return Box::pin(self.refuse(stream, &reason)).await,
        };
        let (last_login, upgraded) = Default::default();
        let stranger = Some(stranger).into();
        let is_encrypted = self.tls.is_some();
        let link = Arc::new(Link { peer, is_encrypted, stranger, last_login, draining, upgraded });
        let served = async {
            let Some(tls) = &self.tls else { return self.converse(stream, &link).await };
            let stream = timeout(self.config.read_timeout, tls.accept(stream)).await??;
            self.converse(stream, &link).await
        };
        if let Err(cause) = served.await {
            tracing::debug!(?peer, %cause, "an HTTP client left");
        }
        link.upgraded.closed().await;
    }

    /// Tells a client that there are too many connections. Under TLS it only hangs up, since a
    /// handshake costs more than a full gateway should spend.
    pub async fn refuse<S: AsyncWrite + Unpin + Send + 'static>(
        &self,
        mut stream: S,
        reason: &str,
    ) {
        let response = format!(
            "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{reason}",
            reason.len()
        );
        if self.tls.is_none()
            && let Err(cause) = stream.write_all(response.as_bytes()).await
        {
            tracing::debug!(%cause, "a refused HTTP client left");
        }
    }

    async fn converse<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        stream: S,
        link: &Arc<Link>,
    ) -> io::Result<()> {
        let (standing, draining) = (&watch::Sender::new(Standing::Idle), &link.draining);
        let service = service_fn(move |request| async move {
            standing.send_replace(Standing::Answering);
            let mut response = self.answer(request, link).await;
            let is_awaited = response.extensions().get::<Unfinished>().is_some();
            if *draining.borrow() && !self.needs_its_connection(&response) {
                // Unannounced, the close could cross the client's next request.
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            standing.send_replace(if is_awaited { Standing::Awaited } else { Standing::Idle });
            give_way().await;
            Ok::<_, Infallible>(response)
        });
        let connection = self.builder().serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection.with_upgrades());
        let drained = self.drained(Drain::new(draining.clone()), standing.subscribe());
        tokio::select! {
            served = &mut connection => {
                // hyper writes that reply itself, with no text.
                if served.as_ref().is_err_and(hyper::Error::is_parse_too_large) {
                    tracing::info!(peer = ?link.peer, "{HEAD_TOO_LARGE}");
                }
                return served.map_err(io::Error::other);
            }
            () = drained => {}
        }
        connection.as_mut().graceful_shutdown();
        connection.await.map_err(io::Error::other)
    }

    /// A query that kept its connection for no need would hold a drain, and be cut at its timeout.
    fn needs_its_connection(&self, response: &Streamed) -> bool {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return true;
        }
        let marks = response.extensions();
        match marks.get::<Unfinished>() {
            Some(_) => marks.get::<Portable>().is_none() || self.trino.is_alone(),
            None => marks.get::<AlmostFinished>().is_some(),
        }
    }

    async fn drained(&self, mut drain: Drain, mut standing: watch::Receiver<Standing>) {
        poll_fn(|cx| drain.poll(cx)).await;
        // With nobody to pass it on, a client's next request can only come on this connection.
        let is_alone = self.trino.is_alone();
        let is_free =
            |it: &Standing| *it == Standing::Idle || (*it == Standing::Awaited && !is_alone);
        loop {
            let _ = standing.wait_for(is_free).await;
            if timeout(self.config.drain_idle, standing.changed()).await.is_err() {
                return;
            }
        }
    }

    fn builder(&self) -> http1::Builder {
        let max_header_size = size(self.config.max_header_size).max(LEAST_BUFFER);
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(self.config.read_timeout);
        builder.max_buf_size(max_header_size).max_header_size(max_header_size);
        builder.max_headers(self.config.max_header_count.get().min(MOST_HEADERS));
        builder.title_case_headers(true);
        builder
    }

    async fn answer(&self, request: Request<Incoming>, link: &Arc<Link>) -> Streamed {
        if credentials::is_borrowed(request.headers()) {
            let message = "a page of another origin must send its token as a bearer token";
            return Response::from(Refusal::new(StatusCode::FORBIDDEN, message)).map(Into::into);
        }
        if request.uri().path().starts_with(api::PATH) {
            return self.api.call(request, link).await;
        }
        let (head, incoming) = request.into_parts();
        let body = Body { incoming: axum::body::Body::new(incoming), config: &self.config };
        let mut response = self.route(&head, body, link).await.unwrap_or_else(Into::into);
        if self.config.compress && head.uri.path().starts_with(trino::PATH) {
            response::compress(&head.headers, &mut response).await;
        }
        response.map(Into::into)
    }

    async fn route(&self, head: &Parts, body: Body<'_>, link: &Link) -> Result<Response, Refusal> {
        match head.uri.path().trim_end_matches('/') {
            "/cliservice" if head.method == Method::POST => {
                // It is awaited only for a sender who has logged in.
                let body = async {
                    link.note_login();
                    body.read().await
                };
                Ok(self.hive.call_http(head, link.peer, body).await)
            }
            path => match path.strip_prefix(trino::PATH) {
                Some(rest) => self.trino.call(rest, head, body, link).await,
                None => Err(Refusal::no_route()),
            },
        }
    }
}

pub(crate) fn size(bytes: ByteSize) -> usize {
    bytes.as_u64().try_into().unwrap_or(usize::MAX)
}
