//! A query that no process holds between two pages. Its client carries all that is known of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lakegate_cluster::Purpose;
use lakegate_model::{Bookmark, Client, Error, ErrorKind, Identity, QueryId, Result};
use moka::sync::Cache;
use serde::{Deserialize, Serialize};

use crate::audit::Ending;
use crate::execution::{Execution, Standing};
use crate::meter::Usage;
use crate::owner::{Caller, Owner};
use crate::record::{Handover, Record};
use crate::registry::Interrupt;
use crate::running::Source;
use crate::session::Shared;
use crate::state::State;
use crate::{Gateway, Running};

/// Only this protocol has requests that any process can answer.
const PROTOCOL: &str = "trino";

const MAX_REMEMBERED: u64 = 50_000;
/// Several times as long as an engine keeps a query that nobody polls.
const MEMORY: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize, Deserialize)]
struct Ticket {
    owner: Owner,
    token_expiry: Option<SystemTime>,
    issued: SystemTime,
    record: Handover,
    standing: Standing,
}

/// What this process has seen of relayed queries. None of it is needed to go on with one.
pub(crate) struct Relayed {
    /// For `kill_query`, which names a query and has no ticket.
    whereabouts: Cache<QueryId, Arc<Whereabouts>>,
    /// So that a last page that is fetched twice is recorded once.
    endings: Cache<(QueryId, Ending, Usage), ()>,
}

struct Whereabouts {
    owner: Owner,
    pool: String,
    bookmark: Bookmark,
}

impl Gateway {
    /// Goes on with a query that this or another process has [detached](Running::detach).
    ///
    /// The counts are the ticket's, so one that is sent twice meets its limit at the same row.
    pub async fn resume(self: &Arc<Self>, caller: Caller<'_>, ticket: &str) -> Result<Running> {
        let generation = self.generation();
        let is_fresh = |ticket: &Ticket| {
            ticket.issued.elapsed().unwrap_or_default() < generation.limits.ticket_lifetime
        };
        let ticket = generation.sealer.open::<Ticket>(Purpose::Query, ticket);
        let Ticket { owner, token_expiry, record, standing, .. } = ticket
            .filter(|ticket| ticket.owner.admits(caller) && is_fresh(ticket))
            .ok_or_else(|| no_such_query("its ticket has expired, or is not this user's"))?;

        let expires_at = match caller {
            Caller::Authenticated(identity) => identity.expires_at,
            Caller::Named(_) | Caller::Anonymous => token_expiry,
        };
        let Owner { principal, user } = owner;
        let identity = Identity { principal, user, expires_at, ..Identity::default() };
        let client = Client { protocol: PROTOCOL, address: record.address, source: None };
        let pool = generation.named_pool(&standing.pool)?;
        let state = State::resumed(identity, pool, standing.location.clone())?;
        let session = Arc::new(Shared::new(Arc::clone(self), 0, client, None, state));

        let mut record = Record::take_over(&session, &generation, record);
        record.usage = standing.usage;
        record.ran_on(pool);
        let execution = Execution::resume(session, record.id(), pool, standing);
        match record.admit().and(execution).map_err(|error| record.fail(error)) {
            Ok(execution) => Ok(Running::new(Source::Engine(execution), record, None)),
            Err(error) if error.kind == ErrorKind::Unauthenticated => {
                Err(no_such_query("the token that began it has expired").with_query_id(record.id()))
            }
            Err(error) => Err(error),
        }
    }

    /// Stops a statement that runs in this process, or one of whose pages this process has relayed.
    pub(crate) async fn kill_query(&self, caller: &Identity, id: &str) -> Result<()> {
        let unknown = || no_such_query("this process knows none with that id");
        let id = QueryId::parse(id).ok_or_else(unknown)?;
        let check = |owner: &Owner| match *owner == Owner::of(caller) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::NotOwner, format!("query {id} is another user's"))),
        };
        if let Some(control) = self.sessions.running(id) {
            check(&control.owner)?;
            control.interrupt(id.sequence, Interrupt::Killed);
            return Ok(());
        }
        let relayed = self.relayed.whereabouts.get(&id).ok_or_else(unknown)?;
        check(&relayed.owner)?;
        let pool = Arc::clone(self.generation().named_pool(&relayed.pool)?);
        let mut operation = pool.resume(relayed.bookmark.clone(), &caller.user)?;
        operation.cancel();
        while let Ok(Some(_)) = operation.next().await {}
        Ok(())
    }
}

/// Seals what is needed to go on from `standing`. The record is still open.
pub(crate) fn issue(record: &Record, standing: Standing) -> Result<String> {
    let session = record.session();
    let (gateway, owner) = (&session.gateway, Owner::of(&session.identity));
    let (pool, bookmark) = (standing.pool.clone(), standing.bookmark.clone());
    let whereabouts = Whereabouts { owner: owner.clone(), pool, bookmark };
    let ticket = Ticket {
        owner,
        token_expiry: session.identity.expires_at,
        issued: SystemTime::now(),
        record: record.handover(),
        standing,
    };
    let sealed = gateway.generation().sealer.seal(Purpose::Query, &ticket)?;
    gateway.relayed.whereabouts.insert(record.id(), Arc::new(whereabouts));
    Ok(sealed)
}

impl Relayed {
    pub fn new() -> Self {
        Self {
            whereabouts: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(MEMORY).build(),
            endings: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(MEMORY).build(),
        }
    }

    /// Notes that a query has ended, and says whether that is news. An old ticket may fail while
    /// the query goes on, so only the very same ending is no news.
    pub fn note_end(&self, id: QueryId, ending: Ending, usage: Usage) -> bool {
        if ending != Ending::Failed {
            self.whereabouts.invalidate(&id);
        }
        self.endings.entry((id, ending, usage)).or_insert(()).is_fresh()
    }
}

fn no_such_query(why: &str) -> Error {
    Error::new(ErrorKind::NoSuchHandle, format!("no such query: {why}"))
}
