//! The admin listener: liveness, readiness and metrics.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus::{IntGauge, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::listener::Socket;
use crate::worker::Workers;

#[derive(Clone)]
pub struct Admin {
    /// Not a receiver, as the drain waits for those to be dropped.
    pub draining: watch::Sender<bool>,
    pub workers: Arc<Workers>,
    pub open_connections: IntGauge,
}

impl Admin {
    /// Serves for the rest of the process's life, through the drain too.
    pub fn spawn(self, socket: Socket) -> io::Result<()> {
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self);
        tokio::spawn(axum::serve(TcpListener::from_std(socket.listener)?, routes).into_future());
        Ok(())
    }
}

async fn readiness(State(admin): State<Admin>) -> (StatusCode, &'static str) {
    match *admin.draining.borrow() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false => (StatusCode::OK, "ready\n"),
    }
}

async fn metrics(State(admin): State<Admin>) -> Response {
    admin.open_connections.set(admin.workers.open_connections().try_into().unwrap_or(i64::MAX));
    match TextEncoder::new().encode_to_string(&prometheus::gather()) {
        Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
