//! Store, answer at once, and handle in the background.

mod attempt;
mod builder;
mod filter;
mod handlers;
mod operate;
mod policy;
mod report;
mod stored;
mod upkeep;
mod worker;

use std::{fmt, sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, Notify},
    time::timeout,
};
use tokio_util::task::TaskTracker;

pub use self::{
    builder::Builder,
    filter::Filter,
    operate::Change,
    policy::{Backoff, Order},
    report::Report,
    stored::{State, Stats, StoredEvent},
};
use self::{builder::Config, worker::Signals};
use crate::{
    Dedupe, Event,
    lease::Terms,
    store::{DedupeStore, InboxStore, StoreError},
};

/// A durable queue between an endpoint and its handlers. Clones share everything.
///
/// ```
/// # mod hookwell { pub use {hookwell_receiver::*, hookwell_sqlx::*}; }
/// use hookwell::{Event, Inbox, SqliteStore};
/// use std::time::Duration;
///
/// #[derive(serde::Deserialize)]
/// struct Invoice { cents: u64 }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let inbox = Inbox::builder(SqliteStore::open("sqlite::memory:").await?)
///     .on("invoice.paid", |invoice: Event<Invoice>| async move {
///         println!("{} cents were paid", invoice.cents);
///         Ok(())
///     })
///     .build();
///
/// // A server has an `InboxService` to accept, and calls `start` in place of `build`.
/// let event = Event::new("shop", "evt_1", r#"{"cents":500}"#).with_event_type("invoice.paid");
/// inbox.accept([event.clone(), event]).await?;
/// assert_eq!(inbox.run_until_idle(Duration::from_secs(60)).await?.done(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Inbox(Arc<Shared>);

struct Shared {
    config: Config,
    /// Tells this process's workers that there may be work. Other processes poll.
    wake: Notify,
    /// Held while an event runs that may have killed a process.
    probation: Arc<Mutex<()>>,
    signals: Signals,
    tasks: TaskTracker,
}

impl Inbox {
    /// Starts describing an inbox in `store`.
    pub fn builder(store: impl InboxStore) -> Builder {
        Builder::new(Arc::new(store))
    }

    /// Commits events that came by another way than the endpoint, and returns how many were new.
    ///
    /// Nothing is verified here, so pass only what comes from a source that you trust.
    ///
    /// # Errors
    ///
    /// If the store fails or is too slow, or the inbox is shutting down. The events may have been
    /// stored even so, and accepting them again is safe.
    pub async fn accept(&self, events: impl IntoIterator<Item = Event>) -> Result<u64, StoreError> {
        let Shared { config, wake, signals, .. } = &*self.0;
        if signals.stop.is_cancelled() {
            return Err(StoreError::transient("the inbox is shutting down"));
        }
        let events: Vec<_> = (events.into_iter())
            .map(|event| config.order_of(&event).place(&config.terms.consumer, event))
            .collect();
        if events.is_empty() {
            return Ok(0);
        }
        let new = config.terms.call(config.store.accept(events)).await?;
        if new > 0 {
            wake.notify_one();
        }
        Ok(new)
    }

    /// Works, without background tasks, until nothing is due or `limit` has passed. It suits
    /// cron jobs and tests. A retry that is not yet due waits for the next run, and handlers still
    /// running at the limit are released.
    ///
    /// # Errors
    ///
    /// If the store fails to hand out work.
    pub async fn run_until_idle(&self, limit: Duration) -> Result<Report, StoreError> {
        let signals = self.0.signals.child();
        let work = self.0.tasks.track_future(async {
            let report = worker::run(&self.0, &signals, worker::Until::Idle).await?;
            upkeep::once(&self.0, &signals).await?;
            Ok(report)
        });
        let mut work = std::pin::pin!(work);
        if let Ok(report) = timeout(limit, &mut work).await {
            return report;
        }
        signals.stop.cancel();
        signals.abort.cancel();
        work.await
    }

    /// Stops accepting and taking events, and gives running handlers `grace` to finish. The rest
    /// are cancelled and released, and their attempts don't count.
    pub async fn shutdown(&self, grace: Duration) {
        let Shared { signals, tasks, .. } = &*self.0;
        signals.stop.cancel();
        tasks.close();
        let _ = timeout(grace, tasks.wait()).await;
        signals.abort.cancel();
        tasks.wait().await;
    }

    /// The store.
    pub fn store(&self) -> Arc<dyn InboxStore> {
        self.0.config.store.clone()
    }

    /// Inline deduplication over the same ids, with the same consumer, lease and retention.
    pub fn dedupe(&self) -> Dedupe {
        let mut dedupe = Dedupe::without_store();
        dedupe.store = Some(self.store());
        dedupe.terms = self.0.config.terms.clone();
        dedupe
    }

    pub(crate) fn memory(&self) -> (&dyn DedupeStore, &Terms) {
        (&*self.0.config.store, &self.0.config.terms)
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inbox").field(&self.0.config).finish()
    }
}
