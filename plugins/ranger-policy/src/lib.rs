//! Bundled Lakegate plugin: enforces Apache Ranger policies
