//! Logs users in by the tokens in its config.

mod proof;

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use lakegate_sdk::{Admission, Credential, Identity, Login, OnLogin, Plugin, Setup};
use proof::Verifier;
use serde::Deserialize;

struct TokenAuth {
    by_user: BTreeMap<String, Vec<(Verifier, Identity)>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    tokens: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    user: String,
    token: Option<String>,
    token_sha256: Option<String>,
    #[serde(default)]
    groups: Vec<String>,
    workspace: Option<String>,
    #[serde(default, with = "humantime_serde")]
    expires: Option<SystemTime>,
}

impl Plugin for TokenAuth {
    fn configure(setup: &impl Setup) -> Result<Self, String> {
        let mut by_user = BTreeMap::<_, Vec<_>>::new();
        for (index, entry) in setup.settings::<Settings>()?.tokens.into_iter().enumerate() {
            let verifier =
                entry.verifier().map_err(|cause| format!("config.tokens[{index}]: {cause}"))?;
            by_user.entry(entry.user.clone()).or_default().push((verifier, entry.identity()));
        }
        Ok(Self { by_user })
    }
}

impl OnLogin for TokenAuth {
    /// Never rejects: an unknown user and a wrong token must look alike, and a later plugin may
    /// know the token. The gateway checks the expiry.
    fn on_login(&self, login: &impl Login) -> Admission {
        let Some(credential) = login.credential() else { return Admission::Pass };
        if login.user().is_empty() {
            return self.owner_of(&credential).cloned().map_or(Admission::Pass, Admission::Accept);
        }
        let Some(tokens) = self.by_user.get(&login.user()) else {
            // Takes about as long as a wrong token does.
            std::hint::black_box(Verifier::Token("decoy".into()).accepts(&credential));
            return Admission::Pass;
        };
        match tokens.iter().find(|(verifier, _)| verifier.accepts(&credential)) {
            Some((_, identity)) => Admission::Accept(identity.clone()),
            None => Admission::Pass,
        }
    }
}

lakegate_sdk::export!(TokenAuth: OnLogin);

impl TokenAuth {
    /// A bearer token comes with no name. One that two entries share names no one.
    fn owner_of(&self, credential: &Credential) -> Option<&Identity> {
        let Credential::Token(_) = credential else { return None };
        let tokens = self.by_user.values().flatten();
        let mut owners = tokens.filter(|(verifier, _)| verifier.accepts(credential));
        owners.next().filter(|_| owners.next().is_none()).map(|(_, identity)| identity)
    }
}

impl Entry {
    fn verifier(&self) -> Result<Verifier, &'static str> {
        match (self.token.as_deref(), &self.token_sha256) {
            _ if self.user.is_empty() => Err("`user` is empty"),
            (Some(""), None) => Err("`token` is empty"),
            (Some(token), None) => Ok(Verifier::Token(token.to_owned())),
            (None, Some(digits)) => hex::FromHex::from_hex(digits)
                .map(Verifier::Sha256)
                .map_err(|_| "`token_sha256` must be 64 hexadecimal digits"),
            _ => Err("give either `token` or `token_sha256`"),
        }
    }

    fn identity(self) -> Identity {
        let Self { user, groups, workspace, expires, .. } = self;
        let expires_at = expires.map(|at| at.duration_since(UNIX_EPOCH).unwrap_or_default());
        Identity { user, groups, workspace, expires_at, ..Identity::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use lakegate_sdk::testing::{TestCaller, TestSetup};

    use super::*;

    fn load(entries: &str) -> Result<TokenAuth, String> {
        TestSetup::new(format!(r#"{{"tokens": [{entries}]}}"#)).load()
    }

    #[test]
    fn a_token_logs_in_its_own_user_only() {
        let plugin = load(
            r#"{"user": "admin", "token": "old", "expires": "1970-01-02T00:00:00Z"},
               {"user": "admin", "token": "new", "groups": ["admins"], "workspace": "platform"},
               {"user": "reader", "token": "shared"}, {"user": "writer", "token": "shared"},
               {"user": "analyst", "token_sha256":
                "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}"#,
        )
        .unwrap();
        let named = TestCaller::named;
        let old =
            Identity { expires_at: Some(Duration::from_secs(86_400)), ..named("admin").identity };
        let new = named("admin").in_groups(&["admins"]).in_workspace("platform").identity;
        let cases = [
            ("admin", "old", Admission::Accept(old)),
            ("admin", "new", Admission::Accept(new)),
            ("analyst", "abc", Admission::Accept(named("analyst").identity)),
            ("", "abc", Admission::Accept(named("analyst").identity)),
            ("", "shared", Admission::Pass),
            ("", "wrong", Admission::Pass),
            ("analyst", "new", Admission::Pass),
            ("Admin", "new", Admission::Pass),
            ("admin", "", Admission::Pass),
            ("stranger", "decoy", Admission::Pass),
        ];
        for (user, token, want) in cases {
            let login = named(user).login(Credential::Token(token.into()));
            assert_eq!(plugin.on_login(&login), want, "{user} {token}");
        }
    }

    #[test]
    fn a_bad_entry_is_refused_without_showing_its_token() {
        let cases = [
            (r#"{"user": "a"}"#, "tokens[0]: give either"),
            (r#"{"user": "a", "token": "hunter2", "token_sha256": "00"}"#, "give either"),
            (r#"{"user": "a", "token": ""}"#, "`token` is empty"),
            (r#"{"user": "", "token": "hunter2"}"#, "`user` is empty"),
            (r#"{"user": "a", "token_sha256": "hunter2"}"#, "64 hexadecimal digits"),
            (r#"{"user": "a", "token": "b", "expires": "hunter2"}"#, "tokens[0].expires"),
            (r#"{"user": "a", "tokn": "hunter2"}"#, "unknown field `tokn`"),
            (r#""hunter2""#, "config.tokens[0]: expected"),
        ];
        for (entry, want) in cases {
            let error = load(entry).err().unwrap();
            assert!(error.contains(want) && !error.contains("hunter2"), "{error}");
        }
    }
}
