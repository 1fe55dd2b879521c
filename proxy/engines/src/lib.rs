//! Engine drivers and their pools. Internal to Lakegate: no stability promise.
//!
//! A [`Driver`] knows its engine and nothing of clients or plugins. The [`Pool`] knows no engine.

mod config;
mod driver;
mod mysql;
mod pool;
mod sqlite;
mod tls;

pub use config::{Engine, PoolConfig, PoolLimits, Tls};
pub use driver::{BoxFuture, Condition, Connection, Driver, Profile};
pub use pool::{Claim, Operation, Pool};
