//! `hookwell providers`

use hookwell::{Scheme, providers};
use serde_json::json;

use crate::{fault::Outcome, output, table::Table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object for each preset
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Outcome {
    if args.json {
        providers::all().iter().for_each(print_json);
        return Ok(true);
    }
    let mut table = Table::new(["NAME", "ALGORITHMS", "KEY", "ID", "TIME", "BODY", "URL"]);
    let signed = |is_signed| if is_signed { "signed" } else { "unsigned" };
    for scheme in providers::all() {
        let time = scheme.tolerance().map(|within| format!("signed, ±{} s", within.as_secs()));
        table.add([
            scheme.name(),
            &algorithms(&scheme).join(", "),
            &file_name(scheme.key_format()),
            if scheme.event_id().is_empty() { "none" } else { signed(scheme.signs_id()) },
            time.as_deref().unwrap_or("none"),
            signed(scheme.signs_body()),
            if scheme.signs_url() { "signed" } else { "-" },
        ]);
    }
    table.flush();
    Ok(true)
}

fn print_json(scheme: &Scheme) {
    output::print_json(&json!({
        "name": scheme.name(),
        "algorithms": algorithms(scheme),
        "key_format": file_name(scheme.key_format()),
        "has_id": !scheme.event_id().is_empty(),
        "signs_id": scheme.signs_id(),
        "signs_time": scheme.tolerance().is_some(),
        "signs_body": scheme.signs_body(),
        "signs_url": scheme.signs_url(),
        "tolerance_secs": scheme.tolerance().map(|tolerance| tolerance.as_secs()),
    }));
}

fn algorithms(scheme: &Scheme) -> Vec<String> {
    scheme.algorithms().into_iter().map(file_name).collect()
}

/// A variant as scheme files spell it: `HmacSha256` is `hmac-sha256`.
fn file_name(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for c in format!("{variant:?}").chars() {
        if c.is_ascii_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(c.to_ascii_lowercase());
    }
    name
}
