//! Internal to Lakegate: SQL lexing, analysis and rewriting
