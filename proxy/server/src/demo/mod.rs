//! `lakegate demo`: writes a config and sample data to a temporary folder, and serves that.

mod client;
mod table;
mod tour;

use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use anstyle::Style;
use anyhow::{Context, Result};

use crate::server::Server;

const CONFIG: &str = include_str!("lakegate.toml");
const POLICIES: &str = include_str!("../../../../config/policies.json");
const SAMPLE: &str = include_str!("sample.sql");
const USUAL_PORT: u16 = 3307;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

#[derive(clap::Args)]
pub struct Options {
    /// Stop after the sample statements, rather than keep serving
    #[arg(long)]
    exit: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let mut out = anstream::stdout();
    let folder = tempfile::Builder::new().prefix("lakegate-demo-").tempdir()?;
    write_sample(folder.path()).context("cannot write the sample data")?;

    writeln!(out, "{BOLD}Lakegate demo{BOLD:#}\n")?;
    writeln!(out, "  MySQL client → token-auth → table-coordinates → ranger-policy")?;
    writeln!(out, "               → result-limits → engine-router → embedded SQLite\n")?;
    writeln!(out, "{DIM}Loading the five Wasm plugins (the first start compiles them).{DIM:#}")?;
    let server = match start(folder.path(), USUAL_PORT).await {
        Err(error) if is_port_taken(&error) => start(folder.path(), 0).await,
        started => started,
    }?;
    let address = *server.addresses.first().context("the demo has no listener")?;
    writeln!(out, "Listening on {address}. Five users now log in there.")?;

    tour::run(address, &mut out).await?;
    invite(address, &mut out)?;
    if options.exit {
        writeln!(out, "\nRun it without --exit to keep serving.")?;
        server.drain().await;
    } else {
        show_files(folder.path(), server.admin_address, &mut out)?;
        writeln!(out, "\nServing. Ctrl-C stops the demo and removes its files.")?;
        server.serve_until_stopped().await;
    }
    Ok(())
}

fn write_sample(folder: &Path) -> Result<()> {
    fs::write(folder.join("policies.json"), POLICIES)?;
    Ok(rusqlite::Connection::open(folder.join("test.db"))?.execute_batch(SAMPLE)?)
}

async fn start(folder: &Path, port: u16) -> Result<Server> {
    let config = folder.join("lakegate.toml");
    fs::write(&config, CONFIG.replace("{port}", &port.to_string()))?;
    Server::start(&config).await
}

fn is_port_taken(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::AddrInUse)
}

fn invite(address: SocketAddr, out: &mut impl Write) -> io::Result<()> {
    let at = format!("-h {} -P {}", address.ip(), address.port());
    writeln!(out, "\n{BOLD}Try it{BOLD:#}  as any of these users; the password is USER-token\n")?;
    writeln!(out, "  mysql {at} -u masked -pmasked-token test -e 'SELECT * FROM emp'")?;
    writeln!(out, "  mariadb {at} -u admin -padmin-token test")
}

fn show_files(folder: &Path, admin: Option<SocketAddr>, out: &mut impl Write) -> io::Result<()> {
    let folder = folder.display();
    if let Some(admin) = admin {
        writeln!(out, "  curl http://{admin}/metrics")?;
    }
    writeln!(out, "\n{BOLD}Change it{BOLD:#}  in these files; saving one reloads the gateway\n")?;
    writeln!(out, "  {folder}/lakegate.toml\n  {folder}/policies.json")
}
