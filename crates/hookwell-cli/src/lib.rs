//! The `hookwell` command. It is a library only so that its reference can be generated from it.

mod capture;
mod check;
mod endpoint;
mod exported;
mod fault;
mod har;
mod inbox;
mod input;
mod keygen;
mod listen;
mod output;
mod playlist;
mod prove;
mod providers;
mod request_file;
mod route;
mod send;
mod serve;
mod table;
mod tenants;
mod ui;
mod usage;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::fault::{Fault, Outcome};

const EXAMPLES: &str = "\
Examples:
  export HOOKWELL_SECRET=$(hookwell keygen --provider stripe)
  hookwell send --provider stripe --url http://localhost:3000/hook --type invoice.paid
  hookwell check --provider stripe --url http://localhost:3000/hook
  hookwell verify --provider stripe --request captured.http
  hookwell inbox --database webhooks.db list --state dead --since 2h

Exit status: 0 success, 1 rejected or failed, 2 wrong usage or an unusable key.";

/// Verify, send and check webhooks, and operate an inbox
#[derive(Parser)]
#[command(name = "hookwell", version, after_help = EXAMPLES)]
enum Command {
    /// Check a captured request, and explain a failure
    Verify(verify::Args),
    /// Play a provider against your endpoint
    Send(send::Args),
    /// Test that your endpoint accepts what is genuine and refuses the rest
    Check(check::Args),
    /// Make a secret or a key pair in a provider's format
    Keygen(keygen::Args),
    /// Receive webhooks, and forward them to an application in any language
    Serve(serve::Args),
    /// Show which of the gateway's destinations would get what, and send nothing
    Route(route::Args),
    /// Bring a remote gateway's events to a local port
    Listen(listen::Args),
    /// Look into an inbox, and repair it
    Inbox(Box<inbox::Args>),
    /// Add, list and remove stored tenants
    Tenants(Box<tenants::Args>),
    /// Compare a provider's own list of events with the gateway's inbox
    Prove(prove::Args),
    /// Serve the web page and the JSON API of an inbox
    Ui(ui::Args),
    /// List the presets, and what each one signs
    Providers(providers::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// Every command and flag, with its help.
pub fn definition() -> clap::Command {
    Command::command()
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    let outcome = Command::try_parse().map_or_else(usage::answer, run);
    match outcome.and_then(|success| output::finish().map(|()| success)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(fault) => {
            output::remark("error", &fault.message);
            ExitCode::from(fault.status)
        }
    }
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Verify(args) => block_on(verify::run(args)),
        Command::Send(args) => block_on(send::run(args)),
        Command::Check(args) => block_on(check::run(args)),
        Command::Keygen(args) => keygen::run(&args),
        Command::Serve(args) => serve::run(args),
        Command::Route(args) => block_on(route::run(args)),
        Command::Listen(args) => block_on(listen::run(args)),
        Command::Inbox(args) => block_on(inbox::run(*args)),
        Command::Tenants(args) => block_on(tenants::run(*args)),
        Command::Prove(args) => block_on(prove::run(args)),
        Command::Ui(args) => block_on(ui::run(args)),
        Command::Providers(args) => providers::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition(), "hookwell", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end());
            Ok(true)
        }
    }
}

fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Fault::failed)?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for a name lookup that has already timed out.
    runtime.shutdown_background();
    outcome
}
