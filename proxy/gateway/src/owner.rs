//! Who may use a handle or a ticket. Engines do not check this.

use lakegate_model::Identity;
use serde::{Deserialize, Serialize};

/// What a request that names a handle says of its sender.
#[derive(Clone, Copy, Debug)]
pub enum Caller<'a> {
    Authenticated(&'a Identity),
    /// A name with no proof. It can only rule its sender out.
    Named(&'a str),
    /// The handle is its own proof, as a Trino `nextUri` is.
    Anonymous,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub principal: String,
    pub user: String,
}

impl Owner {
    pub fn of(identity: &Identity) -> Self {
        Self { principal: identity.principal.clone(), user: identity.user.clone() }
    }

    /// A service need not name its end user again with each call.
    pub fn admits(&self, caller: Caller<'_>) -> bool {
        let is_either = |name: &str| name == self.principal || name == self.user;
        match caller {
            Caller::Authenticated(who) => who.principal == self.principal && is_either(&who.user),
            Caller::Named(name) => is_either(name),
            Caller::Anonymous => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_services_handle_is_for_that_service_and_that_end_user() {
        let acting = |principal: &str, user: &str| Identity {
            user: user.into(),
            ..Identity::named(principal)
        };
        let owner = Owner::of(&acting("dashboards", "analyst"));
        let cases = [
            ("dashboards", "analyst", true),
            ("dashboards", "dashboards", true),
            ("dashboards", "auditor", false),
            ("analyst", "analyst", false),
            ("notebooks", "analyst", false),
        ];
        for (principal, user, want) in cases {
            let caller = acting(principal, user);
            assert_eq!(owner.admits(Caller::Authenticated(&caller)), want, "{principal} {user}");
        }
        assert!(owner.admits(Caller::Named("analyst")) && !owner.admits(Caller::Named("auditor")));
    }
}
