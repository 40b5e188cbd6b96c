//! One attempt at one event: run its handler, judge the result, and record it.

use std::{
    any::Any,
    future::pending,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};

use futures_util::FutureExt;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Filter, Shared, State, StoredEvent, builder::Config, handlers::Handler, worker::Signals,
};
use crate::{
    Failure,
    failure::Retry,
    store::{Completion, Fence, Lease, Listing, Settlement},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Done,
    Failed,
    Dead,
    Unhandled,
    Released,
    Lost,
}

impl Outcome {
    pub(super) const COUNT: usize = Self::Lost as usize + 1;

    fn of(settlement: &Settlement) -> Self {
        match settlement.state() {
            State::Done => Self::Done,
            State::Dead => Self::Dead,
            State::Unhandled => Self::Unhandled,
            _ if settlement.counts() => Self::Failed,
            _ => Self::Released,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Dead => "dead",
            Self::Unhandled => "unhandled",
            Self::Released => "released",
            Self::Lost => "lost",
        }
    }
}

struct Attempt<'a> {
    config: &'a Config,
    signals: Signals,
    stored: StoredEvent,
    lease: Lease,
    started: Instant,
}

pub(super) async fn run(
    shared: Arc<Shared>,
    signals: Signals,
    stored: StoredEvent,
    lease: Lease,
) -> Outcome {
    let (config, event) = (&shared.config, stored.event());
    let span = tracing::info_span!(
        "attempt",
        source = event.source(),
        id = event.id(),
        event_type = event.event_type(),
        attempt = event.attempt(),
    );
    let handler = config.handlers.find(event);
    let attempt = Attempt { config, signals, stored, lease, started: Instant::now() };
    let outcome = attempt.run(handler).instrument(span).await;

    let consumer = config.terms.consumer.clone();
    let handler = handler.map_or_else(Arc::default, |handler| handler.label.clone());
    let labels = [("consumer", consumer), ("handler", handler), ("outcome", outcome.name().into())];
    metrics::counter!("hookwell_attempts_total", &labels).increment(1);
    outcome
}

