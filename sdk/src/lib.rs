//! Write Lakegate plugins in Rust
