//! How an attempt ends.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use super::Lease;
use crate::{Event, inbox::State};

/// What becomes of an event at the end of its lease.
#[derive(Debug, Clone)]
pub struct Settlement {
    lease: Lease,
    state: State,
    delay: Duration,
    error: Option<String>,
    counts: bool,
    sets_aside: bool,
}

impl Settlement {
    /// Moves the event to `state`, which is not `Running`. The attempt counts.
    pub fn new(lease: Lease, state: State) -> Self {
        Self { lease, state, delay: Duration::ZERO, error: None, counts: true, sets_aside: false }
    }

    /// Sets the [delay](Self::delay).
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sets the error to record.
    #[must_use]
    pub fn with_error(self, error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..self }
    }

    /// Sets whether the attempt counts.
    #[must_use]
    pub fn with_counts(self, counts: bool) -> Self {
        Self { counts, ..self }
    }

    /// Sets whether the event gives up its ordering key.
    #[must_use]
    pub fn with_sets_aside(self, sets_aside: bool) -> Self {
        Self { sets_aside, ..self }
    }

    /// The lease that ends.
    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// The event's next state.
    pub fn state(&self) -> State {
        self.state
    }

    /// For `Pending`, the time until the next attempt. For `Done`, how long the body is kept.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// The error to record. Without one, the last error stays.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// Whether the attempt counts. If not, the store takes back what it counted when it leased.
    pub fn counts(&self) -> bool {
        self.counts
    }

    /// Whether the event gives up its ordering key, to be retried on its own.
    pub fn sets_aside(&self) -> bool {
        self.sets_aside
    }
}

/// Lets a store finish a running event inside a handler's own transaction.
#[derive(Debug)]
pub struct Completion {
    settlement: Settlement,
    committed: AtomicBool,
}

impl Completion {
    pub(crate) fn new(settlement: Settlement) -> Self {
        Self { settlement, committed: AtomicBool::new(false) }
    }

    /// The completion of an event that an inbox is running.
    pub fn of<T>(event: &Event<T>) -> Option<std::sync::Arc<Self>> {
        event.completion().cloned()
    }

    /// What to write.
    pub fn settlement(&self) -> &Settlement {
        &self.settlement
    }

    /// Tells the inbox that the settlement has been committed.
    pub fn confirm(&self) {
        self.committed.store(true, Ordering::Release);
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.committed.load(Ordering::Acquire)
    }
}
