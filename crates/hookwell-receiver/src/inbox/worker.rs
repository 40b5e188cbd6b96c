//! The loop that takes events and starts their attempts.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{join_all, try_join_all},
};
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    Report, Shared, State, StoredEvent,
    attempt::{self, Outcome},
    builder::Config,
};
use crate::store::{Lease, Settlement, StoreError, Take};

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

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    signals: &'a Signals,
    until: Until,
    attempts: JoinSet<Outcome>,
    leases: HashMap<Id, Lease>,
    next_adoption: Instant,
    last_take: Instant,
    largest_take: usize,
    report: Report,
}

/// Works until told. Only [`Until::Idle`] ends at a failing store.
pub(super) async fn run(
    shared: &Arc<Shared>,
    signals: &Signals,
    until: Until,
) -> Result<Report, StoreError> {
    let mut worker = Worker {
        shared,
        signals,
        until,
        attempts: JoinSet::new(),
        leases: HashMap::new(),
        next_adoption: Instant::now(),
        last_take: Instant::now(),
        largest_take: usize::MAX,
        report: Report::default(),
    };
    let result = worker.work().await;
    while let Some(finished) = worker.attempts.join_next_with_id().await {
        worker.count(finished);
    }
    result.map(|()| worker.report)
}

impl Worker<'_> {
    async fn work(&mut self) -> Result<(), StoreError> {
        let (Shared { config, wake, .. }, stop) = (&**self.shared, &self.signals.stop);
        while !stop.is_cancelled() {
            let was_empty = self.attempts.is_empty();
            let more = match self.fill().await {
                Ok(more) => more,
                Err(error) if self.until == Until::Idle => return Err(error),
                Err(error) => {
                    tracing::error!(%error, "can't take events");
                    stop.run_until_cancelled(sleep(SLOW_POLL)).await;
                    true
                }
            };
            if !more {
                if self.until == Until::Idle && was_empty && self.attempts.is_empty() {
                    self.report.idle = true;
                    break;
                }
                tokio::select! {
                    Some(finished) = self.attempts.join_next_with_id() => self.count(finished),
                    () = wake.notified() => {}
                    () = sleep(config.poll_interval) => {}
                    () = stop.cancelled() => {}
                }
            }
            self.count_finished().await;
        }
        Ok(())
    }

    /// Attempts that shared a commit end one after another, and should share the next take too.
    async fn count_finished(&mut self) {
        loop {
            let running = self.attempts.len();
            tokio::task::yield_now().await;
            while let Some(finished) = self.attempts.try_join_next_with_id() {
                self.count(finished);
            }
            if self.attempts.len() == running {
                return;
            }
        }
    }

    /// Starts attempts in the free slots, and says whether to ask again at once.
    async fn fill(&mut self) -> Result<bool, StoreError> {
        let Config { store, terms, concurrency, .. } = &self.shared.config;
        let free = concurrency - self.attempts.len();
        if free == 0 {
            return Ok(false);
        }
        let more = Instant::now() >= self.next_adoption && self.adopt().await?;
        self.secure_leases().await?;
        let limit = free.min(self.largest_take);
        let take = Take::new(terms.consumer.clone(), limit, terms.lease);
        // A take may fail for the size of its bodies, so the next starts small.
        let taken = terms.call(store.take(&take)).await.inspect_err(|_| self.largest_take = 1)?;
        (self.largest_take, self.last_take) = (self.largest_take.saturating_mul(2), Instant::now());

        let held_back = limit < free && taken.len() == limit;
        let (running, put_away) = taken.into_iter().partition(|it| it.state() == State::Running);
        self.start(&take, running).await;
        Ok(more || held_back || !Vec::is_empty(&put_away))
    }

    /// After an outage or a pause our own leases may have run out, and a take would start a second
    /// copy of what is running here, or has finished and is not yet recorded.
    async fn secure_leases(&self) -> Result<(), StoreError> {
        let Config { store, terms, .. } = &self.shared.config;
        if self.last_take.elapsed() >= terms.renewal_period() {
            let _ =
                try_join_all(self.leases.values().map(|it| terms.call(store.renew(it)))).await?;
        }
        Ok(())
    }

    async fn start(&mut self, take: &Take, events: Vec<StoredEvent>) {
        let (Config { store, terms, .. }, probation) =
            (&self.shared.config, &self.shared.probation);
        let (mut starting, mut waiting) = (Vec::new(), Vec::new());
        for stored in events {
            let lease = take.lease(stored.event()).with_retention(terms.retention);
            match may_kill_its_process(&stored)
                .then(|| probation.clone().try_lock_owned())
                .transpose()
            {
                Ok(turn) => starting.push((stored, lease, turn)),
                Err(_) => waiting.push(Settlement::new(lease, State::Pending).with_counts(false)),
            }
        }
        // First, while the process is sure to live. One that fails only waits out its lease.
        let _ = join_all(waiting.iter().map(|it| terms.call(store.settle(it)))).await;
        for (stored, lease, turn) in starting {
            let run =
                attempt::run(self.shared.clone(), self.signals.clone(), stored, lease.clone());
            let task = self.attempts.spawn(run.inspect(|_| drop(turn)));
            self.leases.insert(task.id(), lease);
        }
    }

    /// Takes up some unhandled events that this process can handle, and says whether there were any.
    async fn adopt(&mut self) -> Result<bool, StoreError> {
        let Config { store, terms, handlers, .. } = &self.shared.config;
        let any = match terms.call(store.adopt(&terms.scope(), &handlers.selectors())).await {
            Ok(adopted) => adopted > 0,
            Err(error) if self.until == Until::Idle => return Err(error),
            // It may be the size of that backlog, which is no reason to leave other events waiting.
            Err(error) => {
                tracing::error!(%error, "can't take up unhandled events");
                false
            }
        };
        if !any {
            self.next_adoption = Instant::now() + SLOW_POLL;
        }
        Ok(any)
    }

    fn count(&mut self, finished: Result<(Id, Outcome), JoinError>) {
        let (id, outcome) = finished.unwrap_or_else(|error| (error.id(), Outcome::Lost));
        self.leases.remove(&id);
        self.report.outcomes[outcome as usize] += 1;
    }
}

/// Whether two or more attempts have started and none has ended. Such events run one at a time,
/// or those taken together with a fatal one would die with it until they too were dead letters.
fn may_kill_its_process(stored: &StoredEvent) -> bool {
    stored.event().attempt() > 2 && stored.last_error().is_none()
}
