//! The codecs, through their public API.
#![cfg(test)]

mod batches;
mod packets;
mod replies;
