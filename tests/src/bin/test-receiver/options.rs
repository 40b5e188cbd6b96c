//! The command line, and what is wrong with it.

use std::{
    net::SocketAddr,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Context;
use clap::{CommandFactory, Parser, ValueEnum, error::ErrorKind};
use hookwell::{Keys, Scheme, Verifier, providers, reconcile::ListApi};
use hookwell_tests::serve::Framework;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Mode {
    /// Reads the body and answers 200, without hookwell.
    Bare,
    /// Verifies, and runs the handler for every copy.
    Verify,
    /// Runs the handler once per event, while the sender waits.
    Inline,
    /// Stores, answers, and runs the handler afterwards.
    Inbox,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StoreKind {
    Memory,
    Sql,
    Redis,
}

/// A webhook receiver for end-to-end, crash and load tests. It serves /hook until SIGTERM.
///
/// A JSON body may ask the handler for `"test": {"sleep_ms": N, "fail_first": N, "panic_first": N}`.
/// With `"only": "NAME"` in it, that applies to one subscriber.
/// Whatever is not set here keeps hookwell's default. RUST_LOG chooses what is logged.
#[derive(Parser)]
#[command(name = "test-receiver")]
pub(crate) struct Options {
    #[arg(long, ignore_case = true, default_value = "axum")]
    pub(crate) framework: Framework,
    #[arg(long, ignore_case = true, default_value = "inline")]
    pub(crate) mode: Mode,
    /// memory, sqlite://PATH, postgres://…, redis://… or redis+cluster://…
    #[arg(long, default_value = "memory")]
    pub(crate) store: String,
    /// A preset's name
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// A secret or a public key; repeat it for several. Not needed if the provider publishes its keys
    #[arg(long, value_name = "TEXT", num_args = 1..)]
    secret: Vec<String>,
    /// One of the preset's settings; repeat it for several
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// The public URL, for providers that sign it
    #[arg(long, value_name = "PUBLIC_URL")]
    url: Option<String>,
    /// The endpoint id, for v2a signatures
    #[arg(long, value_name = "ID")]
    endpoint_id: Option<String>,
    /// The token of Meta's handshake
    #[arg(long, value_name = "TEXT")]
    verify_token: Option<String>,
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    pub(crate) listen: SocketAddr,
    /// The application's name in the store
    #[arg(long, value_name = "NAME")]
    pub(crate) consumer: Option<String>,
    /// Where the handler notes its runs; without it, the handler does nothing
    #[arg(long, value_name = "FILE")]
    pub(crate) effects: Option<PathBuf>,
    /// Also record each event in the table `effects`, and add the body's `amount` to its `account`
    /// in the table `balances`, in the inbox's own transaction
    #[arg(long)]
    pub(crate) transactional: bool,
    /// Subscribers that each get every event, in place of the inbox's one handler
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub(crate) subscribers: Vec<String>,
    /// One more subscriber, which is never transactional
    #[arg(long, value_name = "NAME", requires = "transactional")]
    pub(crate) plain_subscriber: Option<String>,
    /// The only event types that an inbox's handlers select
    #[arg(long, value_name = "TYPE,…", value_delimiter = ',')]
    pub(crate) types: Vec<String>,
    /// Run an inbox's events one at a time where they have the same value at this JSON pointer
    #[arg(long, value_name = "POINTER")]
    pub(crate) order_by: Option<String>,
    /// The length of every lease, the sweeper's too
    #[arg(long = "lease-ms", value_name = "N", value_parser = millis)]
    pub(crate) lease: Option<Duration>,
    /// A fixed delay between an inbox's attempts
    #[arg(long = "retry-ms", value_name = "N", value_parser = millis)]
    pub(crate) retry: Option<Duration>,
    /// The attempts after which an event is a dead letter
    #[arg(long, value_name = "N")]
    pub(crate) max_attempts: Option<u32>,
    /// How long background handlers have to finish after SIGTERM
    #[arg(long = "grace-ms", value_name = "N", value_parser = millis, default_value = "30000")]
    pub(crate) grace: Duration,
    /// Sweep the provider's event list under this URL, with the API key `test` and no lag
    #[arg(long, value_name = "BASE_URL")]
    poll_url: Option<String>,
    /// The webhook whose delivery log is swept, for x-webhook
    #[arg(long, value_name = "ID", requires = "poll_url")]
    poll_subscription: Option<String>,
    /// The pause between sweeps
    #[arg(long = "poll-ms", value_name = "N", value_parser = millis, requires = "poll_url")]
    pub(crate) poll_interval: Option<Duration>,
    /// How far before its checkpoint a sweep starts
    #[arg(long = "poll-overlap-ms", value_name = "N", value_parser = millis, requires = "poll_url")]
    pub(crate) poll_overlap: Option<Duration>,
    /// Where the first sweep starts
    #[arg(long, value_name = "UNIX_SECONDS", value_parser = unix_time, requires = "poll_url")]
    pub(crate) poll_since: Option<SystemTime>,
}

fn millis(text: &str) -> Result<Duration, std::num::ParseIntError> {
    text.trim().parse().map(Duration::from_millis)
}

fn setting(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("there is no `=`")?;
    Ok((name.into(), value.into()))
}

fn unix_time(text: &str) -> anyhow::Result<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_secs(text.trim().parse()?)).context("out of range")
}

