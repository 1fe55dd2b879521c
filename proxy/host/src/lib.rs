//! Internal to Lakegate: the Wasm plugin host
