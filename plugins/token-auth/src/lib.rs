//! Bundled Lakegate plugin: logs users in by token
