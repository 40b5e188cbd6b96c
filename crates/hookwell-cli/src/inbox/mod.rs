//! `hookwell inbox`

mod filter;
mod view;

use hookwell::{
    Inbox, PostgresStore, Selector, SqliteStore,
    inbox::{Change, Filter, State},
};
use serde_json::json;

use self::filter::FilterArgs;
use crate::{
    fault::{Fault, Outcome},
    output::{self, count, safe},
};

const EXAMPLES: &str = "\
Examples:
  export HOOKWELL_DATABASE=postgres://app@localhost/app
  hookwell inbox stats
  hookwell inbox list --state dead --since 2h
  hookwell inbox show --id evt_123 --json
  hookwell inbox pause --type invoice.paid
  hookwell inbox retry --state dead --since 2026-03-01T09:30:00Z --dry-run
  hookwell inbox purge --where /data/email=someone@example.com";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    // A value rather than a subcommand: clap would let a flag after a subcommand silently replace
    // the same flag before it.
    #[arg(ignore_case = true)]
    action: Action,
    /// A postgres:// URL, a sqlite:// URL or a path. It is never created or migrated
    #[arg(long, value_name = "URL", env = "HOOKWELL_DATABASE", hide_env_values = true)]
    database: String,
    /// The application, where several share the database
    #[arg(long, value_name = "NAME", default_value = "default")]
    consumer: String,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Count events by state, and list the pauses
    Stats,
    /// List events, oldest first
    List,
    /// Print events with their headers and bodies
    Show,
    /// Run events again; finished ones too, unless --state says otherwise
    Retry,
    /// Erase events' bodies, headers and errors, and keep their ids
    Purge,
    /// Stop starting the events of a source or type
    Pause,
    /// Lift pauses
    Resume,
}

pub(crate) async fn run(args: Args) -> Outcome {
    let filter = args.filters.filter()?;
    match args.action {
        Action::Stats => view::stats(&args.open().await?, &filter, args.json).await,
        Action::List => view::list(&args.open().await?, &filter, args.json).await,
        Action::Show => view::show(&args.open().await?, &filter, args.json).await,
        Action::Retry | Action::Purge if filter == Filter::new() => {
            Err(Fault::usage("retry and purge need a filter; --type '*' means every event"))
        }
        Action::Retry => args.retry(&filter).await,
        Action::Purge => args.change("purged", args.open().await?.purge(&filter)).await,
        Action::Pause => args.pause(args.filters.selector()?).await,
        Action::Resume => args.resume(args.filters.selector()?).await,
    }
}

impl Args {
    /// No message repeats the URL, which may hold a password in any of several places.
    async fn open(&self) -> Result<Inbox, Fault> {
        let url = self.database.trim();
        let builder = match url.split_once("://").map(|(kind, _)| kind) {
            Some("postgres" | "postgresql") => {
                PostgresStore::open_existing(url).await.map(Inbox::builder)
            }
            Some("sqlite") | None => SqliteStore::open_existing(url).await.map(Inbox::builder),
            Some(_) => {
                return Err(Fault::usage("--database must be postgres://…, sqlite://… or a path"));
            }
        };
        let unopened = |error| Fault::failed(format!("can't open the database: {error}"));
        Ok(builder.map_err(unopened)?.consumer(self.consumer.as_str()).build())
    }

    async fn retry(&self, filter: &Filter) -> Outcome {
        let inbox = self.open().await?;
        if filter.states().is_empty() {
            let finished = inbox.retry(&filter.clone().with_state(State::Done)).dry_run().await?;
            if finished > 0 {
                let finished = count(finished, "finished event");
                let note =
                    format!("this repeats the work of {finished}; --state dead leaves those out");
                output::remark("note", &note);
            }
        }
        self.change("retried", inbox.retry(filter)).await
    }

    async fn change(&self, verb: &str, change: Change<'_>) -> Outcome {
        let events = if self.dry_run { change.dry_run() } else { change }.await?;
        self.report(verb, events, &count(events, "event"))
    }

    async fn pause(&self, selector: Selector) -> Outcome {
        let (inbox, what) = (self.open().await?, view::describe_pause(&selector));
        if !self.dry_run {
            inbox.pause(selector).await?;
        }
        self.report("paused", 1, &what)
    }

    async fn resume(&self, selector: Selector) -> Outcome {
        let inbox = self.open().await?;
        let lifted = if self.dry_run {
            let pauses = inbox.pauses().await?;
            pauses.iter().filter(|pause| covers(&selector, pause)).count() as u64
        } else {
            inbox.resume(selector.clone()).await?
        };
        for wider in inbox.pauses().await? {
            if covers(&wider, &selector) && !covers(&selector, &wider) {
                let what = view::describe_pause(&wider);
                output::remark("note", &format!("a wider pause is still in force, on {what}"));
            }
        }
        self.report("lifted", lifted, &count(lifted, "pause"))
    }

    fn report(&self, verb: &str, number: u64, what: &str) -> Outcome {
        match (self.json, self.dry_run) {
            (true, dry_run) => output::print_json(&json!({ "count": number, "dry_run": dry_run })),
            (false, true) => output::print(&format!("would have {verb} {}", safe(what))),
            (false, false) => output::print(&format!("{verb} {}", safe(what))),
        }
        Ok(true)
    }
}

fn covers(outer: &Selector, inner: &Selector) -> bool {
    let source = inner.source().unwrap_or_default();
    outer.source().is_none_or(|only| inner.source() == Some(only))
        && inner.types().iter().all(|pattern| outer.matches(source, Some(pattern)))
}
