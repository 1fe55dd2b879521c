//! The open sessions, by the ids that clients name in `KILL`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use lakegate_model::{Error, ErrorKind, Identity, Result};
use lakegate_sql::KillScope;
use parking_lot::Mutex;

/// Some clients read an id as a signed 32-bit number.
const LAST_ID: u32 = i32::MAX as u32;

#[derive(Default)]
pub(crate) struct Registry(Mutex<Sessions>);

#[derive(Default)]
struct Sessions {
    last_id: u32,
    open: HashMap<u32, Arc<Control>>,
}

/// What another session may do to this one: raise a flag, which the owner's own task acts on.
pub(crate) struct Control {
    owner: Arc<Identity>,
    /// A statement is killed if this moves while it runs, so a late `KILL` cannot hit the next one.
    query_kills: AtomicU64,
    query_waker: AtomicWaker,
    is_killed: AtomicBool,
    connection_waker: AtomicWaker,
}

impl Registry {
    pub fn next_id(&self) -> u32 {
        let mut sessions = self.0.lock();
        loop {
            sessions.last_id = sessions.last_id % LAST_ID + 1;
            if !sessions.open.contains_key(&sessions.last_id) {
                return sessions.last_id;
            }
        }
    }

    pub fn insert(&self, id: u32, control: &Arc<Control>) {
        self.0.lock().open.insert(id, Arc::clone(control));
    }

    /// A change of user gives the id to a new session, which the old one's end must leave alone.
    pub fn remove(&self, id: u32, control: &Arc<Control>) {
        let mut sessions = self.0.lock();
        if sessions.open.get(&id).is_some_and(|listed| Arc::ptr_eq(listed, control)) {
            sessions.open.remove(&id);
        }
    }

    pub fn len(&self) -> usize {
        self.0.lock().open.len()
    }

    pub fn kill(&self, caller: &Identity, id: u64, scope: KillScope) -> Result<()> {
        let control = u32::try_from(id).ok().and_then(|id| self.0.lock().open.get(&id).cloned());
        let Some(control) = control else {
            return Err(Error::new(ErrorKind::NoSuchHandle, format!("Unknown thread id: {id}")));
        };
        if (&control.owner.principal, &control.owner.user) != (&caller.principal, &caller.user) {
            return Err(Error::new(
                ErrorKind::NotOwner,
                format!("You are not owner of thread {id}"),
            ));
        }
        if scope == KillScope::Connection {
            control.is_killed.store(true, Ordering::Release);
            control.connection_waker.wake();
        }
        control.query_kills.fetch_add(1, Ordering::AcqRel);
        control.query_waker.wake();
        Ok(())
    }
}

impl Control {
    pub fn new(owner: Arc<Identity>) -> Self {
        Self {
            owner,
            query_kills: AtomicU64::new(0),
            query_waker: AtomicWaker::new(),
            is_killed: AtomicBool::new(false),
            connection_waker: AtomicWaker::new(),
        }
    }

    pub fn query_kills(&self) -> u64 {
        self.query_kills.load(Ordering::Acquire)
    }

    /// Ready once there have been more kills than the `seen` at a statement's start.
    pub fn poll_query_killed(&self, seen: u64, cx: &mut Context<'_>) -> Poll<()> {
        self.query_waker.register(cx.waker());
        if self.query_kills() == seen { Poll::Pending } else { Poll::Ready(()) }
    }

    pub fn poll_killed(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.connection_waker.register(cx.waker());
        if self.is_killed.load(Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
    }
}
