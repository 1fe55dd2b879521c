//! Column definitions that this thread has met. A statement that runs again costs a comparison
//! and no parsing, and its schema is likely in the CPU's caches, whichever connection it ran on.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use lakegate_model::Schema;

use super::column::{native, read_schema};
use crate::reader::Decoded;

const SLOTS: usize = 256;
const MAX_KEPT_BYTES: usize = 8 * 1024;

thread_local! {
    static KNOWN: RefCell<[Option<Arc<Schema>>; SLOTS]> =
        const { RefCell::new([const { None }; SLOTS]) };
}

pub(super) fn schema_of(packets: &[u8]) -> Decoded<Arc<Schema>> {
    let read = || read_schema(packets).map(Arc::new);
    if packets.len() > MAX_KEPT_BYTES {
        return read();
    }
    let slot = FixedState::default().hash_one(packets) as usize % SLOTS;
    KNOWN.with_borrow_mut(|known| match &mut known[slot] {
        Some(schema) if native(schema) == Some(packets) => Ok(Arc::clone(schema)),
        slot => Ok(Arc::clone(slot.insert(read()?))),
    })
}
