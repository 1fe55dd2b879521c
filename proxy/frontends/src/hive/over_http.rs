//! The HTTP transport: one bare message in each request, which proves its sender anew.

use std::net::IpAddr;

use bytes::Bytes;
use http::{HeaderMap, Response};
use lakegate_model::{Error, ErrorKind};
use lakegate_wire::hive::{Framing, Message};

use super::service::{Proof, Service};
use super::{Frontend, client};
use crate::http::{Refusal, with_type};

impl Frontend {
    /// Answers one `POST /cliservice`. It reads the body only of a sender who has logged in.
    pub async fn call_http(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
        body: impl Future<Output = Result<Bytes, Refusal>>,
    ) -> Response<Bytes> {
        match self.answer_http(headers, peer, body).await {
            Ok(reply) => with_type("application/x-thrift", reply),
            Err(refusal) => refusal.into(),
        }
    }

    async fn answer_http(
        &self,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
        body: impl Future<Output = Result<Bytes, Refusal>>,
    ) -> Result<Bytes, Refusal> {
        let credentials = crate::http::credentials(headers).ok_or_else(|| {
            let message = "send the token as a Basic password or a Bearer token";
            Error::new(ErrorKind::Unauthenticated, message)
        })?;
        let identity = self.gateway.authenticate(&credentials.login(client(peer))).await?;
        let message = Message::read(body.await?).map_err(Error::from)?;
        let proof = Proof::Transport { identity, acting_for: None };
        let mut service = Service::new(self, peer, proof);
        Ok(service.answer(&message, Framing::Bare).await.freeze())
    }
}
