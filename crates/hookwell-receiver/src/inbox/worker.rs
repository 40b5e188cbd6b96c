//! The loop that takes events and starts their attempts.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    Shared, State,
    attempt::{self, Outcome},
    builder::Config,
};
use crate::store::{StoreError, Take};

/// How often to look for unhandled events, and to try a store that has failed.
const SLOW_POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct Signals {
    /// Take no more events.
    pub(super) stop: CancellationToken,
    /// Cancel the handlers and release their events.
    pub(super) abort: CancellationToken,
}

impl Signals {
    pub(super) fn child(&self) -> Self {
        Self { stop: self.stop.child_token(), abort: self.abort.child_token() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    Idle,
    Stopped,
}

/// What [`Inbox::run_until_idle`](super::Inbox::run_until_idle) did, counted in attempts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    outcomes: [u64; Outcome::COUNT],
    idle: bool,
}

impl Report {
    /// Events handled.
    pub fn done(&self) -> u64 {
        self.outcomes[Outcome::Done as usize]
    }

    /// Failures that will be retried.
    pub fn failed(&self) -> u64 {
        self.outcomes[Outcome::Failed as usize]
    }

    /// New dead letters.
    pub fn dead(&self) -> u64 {
        self.outcomes[Outcome::Dead as usize]
    }

    /// Events that no handler selected.
    pub fn unhandled(&self) -> u64 {
        self.outcomes[Outcome::Unhandled as usize]
    }

    /// Attempts that were cut short, or whose result could not be recorded.
    pub fn interrupted(&self) -> u64 {
        self.outcomes[Outcome::Released as usize] + self.outcomes[Outcome::Lost as usize]
    }

    /// Whether it ran out of work, rather than out of time.
    pub fn is_idle(&self) -> bool {
        self.idle
    }
}

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    signals: &'a Signals,
    attempts: JoinSet<Outcome>,
    next_adoption: Instant,
    report: Report,
}

/// Works until told. Only [`Until::Idle`] ends at a failing store.
pub(super) async fn run(
    shared: &Arc<Shared>,
    signals: &Signals,
    until: Until,
) -> Result<Report, StoreError> {
    let (attempts, report) = Default::default();
    let mut worker = Worker { shared, signals, attempts, next_adoption: Instant::now(), report };
    let result = worker.work(until).await;
    while let Some(finished) = worker.attempts.join_next().await {
        worker.count(finished);
    }
    result.map(|()| worker.report)
}

impl Worker<'_> {
    async fn work(&mut self, until: Until) -> Result<(), StoreError> {
        let (Shared { config, wake, .. }, stop) = (&**self.shared, &self.signals.stop);
        while !stop.is_cancelled() {
            let was_empty = self.attempts.is_empty();
            let more = match self.fill().await {
                Ok(more) => more,
                Err(error) if until == Until::Idle => return Err(error),
                Err(error) => {
                    tracing::error!(%error, "can't take events");
                    stop.run_until_cancelled(sleep(SLOW_POLL)).await;
                    true
                }
            };
            if !more {
                if until == Until::Idle && was_empty && self.attempts.is_empty() {
                    self.report.idle = true;
                    break;
                }
                tokio::select! {
                    Some(finished) = self.attempts.join_next() => self.count(finished),
                    () = wake.notified() => {}
                    () = sleep(config.poll_interval) => {}
                    () = stop.cancelled() => {}
                }
            }
            // Attempts that shared a commit end together, and should share the next take.
            tokio::task::yield_now().await;
            while let Some(finished) = self.attempts.try_join_next() {
                self.count(finished);
            }
        }
        Ok(())
    }

    /// Starts attempts in the free slots, and says whether to ask again at once.
    async fn fill(&mut self) -> Result<bool, StoreError> {
        let free = self.shared.config.concurrency - self.attempts.len();
        if free == 0 {
            return Ok(false);
        }
        let mut more = Instant::now() >= self.next_adoption && self.adopt().await?;
        let Config { store, terms, .. } = &self.shared.config;
        let take = Take::new(terms.consumer.clone(), free, terms.lease);
        for stored in terms.call(store.take(&take)).await? {
            if stored.state() == State::Running {
                let lease = take.lease(stored.event()).with_retention(terms.retention);
                let signals = self.signals.clone();
                self.attempts.spawn(attempt::run(self.shared.clone(), signals, stored, lease));
            } else {
                more = true;
            }
        }
        Ok(more)
    }

    /// Takes up unhandled events that this process can handle, and says whether more are left.
    ///
    /// Several batches go first, so that ordered events are back in line before any runs. Not all
    /// of them: an older process may be putting them away as fast.
    async fn adopt(&mut self) -> Result<bool, StoreError> {
        let Config { store, terms, handlers, .. } = &self.shared.config;
        for _ in 0..16 {
            if terms.call(store.adopt(&terms.consumer, &handlers.selectors())).await? == 0 {
                self.next_adoption = Instant::now() + SLOW_POLL;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn count(&mut self, finished: Result<Outcome, tokio::task::JoinError>) {
        self.report.outcomes[finished.unwrap_or(Outcome::Lost) as usize] += 1;
    }
}
