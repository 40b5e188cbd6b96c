//! `hookwell send`

use std::path::PathBuf;

use hookwell::Message;
use hookwell_testkit::{Attempt, Plan, Summary, Variant};
use indicatif::ProgressBar;

use crate::{
    endpoint::EndpointArgs,
    fault::{Fault, Outcome},
    output::{self, count, safe},
    playlist::Playlist,
};

const HELP: &str = "\
It signs each retry anew, honours Retry-After up to an hour, stops on 410, and uses no redirect or
proxy. Any name under .localhost is loopback. It needs a secret or a private key, and exits 1 if
an event was never accepted, or a forgery was.

A given body or --header wins over --id and --type. The body is rewritten, with a note, only where
the provider wraps it or keeps its timestamp or signature there. Where the id header isn't signed,
two events with one body in one second look like a replay, so the second gets 409 until its retry.

Examples:
  hookwell send --provider stripe --url http://localhost:3000/hook --type invoice.paid
  hookwell send --provider github --url http://localhost:3000/hook --type push --body push.json
  hookwell send --provider clemta --url http://localhost:3000/hook \\
      --count 500 --concurrency 8 --copies 3 --duplicates 1 --reorder --rotate --forge";

/// From this many events on, a terminal gets a progress bar.
const LONG_RUN: u64 = 20;

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    endpoint: EndpointArgs,
    /// The event's id; several events get ID-1, ID-2 and so on [default: random]
    #[arg(long)]
    id: Option<String>,
    /// How many events to send
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: u64,
    /// Send the events of a file from `hookwell inbox export`; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["id", "count", "body", "event_type"])]
    events: Option<PathBuf>,
    /// How many events to send at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = up_to_a_thousand(1))]
    concurrency: u32,
    /// Send this many copies of each event at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = up_to_a_thousand(1))]
    copies: u32,
    /// Then send each event this many more times
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = up_to_a_thousand(0))]
    duplicates: u32,
    /// Shuffle the events; a seed repeats an order
    #[arg(long, value_name = "SEED")]
    reorder: Option<Option<u64>>,
    /// Also sign with a key that the endpoint lacks, as during a rotation
    #[arg(long)]
    rotate: bool,
    /// Before each event, send it signed with the wrong key
    #[arg(long)]
    forge: bool,
    /// Before each event, send it with its body changed
    #[arg(long)]
    alter: bool,
    /// Before each event, send it with an old timestamp
    #[arg(long)]
    stale: bool,
}

fn up_to_a_thousand(least: i64) -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(least..=1000)
}

pub(crate) async fn run(args: Args) -> Outcome {
    let (sender, events) = args.endpoint.open()?;
    if events.own_id.is_some() && (args.count > 1 || args.id.is_some()) {
        output::remark("note", "the body or a header holds the id, so each delivery has that one");
    }
    let mut plan = Plan::new()
        .with_concurrency(args.concurrency as usize)
        .with_copies(args.copies)
        .with_duplicates(args.duplicates);
    let variants = [
        (args.rotate, Variant::OtherKeyFirst),
        (args.forge, Variant::Forged),
        (args.alter, Variant::Altered),
        (args.stale, Variant::Stale),
    ];
    for (_, variant) in variants.into_iter().filter(|(wanted, _)| *wanted) {
        // What the scheme can't have is refused before anything is sent.
        sender.sign(variant, &events.make(None))?;
        plan =
            if variant.is_genuine() { plan.with_rotation() } else { plan.with_impostor(variant) };
    }
    if let Some(seed) = args.reorder {
        let seed = seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        output::print(&format!("to repeat this order, use --reorder {seed}"));
        plan = plan.with_shuffle(seed);
    }

    let playlist = args.events.as_deref().map(|path| Playlist::open(path, sender.scheme()));
    let mut playlist = playlist.transpose()?;
    let length = playlist.as_ref().map_or(args.count, |playlist| playlist.length);
    let bar = if length < LONG_RUN { ProgressBar::hidden() } else { ProgressBar::new(length) };
    let progress = bar.clone();
    let sender = sender.on_attempt(move |attempt| {
        let is_last = attempt.variant().is_genuine() && attempt.retry_in().is_none();
        progress.inc(is_last.into());
        progress.suspend(|| output::print(&describe(attempt)));
    });
    bar.set_length(length.saturating_mul((args.copies + args.duplicates).into()));
    let numbered = |number, id: &String| match args.count {
        1 => id.clone(),
        _ => format!("{id}-{number}"),
    };
    let sample = |number| events.make(args.id.as_ref().map(|id| numbered(number, id)));
    let messages: Box<dyn Iterator<Item = Message>> = match &mut playlist {
        Some(playlist) => Box::new(playlist.map(|message| events.add_headers(message))),
        None => Box::new((1..=args.count).map(sample)),
    };
    let summary = sender.play(&plan, messages.take_while(|_| output::is_open())).await;
    bar.finish_and_clear();
    conclude(&summary?, playlist.map_or(Ok(args.count), Playlist::finish)?)
}

fn describe(attempt: &Attempt) -> String {
    let id = attempt.id().unwrap_or("-");
    let variant = attempt.variant();
    let number = attempt.number();
    let millis = attempt.elapsed().as_millis();
    let mut line = format!("{id}  {variant:<7}  attempt {number}  {attempt}  {millis} ms");
    let body = String::from_utf8_lossy(attempt.body().trim_ascii());
    if !attempt.is_accepted() && !body.is_empty() {
        line += &format!("  {}", &body[..body.floor_char_boundary(80)]);
    }
    if attempt.is_accepted() && !variant.is_genuine() {
        line += "  WRONGLY ACCEPTED";
    }
    if let Some(wait) = attempt.retry_in() {
        line += &format!("  retrying in {} s", wait.as_secs_f64().round());
    }
    safe(&line)
}

fn conclude(summary: &Summary, planned: u64) -> Outcome {
    let events = count(planned, "event");
    let attempts = count(summary.attempts(), "attempt");
    let mut line = format!("{} of {events} accepted, in {attempts}", summary.accepted());
    if summary.impostors() > 0 {
        let impostors = count(summary.impostors(), "impostor");
        line += &format!("; {} of {impostors} accepted", summary.impostors_accepted());
    }
    output::print(&line);
    if summary.is_success() {
        return Ok(true);
    }
    let problem = if summary.is_gone() {
        "stopped, since the endpoint answered 410 Gone".into()
    } else if summary.impostors_accepted() > 0 {
        "the endpoint accepted a request that was not genuine".into()
    } else {
        format!("the endpoint never accepted {}", count(planned - summary.accepted(), "event"))
    };
    Err(Fault::failed(problem))
}
