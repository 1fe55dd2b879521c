//! From a greeting to an open session.

use std::sync::Arc;
use std::time::Duration;

use lakegate_engines::Profile;
use lakegate_host::SessionChoice;
use lakegate_model::{AffectedRows, Client, Dialect, Identity, Location, Login, Result, Settings};

use crate::reading::parse_database;
use crate::state::{Origin, State};
use crate::{Gateway, Generation, Request, Session, metrics};

/// A login goes on without the engine's profile after this long, so a dead pool delays it little.
const PROFILE_PATIENCE: Duration = Duration::from_secs(1);

/// What a client asked for as it logged in.
pub struct Opening {
    /// From [`Gateway::session_id`].
    pub id: u32,
    pub client: Client,
    /// The dialect of the client's protocol, if it has one.
    pub dialect: Option<Dialect>,
    /// The listener's pool.
    pub pool: String,
    pub database: Database,
    /// Settings for engines of that dialect.
    pub settings: Settings,
    pub affected_rows: AffectedRows,
}

pub enum Database {
    None,
    /// `schema` or `catalog.schema`. It is judged, and must exist.
    Checked(String),
    /// Taken as given, by a session that only explains.
    Assumed(Location),
}

impl Gateway {
    /// An id that no open session has. Nothing is kept for it until a session opens with it.
    pub fn session_id(&self) -> u32 {
        self.sessions.next_id()
    }

    /// What a pool's engine is, if that is known or soon told.
    pub async fn profile(&self, pool: &str) -> Option<Arc<Profile>> {
        let pool = Arc::clone(self.generation().pool(pool)?);
        if let Some(profile) = pool.known_profile() {
            return Some(profile);
        }
        tokio::time::timeout(PROFILE_PATIENCE, Box::pin(pool.profile())).await.ok()?.ok()
    }

    pub async fn authenticate(&self, login: &Login) -> Result<Identity> {
        let generation = self.generation();
        let result = generation.chain.authenticate(login).await;
        let metrics = metrics::get();
        if result.is_ok() { &metrics.accepted_logins } else { &metrics.refused_logins }.inc();
        match &generation.audit {
            Some(audit) => audit.note_login(login, result),
            None => result,
        }
    }

    pub async fn open(self: &Arc<Self>, identity: Identity, opening: Opening) -> Result<Session> {
        let Opening { id, client, dialect, pool, database, settings, affected_rows } = opening;
        let generation = self.generation();
        let location = match &database {
            Database::None => Location::default(),
            Database::Checked(name) => parse_database(&generation, name),
            Database::Assumed(location) => location.clone(),
        };
        let asked = SessionChoice { pool: Some(home_for(&generation, &pool, &location)), location };
        let chosen = generation.chain.open_session(&identity, &client, asked.clone()).await?;
        let home = match chosen.pool {
            Some(home) if Some(&home) != asked.pool.as_ref() => home,
            _ => home_for(&generation, &pool, &chosen.location),
        };

        self.profile(&home).await;
        let home_pool = generation.named_pool(&home)?;
        let origin = Origin { home, dialect, settings, affected_rows };
        let mut state = State::new(identity, home_pool, origin)?;
        let mut location = chosen.location;
        if location.catalog.is_empty() {
            location.catalog.clone_from(&state.context().location.catalog);
        }
        let unchecked_schema = match database {
            Database::Checked(_) => Some(std::mem::take(&mut location.schema)),
            Database::None | Database::Assumed(_) => None,
        };
        state.move_to(location);

        let session = Session::new(Arc::clone(self), id, client, dialect, state);
        if let Some(schema) = unchecked_schema {
            let mut running = Box::pin(self.run(&session, Request::Use(schema))).await?;
            while running.next().await?.is_some() {}
        }
        self.sessions.insert(id, &session.shared.control);
        Ok(session)
    }
}

/// The listener's pool, unless the session begins in a catalog that only one other pool serves.
fn home_for(generation: &Generation, listener_pool: &str, location: &Location) -> String {
    match generation.pools_with(&location.catalog, listener_pool)[..] {
        [only] => only.name().to_owned(),
        _ => listener_pool.to_owned(),
    }
}
