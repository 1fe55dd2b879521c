//! The demo's statements over Thrift and HTTP. Its client for those is the gateway's own driver.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lakegate_engines::{Pool, PoolConfig};
use lakegate_model::{Event, Sql, Value, Work};

use super::client::Answer;
use super::{Addresses, BOLD, DIM, TITLE, table};

const USER: &str = "masked";
const SQL: &str = "SELECT name, ssn FROM shop.test.emp WHERE id = 1";
const PROMISED: [[&str; 2]; 1] = [["analyst", "XXXXX6789"]];

pub async fn run(addresses: &Addresses, out: &mut impl Write) -> Result<()> {
    let stops = [("HiveServer2", "kyuubi", addresses.hive), ("Trino", "trino", addresses.http)];
    for (protocol, engine, address) in stops {
        writeln!(
            out,
            "\n{TITLE}{protocol}{TITLE:#}  the same policies, for a client on {address}\n"
        )?;
        writeln!(out, "  {DIM}{USER}>{DIM:#} {BOLD}{SQL}{BOLD:#}")?;
        let answer = query(engine, address).await?;
        writeln!(out, "  {}", table::lines(&answer).join("\n  "))?;
        ensure!(answer.rows == PROMISED, "the {protocol} client did not get {PROMISED:?}");
    }
    Ok(())
}

async fn query(engine: &str, gateway: SocketAddr) -> Result<Answer> {
    let config: PoolConfig = serde_json::from_value(serde_json::json!({
        "engine": engine,
        "backends": [if engine == "trino" { format!("http://{gateway}") } else { gateway.to_string() }],
        "user": USER,
        "password": format!("{USER}-token"),
        "catalogs": { "shop": "shop" },
    }))?;
    let claim = Pool::new("client", &config, Path::new(""))?.claim();
    let mut operation = claim.start(&Arc::default(), Work::Query(Sql::plain(SQL)));
    let (mut schema, mut rows) = (Arc::default(), Vec::new());
    while let Some(event) = operation.next().await? {
        match event {
            Event::Columns(columns) => schema = columns,
            Event::Rows(chunk) => rows.extend(lakegate_wire::rows(&chunk, &schema)?),
            _ => {}
        }
    }
    let texts = |row: &Vec<Value>| row.iter().filter_map(Value::as_text).map(Into::into).collect();
    Ok(Answer {
        columns: schema.columns.iter().map(|column| column.name.clone()).collect(),
        rows: rows.iter().map(texts).collect(),
        warnings: Vec::new(),
    })
}
