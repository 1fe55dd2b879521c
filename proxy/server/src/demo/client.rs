//! The demo's MySQL client: the gateway's own MySQL driver, pointed at the gateway.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use lakegate_engines::{Pool, PoolConfig};
use lakegate_model::{Event, Location, Result, SessionState, Sql, Value, Work};

#[derive(Default)]
pub struct Answer {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub warnings: Vec<String>,
}

pub struct Client(Arc<Pool>);

impl Client {
    pub fn new(gateway: SocketAddr, user: &str) -> anyhow::Result<Self> {
        let config: PoolConfig = serde_json::from_value(serde_json::json!({
            "engine": "mysql",
            "backends": [gateway],
            "user": user,
            "password": format!("{user}-token"),
            "catalogs": { "shop": "" },
            // With TLS the password needs no RSA key, which takes a while to make.
            "tls": "unverified",
        }))?;
        Ok(Self(Pool::new("client", &config, Path::new(""))?))
    }

    pub async fn query(&self, sql: &'static str) -> Result<Answer> {
        let state = SessionState { location: Location::new("", "test"), ..SessionState::default() };
        let claim = self.0.claim();
        let mut operation = claim.start(&Arc::new(state), Work::Query(Sql::plain(sql)));
        let (mut answer, mut schema) = (Answer::default(), Arc::default());
        while let Some(event) = operation.next().await? {
            match event {
                Event::Columns(columns) => schema = columns,
                Event::Rows(chunk) => {
                    let rows = lakegate_wire::rows(&chunk, &schema)?.into_iter();
                    answer.rows.extend(rows.map(|row| row.into_iter().map(text).collect()));
                }
                Event::End(outcome) => {
                    answer.warnings.extend(outcome.warnings.into_iter().map(|w| w.message));
                }
                _ => {}
            }
        }
        answer.columns = schema.columns.iter().map(|column| column.name.clone()).collect();
        Ok(answer)
    }
}

/// The sample data has only these two types.
fn text(value: Value) -> String {
    match value {
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => text,
        other => format!("{other:?}"),
    }
}
