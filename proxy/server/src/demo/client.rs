//! The demo's client, which is an ordinary MySQL driver.

use std::net::SocketAddr;

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder, SslOpts, from_value_opt};

pub struct Answer {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub warnings: Vec<String>,
}

/// Logs in and sends one statement. It blocks.
pub fn query(gateway: SocketAddr, user: &str, sql: &str) -> mysql::Result<Answer> {
    let login = OptsBuilder::new()
        .ip_or_hostname(Some(gateway.ip().to_string()))
        .tcp_port(gateway.port())
        .prefer_socket(false)
        // The gateway is this process, and its certificate is self-signed.
        .ssl_opts(SslOpts::default().with_danger_accept_invalid_certs(true))
        .user(Some(user))
        .pass(Some(format!("{user}-token")))
        .db_name(Some("test"));
    let mut connection = Conn::new(login)?;

    let result = connection.query_iter(sql)?;
    let columns = result.columns().as_ref().iter().map(|column| column.name_str().into()).collect();
    let mut rows = Vec::new();
    for row in result {
        // `Row::unwrap` gives the values, and panics only if some were taken out.
        rows.push(row?.unwrap().into_iter().map(from_value_opt).collect::<Result<_, _>>()?);
    }
    let warnings = match connection.warnings() {
        0 => Vec::new(),
        _ => connection.query_map("SHOW WARNINGS", |(_, _, text): (String, u32, String)| text)?,
    };
    Ok(Answer { columns, rows, warnings })
}
