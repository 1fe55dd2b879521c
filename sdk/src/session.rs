use crate::{Caller, Location, Plugin, Verdict};

/// The hook for a session that is about to open.
pub trait OnSession: Plugin {
    fn on_session(&self, session: &mut impl Session) -> Verdict;
}

/// What the client asked for, with the changes of the plugins before this one.
pub trait Session: Caller {
    /// The home pool, if one has been chosen.
    fn pool(&self) -> Option<String>;
    /// The default catalog and schema.
    fn location(&self) -> Location;

    /// Grant: `session`.
    fn set_pool(&mut self, pool: &str);
    /// Grant: `session`.
    fn set_location(&mut self, location: Location);
}
