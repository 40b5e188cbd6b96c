//! `hookwell serve`

use std::{
    io,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use hookwell::Keys;
use hookwell_gateway::{Config, Gateway, SingleSource, Traces};
use tracing_subscriber::{EnvFilter, fmt, prelude::*};

use crate::{
    fault::{Fault, Outcome},
    input::SigningArgs,
    output,
};

const FORWARD_SECRET_VARIABLE: &str = "HOOKWELL_FORWARD_SECRET";
/// The gateway's own target, which the short form's filter lets through.
const LOG: &str = "hookwell_gateway";

/// Whether `listening on` has been printed. Scripts expect it as the first line of standard output.
static IS_ANNOUNCED: AtomicBool = AtomicBool::new(false);

const HELP: &str = "\
Without a file, it serves one source at every path, and prints a line for each request and
attempt, now and then with a refusal's likely cause. It forwards in the provider's format with the
same secret or, if HOOKWELL_FORWARD_SECRET is set, as Standard Webhooks with that. With a file,
logs go to standard error, and `RUST_LOG=info,hookwell_gateway=debug` adds those lines.
Events that were stored without --forward are forwarded once you add that flag.

It prints `listening on ADDRESS` when it is ready, and then any `admin on ADDRESS`. It exits 2 for
a mistake in the settings, and 1 if it can't open a port or the database.

SIGHUP reads the file, the secrets and any scheme again. On SIGTERM or Ctrl-C it turns unready and
starts no more attempts, but goes on storing deliveries while the running ones get `grace`. It
then closes its port, gives open requests 5 seconds, and exits 0.

Examples:
  hookwell serve --config hookwell.toml
  HOOKWELL_SECRET=whsec_… hookwell serve --provider stripe --forward http://localhost:3000/hook";

#[derive(clap::Args)]
#[command(after_help = HELP, mut_group("SchemeArgs", |group| group.arg("config")))]
pub(crate) struct Args {
    /// The gateway's file
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = WITHOUT_A_FILE)]
    config: Option<PathBuf>,
    /// Check the settings and the secrets, and stop without opening a port or the database
    #[arg(long)]
    check: bool,
    /// Where to listen [default: the file's `listen`, or 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten, next_help_heading = "Without a file")]
    signing: SigningArgs,
    /// Post each event here [default: only store and print]
    #[arg(long, value_name = "URL")]
    forward: Option<String>,
    /// A path or a postgres:// URL [default: hookwell.db]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The public URL, for a provider that signs it
    #[arg(long)]
    url: Option<String>,
}

const WITHOUT_A_FILE: [&str; 7] =
    ["secret", "secret_file", "endpoint_id", "settings", "forward", "database", "url"];

pub(crate) fn run(args: Args) -> Outcome {
    let has_file = args.config.is_some();
    let only_checks = args.check;
    let config = match (&args.config, &args.listen) {
        (Some(path), Some(listen)) => Config::from_file_listening_on(path, listen)?,
        (Some(path), None) => Config::from_file(path)?,
        (None, _) => {
            Config::from_single_source(move || args.single_source().map_err(|fault| fault.message))?
        }
    };
    if only_checks {
        for warning in config.warnings() {
            output::remark("warning", warning);
        }
        output::print("the settings are valid");
        return Ok(true);
    }
    let traces = Traces::from_env();
    start_logging(
        has_file,
        config.wants_json_logs(),
        traces.as_ref().ok().and_then(Option::as_ref),
    );
    // A platform may set these variables for all its programs, so they never stop the gateway.
    let traces = traces.inspect_err(|error| tracing::error!(%error, "traces aren't exported"));
    let runtime = tokio::runtime::Runtime::new().map_err(Fault::failed)?;
    let outcome = runtime.block_on(serve(config));
    if let Ok(Some(traces)) = traces {
        traces.shutdown();
    }
    // Dropping it would wait for a name lookup that has already timed out.
    runtime.shutdown_background();
    outcome
}

