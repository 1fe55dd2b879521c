//! The codecs, through their public API.
#![cfg(test)]

mod batches;
mod hive;
mod packets;
mod replies;
mod trino;
