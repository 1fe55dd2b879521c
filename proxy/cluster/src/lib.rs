//! What replicas share. Internal: no stability promise.
