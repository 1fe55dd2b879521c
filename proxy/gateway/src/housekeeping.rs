//! Answers what MySQL clients send to set up and to browse, for an engine that is not MySQL.

use lakegate_model::{
    Column, DataType, Error, ErrorKind, Event, Location, Lookup, Result, Settings, Sql,
    Transaction, Value, Work,
};
use lakegate_sql::{Asked, Housekeeping};

use crate::errors;
use crate::local::{Answerer, done, result};
use crate::schemas::look_up;
use crate::state::AUTOCOMMIT;

/// Clients choose their queries by version, so this is one whose housekeeping is answered here.
const VERSION: &str = "8.4.0-lakegate";

const TEXT_VARIABLES: &[(&str, &str)] = &[
    ("character_set_client", "utf8mb4"),
    ("character_set_connection", "utf8mb4"),
    ("character_set_database", "utf8mb4"),
    ("character_set_results", "utf8mb4"),
    ("character_set_server", "utf8mb4"),
    ("collation_connection", "utf8mb4_bin"),
    ("collation_database", "utf8mb4_bin"),
    ("collation_server", "utf8mb4_bin"),
    ("init_connect", ""),
    ("license", "Apache-2.0"),
    ("system_time_zone", "UTC"),
    ("time_zone", "+00:00"),
    ("transaction_isolation", "REPEATABLE-READ"),
    ("tx_isolation", "REPEATABLE-READ"),
    ("version", VERSION),
    ("version_comment", "Lakegate"),
];

const NUMBER_VARIABLES: &[(&str, i64)] = &[
    ("auto_increment_increment", 1),
    ("interactive_timeout", 28_800),
    ("lower_case_table_names", 2),
    ("net_write_timeout", 60),
    ("performance_schema", 0),
    ("transaction_read_only", 0),
    ("tx_read_only", 0),
    ("wait_timeout", 28_800),
];

impl Answerer<'_> {
    pub async fn keep_house(&self, chore: Housekeeping) -> Result<Vec<Event>> {
        match chore {
            Housekeeping::Select(items) => self.select(items),
            Housekeeping::Set(assignments) => self.set(assignments).await,
            Housekeeping::ShowVariables { like } => {
                let show = |(name, value): (String, Value)| vec![name.into(), as_text(value)];
                let rows = self.variables().into_iter().map(show).collect();
                Ok(listing(&["Variable_name", "Value"], rows, like))
            }
            Housekeeping::ShowDatabases { like } => {
                let catalog = Location::new(&self.context.location.catalog, "");
                Ok(listing(&["Database"], self.look_up(Lookup::Schemas(catalog)).await?, like))
            }
            Housekeeping::ShowTables { from, full, like } => {
                let location = self.complete(from);
                if location.schema.is_empty() {
                    return Err(errors::no_database());
                }
                let label = format!("Tables_in_{}", location.schema);
                let labels = if full { &[&*label, "Table_type"][..] } else { &[&*label] };
                Ok(listing(labels, self.look_up(Lookup::Tables(location)).await?, like))
            }
            Housekeeping::Describe(written) => {
                let table = self.plan.tables.first().map_or(written, |judged| judged.name.clone());
                let mut rows = self.look_up(Lookup::Columns(table.clone())).await?;
                if rows.is_empty() {
                    return Err(errors::no_such_table(&table));
                }
                for row in &mut rows {
                    let default = row.pop().unwrap_or(Value::Null);
                    row.extend(["".into(), default, "".into()]);
                }
                Ok(listing(&["Field", "Type", "Null", "Key", "Default", "Extra"], rows, None))
            }
            Housekeeping::Begin => {
                Err(Error::new(ErrorKind::Internal, "a transaction is the engine's to begin"))
            }
        }
    }

    fn select(&self, items: Vec<(String, Asked)>) -> Result<Vec<Event>> {
        let variables = self.variables();
        let (mut columns, mut row) = (Vec::new(), Vec::new());
        for (label, asked) in items {
            let value = match asked {
                Asked::Variable(name) => {
                    variables.get(&name).cloned().ok_or_else(|| errors::unknown_variable(&name))?
                }
                Asked::Database => match &*self.context.location.schema {
                    "" => Value::Null,
                    schema => schema.into(),
                },
                Asked::Version => VERSION.into(),
                Asked::User => self.session.account.as_str().into(),
                Asked::ConnectionId => Value::Unsigned(self.session.id.into()),
                Asked::LastInsertId => {
                    Value::Unsigned(self.session.state.lock().diagnostics.insert_id)
                }
            };
            let (data_type, value) = match value {
                Value::Integer(_) => (DataType::BigInt, value),
                Value::Unsigned(_) => (DataType::UnsignedBigInt, value),
                other => (DataType::TEXT, as_text(other)),
            };
            columns.push(Column::new(label, data_type));
            row.push(value);
        }
        Ok(result(columns, vec![row]))
    }

    /// Only `autocommit` means something to the engine. The others are kept to be read back.
    async fn set(&self, assignments: Vec<(String, Option<Value>)>) -> Result<Vec<Event>> {
        for (name, value) in assignments {
            if name == AUTOCOMMIT {
                self.set_autocommit(switch(value)?).await?;
            } else if let Some(value) = value {
                self.session.state.lock().variables.insert(name, value);
            }
        }
        Ok(done())
    }

    /// As in MySQL, turning it on commits.
    async fn set_autocommit(&self, is_on: bool) -> Result<()> {
        let home = self.generation.named_pool(&self.context.home)?;
        let profile = home.profile().await?;
        let commit = {
            let mut state = self.session.state.lock();
            let status = state.status();
            let link = match state.linked(home) {
                Some(link) => link,
                None => state.link(home, &profile)?,
            };
            let must_commit =
                is_on && !status.autocommit && status.transaction != Transaction::None;
            must_commit
                .then(|| link.start(&self.context.location, Work::Query(Sql::plain("COMMIT"))))
        };
        if let Some(mut commit) = commit {
            while commit.next().await?.is_some() {}
            self.session.state.lock().set_transaction(home.name(), Transaction::None);
        }
        let setting = Settings::from([(AUTOCOMMIT.to_owned(), i64::from(is_on).into())]);
        self.session.state.lock().assign(home.name(), &setting)
    }

    fn variables(&self) -> Settings {
        let state = self.session.state.lock();
        let status = state.status();
        let max_packet = i64::try_from(self.generation.limits.max_statement.as_u64());
        // The engine's lexing is fixed, whatever mode the client sets.
        let fixed = [
            (AUTOCOMMIT, i64::from(status.autocommit).into()),
            ("max_allowed_packet", max_packet.unwrap_or(i64::MAX).into()),
            ("sql_mode", if status.backslash_escapes { "" } else { "NO_BACKSLASH_ESCAPES" }.into()),
        ];
        (TEXT_VARIABLES.iter().map(|&(name, text)| (name, text.into())))
            .chain(NUMBER_VARIABLES.iter().map(|&(name, number)| (name, number.into())))
            .chain(state.variables.iter().map(|(name, value)| (&**name, value.clone())))
            .chain(fixed)
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Vec<Value>>> {
        let timeout = self.generation.limits.lookup_timeout;
        look_up(&self.plan.attempts[0].pool, &self.session.identity.user, lookup, timeout).await
    }
}

