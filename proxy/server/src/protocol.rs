//! The protocols that a listener can speak.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use lakegate_frontends::mysql;
use lakegate_gateway::Gateway;
use serde::de::{Deserialize, Deserializer, Error};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::config::Config;

const PROTOCOLS: &[Protocol] = &[Protocol { name: "mysql", frontend: mysql_frontend }];

#[derive(Clone, Copy)]
pub struct Protocol {
    pub name: &'static str,
    pub frontend: fn(Parts, &Config) -> Arc<dyn Frontend>,
}

/// What every frontend is made of, beside its own section of the config.
pub struct Parts {
    pub gateway: Arc<Gateway>,
    pub pool: String,
    pub tls: Arc<rustls::ServerConfig>,
}

#[async_trait]
pub trait Frontend: Send + Sync {
    /// Serves a connection to its end, or until it is idle once `draining` is true.
    async fn serve(&self, stream: TcpStream, peer: Option<IpAddr>, draining: watch::Receiver<bool>);

    /// Tells a client that there are too many connections.
    async fn refuse(&self, stream: TcpStream, reason: &str);
}

impl<'de> Deserialize<'de> for Protocol {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        PROTOCOLS.iter().copied().find(|protocol| protocol.name == name).ok_or_else(|| {
            let names: Vec<_> = PROTOCOLS.iter().map(|protocol| protocol.name).collect();
            let names = names.join(", ");
            Error::custom(format!("there is no protocol `{name}`; the protocols are: {names}"))
        })
    }
}

fn mysql_frontend(parts: Parts, config: &Config) -> Arc<dyn Frontend> {
    Arc::new(mysql::Frontend::new(parts.gateway, parts.pool, &config.mysql, parts.tls))
}

#[async_trait]
impl Frontend for mysql::Frontend {
    async fn serve(
        &self,
        stream: TcpStream,
        peer: Option<IpAddr>,
        draining: watch::Receiver<bool>,
    ) {
        mysql::Frontend::serve(self, stream, peer, draining).await;
    }

    async fn refuse(&self, stream: TcpStream, reason: &str) {
        mysql::Frontend::refuse(self, stream, reason).await;
    }
}
