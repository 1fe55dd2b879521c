//! The pipeline with the real bundled plugins, in front of the embedded engine and a paging one.
#![cfg(test)]

mod audit;
mod caching;
mod paging;
mod paging_engine;
mod rig;
mod sessions;
