//! Store, answer at once, and handle in the background.
//!
//! # An event's life
//!
//! ```text
//!             accept          a worker takes it        its handler succeeds
//! arrives ──────────▶ pending ────────────────▶ running ───────────────────▶ done
//!                      ▲ ▲ ▲                     │ │ │
//!                      │ │ └─ fails or postpones ┘ │ │
//!                      │ └── redrive ── dead ◀─────┘ │ out of attempts
//!                      └─ a handler appears ── unhandled ◀─ no handler selects it
//! ```
//!
//! Each [`Subscriber`] has its own copy of the event, which lives this life on its own.

// With no database, much of the store is never used.
#![cfg_attr(
    not(any(feature = "postgres", feature = "sqlite", feature = "sqlite-unbundled")),
    allow(unused)
)]

// Describing an inbox.
mod backoff;
mod builder;
mod config;
mod gate;
mod handler;
mod order;
mod subscriber;
mod tracer;
// Running it: `accept` stores events for those whom the `roster` names, and `work` handles them.
mod accept;
mod counters;
mod quarantine;
mod recovery;
mod roster;
mod shared;
#[cfg(feature = "tenants")]
mod tenants;
mod work;
// Operating it.
mod admin;
mod alerts;
mod exported;
mod rejoining;
mod scan;
mod stored;
// Its tables, and the databases that can hold them.
#[cfg(any(feature = "postgres", feature = "sqlite", feature = "sqlite-unbundled"))]
pub mod sql;
mod store;

use std::{fmt, sync::Arc, time::Duration};

use hookwell_receiver::{
    Dedupe, Event,
    adapter::{Endpoint, Held, Intake, Quarantine},
    store::{DedupeStore, StoreError, StoreSettings, async_trait},
};
use tokio::time::timeout;

#[cfg(feature = "tenants")]
pub use self::tenants::{
    ApiKeyChange, MasterKey, MasterKeyError, RemovedTenant, Resealed, StoredTenant, StoredTenants,
    TenantPage, TenantSecrets, TenantSource,
};
pub use self::{
    admin::{
        Action, Admin, AdminError, Backfill, Backfilled, Change, Changed, ErrorGroup, ErrorKind,
        Export, Exported, Finding, FindingCode, Found, Health, Import, News, NewsPosition, Pause,
        Preview, Sample, Severity, Standing, StoredSubscriber, Tailed, Unfinished, WholeEvent,
    },
    alerts::Alert,
    backoff::Backoff,
    builder::Builder,
    config::BuildError,
    exported::{ExportLine, ExportReader, ExportedEvent, ExportedSettings},
    gate::Gate,
    handler::{Handler, IntoHandler, Transactional},
    order::Order,
    store::{NeedsMigration, OpenOptions, Store},
    stored::{
        Activity, ActivityKind, Attempt, AttemptOutcome, AuditEntry, Backlog, Cursor, Ending,
        Excerpt, Filter, FoundIn, GroupKey, ParseError, Quarantined, RecordFilter, Repair,
        Snapshot, State, Stats, StoredEvent, Sweep, ValueAt, WaitingFor,
    },
    subscriber::Subscriber,
    tracer::Tracer,
    work::{AwaitedReply, Puller, Receipt, Reply, ReplySlot, Report},
};
use self::{config::Config, shared::Shared};

/// A durable queue between an endpoint and its handlers. Clones share everything.
///
/// Its limits on memory are fixed. It has 256 MiB for events that wait for their commit, commits
/// 16 MiB of large bodies at a time, and has 128 MiB for those that are being handled.
///
/// ```
/// # mod hookwell { pub use {hookwell_receiver::*, hookwell_inbox::{*, sql::*}}; }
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
pub struct Inbox {
    shared: Arc<Shared>,
}

impl Inbox {
    /// Starts describing an inbox in `store`.
    pub fn builder(store: impl Into<Store>) -> Builder {
        Builder(Config::new(store.into()))
    }

    fn new(shared: Shared) -> Self {
        Self { shared: Arc::new(shared) }
    }

    fn count_delivery(&self, source: &str) {
        self.shared.counters.add(source, ActivityKind::Delivered, 1);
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
        accept::accept(&self.shared, events.into_iter().collect(), None).await
    }

    /// Works, without background tasks, until nothing is due or `limit` has passed. It suits
    /// cron jobs and tests. A retry that is not yet due waits for the next run, and so do events
    /// behind a [`Gate`] that doesn't say when it opens.
    ///
    /// Handlers still running at the limit are cancelled, and their attempts don't count. Only
    /// an event that has failed or been cut short before, and has now had most of the run to
    /// itself, is counted as failing again.
    ///
    /// # Errors
    ///
    /// If the store fails to hand out work.
    pub async fn run_until_idle(&self, limit: Duration) -> Result<Report, StoreError> {
        let signals = self.shared.signals.limited_to(limit);
        let work = self.shared.tasks.track_future(work::until_idle(&self.shared, &signals));
        let mut work = std::pin::pin!(work);
        if let Ok(report) = timeout(limit, &mut work).await {
            return report;
        }
        signals.stop.cancel();
        signals.abort.cancel();
        work.await
    }

    /// Stops the jobs that feed the inbox, stops accepting and taking events, and gives running
    /// handlers `grace` to finish. The rest are cancelled and released, and their attempts don't
    /// count. Afterwards a SQLite file is complete without its log.
    pub async fn shutdown(&self, grace: Duration) {
        let Shared { signals, tasks, jobs, counters, store, settings, .. } = &*self.shared;
        // Jobs go first, since one whose events were refused would record a failed sweep.
        let in_turn = async {
            jobs.stop().await;
            signals.stop.cancel();
            tasks.close();
            tasks.wait().await;
        };
        let _ = timeout(grace, in_turn).await;
        signals.stop.cancel();
        tasks.close();
        signals.abort.cancel();
        tasks.wait().await;
        counters.flush().await;
        quarantine::flush(&self.shared).await;
        if let Err(error) = settings.call(store.flush()).await {
            tracing::warn!(%error, "can't empty the database's log");
        }
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// The application's name in the store.
    pub fn consumer(&self) -> &str {
        &self.shared.settings.consumer
    }

    /// Inline deduplication over the same ids, with the same consumer, lease and retention.
    pub fn dedupe(&self) -> Dedupe {
        Dedupe::with_settings(Arc::new(self.store().clone()), self.shared.settings.clone())
    }
}

#[async_trait]
impl Intake for Inbox {
    fn ids(&self) -> (&dyn DedupeStore, &StoreSettings) {
        (&self.shared.store, &self.shared.settings)
    }

    fn add_endpoint(&self, endpoint: Endpoint) {
        self.shared.endpoints.lock().insert(endpoint);
    }

    async fn commit(&self, events: Vec<Event>) -> Result<u64, StoreError> {
        let first = events.first().cloned();
        let new = self.accept(events).await?;
        if let Some(event) = first {
            self.count_delivery(event.source());
        }
        Ok(new)
    }

    fn add_quarantine(&self, quarantine: Quarantine) {
        quarantine::watch(&self.shared, quarantine);
    }

    fn hold(&self, endpoint: &Arc<str>, held: &Held, period: Duration) {
        quarantine::hold(&self.shared, endpoint, held, period);
    }

    fn count_refusal(&self, source: &str, code: &'static str, hint: Option<&'static str>) {
        self.shared.counters.add_refusal(source, code, hint);
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inbox").field(&self.shared.settings).field(&self.shared.queues).finish()
    }
}
