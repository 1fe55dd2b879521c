//! A cursor over tokens, for grammars too small to need a parser.

use std::str::FromStr;

use lakegate_model::{Location, TableName};

use crate::{Lexed, TokenKind};

/// A method that reads one token moves past it only if it fits.
pub(crate) struct Reader<'a> {
    pub lexed: &'a Lexed,
    pub position: usize,
}

/// Whom a setting is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Session,
    Server,
}

impl<'a> Reader<'a> {
    pub fn new(lexed: &'a Lexed) -> Self {
        Self::at(lexed, 0)
    }

    pub fn at(lexed: &'a Lexed, position: usize) -> Self {
        Self { lexed, position }
    }

    pub fn at_end(&self) -> bool {
        self.kind().is_none()
    }

    pub fn kind(&self) -> Option<TokenKind> {
        self.lexed.token_kind(self.position)
    }

    pub fn raw(&self) -> &'a [u8] {
        self.lexed.raw(self.position)
    }

    pub fn is_before_name(&self) -> bool {
        self.lexed.name(self.position + 1).is_some()
    }

    pub fn keyword(&mut self, upper: &str) -> bool {
        self.take(self.lexed.is_keyword(self.position, upper).then_some(())).is_some()
    }

    pub fn any_keyword(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.keyword(choice))
    }

    /// Takes the words of `phrase`, or none of them.
    pub fn phrase(&mut self, phrase: &str) -> bool {
        let start = self.position;
        let found = phrase.split(' ').all(|word| self.keyword(word));
        if !found {
            self.position = start;
        }
        found
    }

    pub fn symbol(&mut self, symbol: &str) -> bool {
        self.take((self.raw() == symbol.as_bytes()).then_some(())).is_some()
    }

    pub fn assignment(&mut self) -> bool {
        self.symbol("=") || self.symbol(":=")
    }

    pub fn integer<T: FromStr>(&mut self) -> Option<T> {
        self.take(str::from_utf8(self.raw()).ok()?.parse().ok())
    }

    pub fn name(&mut self) -> Option<String> {
        self.take(self.lexed.name(self.position).filter(|name| !name.is_empty()).map(String::from))
    }

    pub fn string(&mut self) -> Option<String> {
        self.take(String::from_utf8(self.lexed.string(self.position)?.into_owned()).ok())
    }

    pub fn name_or_string(&mut self) -> Option<String> {
        self.name().or_else(|| self.string())
    }

    pub fn location(&mut self) -> Option<Location> {
        match self.dotted_name()?.as_slice() {
            [schema] => Some(Location::new("", schema)),
            [catalog, schema] => Some(Location::new(catalog, schema)),
            _ => None,
        }
    }

    pub fn table_name(&mut self) -> Option<TableName> {
        match self.dotted_name()?.as_slice() {
            [table] => Some(TableName::new("", "", table)),
            [schema, table] => Some(TableName::new("", schema, table)),
            [catalog, schema, table] => Some(TableName::new(catalog, schema, table)),
            _ => None,
        }
    }

    /// `a`, `SESSION a`, `@@a` or `@@session.a`, with the name in lower case.
    pub fn setting(&mut self) -> Option<(Scope, String)> {
        let name = if self.kind() == Some(TokenKind::SystemVariable) {
            self.take(str::from_utf8(self.raw()).ok()?.strip_prefix("@@"))?.replace('`', "")
        } else {
            let scope = if self.is_before_name() { self.name()? + "." } else { String::new() };
            scope + &self.dotted_name()?.join(".")
        };
        let name = name.to_ascii_lowercase();
        Some(match name.split_once('.') {
            Some(("session" | "local", name)) => (Scope::Session, name.to_owned()),
            Some(("global" | "persist" | "persist_only", name)) => (Scope::Server, name.to_owned()),
            _ => (Scope::Session, name),
        })
    }

    pub fn session_setting(&mut self) -> Option<String> {
        self.setting().and_then(|(scope, name)| (scope == Scope::Session).then_some(name))
    }

    pub fn dotted_name(&mut self) -> Option<Vec<String>> {
        let mut parts = vec![self.name()?];
        while self.symbol(".") {
            parts.push(self.name()?);
        }
        Some(parts)
    }

    fn take<T>(&mut self, found: Option<T>) -> Option<T> {
        self.position += usize::from(found.is_some());
        found
    }
}
