//! `lakegate explain`: what the chain would do to a statement.

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use lakegate_gateway::{Database, Explanation, Gateway, Opening};
use lakegate_model::{Client, ErrorKind, Identity, Location};

use crate::config::Config;
use crate::setup;

#[derive(clap::Args)]
pub struct Options {
    /// The config file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Who sends the statement. There is no login, so give their groups and workspace too
    #[arg(long)]
    user: String,
    /// One of the user's groups; repeat it for more
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// The user's workspace
    #[arg(long)]
    workspace: Option<String>,
    /// The session's home pool [default: the first listener's]
    #[arg(long)]
    pool: Option<String>,
    /// The session's current catalog
    #[arg(long)]
    catalog: Option<String>,
    /// The session's current schema
    #[arg(long)]
    schema: Option<String>,
    /// The client's address
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,
    /// Write JSON, with `allowed`, `reason`, `pool`, `sql` and `steps`
    #[arg(long)]
    json: bool,
    /// One statement, in the home pool's dialect
    #[arg(allow_hyphen_values = true)]
    sql: String,
}

pub async fn run(options: Options) -> Result<()> {
    let mut config = Config::read(&options.config)?;
    // Nothing runs, so there is nothing to record.
    config.audit = None;
    let first_listeners = config.listeners.first().map(|listener| listener.pool.get_ref().clone());
    let pool = options.pool.or(first_listeners).context("there is no listener; give --pool")?;
    config.check_pool(&pool)?;
    let host = setup::plugin_host()?;
    let gateway = Gateway::new(setup::generation(&config, &host, None).await?);

    let identity = Identity {
        groups: options.groups,
        workspace: options.workspace,
        ..Identity::named(options.user)
    };
    let location =
        Location::new(options.catalog.unwrap_or_default(), options.schema.unwrap_or_default());
    let client = Client { protocol: "explain", address: options.address, source: None };
    let opening = Opening {
        database: Database::Assumed(location),
        ..Opening::new(gateway.session_id(), client, None, pool)
    };
    let explanation = match gateway.open(identity, opening).await {
        Ok(session) => gateway.explain(&session, options.sql.into()).await,
        Err(error) if matches!(error.kind, ErrorKind::Denied | ErrorKind::Plugin) => {
            Explanation { reason: Some(error.message), ..Explanation::default() }
        }
        Err(error) => return Err(error.into()),
    };

    let mut out = io::stdout().lock();
    match options.json {
        true => writeln!(out, "{}", serde_json::to_string(&explanation)?)?,
        false => describe(&explanation, &mut out)?,
    }
    Ok(())
}

fn describe(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let Explanation { allowed, reason, pool, sql, steps } = explanation;
    let width = steps.iter().map(|step| step.plugin.chars().count()).max().unwrap_or(0);
    for step in steps {
        let mut actions = step.actions.iter().map(String::as_str);
        writeln!(out, "{:width$}  {}", step.plugin, actions.next().unwrap_or("no change"))?;
        actions.try_for_each(|action| writeln!(out, "{:width$}  {action}", ""))?;
    }
    if !steps.is_empty() {
        writeln!(out)?;
    }
    writeln!(out, "allowed  {}", if *allowed { "yes" } else { "no" })?;
    for (label, value) in [("reason", reason), ("pool", pool), ("sql", sql)] {
        if let Some(value) = value {
            writeln!(out, "{label:7}  {value}")?;
        }
    }
    Ok(())
}
