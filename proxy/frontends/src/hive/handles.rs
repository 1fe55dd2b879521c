//! The open sessions and operations of a process, and their owners.

use std::pin::pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use lakegate_gateway::{Caller, Handles, Session};
use lakegate_model::{Error, ErrorKind, Result, Transaction};
use lakegate_wire::hive::{HandleIdentifier, OperationHandle, SessionHandle};
use parking_lot::Mutex;

use super::Config;
use super::operation::Operation;

pub(super) type Id = [u8; 16];

/// What outlives a reload, and is shared by both transports.
#[derive(Clone)]
pub struct State {
    sessions: Arc<Handles<Arc<OpenSession>>>,
    operations: Operations,
    /// How often a call that waits must show that its handles are in use.
    heartbeat: Duration,
}

/// Each with the id of its session.
type Operations = Arc<Handles<(Id, Arc<Operation>)>>;

impl State {
    pub fn new(config: &Config) -> Self {
        let &Config { session_idle_timeout, operation_idle_timeout, max_sessions, .. } = config;
        Self {
            sessions: Handles::new(session_idle_timeout, max_sessions),
            // Each session bounds its own.
            operations: Handles::new(operation_idle_timeout, usize::MAX),
            heartbeat: session_idle_timeout.min(operation_idle_timeout) / 3,
        }
    }

    pub(super) fn open_session(&self, session: Session) -> Result<Arc<OpenSession>> {
        let open = Arc::new(OpenSession {
            id: OnceLock::new(),
            session: Arc::new(session),
            lost: Arc::default(),
            table: Arc::clone(&self.operations),
            operations: Mutex::default(),
        });
        let id =
            self.sessions.insert(open.session.identity(), Arc::clone(&open)).map_err(|full| {
                Error {
                    message: "`hive.max_sessions` are open; try later, or raise it".into(),
                    ..full
                }
            })?;
        open.id.get_or_init(|| id);
        Ok(open)
    }

    pub(super) fn session(
        &self,
        caller: Caller,
        handle: &SessionHandle,
    ) -> Result<Arc<OpenSession>> {
        self.sessions.get(caller, &handle.id.guid).map_err(invalid("Session"))
    }

    pub(super) fn close_session(&self, caller: Caller, handle: &SessionHandle) -> Result<()> {
        self.sessions.remove(caller, &handle.id.guid).map(drop).map_err(invalid("Session"))
    }

    /// Asking for an operation is a use of its session too.
    pub(super) fn operation(
        &self,
        caller: Caller,
        handle: &OperationHandle,
    ) -> Result<Arc<Operation>> {
        let found = self.operations.get(caller, &handle.id.guid);
        let (session, operation) = found.map_err(invalid("Operation"))?;
        self.sessions.get(caller, &session).map_err(invalid("Session"))?;
        Ok(operation)
    }

    pub(super) fn close_operation(&self, caller: Caller, handle: &OperationHandle) -> Result<()> {
        let removed = self.operations.remove(caller, &handle.id.guid);
        removed.map(|(_, operation)| operation.cancel()).map_err(invalid("Operation"))
    }

    /// Keeps an operation from going idle while a call waits on it.
    pub(super) async fn attend<T>(
        &self,
        handle: &OperationHandle,
        wait: impl Future<Output = T>,
    ) -> Result<T> {
        let mut wait = pin!(wait);
        loop {
            match tokio::time::timeout(self.heartbeat, &mut wait).await {
                Ok(done) => return Ok(done),
                Err(_) => drop(self.operation(Caller::Anonymous, handle)?),
            }
        }
    }
}

/// Tools look for these words of Hive's, and then open a new session.
fn invalid(kind: &'static str) -> impl Fn(Error) -> Error {
    move |error| Error { message: format!("Invalid {kind}Handle: {}", error.message), ..error }
}

/// A session with its operations, which end when it does.
pub(super) struct OpenSession {
    id: OnceLock<Id>,
    pub session: Arc<Session>,
    /// Why it takes no more statements. Its handles stay good, so the client can read the reason.
    pub lost: Arc<OnceLock<Error>>,
    table: Operations,
    operations: Mutex<Vec<(Id, Weak<Operation>)>>,
}

/// What closing a session now would cut short.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    None,
    /// Only operations that have told all they had.
    Closing,
    /// A transaction, a running statement or an unread result.
    Busy,
}

impl OpenSession {
    pub fn handle(&self) -> SessionHandle {
        SessionHandle { id: identifier(self.id()) }
    }

    /// Refuses before a statement is started that could not be given a handle.
    pub fn check_room(&self, most: usize) -> Result<()> {
        if self.session.poll_killed(&mut Context::from_waker(Waker::noop())).is_ready() {
            let message = "the session was killed; open a new one";
            return Err(Error::new(ErrorKind::SessionLost, message));
        }
        if let Some(error) = self.lost.get() {
            return Err(error.clone());
        }
        let mut operations = self.operations.lock();
        operations.retain(|(_, operation)| operation.strong_count() > 0);
        if operations.len() < most {
            return Ok(());
        }
        let message = format!(
            "the session has {most} open operations; close some, or raise `hive.max_operations`"
        );
        Err(Error::new(ErrorKind::LimitExceeded, message))
    }

    pub fn add(&self, operation: &Arc<Operation>) -> Result<HandleIdentifier> {
        let id = self.table.insert(self.session.identity(), (self.id(), Arc::clone(operation)))?;
        self.operations.lock().push((id, Arc::downgrade(operation)));
        Ok(identifier(id))
    }

    pub fn activity(&self) -> Activity {
        if self.session.status().transaction != Transaction::None {
            return Activity::Busy;
        }
        let of =
            |it: Arc<Operation>| if it.is_spent() { Activity::Closing } else { Activity::Busy };
        let operations = self.operations.lock();
        let open = operations.iter().filter_map(|(_, operation)| operation.upgrade());
        open.map(of).max().unwrap_or(Activity::None)
    }

    fn id(&self) -> Id {
        self.id.get().copied().unwrap_or_default()
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        for (id, _) in self.operations.get_mut().iter() {
            if let Ok((_, operation)) = self.table.remove(Caller::Anonymous, id) {
                operation.cancel();
            }
        }
    }
}

/// Clients need a secret of 16 bytes. It guards nothing here, since every call's owner is checked.
fn identifier(id: Id) -> HandleIdentifier {
    HandleIdentifier { guid: Bytes::copy_from_slice(&id), secret: Bytes::from_static(&[0; 16]) }
}
