//! Lexes a request's text, and tells what is for an engine from what the gateway answers.

use bytes::Bytes;
use lakegate_model::{Dialect, Error, ErrorKind, Location, Result};
use lakegate_sql::{Housekeeping, Lexed, Lexing, Local, lex};

use crate::{Generation, errors};

/// One statement.
#[derive(Clone)]
pub(crate) struct Reading {
    pub lexed: Lexed,
    pub handler: Handler,
}

#[derive(Clone)]
pub(crate) enum Handler {
    Engine,
    Local(Box<Local>),
    Housekeeping(Box<Housekeeping>),
    /// Only comments, which succeed and do nothing.
    Nobody,
}

pub(crate) struct Reader<'a> {
    pub generation: &'a Generation,
    pub lexing: Lexing,
    /// The dialect of the client's protocol, if it has one.
    pub client_dialect: Option<Dialect>,
}

impl Reader<'_> {
    /// The first statement, and the text after it.
    pub fn first(&self, text: Bytes) -> Result<(Reading, Option<Bytes>)> {
        let most = self.generation.limits.max_statement;
        if text.len() as u64 > most.as_u64() {
            let message = format!(
                "the statement has {} bytes, over the limit of {most}; \
                 raise `limits.max_statement` if this is expected",
                text.len()
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        if text.trim_ascii().is_empty() {
            return Err(errors::empty_query());
        }
        if let Some(read) = self.foreign_housekeeping(&text)? {
            return Ok(read);
        }
        let (lexed, rest) = lex(text, self.lexing)?;
        let reading = match Local::read(&lexed)? {
            Some(local) => self.local(lexed, local)?,
            None if lexed.tokens().is_empty() => Reading { lexed, handler: Handler::Nobody },
            None => Reading { lexed, handler: Handler::Engine },
        };
        Ok((reading, rest))
    }

    pub fn only(&self, text: Bytes) -> Result<Reading> {
        match self.first(text)? {
            (reading, None) => Ok(reading),
            (_, Some(_)) => Err(Error::new(
                ErrorKind::Unreadable,
                "the text has several statements, where only one may be sent",
            )),
        }
    }

    /// A protocol's own way to change schema is judged as the `USE` that it stands for.
    pub fn use_of(&self, location: Location) -> Result<Reading> {
        let parts = [&location.catalog, &location.schema];
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        let name = parts.map(|part| self.lexing.checked_name(part)).collect::<Result<Vec<_>>>()?;
        if location.schema.is_empty() {
            return Err(errors::no_database());
        }
        let (lexed, _) = lex(format!("USE {}", name.join(".")).into(), self.lexing)?;
        Ok(Reading { lexed, handler: Handler::Local(Box::new(Local::Use(location))) })
    }

    /// A table's columns are asked for as a read with no rows, so they meet the same policy.
    pub fn columns_of(&self, table: &str) -> Result<Reading> {
        self.only(format!("SELECT * FROM {} LIMIT 0", self.lexing.checked_name(table)?).into())
    }

    fn for_engine(&self, sql: &'static str) -> Result<Reading> {
        Ok(Reading { lexed: lex(sql.into(), self.lexing)?.0, handler: Handler::Engine })
    }

    fn local(&self, lexed: Lexed, local: Local) -> Result<Reading> {
        match local {
            // Drivers quote `catalog.schema` as one name.
            Local::Use(Location { catalog, schema }) if catalog.is_empty() => {
                self.use_of(parse_database(self.generation, &schema))
            }
            local => Ok(Reading { lexed, handler: Handler::Local(Box::new(local)) }),
        }
    }

    /// A MySQL client keeps house in MySQL, whatever its user writes.
    fn foreign_housekeeping(&self, text: &Bytes) -> Result<Option<(Reading, Option<Bytes>)>> {
        if self.client_dialect != Some(Dialect::Mysql) || self.lexing.dialect == Dialect::Mysql {
            return Ok(None);
        }
        let Ok((lexed, rest)) = lex(text.clone(), Lexing::new(Dialect::Mysql)) else {
            return Ok(None);
        };
        // What is wrong in MySQL's lexing may be right in the pool's, which is tried next.
        if let Ok(Some(local)) = Local::read(&lexed) {
            return Ok(Some((self.local(lexed, local)?, rest)));
        }
        let reading = match Housekeeping::read(&lexed) {
            None => return Ok(None),
            Some(Housekeeping::Begin) if self.lexing.dialect != Dialect::Sqlite => return Ok(None),
            Some(Housekeeping::Begin) => self.for_engine("BEGIN")?,
            Some(chore) => Reading { lexed, handler: Handler::Housekeeping(Box::new(chore)) },
        };
        Ok(Some((reading, rest)))
    }
}

/// `catalog.schema` if what precedes the first dot is a catalog, and else a schema.
pub(crate) fn parse_database(generation: &Generation, name: &str) -> Location {
    match name.split_once('.') {
        Some((catalog, schema)) if !generation.pools_with(catalog, "").is_empty() => {
            Location::new(catalog, schema)
        }
        _ => Location::new("", name),
    }
}
