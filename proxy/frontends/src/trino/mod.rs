//! Trino's client protocol, for clients.
//!
//! Each statement opens a session from its headers. It is then [`relayed`] or [`held`].

mod draft;
mod headers;
mod held;
mod login;
mod next;
mod relayed;
mod reply;
mod transaction;

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, StatusCode};
use lakegate_gateway::{Gateway, Handles, Request, Session};
use lakegate_model::{Error, ErrorKind, Identity, Result};

use crate::http::{Body, Config, Link, Refusal, Response, json};
use headers::{Brand, Headers};
use held::Held;
use login::{Claims, Poller};
use next::Next;
use reply::Reply;
use transaction::{TransactionId, Transactions};

/// What all of its paths start with.
pub(crate) const PATH: &str = "/v1/";

/// Serves the Trino requests of one listener.
pub struct Frontend {
    gateway: Arc<Gateway>,
    pool: String,
    state: State,
}

/// What the process holds for Trino clients. It outlives the frontends, which a reload replaces.
#[derive(Clone)]
pub struct State {
    queries: Arc<Handles<Arc<Held>>>,
    transactions: Transactions,
    since: Instant,
}

impl State {
    pub fn new(config: &Config) -> Self {
        Self {
            queries: Handles::new(config.idle_timeout, config.max_held),
            transactions: Transactions(Handles::new(config.idle_timeout, config.max_held)),
            since: Instant::now(),
        }
    }
}

impl Frontend {
    pub fn new(gateway: Arc<Gateway>, pool: String, state: State) -> Self {
        Self { gateway, pool, state }
    }

    /// `path` is what follows [`PATH`].
    pub(crate) async fn call(
        &self,
        path: &str,
        head: &Parts,
        body: Body<'_>,
        link: &Link,
    ) -> Result<Response, Refusal> {
        let segments: Vec<&str> = path.split('/').collect();
        match (&head.method, &segments[..]) {
            (&Method::GET | &Method::HEAD, ["info"]) => Ok(self.info()),
            (&Method::POST, ["statement"]) => self.post(head, body, link).await,
            (&Method::GET | &Method::HEAD | &Method::DELETE, ["statement", brand, rest @ ..]) => {
                let brand = Brand::ALL.into_iter().find(|known| known.name() == *brand);
                let (brand, next) = brand.zip(Next::parse(rest)).ok_or_else(Refusal::no_route)?;
                self.follow(head, link, brand, next).await
            }
            _ => Err(Refusal::no_route()),
        }
    }

    fn info(&self) -> Response {
        let info = serde_json::json!({
            "nodeVersion": { "version": env!("CARGO_PKG_VERSION") },
            "environment": "lakegate",
            "coordinator": true,
            "starting": false,
            "uptime": format!("{:.2}s", self.state.since.elapsed().as_secs_f64()),
        });
        json(info.to_string().into())
    }

    async fn post(&self, head: &Parts, body: Body<'_>, link: &Link) -> Result<Response, Refusal> {
        let (origin, headers) = (link.origin(head)?, Headers::read(&head.headers)?);
        let principal = Claims::read(&head.headers, &headers, link)?.log_in(&self.gateway).await?;
        let text = body.read().await?;
        let reply = match self.start(principal, &headers, link, text).await {
            Ok(reply) => reply,
            Err(error) if error.kind == ErrorKind::Unauthenticated => return Err(error.into()),
            Err(error) => Reply::of_error(&error),
        };
        reply.with_error_deferred().into_response(&origin, headers.brand)
    }

    async fn start(
        &self,
        principal: Identity,
        headers: &Headers<'_>,
        link: &Link,
        text: Bytes,
    ) -> Result<Reply> {
        let transaction = TransactionId::of(headers);
        let session = self.session(principal, headers, link, &transaction).await?;
        let running = self.gateway.run(&session, Request::Query(text)).await?;
        match running.is_resumable() {
            true => relayed::page(running).await,
            false => Held::start(&self.state, session, transaction, running, headers.times()).await,
        }
    }

    async fn session(
        &self,
        principal: Identity,
        headers: &Headers<'_>,
        link: &Link,
        transaction: &TransactionId,
    ) -> Result<Arc<Session>> {
        let Self { gateway, pool, state } = self;
        let sealed = match transaction {
            TransactionId::Held(handle) => {
                return state.transactions.enter(gateway, &principal, headers, handle).await;
            }
            TransactionId::Sealed(sealed) => Some(sealed.clone()),
            TransactionId::None | TransactionId::Unaware => None,
        };
        let mut opening = headers.opening(gateway.session_id(), link.peer, pool)?;
        opening.transaction = sealed;
        Ok(Arc::new(gateway.open(principal, opening).await?))
    }

    /// A request for a `nextUri`.
    async fn follow(
        &self,
        head: &Parts,
        link: &Link,
        brand: Brand,
        next: Next,
    ) -> Result<Response, Refusal> {
        let (origin, headers) = (link.origin(head)?, Headers::read(&head.headers)?);
        let poller = Claims::read(&head.headers, &headers, link)?.poller(&self.gateway).await?;
        match (&head.method, next) {
            (&Method::DELETE, next) => self.cancel(&poller, next).await,
            // A heartbeat. That of a relayed query must reach the engine, so it is a poll.
            (&Method::HEAD, Next::Held { handle, .. }) => {
                self.state.queries.get(poller.as_caller(), &handle)?;
                Ok(json(Bytes::new()))
            }
            (_, next) => self.poll(poller, next).await?.into_response(&origin, brand),
        }
    }

    async fn poll(&self, poller: Poller, next: Next) -> Result<Reply, Refusal> {
        let (gateway, state) = (Arc::clone(&self.gateway), self.state.clone());
        // A task outlives a connection that breaks, so the query is there when the client retries.
        let task = tokio::spawn(async move {
            match next {
                Next::Relayed(ticket) => relayed::poll(&gateway, poller.as_caller(), &ticket).await,
                Next::Held { handle, page } => {
                    let held = state.queries.get(poller.as_caller(), &handle)?;
                    held.page(&state, handle, page).await
                }
                Next::Failed(id, failure) => Ok(Reply::failed(id, failure)),
            }
        });
        task.await.map_err(|cause| Error::new(ErrorKind::Internal, cause.to_string()))?
    }

    async fn cancel(&self, poller: &Poller, next: Next) -> Result<Response, Refusal> {
        let caller = poller.as_caller();
        match next {
            Next::Relayed(ticket) => drop(self.gateway.resume(caller, &ticket).await?),
            Next::Held { handle, .. } => {
                self.state.queries.get(caller, &handle)?.cancel(&self.state, handle);
            }
            Next::Failed(..) => {}
        }
        let mut response = Response::default();
        *response.status_mut() = StatusCode::NO_CONTENT;
        Ok(response)
    }
}
