//! hookwell against its peers, its floors and hand-written code.
//!
//! Each line compares two sides that take turns in one run, and each side checks its own work.

mod by_hand;
mod fixture;
mod gateway;
mod inbox;
mod memory;
mod middleware;
mod report;
mod verify;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::report::Report;

#[derive(Parser)]
struct Arguments {
    /// The group to run. The default is all.
    group: Option<Group>,
    /// Prints one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Runs only the cases whose names contain this.
    #[arg(long, default_value = "")]
    only: String,
    /// Runs a gateway with this file, as the child process of the `gateway` group.
    #[arg(long, hide = true)]
    serve: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Verify,
    Middleware,
    /// Its Postgres cases need HOOKWELL_TEST_POSTGRES.
    Inbox,
    /// Needs the path of qhook 0.6.1 in HOOKWELL_BENCH_QHOOK. qhook listens on every address.
    Gateway,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { group, json, only, serve } = Arguments::parse();
    if let Some(file) = serve {
        return gateway::serve(&file).await;
    }
    let report = Report::new(json, only);
    let wanted = |this| group.is_none_or(|group| group == this);
    if wanted(Group::Verify) {
        verify::run(&report).await?;
    }
    if wanted(Group::Middleware) {
        // First, while the process has no freed memory to reuse.
        memory::run(&report).await?;
        middleware::run(&report).await?;
    }
    if wanted(Group::Inbox) {
        inbox::run(&report).await?;
    }
    if wanted(Group::Gateway) {
        gateway::run(&report).await?;
    }
    Ok(())
}
