//! Internal to Lakegate: client protocol state machines