impl Args {
    fn single_source(&self) -> Result<SingleSource, Fault> {
        let mut scheme = self.signing.scheme()?;
        let keys = self.signing.verifying_keys(&scheme)?;
        if let Some(url) = &self.url {
            scheme = scheme.with_url(url);
        }
        let mut single = SingleSource::new(scheme, keys);
        if let Some(address) = &self.listen {
            single = single.with_listen(address);
        }
        if let Some(database) = &self.database {
            single = single.with_database(database);
        }
        if let Some(url) = &self.forward {
            single = single.with_forward(url);
        }
        if std::env::var_os(FORWARD_SECRET_VARIABLE).is_some() {
            single = single.with_forward_keys(Keys::from_env(FORWARD_SECRET_VARIABLE)?);
        }
        Ok(single)
    }
}

/// With a file, logs go to standard error. Without one, the gateway's line for each delivery and
/// attempt is the program's output, and the SDK's warnings would only repeat it.
fn start_logging(has_file: bool, as_json: bool, traces: Option<&Traces>) {
    let usual = if has_file { "info,sqlx=warn" } else { "error,hookwell_gateway=debug" };
    // These crates would repeat a failed attempt's error, without blanking a secret URL's host.
    let usual = format!("{usual},async_nats=off,rustls_platform_verifier=off");
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(usual));
    // Reporting a closed pipe would panic if standard error is closed too.
    let logs = fmt::layer().with_ansi(false).log_internal_errors(false);
    let logs = match (has_file, as_json) {
        (true, true) => logs.json().flatten_event(true).with_writer(io::stderr).boxed(),
        (true, false) => logs.with_writer(io::stderr).boxed(),
        (false, _) => {
            let stdout = io::stdout.with_filter(|_| IS_ANNOUNCED.load(Ordering::Acquire));
            let logs = logs.with_level(false).with_target(false);
            logs.with_writer(stdout.or_else(io::stderr)).boxed()
        }
    };
    let layers = tracing_subscriber::registry().with(logs.with_filter(filter));
    match traces {
        Some(traces) => layers.with(traces.layer()).init(),
        None => layers.init(),
    }
}

async fn serve(config: Config) -> Outcome {
    let mut signals = Signals::new().map_err(Fault::failed)?;
    let warnings = config.warnings().to_vec();
    let mut gateway = tokio::select! {
        started = Gateway::start(config) => started?,
        () = signals.stop() => return Ok(true),
    };
    output::print(&format!("listening on {}", gateway.address()));
    if let Some(address) = gateway.admin_address() {
        output::print(&format!("admin on {address}"));
    }
    IS_ANNOUNCED.store(true, Ordering::Release);
    for warning in warnings {
        tracing::warn!(target: LOG, "{warning}");
    }
    while signals.next().await == Signal::Reload {
        if let Err(error) = gateway.reload().await {
            tracing::error!(%error, "can't reload the settings; the old ones stay");
        }
    }
    tracing::info!("shutting down");
    gateway.shutdown().await;
    Ok(true)
}

#[derive(PartialEq)]
enum Signal {
    Reload,
    Stop,
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(not(unix))]
struct Signals;

impl Signals {
    async fn stop(&mut self) {
        while self.next().await != Signal::Stop {}
    }
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind as Kind, signal};

        // A file that reaches the process's size limit then fails to grow, as on a full disk,
        // and doesn't end the process.
        drop(signal(Kind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self([signal(Kind::hangup())?, signal(Kind::terminate())?, signal(Kind::interrupt())?]))
    }

    async fn next(&mut self) -> Signal {
        let [hangup, terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = hangup.recv() => Signal::Reload,
            _ = terminate.recv() => Signal::Stop,
            _ = interrupt.recv() => Signal::Stop,
        }
    }
}

#[cfg(not(unix))]
impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) -> Signal {
        let _ = tokio::signal::ctrl_c().await;
        Signal::Stop
    }
}

impl From<hookwell_gateway::Error> for Fault {
    fn from(error: hookwell_gateway::Error) -> Self {
        if error.is_config() { Self::usage(error) } else { Self::failed(error) }
    }
}