impl Attempt<'_> {
    async fn run(&self, handler: Option<&Arc<Handler>>) -> Outcome {
        let Some(handler) = handler else {
            return self.record(self.settlement(State::Unhandled).with_counts(false)).await;
        };
        if let Some(settlement) = self.reason_not_to_start() {
            return self.record(settlement).await;
        }
        let keep_body = self.config.body_retention.min(self.lease.retention());
        let completion =
            Arc::new(Completion::new(self.settlement(State::Done).with_delay(keep_body)));
        let ended = self.supervise(handler, &completion).await;
        metrics::histogram!("hookwell_handler_seconds", "handler" => handler.label.clone())
            .record(self.started.elapsed());
        match ended {
            _ if completion.is_confirmed() => Outcome::Done,
            Ended::Returned(Ok(())) => self.record(completion.settlement().clone()).await,
            Ended::Returned(Err(failure)) => self.record(self.after(&failure)).await,
            Ended::Aborted => self.record(self.release()).await,
            Ended::LeaseLost => {
                tracing::warn!("the lease was lost, so the handler was cancelled");
                Outcome::Lost
            }
        }
    }

    /// Attempts are counted when taken, so these limits also catch an event that kills the process.
    fn reason_not_to_start(&self) -> Option<Settlement> {
        let event = self.stored.event();
        let failures = event.attempt().saturating_sub(1);
        if failures >= self.config.max_attempts {
            let error = format!("attempt {failures} never ended: its process died or stalled");
            return Some(self.settlement(State::Dead).with_counts(false).with_error(error));
        }
        let held = self.stored.held_key_for().filter(|_| failures > 0);
        if held.is_some_and(|time| self.config.order_of(event).hold_is_over(failures, time)) {
            return Some(self.release().with_sets_aside(true));
        }
        self.signals.stop.is_cancelled().then(|| self.release())
    }

    /// The handler gets a task of its own, so that one that blocks can't stop its own renewals.
    async fn supervise(&self, handler: &Arc<Handler>, completion: &Arc<Completion>) -> Ended {
        let Config { terms, store, .. } = self.config;
        let event = self.stored.event().clone().with_completion(completion.clone());
        let task = tokio::spawn(handler.clone().run(event).in_current_span());
        let mut task = AbortOnDropHandle::new(task);
        let cut_short = tokio::select! {
            biased;
            joined = &mut task => return match joined.map_err(|error| error.try_into_panic()) {
                Ok(result) => Ended::Returned(result),
                Err(Ok(panic)) => Ended::Returned(Err(describe_panic(&*panic).into())),
                Err(Err(_)) => Ended::Aborted,
            },
            () = self.signals.abort.cancelled() => Ended::Aborted,
            () = terms.until_lost(&**store, &self.lease) => Ended::LeaseLost,
            () = sleep(terms.handler_timeout) => {
                Ended::Returned(Err(format!("timed out after {:?}", terms.handler_timeout).into()))
            }
        };
        // Nobody may get the event until the handler has really stopped, and it may finish first.
        task.abort();
        let renewals = terms.until_lost(&**store, &self.lease).then(|()| pending());
        match tokio::select! { joined = task => joined, never = renewals => never } {
            Ok(Ok(())) => Ended::Returned(Ok(())),
            _ => cut_short,
        }
    }

    fn after(&self, failure: &Failure) -> Settlement {
        let event = self.stored.event();
        let delay = match failure.retry {
            _ if event.attempt() >= self.config.max_attempts => None,
            Retry::Never => None,
            Retry::After(delay) => Some(delay),
            Retry::WithBackoff => Some(self.config.backoff.after(event.attempt())),
        };
        let settlement = match delay {
            None => self.settlement(State::Dead),
            Some(delay) => {
                // If the next attempt lies past the hold, waiting for it would help nobody.
                let sets_aside = self.stored.held_key_for().is_some_and(|held| {
                    let until_next = (held + self.started.elapsed()).saturating_add(delay);
                    self.config.order_of(event).hold_is_over(event.attempt(), until_next)
                });
                self.settlement(State::Pending).with_delay(delay).with_sets_aside(sets_aside)
            }
        };
        settlement.with_error(failure.to_string())
    }

    async fn record(&self, settlement: Settlement) -> Outcome {
        let Config { terms, store, .. } = self.config;
        match terms.persist(|| store.settle(&settlement), self.signals.abort.cancelled()).await {
            Ok(Fence::Held) => {}
            // A try that timed out may have committed, and a dead letter must not go unannounced.
            Ok(Fence::Lost) if settlement.state() == State::Dead && self.is_dead().await => {}
            Ok(Fence::Lost) => {
                tracing::warn!("the lease was lost before the result was recorded");
                return Outcome::Lost;
            }
            Err(error) => {
                tracing::error!(%error, "can't record the result; the event will run again");
                return Outcome::Lost;
            }
        }
        let (outcome, error) = (Outcome::of(&settlement), settlement.error());
        match outcome {
            Outcome::Failed => {
                tracing::warn!(error, retry_in = ?settlement.delay(), "handler failed")
            }
            Outcome::Dead => {
                tracing::error!(error, "dead letter");
                self.announce_dead(&settlement);
            }
            Outcome::Unhandled => tracing::info!("no handler; the event is kept"),
            _ => tracing::debug!(outcome = outcome.name(), "attempt ended"),
        }
        outcome
    }

    async fn is_dead(&self) -> bool {
        let (Config { terms, store, .. }, key) = (self.config, self.lease.key());
        let dead =
            Filter::new().with_source(key.source()).with_id(key.id()).with_state(State::Dead);
        let listing = Listing::new(key.consumer(), dead, 1).with_bodies(false);
        terms.call(store.list(&listing)).await.is_ok_and(|found| !found.is_empty())
    }

    fn announce_dead(&self, settlement: &Settlement) {
        let Some(callback) = &self.config.on_dead_letter else { return };
        let event = self.stored.event();
        let attempts = event.attempt() - u32::from(!settlement.counts());
        let dead = StoredEvent::new(
            event.clone().with_attempt(attempts),
            self.stored.position(),
            State::Dead,
        )
        .with_last_error(settlement.error().map(str::to_owned));
        if catch_unwind(AssertUnwindSafe(|| callback(&dead))).is_err() {
            tracing::error!("the dead letter callback panicked");
        }
    }

    fn settlement(&self, state: State) -> Settlement {
        Settlement::new(self.lease.clone(), state)
    }

    fn release(&self) -> Settlement {
        self.settlement(State::Pending).with_counts(false)
    }
}

enum Ended {
    Returned(Result<(), Failure>),
    Aborted,
    LeaseLost,
}

fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<&str>().copied();
    let message = message.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    format!("panicked: {}", message.unwrap_or("no message"))
}
