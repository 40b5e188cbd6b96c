//! `hookwell route`

use std::{collections::HashSet, path::PathBuf, time::SystemTime};

use futures_util::TryStreamExt;
use hookwell::{Event, inbox::Filter};
use hookwell_gateway::{Config, Fate, Sample};
use serde_json::json;

use crate::{
    capture,
    fault::{Fault, Outcome},
    input,
    output::{self, safe},
};

/// More than any provider sends.
const LONGEST_SAMPLE: usize = 64 << 20;

const HELP: &str = "\
Without --body it reads the newest stored events. It exits 1 if an expression fails on one. With
--json, each event has `destinations`, each with a `name` and an `outcome`: `sent`, with a `body`
if it was transformed, `skipped`, or `dead` with an `error`.

Examples:
  hookwell route --config hookwell.toml --type 'invoice.*' --since 2h
  hookwell route --config hookwell.toml --source billing --body event.json";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The gateway's file
    #[arg(long, value_name = "FILE.toml")]
    config: PathBuf,
    /// Only this source's events; or the sample's source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only this type, or these types if it ends in *; or the sample's type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Only this id; or the sample's id
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// Only what arrived from then on: 2026-03-01T09:30:00Z, 2026-03-01, or 2h (ago)
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_since, conflicts_with = "body")]
    since: Option<SystemTime>,
    /// At most this many stored events
    #[arg(long, value_name = "N", default_value = "20", conflicts_with = "body")]
    limit: std::num::NonZeroUsize,
    /// A sample, in place of stored events; - is standard input
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// A header of the sample; repeats
    #[arg(long, value_name = "NAME: VALUE", requires = "body")]
    header: Vec<String>,
    /// Print one JSON object for each event
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args) -> Outcome {
    let config = Config::from_file(&args.config)?;
    let Some(path) = &args.body else { return route_stored(&config, &args).await };
    let sample = Sample {
        source: args.source.clone(),
        id: args.id.clone(),
        event_type: args.event_type.clone(),
        headers: capture::parse_headers(args.header.join("\n").as_bytes()).map_err(Fault::usage)?,
        body: input::read_bytes("--body", path, LONGEST_SAMPLE)?,
    };
    let mut all_work = true;
    for event in config.events_of(&sample)? {
        all_work &= show(&config, &event, args.json);
    }
    Ok(all_work)
}

async fn route_stored(config: &Config, args: &Args) -> Outcome {
    const ADVICE: &str = "--body tries a sample";

    let inbox = config.open_inbox().await;
    let admin = inbox.map_err(|error| Fault::failed(format!("{error}; {ADVICE}")))?.admin();
    let mut all_work = true;
    // Each destination's copy of an event is listed, and the event is shown once.
    let mut seen = HashSet::new();
    let filter = args.filter();
    let mut copies = admin.read(&filter);
    while let Some(copy) = copies.try_next().await? {
        let event = copy.event();
        if !copy.has_body() || !seen.insert((event.source().to_owned(), event.id().to_owned())) {
            continue;
        }
        if seen.len() > args.limit.get() {
            output::remark("note", "there are older events; --limit shows more");
            break;
        }
        all_work &= show(config, event, args.json);
    }
    if seen.is_empty() {
        output::remark("note", &format!("no stored event with a body matches; {ADVICE}"));
    }
    Ok(all_work)
}

impl Args {
    fn filter(&self) -> Filter {
        let mut filter = Filter::new().with_newest_first();
        if let Some(source) = &self.source {
            filter = filter.with_source(source);
        }
        if let Some(pattern) = &self.event_type {
            filter = filter.with_event_type(pattern.trim());
        }
        if let Some(id) = &self.id {
            filter = filter.with_id(id);
        }
        if let Some(since) = self.since {
            filter = filter.with_since(since);
        }
        filter
    }
}

/// Prints one event's routes, and returns whether all the expressions worked.
fn show(config: &Config, event: &Event, json: bool) -> bool {
    let fates = config.route(event);
    if json {
        print_json(event, &fates);
    } else {
        print_text(event, &fates);
    }
    !fates.iter().any(|(_, fate)| matches!(fate, Fate::Dead(_)))
}

fn print_text(event: &Event, fates: &[(&str, Fate)]) {
    let event_type = event.event_type().unwrap_or("(no type)");
    output::print(&safe(&format!("{} {} {event_type}", event.source(), event.id())));
    if fates.is_empty() {
        output::print("  no destination selects it, so it is kept as unhandled");
    }
    let width = fates.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    for (name, fate) in fates {
        let text = match fate {
            Fate::Sent => "gets it as it is".to_owned(),
            Fate::Transformed(body) => format!("gets {}", output::json(body)),
            Fate::Skipped => "skipped, since `when` is false".to_owned(),
            Fate::Dead(error) => format!("dead letter: {}", safe(error)),
        };
        output::print(&format!("  {name:width$}  {text}"));
    }
}

fn print_json(event: &Event, fates: &[(&str, Fate)]) {
    let destinations = fates.iter().map(|(name, fate)| match fate {
        Fate::Sent => json!({"name": name, "outcome": "sent"}),
        Fate::Transformed(body) => json!({"name": name, "outcome": "sent", "body": body}),
        Fate::Skipped => json!({"name": name, "outcome": "skipped"}),
        Fate::Dead(error) => json!({"name": name, "outcome": "dead", "error": error}),
    });
    output::print_json(&json!({
        "source": event.source(),
        "tenant": event.tenant(),
        "id": event.id(),
        "type": event.event_type(),
        "destinations": destinations.collect::<Vec<_>>(),
    }));
}
