use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::SystemTime;

use lakegate_model::{Client, Dialect, Error, ErrorKind, Identity, QueryId, Result};
use parking_lot::Mutex;

use crate::decisions::Recent;
use crate::registry::Control;
use crate::state::State;
use crate::{Gateway, Status};

/// A logged-in client. Dropping it ends the session, and gives its backend connections back.
pub struct Session {
    pub(crate) shared: Arc<Shared>,
}

/// The part of a session that its running statements hold too.
pub(crate) struct Shared {
    pub gateway: Arc<Gateway>,
    pub id: u32,
    pub identity: Arc<Identity>,
    pub client: Arc<Client>,
    /// The dialect of the client's protocol, if it has one.
    pub dialect: Option<Dialect>,
    /// What `USER()` gives.
    pub account: String,
    pub control: Arc<Control>,
    pub state: Mutex<State>,
    pub recent: Recent,
    tag: u64,
    statements: AtomicU64,
}

impl Session {
    pub(crate) fn new(
        gateway: Arc<Gateway>,
        id: u32,
        client: Client,
        dialect: Option<Dialect>,
        state: State,
    ) -> Self {
        let identity = Arc::clone(&state.context().identity);
        let host = client.address.map_or_else(|| "localhost".to_owned(), |ip| ip.to_string());
        let shared = Shared {
            gateway,
            id,
            client: Arc::new(client),
            dialect,
            account: format!("{}@{host}", identity.user),
            control: Arc::new(Control::new(Arc::clone(&identity))),
            identity,
            state: Mutex::new(state),
            recent: Recent::default(),
            tag: rand::random(),
            statements: AtomicU64::new(0),
        };
        Self { shared: Arc::new(shared) }
    }

    pub fn identity(&self) -> &Arc<Identity> {
        &self.shared.identity
    }

    pub fn status(&self) -> Status {
        self.shared.state.lock().status()
    }

    /// Forgets all but the user and the current schema, and rolls back any transaction.
    pub fn reset(&self) {
        self.shared.state.lock().reset(&self.shared.gateway.generation());
    }

    /// Ready once its owner has sent `KILL CONNECTION` for it.
    pub fn poll_killed(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.shared.control.poll_killed(cx)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.gateway.sessions.remove(self.shared.id, &self.shared.control);
    }
}

impl Shared {
    pub fn next_query_id(&self) -> QueryId {
        QueryId { session: self.tag, sequence: self.statements.fetch_add(1, Ordering::Relaxed) + 1 }
    }

    pub fn check_expiry(&self) -> Result<()> {
        match self.identity.expires_at {
            Some(expiry) if expiry <= SystemTime::now() => {
                Err(Error::new(ErrorKind::Unauthenticated, "the token has expired; log in again"))
            }
            _ => Ok(()),
        }
    }
}
