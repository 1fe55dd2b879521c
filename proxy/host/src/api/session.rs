use lakegate_model::Location;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime::error::Context;

use super::{Call, State, Subject, wit};
use crate::SessionChoice;
use crate::config::Grant;

type Handle = Resource<wit::Session>;

impl Call {
    pub fn choice(&mut self) -> Option<&mut SessionChoice> {
        match &mut self.subject {
            Subject::Session(choice) => Some(choice),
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

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}

impl From<Location> for wit::Location {
    fn from(Location { catalog, schema }: Location) -> Self {
        Self { catalog, schema }
    }
}
