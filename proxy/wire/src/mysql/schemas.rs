//! Column definitions that this thread has met. A statement that runs again costs a comparison
//! and no parsing, and its schema is likely in the CPU's caches, whichever connection it ran on.

use std::sync::Arc;

use lakegate_model::{Schema, Slots};

use super::column::{native, read_schema};
use crate::reader::Decoded;

const MAX_KEPT_BYTES: usize = 8 * 1024;

thread_local! {
    static KNOWN: Slots<Arc<Schema>> = const { Slots::empty() };
}

pub(super) fn schema_of(packets: &[u8]) -> Decoded<Arc<Schema>> {
    let read = || read_schema(packets).map(Arc::new);
    if packets.len() > MAX_KEPT_BYTES {
        return read();
    }
    KNOWN.with(|known| {
        known.with_slot(packets, |slot| match slot {
            Some(schema) if native(schema) == Some(packets) => Ok(Arc::clone(schema)),
            slot => Ok(Arc::clone(slot.insert(read()?))),
        })
    })
}
