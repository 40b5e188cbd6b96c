//! An application that notes what it handles.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use hookwell_receiver::{Dedupe, Event, Inbox, MemoryStore};
use hookwell_reconcile::{Error, Feed, Reconciler};
use hookwell_sqlx::SqliteStore;
use tempfile::TempDir;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_mins(1);
pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

pub(crate) fn ago(duration: Duration) -> SystemTime {
    SystemTime::now() - duration
}

pub(crate) async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(2 * MINUTE, wait).await.expect(what);
}

/// A list that clones share.
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Log<T> {
    pub(crate) fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn callback(&self) -> impl Fn(&T) + Send + Sync + use<T> {
        let log = self.clone();
        move |item| log.push(item.clone())
    }
}

#[derive(Clone, Default)]
pub(crate) struct App {
    pub(crate) store: MemoryStore,
    pub(crate) handled: Log<Event>,
    pub(crate) alerts: Log<Error>,
}

impl App {
    /// A poll-only reconciler, as a process that has just started would make it.
    pub(crate) fn reconciler(&self, feed: impl Feed) -> Reconciler {
        self.reconciler_with(feed, Dedupe::new(self.store.clone()))
    }

    pub(crate) fn reconciler_with(&self, feed: impl Feed, dedupe: Dedupe) -> Reconciler {
        let handled = self.handled.clone();
        let handler = move |event: Event| {
            handled.push(event);
            async { Ok(()) }
        };
        Reconciler::inline_with(feed, dedupe, self.store.clone(), handler)
            .poll_only()
            .on_failure(self.alerts.callback())
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.handled.all().iter().map(|event| event.id().to_owned()).collect()
    }

    /// A SQLite inbox with the same handler, and no workers.
    pub(crate) async fn inbox(&self) -> (Inbox, TempDir) {
        let dir = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(dir.path().join("db").to_str().unwrap()).await.unwrap();
        let builder = Inbox::builder(store).store_timeout(MINUTE);
        let handler = |event: Event, handled: Log<Event>| async move {
            handled.push(event);
            Ok(())
        };
        (builder.on_with_state("*", self.handled.clone(), handler).build(), dir)
    }
}
