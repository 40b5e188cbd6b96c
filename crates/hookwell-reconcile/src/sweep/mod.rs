//! Sweeping a provider's list for events that never arrived.

mod position;
mod run;
mod sink;
mod succession;

use std::{
    fmt,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, SystemTime},
};

use hookwell_receiver::{
    Dedupe, Event, Failure, Inbox, Payload, Selector,
    store::{CheckpointStore, DedupeStore},
};

use self::sink::Sink;
use crate::{
    Error, Feed, Report, Running, Stats,
    job::{self, Callback, Job, Signals},
    time::{self, Seconds},
};

/// Lists a provider's events from a checkpoint, and hands over those that the store lacks.
///
/// ```
/// # mod hookwell { pub use {hookwell_receiver::*, hookwell_reconcile as reconcile}; }
/// use hookwell::Inbox;
/// use hookwell::reconcile::{Reconciler, feeds};
///
/// fn recover(inbox: &Inbox, api_key: &str) {
///     Reconciler::new(feeds::stripe("https://api.stripe.com", api_key), inbox)
///         .only(["invoice.paid", "charge.refunded"])
///         .on_failure(|error| eprintln!("the sweep failed: {error}"))
///         .start();
/// }
/// ```
///
/// [`Feed`] has an example that sweeps once.
#[must_use = "a reconciler does nothing until `start` or `run_once`"]
pub struct Reconciler {
    job: Job,
    feed: Box<dyn Feed>,
    sink: Sink,
    types: Selector,
    lag: Duration,
    overlap: Duration,
    since: Option<Seconds>,
    has_rewound: AtomicBool,
    on_progress: Option<Callback<Report>>,
}

impl Reconciler {
    /// Sweeps `feed` into `inbox`, a page to a commit, and keeps the checkpoint in its store.
    pub fn new(feed: impl Feed, inbox: &Inbox) -> Self {
        Self::of(feed, inbox.dedupe(), inbox.store(), Sink::Inbox(inbox.clone()))
    }

    /// Sweeps `feed` into `handler`, one event at a time, each under an inline claim in `store`.
    ///
    /// An event that fails, or doesn't fit `T`, holds the checkpoint. The others go on, and each
    /// sweep tries it again.
    pub fn inline<T, F>(
        feed: impl Feed,
        store: impl DedupeStore + CheckpointStore + Clone,
        handler: impl Fn(Event<T>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Payload,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::inline_with(feed, Dedupe::new(store.clone()), store, handler)
    }

    /// Like [`inline`](Self::inline), with the consumer, retention and other settings of the
    /// [`Dedupe`] that the webhooks use.
    pub fn inline_with<T, F>(
        feed: impl Feed,
        dedupe: Dedupe,
        checkpoints: impl CheckpointStore,
        handler: impl Fn(Event<T>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Payload,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::of(feed, dedupe, Arc::new(checkpoints), Sink::inline(handler))
    }

    fn of(feed: impl Feed, dedupe: Dedupe, store: Arc<dyn CheckpointStore>, sink: Sink) -> Self {
        Self {
            job: Job::new("poll", feed.source(), dedupe, store, Duration::from_mins(1)),
            feed: Box::new(feed),
            sink,
            types: Selector::any(),
            lag: Duration::from_mins(1),
            overlap: Duration::from_mins(5),
            since: None,
            has_rewound: AtomicBool::new(false),
            on_progress: None,
        }
    }

    /// Names the source, if the webhooks' isn't the provider's name. Two accounts that differ
    /// only in their API key need a source each, or they would share a checkpoint.
    pub fn source(mut self, name: impl Into<Arc<str>>) -> Self {
        self.job.source = name.into();
        self
    }

    /// Takes only these types, as the endpoint is subscribed to: `"a.b"`, `["a.b", "c.*"]`.
    /// Each filter has its own checkpoint.
    pub fn only(self, types: impl Into<Selector>) -> Self {
        Self { types: types.into(), ..self }
    }

    /// Sets the pause between sweeps. The default is a minute.
    pub fn interval(mut self, pause: Duration) -> Self {
        self.job.interval = pause;
        self
    }

    /// Sets how long new events are left to their webhooks. The default is a minute.
    pub fn lag(self, lag: Duration) -> Self {
        Self { lag, ..self }
    }

    /// Says that there are no webhooks to wait for, so that there is no lag.
    pub fn poll_only(self) -> Self {
        self.lag(Duration::ZERO)
    }

    /// Sets how far before the checkpoint a sweep starts, for events that are listed some time
    /// after their creation. The default is 5 minutes.
    pub fn overlap(self, overlap: Duration) -> Self {
        Self { overlap, ..self }
    }

    /// Sets how long a dead process keeps other replicas from sweeping. The default is 30 s.
    pub fn lease(mut self, duration: Duration) -> Self {
        self.job.lease = duration;
        self
    }

    /// Backfills from `time`, even past the id retention, where a handled event can run again.
    ///
    /// Each new value starts one backfill. A restart with the same value resumes it, or does
    /// nothing more if it has finished. So give a fixed time, and not one worked out from now.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time::seconds(time)), has_rewound: AtomicBool::new(false), ..self }
    }

    /// Calls `callback` after each page, with the sweep's figures so far. It must not block.
    pub fn on_progress(self, callback: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Box::new(callback)), ..self }
    }

    /// Calls `callback` when a sweep fails, has events that fail, or leaves a range out.
    /// It must not block.
    pub fn on_failure(mut self, callback: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.job.on_failure = Some(Box::new(callback));
        self
    }

    /// Sweeps once, as a cron job does. Events that fail in a handler are in the report.
    ///
    /// # Errors
    ///
    /// If the sweep didn't reach the end of the list. What it had stored stays stored, and the
    /// next sweep finds the rest.
    pub async fn run_once(&self) -> Result<Report, Error> {
        job::sweep(self, &Signals::default()).await
    }

    /// What [`run_once`](Self::run_once) has done so far.
    pub fn stats(&self) -> Stats {
        self.job.stats()
    }

    /// Sweeps now and then on the interval, until [`Running::shutdown`].
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn start(self) -> Running {
        Running::spawn(self)
    }
}

impl fmt::Debug for Reconciler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconciler")
            .field("job", &self.job)
            .field("types", &self.types.types())
            .field("lag", &self.lag)
            .field("overlap", &self.overlap)
            .field("since", &self.since)
            .finish_non_exhaustive()
    }
}
