//! Gives SQLite a current schema.
//!
//! It has none: it looks for a bare name in each attached database in turn, so a statement could
//! read another table than the one that was judged. Here every bare name gets its schema.

use std::collections::BTreeSet;

use bytes::Bytes;
use lakegate_model::{Dialect, Error, ErrorKind, Result};
use lakegate_sql::{Access, Class, Lexed, Lexing, analyze, lex};

use crate::config::invalid;

pub struct Resolved {
    pub text: String,
    /// Every schema that the statement may touch.
    pub schemas: Vec<String>,
    pub writes: bool,
    pub inserts: bool,
    /// `COMMIT`, or `ROLLBACK` other than to a savepoint.
    pub ends_transaction: bool,
}

pub fn resolve(
    text: &Bytes,
    current: &str,
    is_temporary: impl Fn(&str) -> bool,
) -> Result<Resolved> {
    let lexing = Lexing::new(Dialect::Sqlite);
    let (lexed, None) = lex(text.clone(), lexing)? else {
        return Err(invalid("the engine takes one statement at a time"));
    };
    let analysis = analyze(&lexed)?;
    let head = Head::read(&lexed);
    let mut schemas = vec![current.to_owned()];
    let mut bare = BTreeSet::new();

    if let Head::Index { name } = head {
        // The index takes the schema, and its table must stay bare.
        if !is_qualified(&lexed, name) {
            if !analysis.tables.iter().any(|table| is_temporary(&table.name.table)) {
                bare.insert(name);
            }
        } else if !names_schema(&lexed, name, current) {
            let message = "an index can be made or dropped in the current schema only";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    for table in &analysis.tables {
        let at = table.tokens.start;
        let follows = |keyword| at > 0 && lexed.is_keyword(at - 1, keyword);
        if !table.name.schema.is_empty() {
            schemas.push(table.name.schema.clone());
            continue;
        }
        let stays_bare = match head {
            Head::Index { .. } => true,
            Head::Temporary { name } if at == name => true,
            Head::Table { name } | Head::View { name } if at == name => false,
            // A stored view looks in its own schema only, and its file must not name that schema.
            Head::View { name } => {
                !is_qualified(&lexed, name) || names_schema(&lexed, name, current)
            }
            // These two are always in the schema of the table that they belong to.
            _ => follows("REFERENCES") || follows("TO") || is_temporary(&table.name.table),
        };
        if !stays_bare {
            bare.insert(at);
        }
    }
    if current.is_empty() && !bare.is_empty() {
        return Err(invalid("no schema is selected; choose one with USE, or qualify the name"));
    }

    let keyword = |at, word| lexed.is_keyword(at, word);
    Ok(Resolved {
        text: qualify(&lexed, &bare, &lexing.quote_name(current))?,
        schemas,
        writes: analysis.class == Class::Write,
        inserts: analysis.tables.iter().any(|table| table.access.contains(&Access::Insert)),
        ends_transaction: keyword(0, "COMMIT")
            || keyword(0, "END")
            || (keyword(0, "ROLLBACK") && !keyword(1, "TO") && !keyword(2, "TO")),
    })
}

/// The statements in which SQLite treats names specially, with the token where the name of their
/// object begins.
#[derive(Clone, Copy)]
enum Head {
    /// `CREATE INDEX` or `DROP INDEX`.
    Index {
        name: usize,
    },
    Temporary {
        name: usize,
    },
    Table {
        name: usize,
    },
    View {
        name: usize,
    },
    Other,
}

impl Head {
    fn read(lexed: &Lexed) -> Self {
        let keyword = |at, word| lexed.is_keyword(at, word);
        let temporary = keyword(1, "TEMP") || keyword(1, "TEMPORARY");
        let object = if temporary || keyword(1, "UNIQUE") { 2 } else { 1 };
        let name = match (keyword(object + 1, "IF"), keyword(object + 2, "NOT")) {
            (true, true) => object + 4,
            (true, false) if keyword(object + 2, "EXISTS") => object + 3,
            _ => object + 1,
        };
        let creates = keyword(0, "CREATE");
        if (creates || keyword(0, "DROP")) && keyword(object, "INDEX") {
            Self::Index { name }
        } else if creates && temporary {
            Self::Temporary { name }
        } else if creates && keyword(object, "VIEW") {
            Self::View { name }
        } else if creates {
            Self::Table { name }
        } else {
            Self::Other
        }
    }
}

fn is_qualified(lexed: &Lexed, name: usize) -> bool {
    name + 1 < lexed.tokens().len() && lexed.raw(name + 1) == b"."
}

fn names_schema(lexed: &Lexed, token: usize, schema: &str) -> bool {
    lexed.name(token).is_some_and(|name| name.eq_ignore_ascii_case(schema))
}

fn qualify(lexed: &Lexed, bare: &BTreeSet<usize>, quoted_schema: &str) -> Result<String> {
    let prefix = format!(" {quoted_schema}.");
    let mut text = lexed.text().to_vec();
    for token in bare.iter().rev().filter_map(|&at| lexed.tokens().get(at)) {
        let start = token.start as usize;
        text.splice(start..start, prefix.bytes());
    }
    String::from_utf8(text)
        .map_err(|_| invalid("the embedded engine takes UTF-8 text only; write bytes as X'…'"))
}
