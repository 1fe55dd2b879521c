//! The demo's statements. Each shows what came back, and stops the demo if that is not as promised.

use std::io::{self, Write};
use std::net::SocketAddr;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use mysql::Error;
use tokio::task::spawn_blocking;

use super::client::{self, Answer};
use super::{BOLD, DIM, table};

const TITLE: Style = AnsiColor::Cyan.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default();

const STOPS: &[Stop] = &[
    Stop {
        title: "Allowed",
        caption: "an admin sees the table as it is",
        user: "admin",
        sql: "SELECT * FROM emp",
        promise: Promise::Column("ssn", &["123456789", "987654321", "900112233", "900445566"]),
    },
    Stop {
        title: "Masked",
        caption: "the same statement, under a Ranger column mask",
        user: "masked",
        sql: "SELECT * FROM emp",
        promise: Promise::Column("ssn", &["XXXXX6789", "XXXXX4321", "XXXXX2233", "XXXXX5566"]),
    },
    Stop {
        title: "Filtered",
        caption: "and under a row filter",
        user: "filtered",
        sql: "SELECT * FROM emp",
        promise: Promise::Column("region", &["EU", "EU"]),
    },
    Stop {
        title: "Denied",
        caption: "with no policy that allows it, the engine never gets it",
        user: "outsider",
        sql: "SELECT * FROM emp",
        promise: Promise::Denied,
    },
    Stop {
        title: "Truncated",
        caption: "a row limit cuts a result of 1,000 rows, and says so",
        user: "capped",
        sql: "SELECT * FROM orders",
        promise: Promise::Truncated { rows: 100 },
    },
];

struct Stop {
    title: &'static str,
    caption: &'static str,
    user: &'static str,
    sql: &'static str,
    promise: Promise,
}

#[derive(Debug)]
enum Promise {
    Column(&'static str, &'static [&'static str]),
    Denied,
    Truncated { rows: usize },
}

pub async fn run(gateway: SocketAddr, out: &mut impl Write) -> Result<()> {
    for Stop { title, caption, user, sql, promise } in STOPS {
        writeln!(out, "\n{TITLE}{title}{TITLE:#}  {caption}\n")?;
        writeln!(out, "  {DIM}{user}>{DIM:#} {BOLD}{sql}{BOLD:#}")?;
        let reply = spawn_blocking(move || client::query(gateway, user, sql)).await?;
        show(&reply, out)?;
        ensure!(promise.is_kept(&reply), "`{user}` did not get the expected answer: {promise:?}");
    }
    Ok(())
}

fn show(reply: &Result<Answer, Error>, out: &mut impl Write) -> io::Result<()> {
    match reply {
        Ok(answer) => {
            writeln!(out, "  {} {} rows", table::lines(answer).join("\n  "), answer.rows.len())?;
            let mut warnings = answer.warnings.iter();
            warnings.try_for_each(|text| writeln!(out, "  {WARNING}Warning:{WARNING:#} {text}"))
        }
        Err(Error::MySqlError(error)) => writeln!(out, "  {ERROR}{error}{ERROR:#}"),
        Err(error) => writeln!(out, "  {ERROR}{error}{ERROR:#}"),
    }
}

impl Promise {
    fn is_kept(&self, reply: &Result<Answer, Error>) -> bool {
        const ER_TABLEACCESS_DENIED_ERROR: u16 = 1142;
        match (self, reply) {
            (Self::Column(name, values), Ok(answer)) => {
                let index = answer.columns.iter().position(|column| column == name);
                let cells = answer.rows.iter().filter_map(|row| row.get(index?));
                cells.eq(values.iter())
            }
            (Self::Denied, Err(Error::MySqlError(error))) => {
                error.code == ER_TABLEACCESS_DENIED_ERROR
            }
            (Self::Truncated { rows }, Ok(answer)) => {
                answer.rows.len() == *rows && !answer.warnings.is_empty()
            }
            _ => false,
        }
    }
}
