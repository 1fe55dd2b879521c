//! The Trino frontend and its HTTP server, over a real gateway with an embedded engine.

mod client;
mod paging;
mod requests;
mod server;
mod sessions;
