//! Powers that reach past tables, where no table policy could follow. They are off unless granted.

use lakegate_model::{Error, ErrorKind, Identity, Result};
use lakegate_sql::Privilege;
use serde::Deserialize;

/// One `[[privileges]]` entry.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrivilegeGrant {
    pub allow: Vec<Privilege>,
    #[serde(default)]
    pub users: Vec<String>,
    #[serde(default)]
    pub groups: Vec<String>,
}

impl PrivilegeGrant {
    fn gives(&self, identity: &Identity, privilege: &Privilege) -> bool {
        self.allow.contains(privilege)
            && (self.users.contains(&identity.user)
                || self.groups.iter().any(|group| identity.groups.contains(group)))
    }
}

pub(crate) fn check(
    grants: &[PrivilegeGrant],
    identity: &Identity,
    needed: &[Privilege],
) -> Result<()> {
    let is_missing =
        |needed: &&Privilege| !grants.iter().any(|grant| grant.gives(identity, needed));
    match needed.iter().find(is_missing) {
        None => Ok(()),
        Some(missing) => Err(Error::new(
            ErrorKind::Denied,
            format!(
                "access denied: this statement needs the `{missing}` privilege, \
                 which no [[privileges]] entry grants to {}",
                identity.user
            ),
        )),
    }
}
