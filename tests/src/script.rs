//! The handler of `test-receiver`, which notes each run in a file and does what the body asks.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Arc,
    time::Duration,
};

use hookwell::{
    Event, Failure, Raw, Subscriber,
    inbox::{Builder, IntoHandler},
};
use http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{
    bait::{self, Bait},
    serve::Route,
};

/// The handler. The default one has no file, and does nothing.
#[derive(Debug, Clone, Default)]
pub struct Script(Option<Arc<Effects>>);

#[derive(Debug)]
struct Effects {
    file: File,
    replica: String,
    /// This process's runs of each id that asks to fail or to panic, for each subscriber.
    runs: Mutex<HashMap<String, u64>>,
}

#[derive(Deserialize)]
struct Body {
    test: Asks,
}

/// What a body's member `test` asks of a handler.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Asks {
    /// The one subscriber that the rest applies to.
    only: Option<String>,
    sleep_ms: u64,
    bait: Option<Bait>,
    /// How many runs fail.
    pub fail_first: u64,
    /// How many runs panic.
    pub panic_first: u64,
}

impl Asks {
    /// What `body` asks of this subscriber.
    pub fn of(body: &[u8], subscriber: Option<&str>) -> Self {
        (serde_json::from_slice::<Body>(body).ok().map(|body| body.test))
            .filter(|asks| asks.only.is_none() || asks.only.as_deref() == subscriber)
            .unwrap_or_default()
    }

    /// Takes the time that is asked for. Returns whether the run may succeed, as far as a bait goes.
    pub async fn linger(&self, replica: &str) -> bool {
        if self.sleep_ms > 0 {
            tokio::time::sleep(Duration::from_millis(self.sleep_ms)).await;
        }
        match &self.bait {
            Some(bait) => bait.take(replica).await,
            None => true,
        }
    }
}

impl Script {
    /// A handler that appends to `effects`, as other processes may too.
    pub fn new(effects: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(effects)?;
        let replica = std::env::var(bait::REPLICA).unwrap_or_default();
        Ok(Self(Some(Arc::new(Effects { file, replica, runs: Mutex::default() }))))
    }

    /// Handles one event.
    pub async fn run(self, event: Event) -> Result<(), Failure> {
        let Some(effects) = self.0 else { return Ok(()) };
        let id = one_line(event.id());
        let name = subscriber_suffix(&event);
        let digest = const_hex::encode(Sha256::digest(event.body()));
        effects.append(format!("start {id} {digest}{name}\n"))?;

        let asks = Asks::of(event.body(), event.subscriber());
        let id = id + &name;
        let run = (asks.fail_first > 0 || asks.panic_first > 0).then(|| effects.count(&id));
        if !asks.linger(&effects.replica).await {
            return Err("the bait has not been released".into());
        }
        match run {
            Some(run) if run <= asks.panic_first => panic!("the body asked for a panic"),
            Some(run) if run <= asks.fail_first => Err("the body asked for a failure".into()),
            _ => Ok(effects.append(format!("done {id}\n"))?),
        }
    }
}

impl Effects {
    fn append(&self, line: String) -> io::Result<()> {
        (&self.file).write_all(line.as_bytes())
    }

    fn count(&self, id: &str) -> u64 {
        let mut runs = self.runs.lock();
        *runs.entry(id.to_owned()).and_modify(|runs| *runs += 1).or_insert(1)
    }
}

/// Who handles an inbox's events, and which. By default, its own handler takes them all.
#[derive(Debug, Default)]
pub struct Takers {
    /// Subscribers in place of the inbox's own handler.
    pub subscribers: Vec<String>,
    /// The only types that they select.
    pub types: Vec<String>,
}

impl Takers {
    /// Gives each of them a handler.
    pub fn register<H: IntoHandler<Raw, Failure>>(
        &self,
        mut inbox: Builder,
        handler: impl Fn() -> H,
    ) -> Builder {
        for name in &self.subscribers {
            inbox = inbox.subscriber(self.subscriber(name, &handler).takes_over());
        }
        if !self.subscribers.is_empty() {
            return inbox;
        }
        for event_type in &self.types {
            inbox = inbox.on(event_type.as_str(), handler());
        }
        if self.types.is_empty() { inbox.fallback(handler()) } else { inbox }
    }

    /// A subscriber that selects the same types.
    pub fn subscriber<H: IntoHandler<Raw, Failure>>(
        &self,
        name: &str,
        handler: impl Fn() -> H,
    ) -> Subscriber {
        let mut subscriber = Subscriber::new(name);
        for event_type in &self.types {
            subscriber = subscriber.on(event_type.as_str(), handler());
        }
        if self.types.is_empty() { subscriber.on("*", handler()) } else { subscriber }
    }
}

/// What ends a subscriber's lines: a space and its name.
pub(crate) fn subscriber_suffix(event: &Event) -> String {
    event.subscriber().map(|name| format!(" {name}")).unwrap_or_default()
}

/// An id from a JSON body can hold a line break.
fn one_line(id: &str) -> String {
    id.replace('\n', "\\n").replace('\r', "\\r")
}

impl Route for Script {
    async fn handle(self, event: Event) -> StatusCode {
        match self.run(event).await {
            Ok(()) => StatusCode::OK,
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
