//! `hookwell ui`

use std::{env::VarError, net::SocketAddr, path::PathBuf};

use hookwell::ui::{Access, Api, Can, Operator, Ui};
use hookwell_gateway::PageServer;
use tokio::net::lookup_host;

use crate::{
    fault::{Fault, Outcome},
    inbox::{TOKEN, consumer},
    input::read_secret,
    output,
};

const PASSWORD: &str = "HOOKWELL_ADMIN_PASSWORD";

const HELP: &str = "\
With HOOKWELL_ADMIN_PASSWORD set, the page asks for it, as the user `admin`. Without it, the page
listens only on a loopback address.

The JSON API is at /api/v1, and admits only tokens. HOOKWELL_TOKEN is one that is named `api` and
can repair, and --token adds others.

Examples:
  hookwell ui --database webhooks.db
  HOOKWELL_ADMIN_PASSWORD=… hookwell ui --database postgres://… --listen 0.0.0.0:8081 --read-only";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// A postgres:// URL, a sqlite:// URL or a path. It is never created or migrated
    #[arg(long, value_name = "URL", env = "HOOKWELL_DATABASE", hide_env_values = true)]
    database: String,
    /// The application, where several share the database [default: the only one, or `default`]
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// A host and port. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,
    /// Offer no changes, and refuse them
    #[arg(long)]
    read_only: bool,
    /// Hide bodies and errors, and search neither
    #[arg(long)]
    hide_bodies: bool,
    /// The path under which a proxy serves the page, such as /webhooks
    #[arg(long, value_name = "PATH", default_value = "/")]
    base_path: String,
    /// A token for the API, such as `ci:read:ci.token`; CAN is read, repair or manage; repeats
    #[arg(long = "token", value_name = "NAME:CAN:FILE", value_parser = token)]
    tokens: Vec<(Operator, PathBuf)>,
}

fn token(text: &str) -> Result<(Operator, PathBuf), &'static str> {
    let [name, can, file] = text.splitn(3, ':').map(str::trim).collect::<Vec<_>>()[..] else {
        return Err("wanted a name, a right and the file of the secret, like ci:read:ci.token");
    };
    if name.is_empty() {
        return Err("the name is empty");
    }
    let can = can.parse().map_err(|_| "the right must be read, repair or manage")?;
    Ok((Operator::new(name).can(can), file.into()))
}

fn api_access(args: &Args) -> Result<Access, Fault> {
    let mut tokens = Vec::new();
    match std::env::var(TOKEN) {
        Ok(secret) => tokens.push((Operator::new("api").can(Can::Repair), secret)),
        Err(VarError::NotPresent) => {}
        Err(VarError::NotUnicode(_)) => return Err(Fault::usage(format!("{TOKEN} is not UTF-8"))),
    }
    for (operator, file) in &args.tokens {
        tokens.push((operator.clone(), read_secret("--token", file)?));
    }
    Access::tokens(tokens).map_err(Fault::usage)
}

pub(crate) async fn run(args: Args) -> Outcome {
    let address = resolve(&args.listen).await?;
    let access = access(address)?;
    let tokens = api_access(&args)?;
    let inbox = consumer::open(&args.database, args.consumer.as_deref()).await?;
    let mut ui = Ui::new(&inbox, access).api(Api::new(&inbox, tokens)).base_path(&args.base_path);
    if args.read_only {
        ui = ui.read_only();
    }
    if args.hide_bodies {
        ui = ui.hide_bodies();
    }
    let server = PageServer::start(address, ui)?;
    let stopped = stop_signal().map_err(Fault::failed)?;
    output::print(&format!("listening on {}", server.address()));
    stopped.await;
    server.shutdown().await;
    Ok(true)
}

async fn resolve(listen: &str) -> Result<SocketAddr, Fault> {
    let address = lookup_host(listen.trim()).await.ok().and_then(|mut found| found.next());
    address.ok_or_else(|| Fault::usage("--listen must be a host and a port, like 127.0.0.1:8081"))
}

fn access(address: SocketAddr) -> Result<Access, Fault> {
    match std::env::var(PASSWORD) {
        Ok(password) => {
            Access::password(&password).map_err(|why| Fault::usage(format!("{PASSWORD}: {why}")))
        }
        Err(VarError::NotPresent) => {
            Access::loopback(address).map_err(|why| Fault::usage(format!("{why}; set {PASSWORD}")))
        }
        Err(VarError::NotUnicode(_)) => Err(Fault::usage(format!("{PASSWORD} is not UTF-8"))),
    }
}

/// SIGTERM lets a change that is under way finish. Ctrl-C still ends the process at once.
#[cfg(unix)]
pub(crate) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move { _ = terminate.recv().await })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
