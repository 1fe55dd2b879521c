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

    /// Whom the caller asks to act for. If there is one, the call decides only that, and the pool
    /// and location are not used. Only a plugin with the grant `impersonate` gets such a call.
    fn end_user(&self) -> Option<String>;
    /// Lets the caller act for the end user, who is in these groups, unless a plugin denies.
    /// Grant: `impersonate`.
    fn allow_impersonation(&mut self, groups: &[String]);
}
