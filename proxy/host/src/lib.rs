//! Loads Wasm plugins and runs them in a sandbox. Internal to Lakegate: no stability promise.
//!
//! A [`Host`] lives as long as the process and builds a [`Chain`] for each generation of the
//! config. Nothing here knows a protocol or an engine, and a chain does no I/O once it is loaded.

mod api;
mod bundled;
mod chain;
mod compiler;
mod config;
mod host;
mod plugin;
mod ruling;
mod sandbox;
mod ticker;

pub use chain::{Chain, SessionChoice};
pub use config::PluginConfig;
pub use host::{Host, LoadError};
pub use ruling::{Observed, Ruling, Statement, Step, Verdict};