/// Exits with status 2.
fn refuse(problem: impl std::fmt::Display) -> ! {
    Options::command().error(ErrorKind::InvalidValue, problem).exit()
}

impl Options {
    /// Reads the command line, and exits if its flags don't go together.
    pub(crate) fn read() -> Self {
        let options = Self::parse();
        let (mode, store) = (options.mode, options.store_kind());
        if mode == Mode::Inbox && store != StoreKind::Sql {
            refuse("--mode inbox needs a --store on SQLite or Postgres");
        }
        if !options.subscribers.is_empty() && mode != Mode::Inbox {
            refuse("--subscribers needs --mode inbox");
        }
        if !options.types.is_empty() && mode != Mode::Inbox {
            refuse("--types needs --mode inbox");
        }
        if options.transactional && mode != Mode::Inbox {
            refuse("--transactional needs --mode inbox");
        }
        if options.poll_url.is_some() && matches!(mode, Mode::Bare | Mode::Verify) {
            refuse("--poll-url needs the ids of --mode inline or inbox");
        }
        options
    }

    pub(crate) fn store_kind(&self) -> StoreKind {
        match self.store.split(':').next() {
            _ if self.store == "memory" => StoreKind::Memory,
            Some("sqlite" | "postgres" | "postgresql") => StoreKind::Sql,
            Some("redis" | "redis+cluster") => StoreKind::Redis,
            _ => refuse("--store is not memory, sqlite://PATH, postgres://… or redis://…"),
        }
    }

    fn scheme(&self) -> Scheme {
        let name = self.provider.as_ref().unwrap_or_else(|| refuse("this mode needs --provider"));
        let preset = providers::by_name(name);
        let mut preset = preset.unwrap_or_else(|| refuse(format!("no such provider: {name:?}")));
        for (name, value) in &self.settings {
            preset = preset.with_setting(name, value);
        }
        preset
            .given(self.url.as_ref(), Scheme::with_url)
            .given(self.endpoint_id.as_ref(), Scheme::with_endpoint_id)
            .given(self.verify_token.as_ref(), Scheme::with_verify_token)
    }

    pub(crate) fn verifier(&self) -> Verifier {
        let scheme = self.scheme();
        let keys = match &self.secret[..] {
            [] if scheme.publishes_keys() => Keys::published(),
            [] => refuse("this mode needs --secret"),
            secrets => secrets.iter().map(Keys::new).collect(),
        };
        Verifier::new(scheme, keys)
            .unwrap_or_else(|error| refuse(format!("{}: {error}", error.code())))
    }

    pub(crate) fn feed(&self) -> Option<ListApi> {
        let (url, scheme) = (self.poll_url.as_ref()?, self.scheme());
        let feed = ListApi::named(scheme.name(), "test").unwrap_or_else(|error| refuse(error));
        let feed = (feed.with_base_url(url))
            .given(self.poll_subscription.as_ref(), ListApi::with_subscription);
        feed.check().unwrap_or_else(|error| refuse(error));
        Some(feed)
    }
}

/// Calls a setter only for a flag that was given.
pub(crate) trait Given: Sized {
    fn given<T>(self, flag: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match flag {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<S> Given for S {}
