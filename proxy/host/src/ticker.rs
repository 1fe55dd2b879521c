use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use thread_local::ThreadLocal;
use wasmtime::Engine;

/// How long a plugin may hold a worker before other connections get a turn.
const TICK: Duration = Duration::from_millis(2);

/// A thread that advances the engine's epoch while plugins run, and is parked while none does.
pub struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    calls: ThreadLocal<Calls>,
    parking: AtomicBool,
    stopped: AtomicBool,
}

/// The calls under way that one worker began, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
struct Calls(AtomicUsize);

/// Keeps the epoch advancing until it is dropped.
pub struct Ticking<'a>(&'a Calls);

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let handle = thread::Builder::new().name("plugin-ticker".into()).spawn({
            let shared = Arc::clone(&shared);
            move || shared.tick(&engine)
        })?;
        Ok(Self { shared, thread: handle.thread().clone() })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        let calls = self.shared.calls.get_or_default();
        calls.0.fetch_add(1, SeqCst);
        if self.shared.parking.load(SeqCst) {
            self.thread.unpark();
        }
        Ticking(calls)
    }
}

impl Shared {
    fn tick(&self, engine: &Engine) {
        while !self.stopped.load(SeqCst) {
            // Set before looking, so a call that begins meanwhile is either seen or wakes us.
            self.parking.store(true, SeqCst);
            std::sync::atomic::fence(SeqCst);
            if self.calls.iter().all(|calls| calls.0.load(SeqCst) == 0) {
                thread::park();
            }
            self.parking.store(false, SeqCst);
            thread::sleep(TICK);
            engine.increment_epoch();
        }
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
