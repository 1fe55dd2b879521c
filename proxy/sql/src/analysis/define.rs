//! DDL for tables, views, indexes and schemas.

use std::ops::Range;

use lakegate_model::{Dialect, Pin, Result};

use super::reader::Reader;
use super::scope::{Relation, Role, Source};
use super::tokens::{Tokens, one_of};
use super::{Access, Class, Privilege, Site};

/// Storage engines and Spark sources that hold only the table's own rows.
const SELF_CONTAINED_ENGINES: &str = "default innodb myisam aria memory heap csv archive blackhole rocksdb olap \
    parquet orc json text avro delta iceberg hudi hive";

impl Reader<'_> {
    pub(super) fn definition(&mut self) -> Result<()> {
        self.found.changes_schema = true;
        let verb = self.key();
        self.eat("_");
        let replaces = self.eat("OR REPLACE");
        self.view_attributes();
        if self.sees("GLOBAL TEMPORARY|TEMP") {
            return Err(self.refuse("a global temporary view shows its rows to other sessions"));
        }
        if self.eat("TEMPORARY|TEMP") && verb == "CREATE" {
            self.pin(Pin::TemporaryObject);
        }
        if verb == "TRUNCATE" {
            self.eat("TABLE");
            self.table(&[Access::Delete], Site::Named)?;
            return self.unread("truncate_table", Class::Write);
        }
        self.eat_modifiers("EXTERNAL|MATERIALIZED|UNIQUE|FULLTEXT|SPATIAL|VECTOR|ONLINE|IGNORE");
        if verb == "COMMENT" {
            return self.comment();
        }
        let object = self.key();
        if one_of(object, "PROCEDURE FUNCTION TRIGGER EVENT PACKAGE AGGREGATE MACRO") {
            return Err(self.refuse("stored programs run statements that the gateway does not see"));
        }
        if one_of(
            object,
            "USER ROLE SERVER TABLESPACE UNDO LOGFILE INSTANCE RESOURCE SYSTEM CATALOG",
        ) {
            return self.administration();
        }
        if !self.eat("TABLE|TABLES|SEQUENCE|VIEW|INDEX|DATABASE|SCHEMA|NAMESPACE") {
            return Err(self.refuse("the gateway does not know this kind of object"));
        }
        let _ = self.eat("IF EXISTS") || self.eat("IF NOT EXISTS");
        let (access, kinds) = match verb {
            "CREATE" => {
                (Access::Create, ["create_table", "create_view", "create_index", "create_database"])
            }
            "DROP" => (Access::Drop, ["drop_table", "drop_view", "drop_index", "drop_database"]),
            _ => (Access::Alter, ["alter_table", "alter_view", "alter_index", "alter_database"]),
        };
        let [table, view, index, database] = kinds;
        let access: &[_] = if replaces { &[access, Access::Drop] } else { &[access] };
        self.label(if object == "VIEW" { view } else { table }, Class::Write);
        match (verb, object) {
            (_, "INDEX") => {
                self.found.kind = index;
                self.index()
            }
            (_, "DATABASE" | "SCHEMA" | "NAMESPACE") => {
                self.found.kind = database;
                self.database(access)
            }
            ("RENAME", _) => self.rename_tables(),
            ("DROP", _) => {
                self.tables(access, &Site::Named)?;
                self.eat_modifiers("RESTRICT|CASCADE|PURGE|FORCE|NOWAIT");
                self.eat("WAIT _");
                Ok(())
            }
            (_, "VIEW") => self.view(access),
            ("CREATE", _) => self.create_table(access),
            _ => self.alter_table(),
        }
    }

    /// Takes what MySQL has between `CREATE` and `VIEW`.
    fn view_attributes(&mut self) {
        self.eat("ALGORITHM = _");
        if self.eat("DEFINER = _") && !self.sees("SQL|VIEW|PROCEDURE|FUNCTION|TRIGGER|EVENT") {
            // The host, or the brackets of `CURRENT_USER()`.
            self.at = self.tokens.next(self.at).min(self.end);
        }
        self.eat("SQL SECURITY _");
    }

    fn create_table(&mut self, access: &[Access]) -> Result<()> {
        let table = self.table(access, Site::Named)?;
        if self.eat("LIKE") {
            self.table(&[Access::Describe], Site::Named)?;
        }
        if self.sees("(") && !self.sees_query() {
            let open = self.at;
            self.at = self.tokens.next(open);
            self.inside(open, |list| {
                if list.is_done() {
                    Ok(())
                } else {
                    list.each(|element| element.table_element(table))
                }
            })?;
        }
        let query = self.find_where(starts_definition_query);
        self.options(self.at..query)?;
        self.scan_until(query)?;
        if !self.is_done() {
            self.found.kind = "create_table_as";
            self.until(
                self.find_where(|tokens, at| {
                    tokens.is(at, "WITH NO DATA")
                        || tokens.is(at, "WITH DATA") && at + 2 == tokens.len()
                }),
                Self::query,
            )?;
            self.eat_modifiers("WITH|NO|DATA");
        }
        Ok(())
    }

    fn table_element(&mut self, table: usize) -> Result<()> {
        if self.sees("LIKE _") && self.dialect != Dialect::Sqlite {
            self.eat("LIKE");
            self.table(&[Access::Describe], Site::Named)?;
        }
        self.foreign_keys(table)?;
        self.scan_rest()
    }

    /// A foreign key tells which values its parent holds.
    fn foreign_keys(&mut self, child: usize) -> Result<()> {
        let tokens = self.tokens;
        for at in (self.at..self.end)
            .filter(|&at| tokens.key(at) == "REFERENCES" && tokens.dialect != Dialect::Trino)
        {
            self.claim(at..at + 1);
            let parent = self.within(at + 1..tokens.name_end(at + 1), |name| {
                name.table(&[Access::Select], Site::Exposed)
            })?;
            self.place_beside(parent, child);
        }
        Ok(())
    }

    /// Finds the options, of a table or its partitions, that reach other data.
    fn options(&mut self, range: Range<usize>) -> Result<()> {
        let tokens = self.tokens;
        let after_equals = |at: usize| tokens.matched(at + 1, "=").unwrap_or(at + 1);
        for at in range {
            match (self.dialect, tokens.key(at)) {
                (Dialect::Mysql, "ENGINE") | (Dialect::Spark, "USING") => {
                    self.storage_engine(after_equals(at))
                }
                (Dialect::Mysql, "UNION") => {
                    return Err(
                        tokens.refuse(at, "a MERGE table reads other tables under its own name")
                    );
                }
                (Dialect::Mysql, "CONNECTION") if tokens.is_string(after_equals(at)) => {
                    self.need(Privilege::Administration)
                }
                (Dialect::Mysql, "DIRECTORY") if tokens.is_string(after_equals(at)) => {
                    self.need(Privilege::Files)
                }
                (Dialect::Mysql, "IMPORT" | "DISCARD") => self.need(Privilege::Files),
                (Dialect::Spark, "LOCATION") if tokens.is_string(at + 1) => {
                    self.need(Privilege::Files)
                }
                // A path or a class can hide in any of these, under a key that is a string.
                (Dialect::Spark, "OPTIONS" | "SERDE" | "SERDEPROPERTIES" | "INPUTFORMAT") => {
                    self.need(Privilege::Files)
                }
                (Dialect::Spark, "CLONE") => {
                    return Err(tokens.refuse(at, "CLONE reads a table's files"));
                }
                (Dialect::Spark, "INTO") if tokens.is(at + 2, "BUCKETS") => self.claim(at..at + 1),
                (Dialect::Spark, "STORED") if tokens.is(at + 1, "BY") => {
                    self.need(Privilege::Administration)
                }
                (Dialect::Spark, "TBLPROPERTIES" | "DBPROPERTIES" | "PROPERTIES")
                    if tokens.is(at + 1, "(") =>
                {
                    self.found.reads_literals = true;
                    if tokens.inside(at + 1).any(|at| names_a_path(&self.text_of(at))) {
                        self.need(Privilege::Files);
                    }
                }
                (Dialect::Trino, _) if tokens.is(at + 1, "=") && names_a_path(&tokens.name(at)) => {
                    self.need(Privilege::Files)
                }
                (Dialect::Trino | Dialect::Spark, "AUTHORIZATION" | "OWNER") => {
                    self.need(Privilege::Administration)
                }
                (Dialect::Trino, "EXECUTE") => self.stored_code(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Engines such as FEDERATED and CONNECT read other tables, servers or files.
    pub(super) fn storage_engine(&mut self, at: usize) {
        self.found.reads_literals |= self.tokens.is_string(at);
        if !one_of(&self.text_of(at), SELF_CONTAINED_ENGINES) {
            self.need(Privilege::Administration);
        }
    }

    /// A name or a string, where either may stand.
    fn text_of(&self, at: usize) -> String {
        let string = if self.tokens.is_string(at) { self.tokens.lexed.string(at) } else { None };
        string.map_or_else(
            || self.tokens.name(at),
            |string| String::from_utf8_lossy(&string).into_owned(),
        )
    }

    fn alter_table(&mut self) -> Result<()> {
        let table = self.table(&[Access::Alter], Site::Named)?;
        // A generated column or a check reads the columns that it names.
        self.scopes.open(self.scopes.current);
        self.add_relation(Relation { alias: None, source: Source::Table(table) })?;
        let _ = self.eat("WAIT _") || self.eat("NOWAIT");
        if self.is_done() {
            return Ok(());
        }
        self.each(|action| action.alteration(table))
    }

    fn alteration(&mut self, table: usize) -> Result<()> {
        // In an action on a column, `engine` is a name.
        let is_about_column =
            self.sees("ADD|DROP|MODIFY|CHANGE|ALTER|RENAME") && self.dialect == Dialect::Mysql;
        self.options(if is_about_column { self.find("PARTITION") } else { self.at }..self.end)?;
        self.foreign_keys(table)?;
        let renames_part =
            self.sees("RENAME COLUMN|INDEX|KEY|CONSTRAINT|PARTITION") || self.sees("RENAME _ TO");
        if self.eat("RENAME") && !renames_part {
            self.eat("TO|AS|=");
            let new = self.table(&[Access::Create], Site::Named)?;
            if self.dialect != Dialect::Mysql {
                self.place_beside(new, table);
            }
        }
        // `EXCHANGE PARTITION p WITH TABLE t` and the like move rows between the two.
        let other = self.find("TABLE");
        self.scan_until(other)?;
        if self.eat("TABLE") {
            let moved = [Access::Select, Access::Insert, Access::Delete];
            self.table(
                &[&moved[..], &[Access::Alter, Access::Create, Access::Drop]].concat(),
                Site::Exposed,
            )?;
            moved.into_iter().for_each(|access| self.add_access(table, access));
            self.scopes.refer(0..0, Role::ReadsAll);
        }
        self.scan_rest()
    }

    fn rename_tables(&mut self) -> Result<()> {
        self.found.kind = "rename_table";
        self.each(|pair| {
            pair.table(&[Access::Alter], Site::Named)?;
            let _ = pair.eat("WAIT _") || pair.eat("NOWAIT");
            pair.expect("TO")?;
            pair.table(&[Access::Create], Site::Named).map(drop)
        })
    }

    fn view(&mut self, access: &[Access]) -> Result<()> {
        let view = self.table(access, Site::Named)?;
        let query = self.find_where(starts_definition_query);
        if query == self.end && access.contains(&Access::Alter) {
            return self.alteration(view);
        }
        if self.dialect != Dialect::Mysql {
            self.options(self.at..query)?;
        }
        self.scan_until(query)?;
        let first = self.found.tables.len();
        self.until(
            self.find_where(|tokens, at| {
                tokens.is(at, "WITH CHECK OPTION") || tokens.is(at, "WITH CASCADED|LOCAL CHECK")
            }),
            Self::query,
        )?;
        self.eat_modifiers("WITH|CASCADED|LOCAL|CHECK|OPTION");
        self.expose_from(first);
        // SQLite looks for a view's tables in the view's own schema.
        if self.dialect == Dialect::Sqlite && !self.effects.pins.contains(&Pin::TemporaryObject) {
            (first..self.found.tables.len()).for_each(|table| self.place_beside(table, view));
        }
        Ok(())
    }

    pub(super) fn expose_from(&mut self, first: usize) {
        self.found.tables.iter_mut().skip(first).for_each(|table| table.site = Site::Exposed);
    }

    fn index(&mut self) -> Result<()> {
        let ([schema, _], _) = self.dotted()?;
        self.eat("USING|TYPE _");
        if !self.eat("ON") {
            // SQLite's `DROP INDEX i` does not say whose index it is.
            self.need(Privilege::Administration);
            return Ok(());
        }
        self.eat("TABLE");
        let table = self.table(&[Access::Alter], Site::Named)?;
        if !schema.is_empty() {
            self.found.tables[table].name.schema = schema;
        }
        self.scopes.open(self.scopes.current);
        self.add_relation(Relation { alias: None, source: Source::Table(table) })?;
        self.scan_rest()
    }

    fn database(&mut self, access: &[Access]) -> Result<()> {
        // MySQL's `ALTER DATABASE` may leave the name out. Where its first option could be a name, both count.
        let may_be_unnamed = access == [Access::Alter]
            && self.sees("DEFAULT|CHARACTER|CHAR|COLLATE|READ|CHARSET|ENCRYPTION|COMMENT");
        if may_be_unnamed {
            self.current_schema(Access::Alter);
        }
        if !may_be_unnamed || self.sees("CHARSET|ENCRYPTION|COMMENT") && !self.sees("_ =") {
            let name = self.at;
            for &access in access {
                self.at = name;
                self.schema(access)?;
            }
        }
        self.effects.moves = access.contains(&Access::Drop);
        if self.eat("RENAME") {
            self.eat("TO");
            self.schema(Access::Create)?;
        }
        self.options(self.at..self.end)?;
        self.scan_rest()
    }

    fn comment(&mut self) -> Result<()> {
        self.expect("ON")?;
        if self.eat("DATABASE|SCHEMA|NAMESPACE") {
            self.schema(Access::Alter)?;
        } else if self.eat("COLUMN") {
            let column = self.tokens.name_end(self.at).saturating_sub(2).max(self.at);
            self.until(column, |name| name.table(&[Access::Alter], Site::Named))?;
        } else {
            self.expect("TABLE|VIEW")?;
            self.table(&[Access::Alter], Site::Named)?;
        }
        self.unread("comment", Class::Write)
    }
}

/// `WITH (` starts Trino's properties, and `WITH SERDEPROPERTIES (` Spark's.
fn starts_definition_query(tokens: &Tokens, at: usize) -> bool {
    tokens.starts_query(at) && !tokens.is(at, "WITH SERDEPROPERTIES")
}

fn names_a_path(property: &str) -> bool {
    let property = property.to_ascii_lowercase();
    ["location", "path", "url"].iter().any(|part| property.contains(part))
}
