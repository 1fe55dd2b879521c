use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use lakegate_model::units::{Period, Size};
use schemars::JsonSchema;
use serde::Deserialize;

/// The `[http]` section.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HttpConfig")]
pub struct Config {
    #[schemars(with = "Size")]
    pub max_body: ByteSize,
    /// All of one request's. A Trino client sends its prepared statements there.
    #[schemars(with = "Size")]
    pub max_header_size: ByteSize,
    /// Trino's Java client sends a header for each property and each prepared statement.
    pub max_header_count: NonZeroUsize,
    /// From a client of the SQL API's WebSocket, which has nothing to say but pings and its close.
    #[schemars(with = "Size")]
    pub max_websocket_message: ByteSize,
    /// How long a TLS handshake, the wait for a request, or its body may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Period")]
    pub read_timeout: Duration,
    /// During a drain, how long a connection without a request stays open.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Period")]
    pub drain_idle: Duration,
    /// Whether a client that accepts gzip gets it.
    pub compress: bool,
    /// How long a Trino client may leave a query or transaction that this process holds.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Period")]
    pub idle_timeout: Duration,
    /// How many such queries there may be, and how many such transactions.
    pub max_held: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_body: ByteSize::mib(16),
            max_header_size: ByteSize::mib(2),
            max_header_count: const { NonZeroUsize::new(1024).unwrap() },
            max_websocket_message: ByteSize::kib(1),
            read_timeout: Duration::from_secs(120),
            drain_idle: Duration::from_secs(1),
            compress: true,
            idle_timeout: Duration::from_secs(300),
            max_held: 100_000,
        }
    }
}
