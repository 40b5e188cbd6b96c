//! Running a handler once per event, while its sender waits.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{
    Event,
    lease::{LeaseEnd, StoreSettings},
    store::{Claim, DedupeStore, Fence, Key, Lease, StoreError},
    timeout::within,
};

/// A dedupe store and its settings. Functions that take one also take a store, with the defaults.
///
/// ```
/// # use hookwell_receiver as hookwell;
/// # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
/// use hookwell::{Dedupe, Event, MemoryStore, RunError};
///
/// let dedupe = Dedupe::new(MemoryStore::new()).consumer("billing");
/// let event = Event::new("stripe", "evt_1", "{}");
/// let charge = || async { Ok::<_, String>("charged") };
/// assert!(matches!(dedupe.run(&event, charge()).await, Ok(Ok("charged"))));
/// assert!(matches!(dedupe.run(&event, charge()).await, Err(RunError::Duplicate)));
/// # });
/// ```
#[derive(Clone)]
pub struct Dedupe {
    /// `None` for a receiver that only verifies.
    pub(crate) store: Option<Arc<dyn DedupeStore>>,
    pub(crate) settings: StoreSettings,
    running: TaskTracker,
    draining: CancellationToken,
}

/// Why [`Dedupe::run`] has no result from the handler.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The event is already done.
    #[error("the event is already done")]
    Duplicate,
    /// An event with this id is done, but that one had another type or body.
    #[error("the event has the id of an earlier one, but another type or body")]
    LookAlike,
    /// Another run holds the event. Or this run lost its lease and was cancelled, because another
    /// took the event over or could have.
    #[error("the event is running elsewhere")]
    InFlight,
    /// The store failed, so the handler was not started.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// [`Dedupe::drain`] has been called, so the handler was not started.
    #[error("shutting down")]
    Draining,
    /// The handler panicked.
    #[error("the handler panicked")]
    Panicked,
    /// The handler was cancelled at its timeout.
    #[error("the handler timed out")]
    TimedOut,
}

impl Dedupe {
    /// Deduplicates in `store`, with the default settings.
    pub fn new(store: impl DedupeStore) -> Self {
        Self { store: Some(Arc::new(store)), ..Self::without_store() }
    }

    /// Deduplicates in a store that is shared, such as an inbox's, with that one's settings.
    pub fn with_settings(store: Arc<dyn DedupeStore>, settings: StoreSettings) -> Self {
        Self { store: Some(store), settings, ..Self::without_store() }
    }

    pub(crate) fn without_store() -> Self {
        let (running, draining) = (TaskTracker::new(), CancellationToken::new());
        Self { store: None, settings: StoreSettings::default(), running, draining }
    }

    /// Names the application, so that two that share a store each get every event.
    /// The default is `default`.
    #[must_use]
    pub fn consumer(mut self, name: impl Into<Arc<str>>) -> Self {
        self.settings.consumer = name.into();
        self
    }

    /// Sets how long a dead process keeps others from an event. The default is 30 s. A handler is
    /// cancelled if the store confirms no renewal of its lease for this long.
    #[must_use]
    pub fn lease(mut self, duration: Duration) -> Self {
        self.settings.lease = duration;
        self
    }

    /// Sets how long a finished event's id is kept. The default is 35 days.
    #[must_use]
    pub fn retention(mut self, duration: Duration) -> Self {
        self.settings.retention = duration;
        self
    }

    /// Sets when a handler is cancelled. The default is 5 minutes.
    #[must_use]
    pub fn handler_timeout(mut self, duration: Duration) -> Self {
        self.settings.handler_timeout = duration;
        self
    }

    /// Sets how long to wait for the store. The default is 5 s.
    #[must_use]
    pub fn store_timeout(mut self, duration: Duration) -> Self {
        self.settings.store_timeout = duration;
        self
    }

    /// The application's name.
    pub fn consumer_name(&self) -> &str {
        &self.settings.consumer
    }

    /// How long a finished event's id is kept.
    pub fn retention_period(&self) -> Duration {
        self.settings.retention
    }

