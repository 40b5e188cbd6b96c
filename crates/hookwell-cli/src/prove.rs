//! `hookwell prove`

use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use hookwell::{inbox::Filter, reconcile::Proof};
use hookwell_gateway::Config;
use serde_json::{Map, json};

use crate::{fault::Outcome, output};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

const HELP: &str = "\
It reads each `poll` of the source, and changes nothing. It exits 1 if an event is missing or
unfinished, or if a part of the range can't be known. A source with stored tenants stands for each
that has an API key.

Examples:
  hookwell prove --config hookwell.toml --source billing --since 7d";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The gateway's file
    #[arg(long, value_name = "FILE.toml")]
    config: PathBuf,
    /// A source that has `poll`, or SOURCE/TENANT
    #[arg(long, value_name = "NAME")]
    source: String,
    /// The events created from then on: 2026-03-01T09:30:00Z, 2026-03-01, or 2h (ago)
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_since)]
    since: SystemTime,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args) -> Outcome {
    let config = Config::from_file(&args.config)?;
    let mut last_shown = Instant::now();
    let show_progress = |so_far: &Proof| {
        if last_shown.elapsed() >= PROGRESS_EVERY {
            last_shown = Instant::now();
            output::remark("so far", &so_far.to_string());
        }
    };
    let proof = config.prove(&args.source, args.since, show_progress).await?;
    if args.json {
        print_json(&proof);
    } else {
        for id in proof.missing() {
            output::print(&format!("missing: {}", output::safe(id)));
        }
        let verdict = if proof.is_complete() { "complete: " } else { "" };
        output::print(&output::safe(&format!("{verdict}{proof}")));
    }
    Ok(proof.is_complete())
}

fn print_json(proof: &Proof) {
    let unfinished: Map<_, _> = (proof.unfinished().iter())
        .map(|(destination, copies)| (destination.clone(), copies.total().into()))
        .collect();
    let mut object =
        json!({"listed": proof.listed(), "missing": proof.missing(), "unfinished": unfinished});
    if proof.missing_count() > proof.missing().len() as u64 {
        object["missing_count"] = proof.missing_count().into();
    }
    let doubts = proof.doubts();
    for doubt in &doubts {
        output::remark("warning", doubt);
    }
    if !doubts.is_empty() {
        object["doubts"] = doubts.into();
    }
    output::print_json(&object);
}
