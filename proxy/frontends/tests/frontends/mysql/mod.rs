//! The MySQL frontend, over a real gateway with an embedded engine.

mod commands;
mod login;
mod raw;
mod server;
