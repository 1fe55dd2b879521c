//! Bundled Lakegate plugin: limits rows, bytes and time
