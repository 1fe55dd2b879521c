//! Internal to Lakegate: the statement pipeline
