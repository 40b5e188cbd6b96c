//! The command line of `hookwell inbox`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use hookwell::inbox::{Action, Backfill, Change, Snapshot};
use serde_json::Value;

use super::{filter::FilterArgs, forward::ForwardArgs};
use crate::fault::Fault;

pub(crate) const DATABASE: &str = "HOOKWELL_DATABASE";

const HELP: &str = "\
Flags go in any order. Listings and counts are of copies. A copy must meet all the filters, and an
action refuses a filter that it can't obey. A time is RFC 3339, a day in UTC, Unix seconds, or an
age such as 2h.

`redrive`, `retry`, `park`, `discard`, `purge` and `forward` need a filter beyond --subscriber,
--newest and --limit, and `--type '*'` means every event. A change commits a page at a time, and
the audit trail counts what an interrupted one did. At a terminal, `retry`, `purge` and
`unsubscribe` ask first, and exit 1 unless you agree.

Examples:
  export HOOKWELL_DATABASE=postgres://app@localhost/app
  hookwell inbox list --failing --newest --limit 20
  hookwell inbox show --id evt_2 --json
  hookwell inbox errors --since 2h
  hookwell inbox redrive --type invoice.paid --reason 'fixed in 1.4.2' --json
  hookwell inbox purge --where /data/email=someone@example.com --dry-run
  hookwell inbox pause --source stripe --type 'invoice.*'
  hookwell inbox resume --all-subscribers
  hookwell inbox stats
  hookwell inbox audit --limit 20
  hookwell inbox migrate
  hookwell inbox unsubscribe --subscriber receipts --dry-run
  HOOKWELL_TOKEN=… hookwell inbox --remote https://hooks.internal:8081 health";

/// What `--help` has beyond `-h`.
const DETAILS: &str = include_str!("details.md");

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{HELP}\n\n{}", DETAILS.trim_end()))]
pub(crate) struct Args {
    // A value rather than a subcommand: clap would let a flag after a subcommand silently replace
    // the same flag before it.
    /// What to do
    #[arg(ignore_case = true)]
    pub(super) action: Command,
    /// The file of import or backup; for import, - is standard input
    file: Option<PathBuf>,
    /// A postgres:// URL, a sqlite:// URL or a path. Only migrate and import create it
    #[arg(long, value_name = "URL", env = DATABASE, hide_env_values = true)]
    database: Option<String>,
    /// Work through the API of a gateway, `hookwell ui` or an application, with HOOKWELL_TOKEN
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// The application, where several share the database [default: the only one, or `default`]
    #[arg(long, value_name = "NAME")]
    pub(super) consumer: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) filters: FilterArgs,
    #[command(flatten)]
    pub(super) change: ChangeArgs,
    #[command(flatten)]
    pub(super) transfer: ExportArgs,
    #[command(flatten)]
    pub(super) forward: ForwardArgs,
}

