use bytes::Bytes;
use foldhash::HashMap;
use lakegate_wire::mysql::Command;

use super::link::Link;

/// A connection's prepared statements, by text. The least recently used makes room.
///
/// A server binds a statement to the schema and settings of its time, so a change of either must
/// [`close_all`](Self::close_all).
pub struct Statements {
    by_text: HashMap<Bytes, Prepared>,
    capacity: usize,
    clock: u64,
}

struct Prepared {
    id: u32,
    used_at: u64,
}

impl Statements {
    pub fn new(capacity: usize) -> Self {
        Self { by_text: HashMap::default(), capacity, clock: 0 }
    }

    pub fn get(&mut self, text: &[u8]) -> Option<u32> {
        let prepared = self.by_text.get_mut(text)?;
        self.clock += 1;
        prepared.used_at = self.clock;
        Some(prepared.id)
    }

    /// Keeps the statement that `link` has just prepared.
    pub fn insert(&mut self, text: &[u8], link: &mut Link) {
        let mut evicted = self.by_text.remove(text);
        if self.by_text.len() >= self.capacity {
            let oldest = self.by_text.iter().min_by_key(|(_, prepared)| prepared.used_at);
            let oldest = oldest.map(|(text, _)| text.clone());
            evicted = oldest.and_then(|text| self.by_text.remove(&text));
        }
        if let Some(Prepared { id, .. }) = evicted {
            link.queue(&Command::StmtClose(id));
        }
        self.clock += 1;
        // A copy, since a slice would keep a client's whole read buffer alive.
        let prepared = Prepared { id: link.statement_id(), used_at: self.clock };
        self.by_text.insert(Bytes::copy_from_slice(text), prepared);
    }

    pub fn close_all(&mut self, link: &mut Link) {
        for (_, Prepared { id, .. }) in self.by_text.drain() {
            link.queue(&Command::StmtClose(id));
        }
    }

    /// After a reset, which has closed them.
    pub fn forget(&mut self) {
        self.by_text.clear();
    }
}
