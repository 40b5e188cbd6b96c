use std::{
    sync::{Arc, Mutex},
    time::{Duration, UNIX_EPOCH},
};

use futures_util::{FutureExt, TryStreamExt, future::BoxFuture};
use hookwell::{
    Event, Failure, Inbox, PostgresStore, SqliteStore,
    inbox::{Backoff, Builder, Filter, Report, State, StoredEvent},
};
use hookwell_tests::{
    servers::fresh_postgres,
    wait::{PATIENCE, until},
};
use sqlx::Executor;
use tempfile::TempDir;

pub(crate) struct Database {
    pub(crate) url: String,
    folder: Option<TempDir>,
}

impl Database {
    pub(crate) fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: folder.path().join("inbox.db").display().to_string(), folder: Some(folder) }
    }

    pub(crate) async fn postgres() -> Self {
        Self { url: fresh_postgres().await, folder: None }
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.folder.is_some()
    }

    pub(crate) async fn execute(&self, sql: &'static str) {
        match self.is_sqlite() {
            true => {
                _ = SqliteStore::open(&self.url).await.unwrap().pool().execute(sql).await.unwrap()
            }
            false => drop(
                PostgresStore::open(&self.url).await.unwrap().pool().execute(sql).await.unwrap(),
            ),
        }
    }

    /// An inbox with connections of its own, as another process would have.
    pub(crate) async fn replica(&self) -> Builder {
        quick(match self.is_sqlite() {
            true => Inbox::builder(SqliteStore::open(&self.url).await.unwrap()),
            false => Inbox::builder(PostgresStore::open(&self.url).await.unwrap()),
        })
    }
}

/// Retries at once, and forgives a slow machine.
pub(crate) fn quick(builder: Builder) -> Builder {
    let builder = builder.backoff(Backoff::fixed(Duration::ZERO));
    builder.poll_interval(Duration::from_millis(20)).store_timeout(PATIENCE)
}

pub(crate) fn event(id: &str, event_type: &str) -> Event {
    Event::new("shop", id, "{}").with_event_type(event_type)
}

/// An event of a provider that delivers in order, created at `second`.
pub(crate) fn ordered(second: u64) -> Event {
    let created_at = UNIX_EPOCH + Duration::from_secs(second);
    event(&second.to_string(), "step").with_created_at(created_at).with_in_order_delivery(true)
}

pub(crate) async fn idle(inbox: &Inbox) -> Report {
    let report = inbox.run_until_idle(PATIENCE).await.unwrap();
    assert!(report.is_idle());
    report
}

pub(crate) async fn stored(inbox: &Inbox, id: &str) -> StoredEvent {
    inbox.read(&Filter::new().with_id(id)).try_next().await.unwrap().unwrap()
}

pub(crate) async fn count(inbox: &Inbox, state: State) -> u64 {
    inbox.stats(&Filter::new()).await.unwrap().count(state)
}

pub(crate) async fn until_count(inbox: &Inbox, state: State, wanted: u64) {
    until(&format!("{wanted} {state}"), async || count(inbox, state).await == wanted).await;
}

/// What handlers have seen, in order.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn sorted(&self) -> Vec<String> {
        let mut lines = self.lines();
        lines.sort();
        lines
    }

    /// A handler that logs `prefix` and the id, and fails where `fails` says.
    pub(crate) fn failing(
        &self,
        prefix: &'static str,
        fails: fn(&Event) -> bool,
    ) -> impl Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + use<> {
        let log = self.clone();
        move |event| {
            log.push(format!("{prefix}{}", event.id()));
            std::future::ready(if fails(&event) { Err("it broke".into()) } else { Ok(()) }).boxed()
        }
    }

    pub(crate) fn handler(
        &self,
        prefix: &'static str,
    ) -> impl Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + use<> {
        self.failing(prefix, |_| false)
    }
}