/// Where the inbox is.
pub(super) enum Place<'a> {
    Database(&'a str),
    Remote(&'a str),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Exporting")]
pub(super) struct ExportArgs {
    /// Export every event, and the subscribers, pauses and checkpoints
    #[arg(long)]
    pub(super) all: bool,
    /// Blank the value at a JSON pointer, such as /data/email or /items/*/name; repeats
    #[arg(long, value_name = "POINTER")]
    pub(super) redact: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Changes")]
pub(super) struct ChangeArgs {
    /// Say what would change, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Don't ask before repeating finished events or giving up unfinished ones
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) reason: Option<String>,
    /// Who, for the audit trail [default: user@host]
    #[arg(long, value_name = "NAME", env = "HOOKWELL_ACTOR")]
    pub(super) actor: Option<String>,
    /// Change only the copies with these `snapshot` values from `list --json`, unless they have
    /// changed since; repeats
    #[arg(long, value_name = "SNAPSHOT", value_delimiter = ',', value_parser = snapshot)]
    pub(super) only: Vec<Snapshot>,
    /// Make unsubscribe keep the unfinished copies and the pauses
    #[arg(long)]
    pub(super) keep: bool,
}

impl ChangeArgs {
    /// Adds the fields that the request for every change has.
    pub(super) fn with(&self, mut request: Value) -> Value {
        request["dry_run"] = self.dry_run.into();
        request["reason"] = self.reason.clone().into();
        request
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Command {
    /// Count events by state, and list the pauses
    Stats,
    /// List events, and what each pending one waits for
    List,
    /// Print events with their attempts, headers and bodies, or exit 1 if none matches
    Show,
    /// Group failing and dead events by their error
    Errors,
    /// Follow arrivals and failures
    Tail,
    /// Count refused requests by source and cause
    Refusals,
    /// Count arrivals, recoveries, failures and refusals by source
    Activity,
    /// List each reconciler's last good sweep, last error and gap
    Sweeps,
    /// List the subscribers and their backlogs
    Subscribers,
    /// List the findings, and exit 1 only if the inbox is not ready
    Health,
    /// List the changes that operators have made
    Audit,
    /// Run dead and failing events now; never a finished one
    Redrive,
    /// Run finished events again, which repeats their work; needs `--state done`
    Retry,
    /// Make pending and running events dead letters
    Park,
    /// End pending, dead and unhandled events without running them
    Discard,
    /// Erase events' bodies, headers, errors and attempts for good, and keep their ids
    Purge,
    /// Send events to --to again, freshly signed, and change nothing
    Forward,
    /// Stop starting the events of a source, tenant, type or subscriber, or all events
    Pause,
    /// Lift the pauses that the filters fully cover
    Resume,
    /// Clear the gaps that sweeps have found, once you have dealt with them
    Acknowledge,
    /// Remove --subscriber, and discard its unfinished copies
    Unsubscribe,
    /// Give --subscriber the matching events that were stored before it came
    Backfill,
    /// Print each event with its body, copies and history, as one JSON line
    Export,
    /// Store the events of an exported FILE, unless their ids are known
    Import,
    /// Copy a SQLite database to FILE, while it is in use
    Backup,
    /// Bring the database's tables up to date, or create them
    Migrate,
}

impl Command {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    /// What it does to events, if it changes them.
    fn action(self) -> Option<Action> {
        self.name().parse().ok()
    }

    /// The filters that the action can obey, unless it obeys all.
    fn filters(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::Pause | Self::Resume => &["--source", "--type", "--subscriber", "--tenant"],
            Self::Refusals | Self::Activity => {
                &["--source", "--since", "--until", "--newest", "--limit"]
            }
            Self::Audit => &["--since", "--until", "--newest", "--limit"],
            Self::Sweeps | Self::Acknowledge => &["--source"],
            Self::Subscribers | Self::Unsubscribe => &["--subscriber"],
            Self::Health | Self::Import | Self::Backup | Self::Migrate => &[],
            _ => return None,
        })
    }
}

impl Args {
    /// Checks that the flags suit the action. One that doesn't is refused, since ignoring it would
    /// change or show more than was meant.
    pub(super) fn check(&self) -> Result<(), Fault> {
        let action = self.action;
        let filter = self.filters.filter();
        filter.check()?;
        let name = action.name();
        if let Some(obeyed) = action.filters()
            && let Some(flag) = self.filters.given().find(|flag| !obeyed.contains(flag))
        {
            return Err(Fault::usage(match obeyed {
                [] => format!("{name} takes no filter, so leave out {flag}"),
                _ => format!("{name} can't filter by {flag}, only by {}", obeyed.join(", ")),
            }));
        }
        let has_snapshots = !self.change.only.is_empty();
        let is_own = self.filters.named_subscriber().is_none();
        let (is_export, has_filter) =
            (action == Command::Export, self.filters.given().next().is_some());
        self.place()?;
        let mistake = if self.file.is_some() && !matches!(action, Command::Import | Command::Backup)
        {
            if is_export {
                "export writes to standard output; redirect that to the file"
            } else {
                "an argument belongs to no flag; repeat the flag for each value, and quote spaces"
            }
        } else if !is_export && (self.transfer.all || !self.transfer.redact.is_empty()) {
            "--all and --redact belong to export; elsewhere --type '*' means every event"
        } else if is_export && self.transfer.all == has_filter {
            "export needs either a filter or --all"
        } else if self.change.dry_run && matches!(action, Command::Export | Command::Backup) {
            "--dry-run belongs to the actions that change the inbox"
        } else if has_snapshots && action.action().is_none() {
            "--only belongs to redrive, retry, park, discard and purge"
        } else if self.forward.is_given() && action != Command::Forward {
            "--to belongs to forward"
        } else if action == Command::Forward && !filter.has_condition() {
            "forward needs a filter; --type '*' means every event"
        } else if self.change.keep && action != Command::Unsubscribe {
            "--keep belongs to unsubscribe"
        } else if action == Command::Unsubscribe && self.filters.subscriber.is_none() {
            "unsubscribe needs --subscriber with a subscriber's name"
        } else if action == Command::Unsubscribe && is_own && !self.change.keep {
            "without --keep this would discard every unfinished event of the inbox's own handlers"
        } else if action == Command::Backfill && self.filters.subscriber.is_none() {
            "backfill needs --subscriber, which names who gets the events"
        } else if action == Command::Backfill {
            return Ok(self.backfill().check()?);
        } else if let Some(action) = action.action() {
            return self.request().check(action).map_err(|error| match action {
                Action::Retry => Fault::usage(format!("{error} (give --state done to retry)")),
                _ => error.into(),
            });
        } else {
            return Ok(());
        };
        Err(Fault::usage(mistake))
    }

    /// The change that the flags describe.
    pub(super) fn request(&self) -> Change {
        let mut change = Change::new(&self.filters.filter());
        change.dry_run = self.change.dry_run;
        change.reason = self.change.reason.clone();
        change.all_subscribers = self.filters.all_subscribers;
        change.only = Some(self.change.only.clone()).filter(|only| !only.is_empty());
        change
    }

    pub(super) fn backfill(&self) -> Backfill {
        let mut events = self.filters.clone();
        let subscriber = events.subscriber.take().unwrap_or_default();
        let mut backfill = Backfill::new(subscriber, &events.filter());
        backfill.dry_run = self.change.dry_run;
        backfill.reason = self.change.reason.clone();
        backfill
    }

    /// `--remote` wins over the variable for the database, but not over its flag.
    pub(super) fn place(&self) -> Result<Place<'_>, Fault> {
        match (&self.remote, &self.database) {
            (Some(url), database)
                if database.is_none() || *database == std::env::var(DATABASE).ok() =>
            {
                Ok(Place::Remote(url))
            }
            (Some(_), _) => Err(Fault::usage("--remote can't be used with --database")),
            (None, Some(url)) => Ok(Place::Database(url)),
            (None, None) => {
                Err(Fault::usage(format!("missing --database <URL>, {DATABASE} or --remote <URL>")))
            }
        }
    }

    /// For the actions that work on the database as a whole.
    pub(super) fn database(&self) -> Result<&str, Fault> {
        match self.place()? {
            Place::Database(url) => Ok(url),
            Place::Remote(_) => Err(Fault::usage(format!(
                "{} works on the database itself, so it needs --database in place of --remote",
                self.action.name()
            ))),
        }
    }

    pub(super) fn file(&self) -> Result<&Path, Fault> {
        self.file
            .as_deref()
            .ok_or_else(|| Fault::usage(format!("{} needs a file", self.action.name())))
    }
}

fn snapshot(text: &str) -> Result<Snapshot, &'static str> {
    text.trim().parse().map_err(|_| "wanted an event's `snapshot`, as `list --json` prints it")
}
