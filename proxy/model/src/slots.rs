//! A table for a `thread_local!`, through which a worker's sessions share what they have in common.

use std::cell::RefCell;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

const COUNT: usize = 256;

/// Keys that collide take one slot from each other, so a reader must check what it finds.
pub struct Slots<T>(RefCell<[Option<T>; COUNT]>);

impl<T> Slots<T> {
    pub const fn empty() -> Self {
        Self(RefCell::new([const { None }; COUNT]))
    }

    pub fn with_slot<R>(&self, key: &[u8], visit: impl FnOnce(&mut Option<T>) -> R) -> R {
        visit(&mut self.0.borrow_mut()[FixedState::default().hash_one(key) as usize % COUNT])
    }
}
