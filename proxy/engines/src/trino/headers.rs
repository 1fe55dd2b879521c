//! A session's state as the headers of a request, and the headers of a reply as changes to it.

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use lakegate_model::{EngineTransaction, Error, ErrorKind, Location, Result};
use lakegate_model::{SessionChange, SessionState, Value};
use lakegate_wire::trino::{read_pairs, write_pair};

use super::failure::garbled;
use crate::config::{Blueprint, invalid};
use crate::http::basic;

/// The hint that every Trino client has, and no other.
const CAPABILITIES: &str = "capabilities";

/// Each hint, its header, and its value for a client that gave none. Without `PARAMETRIC_DATETIME`
/// Trino rounds times to milliseconds. No header asks for spooling, so rows come inline.
const HINTS: [(&str, &str, &str); 5] = [
    (CAPABILITIES, "x-trino-client-capabilities", "PARAMETRIC_DATETIME"),
    ("source", "x-trino-source", "lakegate"),
    ("time_zone", "x-trino-time-zone", ""),
    ("tags", "x-trino-client-tags", ""),
    ("language", "x-trino-language", ""),
];

/// State that a session has no place for. Such a statement must not seem to have worked.
const UNKEPT: [(&str, &str); 3] = [
    ("x-trino-set-role", "SET ROLE"),
    ("x-trino-set-path", "SET PATH"),
    ("x-trino-set-authorization-user", "SET SESSION AUTHORIZATION"),
];

/// Whom the gateway's requests are from.
pub struct Account {
    user: HeaderValue,
    authorization: Option<HeaderValue>,
    pass_user: bool,
}

impl Account {
    pub fn new(blueprint: &Blueprint) -> Result<Self> {
        let config = &blueprint.config;
        let user = config.user.as_deref().filter(|user| !user.is_empty());
        let user = user.ok_or_else(|| invalid("the pool needs a `user`"))?;
        let password = Some(&blueprint.password).filter(|password| !password.expose().is_empty());
        Ok(Self {
            user: verbatim("user", user)?,
            authorization: password.map(|password| basic(user, password)).transpose()?,
            pass_user: config.pass_user,
        })
    }

    /// What every request for `user` carries. The gateway's own are for no user.
    pub fn caller(&self, user: &str) -> Result<HeaderMap> {
        let is_passed = self.pass_user && !user.is_empty();
        let user = if is_passed { verbatim("user", user)? } else { self.user.clone() };
        let mut headers = HeaderMap::new();
        headers.insert("x-trino-user", user);
        headers.extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        Ok(headers)
    }
}

/// A Trino client holds its own transaction, over many short sessions of the gateway.
pub fn is_trino_client(state: &SessionState) -> bool {
    state.client.contains_key(CAPABILITIES)
}

/// What a statement carries besides its caller.
pub fn session(state: &SessionState) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    let mut add = |header: &'static str, what: &str, text: &str| {
        if !text.is_empty() {
            headers.append(header, verbatim(what, text)?);
        }
        Ok::<_, Error>(())
    };
    let Location { catalog, schema } = &state.location;
    if !catalog.is_empty() {
        add("x-trino-catalog", "current catalog", catalog)?;
        add("x-trino-schema", "current schema", schema)?;
    }
    // Trino begins a transaction only for a client that has this header.
    let is_unaware = state.client.get("transactions").is_some_and(|hint| hint == "unsupported");
    let none = if is_unaware { "" } else { "NONE" };
    let transaction = state.transaction.as_ref().map_or(none, |transaction| &transaction.id);
    add("x-trino-transaction-id", "transaction", transaction)?;
    for (hint, header, usual) in HINTS {
        add(header, hint, state.client.get(hint).map_or(usual, |given| given.trim()))?;
    }
    let properties = state.settings.iter().map(|(name, value)| property(name, value));
    add("x-trino-session", "settings", &properties.collect::<Result<Vec<_>>>()?.join(","))?;
    Ok(headers)
}

fn property(name: &str, value: &Value) -> Result<String> {
    let value = match value {
        Value::Text(text) | Value::Decimal(text) => text.clone(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Unsigned(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        _ => return Err(invalid(format!("the setting {name} needs text or a number"))),
    };
    Ok(write_pair(name, &value))
}

/// These headers have no encoding. Trino trims them and reads them as Latin-1, so other text would
/// reach it as a name that the gateway never judged.
pub fn verbatim(what: &str, text: &str) -> Result<HeaderValue> {
    let is_safe = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    HeaderValue::from_str(text).ok().filter(|_| is_safe).ok_or_else(|| {
        let message = format!(
            "Trino cannot be given the {what} {text:?}: \
             its protocol takes only printable ASCII there, with no blank at either end"
        );
        Error::new(ErrorKind::Unsupported, message)
    })
}

pub fn changes(headers: &HeaderMap, backend: &str) -> Result<Vec<SessionChange>> {
    if let Some((_, statement)) = UNKEPT.iter().find(|(header, _)| headers.contains_key(*header)) {
        let message = format!("{statement} has no effect, as the gateway does not keep its state");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let one = |header: &str| headers.get(header).map(text);
    let mut changes = Vec::new();
    if let (Some(catalog), Some(schema)) = (one("x-trino-set-catalog"), one("x-trino-set-schema")) {
        changes.push(SessionChange::Location(Location { catalog, schema }));
    }
    for header in headers.get_all("x-trino-set-session") {
        for (name, value) in read_pairs(header.as_bytes()).map_err(garbled)? {
            changes.push(SessionChange::Setting { name, value: value.into() });
        }
    }
    let cleared = headers.get_all("x-trino-clear-session").into_iter().map(text);
    changes.extend(cleared.map(SessionChange::SettingCleared));
    if let Some(id) = one("x-trino-started-transaction-id") {
        let transaction = EngineTransaction { backend: backend.to_owned(), id };
        changes.push(SessionChange::EngineTransaction(Some(transaction)));
    }
    if headers.contains_key("x-trino-clear-transaction-id") {
        changes.push(SessionChange::EngineTransaction(None));
    }
    Ok(changes)
}
