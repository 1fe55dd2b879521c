//! Bundled Lakegate plugin: picks the pool for a statement
