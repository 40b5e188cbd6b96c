//! Writing an attempt's result, and telling logs, counters and callbacks of it.

use std::sync::atomic::Ordering;

use hookwell_receiver::store::StoreError;

use super::{Attempt, Conclusion, Context};
use crate::{
    ActivityKind, AttemptOutcome, Gate, StoredEvent,
    store::{
        CopyState,
        end::{Ended, Ending, Outcome},
        rejoin::{Handover, Rejoin},
    },
    work::report::Finish,
};

impl Attempt {
    /// Records the ending. If that frees the copy's line, or a backlog waits, the same commit leases
    /// the next copy.
    pub(super) async fn record(&self, mut ending: Ending) -> Conclusion {
        if ending.outcome == Outcome::Skipped {
            self.context.queue.gates.give_back(1);
        }
        // A handler's own commit may have succeeded though no reply came, and leased the next copy.
        if self.commit.was_tried() || ending.freed_line().is_some() {
            ending.next = self.ticket_for_next();
        } else if self.takes_oldest(&ending) {
            ending.next =
                self.ticket_for_next().filter(|_| !self.context.queue.gates.prefers_new());
        }
        match self.persist(|| self.write(&ending)).await {
            Some(Ended { outcome: Some(outcome), next, has_tenants }) => {
                if has_tenants {
                    self.context.queue.rotation.set_has_tenants(true);
                }
                (self.announce(outcome, &ending), next)
            }
            Some(Ended { outcome: None, next, .. }) => {
                tracing::warn!("the lease was lost before a result was recorded");
                (Finish::Lost, next)
            }
            None => (Finish::Lost, None),
        }
    }

    /// Whether the oldest due copy is what the worker would take for this slot, and there may be one.
    fn takes_oldest(&self, ending: &Ending) -> bool {
        let queue = &self.context.queue;
        ending.line.is_none()
            && ending.tenant.is_none()
            && ending.outcome.counts_as_attempt()
            && queue.has_backlog.load(Ordering::Relaxed)
            && !queue.rotation.has_tenants()
    }

    async fn write(&self, ending: &Ending) -> Result<Ended, StoreError> {
        let store = &self.context.shared.store;
        let ended = store.end(ending.clone()).await?;
        if ended.outcome.is_some() {
            return Ok(ended);
        }
        // An earlier try, whose reply never came, may have been committed after all.
        let outcome = match store.let_go(&self.held.leased).await? {
            Some(CopyState::Handled) => Some(Outcome::Handled),
            Some(state) => Some(ending.outcome).filter(|outcome| outcome.state() == state),
            None => None,
        };
        let next = match ending.next {
            Some(ticket) => store.find_leased(ending.copy.subscriber, ticket.token).await?,
            None => None,
        };
        Ok(Ended { outcome, next, has_tenants: false })
    }

    /// Replaces this copy, which is the inbox's own handlers', by those that the event would get now.
    pub(super) async fn hand_over(&self) -> Finish {
        let (shared, leased) = (&self.context.shared, &self.held.leased);
        let hand_over = async || {
            let event = self.read_event().await?;
            let copies = self.roster.copies(&event);
            let from = Handover::Leased { token: leased.token, line: leased.line };
            shared.store.rejoin(&[Rejoin::new(leased.key, &event, from, copies)]).await
        };
        if self.persist(hand_over).await == Some(1) {
            shared.wake_all();
            Finish::Copied
        } else {
            Finish::Lost
        }
    }

    async fn persist<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Option<T> {
        let Context { shared, signals, .. } = &*self.context;
        let written = shared.settings.persist(write, signals.abort.cancelled()).await;
        written.inspect_err(|error| tracing::error!(%error, "can't record the result; the event will run again")).ok()
    }

    fn announce(&self, outcome: Outcome, ending: &Ending) -> Finish {
        let (shared, leased) = (&self.context.shared, &self.held.leased);
        let error = ending.error.as_deref();
        let is_lost =
            ending.attempt.as_ref().is_some_and(|attempt| attempt.outcome == AttemptOutcome::Lost);
        let finish = match outcome {
            Outcome::Handled => Finish::Done,
            Outcome::Skipped => Finish::Skipped,
            Outcome::Released(_) => Finish::Released,
            Outcome::Failed { .. } if is_lost => Finish::Lost,
            Outcome::Failed { delay, .. } => {
                tracing::warn!(error, retry_in = ?delay, "handler failed");
                Finish::Failed
            }
            Outcome::Postponed(delay) => {
                tracing::info!(reason = error, ?delay, "postponed");
                Finish::Postponed
            }
            Outcome::Dead { has_run } => {
                let error = error.or(leased.last_error.as_deref()).unwrap_or_default();
                tracing::error!(error, "dead letter");
                shared.tell_of_dead_letter(|| {
                    let attempts = leased.event.attempt() - u32::from(!has_run);
                    StoredEvent::dead(
                        self.event().with_attempt(attempts),
                        leased.key,
                        leased.version + 1,
                        error,
                    )
                });
                Finish::Dead
            }
            Outcome::Unhandled { .. } if error.is_some() => {
                tracing::warn!(hint = error, "no handler; the event is kept");
                Finish::Unhandled
            }
            Outcome::Unhandled { .. } => {
                tracing::info!("no handler; the event is kept");
                Finish::Unhandled
            }
        };
        match finish {
            Finish::Failed | Finish::Dead => {
                shared.counters.add(leased.event.source(), ActivityKind::Failed, 1)
            }
            Finish::Postponed => shared.counters.add_postponement(leased.event.source()),
            Finish::Done | Finish::Skipped | Finish::Released => {
                tracing::debug!(outcome = finish.name(), "attempt ended")
            }
            _ => {}
        }
        finish
    }
}
