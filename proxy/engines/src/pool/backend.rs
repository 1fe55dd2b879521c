use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a backend that failed to connect is tried last. Being dead, it is the least busy.
const SUSPICION: Duration = Duration::from_secs(5);

/// One server of a pool.
pub struct Backend {
    pub address: String,
    lent: AtomicUsize,
    failed_at: Mutex<Option<Instant>>,
}

impl Backend {
    pub fn new(address: String) -> Arc<Self> {
        Arc::new(Self { address, lent: AtomicUsize::new(0), failed_at: Mutex::default() })
    }

    /// The lowest is the best to use next.
    pub fn rank(&self) -> (bool, usize) {
        let suspect = self.failed_at.lock().is_some_and(|at| at.elapsed() < SUSPICION);
        (suspect, self.lent.load(Ordering::Relaxed))
    }

    pub fn note_failure(&self) {
        *self.failed_at.lock() = Some(Instant::now());
    }

    pub fn occupy(self: &Arc<Self>) -> Busy {
        self.lent.fetch_add(1, Ordering::Relaxed);
        Busy(self.clone())
    }
}

/// Counts towards a backend's load while it lives.
pub struct Busy(Arc<Backend>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.lent.fetch_sub(1, Ordering::Relaxed);
    }
}
