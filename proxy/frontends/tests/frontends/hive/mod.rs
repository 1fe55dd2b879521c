//! The Hive frontend, with a client built from the codec.

mod client;
mod metadata;
mod server;
mod sessions;
mod statements;
mod transports;
