//! `hookwell providers`

mod describe;

use hookwell::{Scheme, providers, reconcile::Description};
use serde_json::json;

use crate::{
    fault::{Fault, Outcome},
    output,
    table::Table,
};

const HELP: &str = "\
Beside the table's columns, `--json` gives a preset's `title`, `needs_secret`, `secret`,
`settings`, `uncovered` and `notes`.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// Show where to find this preset's secret, and what to set
    name: Option<String>,
    /// Print one JSON object for each preset, with all its details
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Outcome {
    let named = args.name.as_deref().map(find).transpose()?;
    match (named, args.json) {
        (Some(scheme), true) => print_json(&scheme),
        (Some(scheme), false) => describe::print(&scheme),
        (None, true) => providers::catalog().iter().for_each(print_json),
        (None, false) => print_table(),
    }
    Ok(true)
}

/// The message doesn't repeat `name`, which could be a secret typed in the wrong place.
fn find(name: &str) -> Result<Scheme, Fault> {
    providers::by_name(name).ok_or_else(|| {
        Fault::usage(match similar(name).join(", ") {
            names if names.is_empty() => {
                "no preset has that name; `hookwell providers` lists them".to_owned()
            }
            names => format!("no preset has that name; did you mean {names}?"),
        })
    })
}

/// The presets whose name or title contains `text`, such as `sns` for "amazon".
fn similar(text: &str) -> Vec<String> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let wanted = letters(text);
    let matches = |scheme: &Scheme| {
        let mut names = scheme.help().map(|help| help.title()).into_iter().chain([scheme.name()]);
        wanted.len() >= 3 && names.any(|name| letters(name).contains(&wanted))
    };
    providers::catalog()
        .into_iter()
        .filter(matches)
        .map(|scheme| format!("`{}`", scheme.name()))
        .collect()
}

fn print_table() {
    let mut table = Table::new(["NAME", "ALGORITHMS", "KEY", "ID", "TIME", "BODY", "URL"]);
    let signed = |is_signed| if is_signed { "signed" } else { "unsigned" };
    for scheme in providers::catalog() {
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
}

fn print_json(scheme: &Scheme) {
    let help = scheme.help();
    let settings = scheme.settings().iter().map(|setting| {
        json!({
            "name": setting.name(),
            "required": setting.is_required(),
            "choices": setting.choices(),
            "description": setting.description(),
        })
    });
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
        "recovery": recovery(scheme),
        "title": help.map(|help| help.title()),
        "needs_secret": !scheme.publishes_keys(),
        "secret": help.map(|help| help.secret()),
        "settings": settings.collect::<Vec<_>>(),
        "uncovered": help.and_then(|help| help.uncovered()),
        "notes": help.map(|help| help.notes()).unwrap_or_default(),
    }));
}

/// `list` if missed events can be polled, and `log` if they can only be asked for again.
fn recovery(scheme: &Scheme) -> Option<&'static str> {
    let description = Description::named(scheme.name())?;
    Some(if description.has_events() { "list" } else { "log" })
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
