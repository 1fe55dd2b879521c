//! Bundled Lakegate plugin: completes and maps table names
