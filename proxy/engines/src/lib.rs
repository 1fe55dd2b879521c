//! Internal to Lakegate: engine drivers and their pools