    /// Claims the event and runs `handler`. `Ok` completes the claim, and all else releases it.
    ///
    /// The lease is renewed from this same task, so `handler` must not block its thread for that
    /// long. If this future is dropped, the claim lasts until its lease runs out.
    ///
    /// # Errors
    ///
    /// If the handler was not started, or didn't reach its end.
    pub async fn run<T, E>(
        &self,
        event: &Event,
        handler: impl Future<Output = Result<T, E>>,
    ) -> Result<Result<T, E>, RunError> {
        self.run_pinned(event, Box::pin(handler)).await
    }

    /// [`run`](Self::run), for a handler that is boxed already.
    pub(crate) async fn run_pinned<T, E>(
        &self,
        event: &Event,
        handler: impl Future<Output = Result<T, E>> + Unpin,
    ) -> Result<Result<T, E>, RunError> {
        // The run is counted first, so that `drain` waits for every run that passes the next line.
        let _running = self.running.token();
        if self.is_draining() {
            return Err(RunError::Draining);
        }
        // The timeout owns the handler, so a cancelled one has dropped its locks before the release.
        let handler = AssertUnwindSafe(handler).catch_unwind();
        let guarded = async {
            match within(self.settings.handler_timeout, handler).await {
                Ok(Ok(result)) => Ok(result),
                Ok(Err(_)) => Err(RunError::Panicked),
                Err(_) => Err(RunError::TimedOut),
            }
        };
        let Some(store) = self.store.as_ref().filter(|_| event.has_given_id()) else {
            return guarded.await;
        };

        let lease = Lease::new(Key::of(&self.settings.consumer, event), self.settings.lease)
            .with_retention(self.settings.retention)
            .with_fingerprint(event.fingerprint());
        let asked_at = Instant::now();
        match self.settings.call(store.claim(&lease)).await? {
            Claim::Yours => {}
            Claim::InFlight => return Err(RunError::InFlight),
            Claim::Done => return Err(RunError::Duplicate),
            Claim::LookAlike => return Err(RunError::LookAlike),
        }
        // Boxed when first polled, which is only once the handler waits.
        let lease_end =
            async { Box::pin(self.settings.keep_lease(|| store.renew(&lease), asked_at)).await };
        let result = tokio::select! {
            // A handler that has finished is recorded, even if its lease has run out.
            biased;
            result = guarded => result,
            end = lease_end => match end {
                LeaseEnd::TakenOver => {
                    tracing::warn!("another run took the event over, so this one was cancelled");
                    return Err(RunError::InFlight);
                }
                LeaseEnd::RanOut => {
                    tracing::warn!("the lease couldn't be renewed in time, so the run was cancelled");
                    Err(RunError::InFlight)
                }
            }
        };
        if let Ok(Ok(_)) = result {
            self.complete(store, &lease).await;
        } else if let Err(error) = self.settings.call(store.release(&lease)).await {
            tracing::warn!(%error, "can't release the claim; it ends with its lease");
        }
        result
    }

    /// Records the event as done. If the store fails, a task keeps trying and the caller still
    /// reports success, since an error would make the sender repeat finished work.
    async fn complete(&self, store: &Arc<dyn DedupeStore>, lease: &Lease) {
        let report = |result| match result {
            Ok(Fence::Held) => {}
            Ok(Fence::Lost) => tracing::warn!("the handler finished after its lease had ended"),
            Err(error) => tracing::error!(%error, "the event is done, but a duplicate would run"),
        };
        match self.settings.call(store.complete(lease)).await {
            Err(error) if error.is_transient() => {
                let lease = lease.clone();
                let (Self { settings, draining, .. }, store) = (self.clone(), store.clone());
                let retries = async move {
                    let give_up = draining.cancelled().then(|()| sleep(settings.store_timeout));
                    report(settings.persist(|| store.complete(&lease), give_up).await);
                };
                self.running.spawn(retries.in_current_span());
            }
            answered => report(answered),
        }
    }

    /// Starts no more handlers, and waits for those that run and for their completions.
    pub async fn drain(&self) {
        self.running.close();
        self.draining.cancel();
        self.running.wait().await;
        if let Some(store) = &self.store
            && let Err(error) = self.settings.call(store.flush()).await
        {
            tracing::warn!(%error, "can't empty the store's log");
        }
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.running.is_closed()
    }
}

impl<S: DedupeStore> From<S> for Dedupe {
    fn from(store: S) -> Self {
        Self::new(store)
    }
}

impl fmt::Debug for Dedupe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dedupe").field("settings", &self.settings).finish_non_exhaustive()
    }
}
