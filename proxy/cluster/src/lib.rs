//! What replicas share. Internal: no stability promise.
//!
//! Replicas have no database. What one must tell another travels with the client, sealed.

mod seal;

pub use seal::{ClusterConfig, Purpose, Sealer};