fn switch(value: Option<Value>) -> Result<bool> {
    let text = value.map(as_text);
    match text.as_ref().and_then(Value::as_text).map(str::to_ascii_lowercase).as_deref() {
        Some("1" | "on" | "true") => Ok(true),
        Some("0" | "off" | "false") => Ok(false),
        _ => Err(Error::new(ErrorKind::Invalid, "autocommit must be set to 0, 1, ON or OFF")),
    }
}

fn as_text(value: Value) -> Value {
    match value {
        Value::Boolean(flag) => flag.to_string().into(),
        Value::Integer(number) => number.to_string().into(),
        Value::Unsigned(number) => number.to_string().into(),
        Value::Double(number) => number.to_string().into(),
        Value::Decimal(text) | Value::Date(text) | Value::Time(text) | Value::Timestamp(text) => {
            text.into()
        }
        Value::Binary(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        Value::Null | Value::Text(_) => value,
    }
}

/// The rows whose first column matches `like`, cut to as many columns as there are labels.
fn listing(labels: &[&str], mut rows: Vec<Vec<Value>>, like: Option<String>) -> Vec<Event> {
    if let Some(pattern) = like {
        let name = |row: &[Value]| row.first().and_then(Value::as_text).map(str::to_lowercase);
        rows.retain(|row| name(row).is_some_and(|name| is_like(&name, &pattern.to_lowercase())));
    }
    rows.iter_mut().for_each(|row| row.truncate(labels.len()));
    result(labels.iter().map(|label| Column::new(*label, DataType::TEXT)), rows)
}

/// SQL's `LIKE`, in time proportional to the product of the lengths.
fn is_like(name: &str, pattern: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far matches the first `i` characters.
    let mut matches = vec![false; name.len() + 1];
    matches[0] = true;
    let mut pattern = pattern.chars();
    while let Some(symbol) = pattern.next() {
        if symbol == '%' {
            (1..matches.len()).for_each(|i| matches[i] |= matches[i - 1]);
            continue;
        }
        let wanted = match symbol {
            '_' => None,
            '\\' => pattern.next().or(Some('\\')),
            plain => Some(plain),
        };
        for i in (1..matches.len()).rev() {
            matches[i] = matches[i - 1] && wanted.is_none_or(|wanted| wanted == name[i - 1]);
        }
        matches[0] = false;
    }
    matches[name.len()]
}

#[cfg(test)]
mod tests {
    use super::is_like;

    #[test]
    fn patterns_match_as_in_sql() {
        let cases = [
            ("emp", "emp", true),
            ("emp", "em", false),
            ("emp", "%", true),
            ("", "%", true),
            ("emp", "e%p", true),
            ("emp", "%x%", false),
            ("sql_mode", "sql_m_de", true),
            ("sqlxmode", r"sql\_mode", false),
            ("東京", "_京", true),
        ];
        for (name, pattern, want) in cases {
            assert_eq!(is_like(name, pattern), want, "{name} LIKE {pattern}");
        }
    }
}
