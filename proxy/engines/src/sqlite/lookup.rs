use lakegate_model::{Dialect, Lookup, Schema, Value};
use lakegate_sql::Lexing;
use rusqlite::{Connection, Params, Result};

use crate::driver::lookup_schema;

/// SQLite tells no key's name. A foreign key has its table as it was written, and may leave its
/// columns to be that table's primary key.
const KEYS: &str = "
    SELECT key, name, home, parent, target, on_update, on_delete FROM (
        SELECT 'PRIMARY' AS key, name, NULL AS home, NULL AS parent, NULL AS target,
            NULL AS on_update, NULL AS on_delete, pk AS position
        FROM pragma_table_info(?1, ?2) WHERE pk > 0
        UNION ALL
        SELECT ?1 || '_fk_' || id, `from`, ?2, parent.name,
            coalesce(`to`, (SELECT name FROM pragma_table_info(`table`, ?2) WHERE pk = seq + 1)),
            on_update, on_delete, seq
        FROM pragma_foreign_key_list(?1, ?2)
        JOIN pragma_table_list AS parent ON parent.schema = ?2 AND parent.name = `table` COLLATE NOCASE
    ) ORDER BY key, position";

/// Names match in any ASCII letter case, as SQLite resolves them.
pub fn answer(
    sqlite: &Connection,
    schemas: &[String],
    lookup: &Lookup,
) -> Result<(Schema, Vec<Vec<Value>>)> {
    let find = |name: &str| schemas.iter().find(|schema| schema.eq_ignore_ascii_case(name));
    let rows = match lookup {
        Lookup::Schemas(at) => schemas
            .iter()
            .filter(|schema| at.schema.is_empty() || schema.eq_ignore_ascii_case(&at.schema))
            .map(|schema| vec![Value::from(schema.as_str())])
            .collect(),
        Lookup::Tables(at) if let Some(schema) = find(&at.schema) => {
            let sql = format!(
                "SELECT name, iif(type = 'view', 'VIEW', 'BASE TABLE') FROM {}.sqlite_schema \
                 WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' \
                 ORDER BY name",
                Lexing::new(Dialect::Sqlite).quote_name(schema)
            );
            query(sqlite, &sql, ())?
        }
        Lookup::Columns(name) if let Some(schema) = find(&name.schema) => {
            // 1 is a virtual table's hidden column; 2 and 3 are generated columns.
            let sql = "SELECT name, type, iif(\"notnull\", 'NO', 'YES'), dflt_value \
                       FROM pragma_table_xinfo(?1, ?2) WHERE hidden <> 1 ORDER BY cid";
            query(sqlite, sql, (&name.table, schema))?
        }
        Lookup::Keys(name) if let Some(schema) = find(&name.schema) => {
            query(sqlite, KEYS, (&name.table, schema))?
        }
        Lookup::Functions(_) => {
            query(sqlite, "SELECT name FROM pragma_function_list WHERE name GLOB '[a-z]*'", ())?
        }
        // `ANALYZE` makes this table. Each of its entries begins with a count of rows.
        Lookup::Size(name)
            if let Some(schema) = find(&name.schema)
                && has_statistics(sqlite, schema)? =>
        {
            let sql = format!(
                "SELECT CAST(max(CAST(stat AS INTEGER)) AS TEXT), NULL FROM {}.sqlite_stat1 \
                 WHERE tbl = ?1 COLLATE NOCASE",
                Lexing::new(Dialect::Sqlite).quote_name(schema)
            );
            query(sqlite, &sql, (&name.table,))?
        }
        Lookup::Tables(_)
        | Lookup::Columns(_)
        | Lookup::Keys(_)
        | Lookup::StoredFunctions(_)
        | Lookup::Size(_)
        | Lookup::Estimate(..) => Vec::new(),
    };
    Ok((lookup_schema(lookup), rows))
}

/// `table_exists` would answer from the schema that this connection last read.
fn has_statistics(sqlite: &Connection, schema: &str) -> Result<bool> {
    let schema = Lexing::new(Dialect::Sqlite).quote_name(schema);
    let sql = format!("SELECT 1 FROM {schema}.sqlite_schema WHERE name = 'sqlite_stat1'");
    sqlite.prepare(&sql)?.exists(())
}

fn query(sqlite: &Connection, sql: &str, params: impl Params) -> Result<Vec<Vec<Value>>> {
    let mut statement = sqlite.prepare(sql)?;
    let width = statement.column_count();
    let rows = statement.query_map(params, |row| {
        let cell = |at| Ok(row.get::<_, Option<String>>(at)?.map_or(Value::Null, Value::Text));
        (0..width).map(cell).collect()
    })?;
    rows.collect()
}
