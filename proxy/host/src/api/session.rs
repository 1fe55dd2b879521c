use std::collections::BTreeSet;

use lakegate_model::Location;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime::error::Context;

use super::{Call, State, Subject, wit};
use crate::SessionChoice;
use crate::config::Grant;

type Handle = Resource<wit::Session>;

/// A request to act for another user. Plugins see it as a session that has an end user.
#[derive(Default)]
pub struct Impersonation {
    pub end_user: String,
    /// The end user's groups, once a plugin has allowed it.
    pub groups: Option<BTreeSet<String>>,
    /// What plugins get and set as the pool and location. No session opens with it.
    pub choice: SessionChoice,
}

impl Call {
    pub fn impersonation(&mut self) -> Option<&mut Impersonation> {
        match &mut self.subject {
            Subject::Impersonation(asked) => Some(asked),
            _ => None,
        }
    }

    pub fn choice(&mut self) -> Option<&mut SessionChoice> {
        match &mut self.subject {
            Subject::Session(choice) => Some(choice),
            Subject::Impersonation(asked) => Some(&mut asked.choice),
            _ => None,
        }
    }
}

impl State {
    fn session(&mut self) -> Result<&mut SessionChoice> {
        self.call()?.choice().context("it used a session outside its hook")
    }
}

impl wit::HostSession for State {
    fn pool(&mut self, _: Handle) -> Result<Option<String>> {
        Ok(self.session()?.pool.clone())
    }

    fn location(&mut self, _: Handle) -> Result<wit::Location> {
        Ok(self.session()?.location.clone().into())
    }

    fn deny(&mut self, _: Handle, reason: String) -> Result<()> {
        self.refuse(Grant::Deny, &reason)
    }

    fn set_pool(&mut self, _: Handle, pool: String) -> Result<()> {
        self.act(Grant::Session, format!("choose the pool {pool}"))?;
        self.session()?.pool = Some(pool);
        Ok(())
    }

    fn set_location(&mut self, _: Handle, location: wit::Location) -> Result<()> {
        let location = Location::new(location.catalog, location.schema);
        self.act(Grant::Session, format!("start in {location}"))?;
        self.session()?.location = location;
        Ok(())
    }

    fn end_user(&mut self, _: Handle) -> Result<Option<String>> {
        Ok(self.call()?.impersonation().map(|asked| asked.end_user.clone()))
    }

    fn allow_impersonation(&mut self, _: Handle, groups: Vec<String>) -> Result<()> {
        let action = format!("allow the impersonation, with the groups {groups:?}");
        let asked = self.act(Grant::Impersonate, action)?.impersonation();
        let asked = asked.context("it allowed an impersonation that no one asked for")?;
        asked.groups.get_or_insert_default().extend(groups);
        Ok(())
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}

impl From<Location> for wit::Location {
    fn from(Location { catalog, schema }: Location) -> Self {
        Self { catalog, schema }
    }
}
