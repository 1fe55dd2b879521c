//! The HTTP transport: one bare message in each request, which proves its sender anew.

use std::net::IpAddr;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use lakegate_model::{Error, ErrorKind, Result};
use lakegate_wire::hive::{Framing, Message};

use super::service::{Proof, Service};
use super::{Frontend, client};

impl Frontend {
    /// Answers one `POST /cliservice`.
    pub async fn call_http(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
        body: Bytes,
    ) -> Response<Bytes> {
        match self.answer_http(headers, peer, body).await {
            Ok(reply) => response(StatusCode::OK, "application/x-thrift", reply),
            Err(error) => refusal(&error),
        }
    }

    async fn answer_http(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
        body: Bytes,
    ) -> Result<Bytes> {
        let credentials = crate::http::credentials(headers).ok_or_else(|| {
            let message = "send the token as a Basic password or a Bearer token";
            Error::new(ErrorKind::Unauthenticated, message)
        })?;
        let identity = self.gateway.authenticate(&credentials.login(client(peer))).await?;
        let proof = Proof::Transport { identity, acting_for: None };
        let mut service = Service::new(self, peer, proof);
        Ok(service.answer(&Message::read(body)?, Framing::Bare).await.freeze())
    }
}

fn refusal(error: &Error) -> Response<Bytes> {
    let status = match error.kind {
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Malformed | ErrorKind::TooLarge => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    let mut response = response(status, "text/plain; charset=utf-8", error.to_string().into());
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static("Basic realm=\"lakegate\"");
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

fn response(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
