//! `INSERT`, `REPLACE`, `UPDATE`, `DELETE`, `MERGE` and `LOAD DATA`.

use lakegate_model::{Dialect, Pin, Result};

use super::query::{starts_clause, starts_join_list};
use super::reader::Reader;
use super::scope::{Relation, Role, Source};
use super::tokens::Tokens;
use super::{Access, Class, Privilege, Qualifier, Site};
use crate::TokenKind;

impl Reader<'_> {
    pub(super) fn insert(&mut self) -> Result<()> {
        let mut replaces = self.sees("REPLACE");
        self.label(if replaces { "replace" } else { "insert" }, Class::Write);
        self.expect("INSERT|REPLACE")?;
        self.write_modifiers("LOW_PRIORITY|DELAYED|HIGH_PRIORITY|IGNORE");
        replaces |= self.conflict_replaces();
        let overwrites = self.sees("OVERWRITE")
            && self.tokens.is_name(self.at + 1)
            && self.tokens.name_end(self.at + 1) < self.end
            && (self.dialect == Dialect::Spark || self.sees("OVERWRITE TABLE"));
        if overwrites {
            self.eat("OVERWRITE");
            if self.eat("DIRECTORY") || self.eat("LOCAL DIRECTORY") {
                self.need(Privilege::Files);
                self.scan_until(self.find_where(|tokens, at| tokens.starts_query(at)))?;
                return self.query().map(drop);
            }
        }
        self.eat("INTO");
        self.eat("TABLE");
        let access: &[_] = if replaces || overwrites {
            &[Access::Insert, Access::Delete]
        } else {
            &[Access::Insert]
        };
        let table = self.table(access, Site::Named)?;
        let alias = if self.dialect == Dialect::Sqlite && self.eat("AS") {
            Some(self.name()?)
        } else {
            None
        };
        self.partition()?;
        let _ = self.eat("IF NOT EXISTS") || self.eat("BY NAME") || self.eat("WITH LABEL _");

        // The new rows cannot see the table. What follows them sees it, and the tables that they came from.
        let outer = self.scopes.open(self.scopes.current);
        let target = self.scopes.current;
        self.add_relation(Relation { alias, source: Source::Table(table) })?;
        if !self.sees_query() {
            self.column_names()?;
        }
        let upsert = self.find_where(|tokens, at| {
            tokens.is(at, "ON DUPLICATE KEY") || starts_upsert(tokens, at)
        });
        let rows_end = if upsert < self.end { upsert } else { self.find_where(starts_returning) };
        if self.eat("SET") {
            self.until(rows_end, Self::assignments)?;
        } else {
            self.scopes.current = outer;
            let source = self.until(rows_end, Self::new_rows)?;
            self.scopes.current = target;
            self.scopes.here().parents = vec![source];
        }
        self.until(self.find_where(starts_returning), |upsert| upsert.upsert(table))?;
        self.returning()
    }

    fn new_rows(&mut self) -> Result<usize> {
        // The plain list is by far the commonest, and may be megabytes long: it gets one pass.
        let is_plain_list = self.sees("VALUES|VALUE")
            && self.find_where(|tokens, at| {
                matches!(tokens.key(at), "UNION" | "EXCEPT" | "INTERSECT")
            }) == self.end;
        if self.eat("DEFAULT VALUES") || is_plain_list && self.eat("_") {
            self.scan_rest()?;
            return Ok(self.scopes.current);
        }
        self.query()
    }

    fn upsert(&mut self, table: usize) -> Result<()> {
        if self.eat("ON DUPLICATE KEY UPDATE") {
            self.add_access(table, Access::Update);
            // `VALUES(a)` is the value that was to be inserted, not the table's.
            let tokens = self.tokens;
            for at in tokens.level(self.at..self.end) {
                if tokens.is(at, "VALUES (")
                    && tokens.inside(at + 1).len() == 1
                    && tokens.is_name(at + 2)
                {
                    self.claim(at + 1..at + 2);
                }
            }
            self.assignments()?;
        }
        while self.eat("ON CONFLICT") {
            self.column_names()?;
            self.scan_until(self.find("DO NOTHING|UPDATE"))?;
            if !self.eat("DO NOTHING") {
                self.expect("DO UPDATE SET")?;
                self.add_access(table, Access::Update);
                self.until(self.find_where(starts_upsert), |update| {
                    update.until(update.find("WHERE"), Self::assignments)?;
                    update.clauses()
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn update(&mut self) -> Result<()> {
        self.label("update", Class::Write);
        self.expect("UPDATE")?;
        self.write_modifiers("LOW_PRIORITY|IGNORE");
        let replaces = self.conflict_replaces();
        self.scopes.open(self.scopes.current);
        self.until(self.find("SET"), Self::join_list)?;
        let listed = self.scopes.here().relations.len();
        self.expect("SET")?;
        // In MySQL, `returning` may be a column, with another table's assignment after it.
        let is_mysql = self.dialect == Dialect::Mysql;
        if is_mysql && self.find("RETURNING *") < self.end {
            self.scopes.refer(0..0, Role::ReadsAll);
        }
        let end = self.find_where(|tokens, at| {
            starts_clause(tokens, at)
                || starts_join_list(tokens, at)
                || !is_mysql && starts_returning(tokens, at)
        });
        for qualifier in self.until(end, Self::assignments)? {
            for table in self.targets(&qualifier, listed, Access::Update)? {
                if replaces {
                    self.add_access(table, Access::Delete);
                }
            }
        }
        if self.eat("FROM") {
            self.until(self.join_list_end(), Self::join_list)?;
        }
        self.row_choice()
    }

    pub(super) fn delete(&mut self) -> Result<()> {
        self.label("delete", Class::Write);
        self.expect("DELETE")?;
        self.write_modifiers("LOW_PRIORITY|QUICK|IGNORE");
        if self.sees("HISTORY FROM") {
            return Err(self.refuse("DELETE HISTORY is not supported"));
        }
        self.scopes.open(self.scopes.current);
        // `DELETE a, b FROM ...` and `DELETE FROM a, b USING ...` name their targets apart.
        let names_end = if self.eat("FROM") {
            Some(self.find("USING")).filter(|&using| using < self.end)
        } else {
            Some(self.find("FROM"))
        };
        let mut named = Vec::new();
        if let Some(end) = names_end {
            self.until(end, |names| {
                names.each(|name| {
                    let (parts, tokens) =
                        name.until(name.tokens.name_end(name.at).min(name.end), Self::dotted::<3>)?;
                    name.eat(". *");
                    named.push((
                        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>(),
                        tokens,
                    ));
                    Ok(())
                })
            })?;
            self.expect("FROM|USING")?;
        }
        self.until(self.join_list_end(), Self::join_list)?;
        let listed = self.scopes.here().relations.len();
        if named.is_empty() {
            self.targets(&[], listed, Access::Delete)?;
        }
        for (name, tokens) in named {
            let targets = self.targets(&name, listed, Access::Delete)?;
            let unaliased = targets
                .into_iter()
                .find(|&table| self.found.tables[table].site == Site::Target { alias: None });
            self.found.qualifiers.extend(unaliased.map(|table| Qualifier { table, tokens }));
        }
        self.row_choice()
    }

    pub(super) fn merge(&mut self) -> Result<()> {
        self.label("merge", Class::Write);
        self.expect("MERGE")?;
        self.eat_modifiers("INTO");
        self.scopes.open(self.scopes.current);
        self.until(self.find("USING"), Self::join_list)?;
        let listed = self.scopes.here().relations.len();
        self.expect("USING")?;
        self.until(self.find("ON"), Self::join_list)?;
        let tokens = self.tokens;
        for at in tokens.level(self.at..self.end).filter(|&at| tokens.key_before(at) == "THEN") {
            let access = match tokens.key(at) {
                "INSERT" => Access::Insert,
                "UPDATE" => Access::Update,
                "DELETE" => Access::Delete,
                _ => continue,
            };
            self.targets(&[], listed, access)?;
            if tokens.is(at, "INSERT *") || tokens.is(at, "UPDATE SET *") {
                self.scopes.refer(0..0, Role::ReadsAll);
            }
        }
        self.scan_rest()
    }

    pub(super) fn load(&mut self) -> Result<()> {
        self.label("load_data", Class::Write);
        self.expect("LOAD DATA|XML")?;
        self.eat_modifiers("LOW_PRIORITY|CONCURRENT");
        if self.sees("LOCAL INFILE") {
            return Err(self.refuse("LOAD DATA LOCAL is not supported; send the rows with INSERT"));
        }
        self.need(Privilege::Files);
        self.eat("LOCAL");
        self.expect("INFILE|INPATH _")?;
        let replaces = self.eat("REPLACE|OVERWRITE");
        self.eat("IGNORE");
        self.expect("INTO TABLE")?;
        self.table(
            if replaces { &[Access::Insert, Access::Delete] } else { &[Access::Insert] },
            Site::Named,
        )?;
        if (self.at..self.end).any(|at| self.tokens.kind(at) == Some(TokenKind::UserVariable)) {
            self.pin(Pin::UserVariable);
        }
        self.scan_rest()
    }

    /// Elsewhere, MySQL's modifiers are ordinary names.
    fn write_modifiers(&mut self, choices: &str) {
        self.eat_modifiers(if self.dialect == Dialect::Mysql { choices } else { "" });
    }

    /// Takes SQLite's `OR IGNORE` and the like. `OR REPLACE` deletes the rows that are in the way.
    fn conflict_replaces(&mut self) -> bool {
        !self.eat("OR ROLLBACK|ABORT|FAIL|IGNORE") && self.eat("OR REPLACE")
    }

    fn partition(&mut self) -> Result<()> {
        if self.sees("PARTITION (") {
            self.scan_until(self.tokens.next(self.at + 1))?;
        }
        Ok(())
    }

    /// Reads the rest as `a = 1, t.b = 2`. Returns the distinct qualifiers on the left.
    fn assignments(&mut self) -> Result<Vec<Vec<String>>> {
        let mut qualifiers = Vec::new();
        self.each(|assignment| {
            if assignment.sees("(") {
                assignment.column_names()?;
                qualifiers.push(Vec::new());
            } else {
                qualifiers.push(assignment.written_column()?);
            }
            assignment.expect("=|:=")?;
            assignment.scan_rest()
        })?;
        qualifiers.sort();
        qualifiers.dedup();
        Ok(qualifiers)
    }

    /// Marks as written each table that the qualifier may mean, among the first `listed` relations.
    fn targets(
        &mut self,
        qualifier: &[String],
        listed: usize,
        access: Access,
    ) -> Result<Vec<usize>> {
        let mut targets = Vec::new();
        for index in 0..listed {
            let relation = &mut self.scopes.here().relations[index];
            let is_named = listed == 1 && (qualifier.is_empty() || access != Access::Delete)
                || relation.answers_to(qualifier, &self.found.tables, str::eq_ignore_ascii_case);
            let table = match &relation.source {
                Source::Table(table) if is_named || qualifier.is_empty() => *table,
                // A CTE never hides the table that is written to.
                Source::Cte(table) if is_named => {
                    let table = table.as_ref().clone();
                    let table = self.add_table(table)?;
                    self.scopes.here().relations[index].source = Source::Table(table);
                    table
                }
                Source::Derived if is_named => {
                    return Err(self.refuse("the gateway cannot tell which table is written"));
                }
                _ => continue,
            };
            // `Select` comes back if a column of it turns out to be read.
            self.found.tables[table].access.retain(|access| *access != Access::Select);
            self.add_access(table, access);
            self.make_target(table);
            targets.push(table);
        }
        if targets.is_empty() {
            return Err(self.refuse("the gateway cannot tell which table is written"));
        }
        Ok(targets)
    }

    fn join_list_end(&self) -> usize {
        self.find_where(|tokens, at| starts_clause(tokens, at) || starts_returning(tokens, at))
    }

    /// The clauses that end an `UPDATE` or a `DELETE`.
    fn row_choice(&mut self) -> Result<()> {
        self.until(self.find_where(starts_returning), Self::clauses)?;
        self.returning()?;
        self.clauses()
    }

    fn returning(&mut self) -> Result<()> {
        if self.eat("RETURNING") {
            self.until(self.find_where(starts_clause), Self::select_list)?;
        }
        Ok(())
    }
}

fn starts_upsert(tokens: &Tokens, at: usize) -> bool {
    tokens.dialect == Dialect::Sqlite && tokens.is(at, "ON CONFLICT (|DO")
}

/// MySQL does not reserve the word, so it may be an alias in a join list: what follows it must be a select item.
fn starts_returning(tokens: &Tokens, at: usize) -> bool {
    tokens.key(at) == "RETURNING"
        && at + 1 < tokens.len()
        && !tokens.is(at + 1, ",|=|WHERE|SET|ON|USING|JOIN|USE|FORCE|IGNORE|AS")
}
