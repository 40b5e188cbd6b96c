//! One sweep of a delivery log.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use hookwell_receiver::{Event, RunError, store::async_trait};
use serde::{Deserialize, Serialize};

use super::{Redeliverer, log::Undelivered};
use crate::{
    Error, ErrorKind, Feed, Report,
    job::{Hold, Job, Signals, Work},
    time::{self, Seconds},
};

/// An attempt is logged when it ends, under the time at which it began.
const OVERLAP: Seconds = 15 * 60;

/// The checkpoint's stored form.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// No earlier attempt needs anything more.
    at: Option<Seconds>,
    asked: BTreeMap<String, Asked>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Asked {
    times: u32,
    last: Seconds,
    given_up: bool,
}

/// How long to wait after so many requests for one event.
fn delay(first: Duration, requests: u32) -> Duration {
    let Some(doublings) = requests.checked_sub(1) else { return Duration::ZERO };
    first.saturating_mul(2_u32.saturating_pow(doublings)).min(first.max(Duration::from_hours(24)))
}

/// The log has just been read, so a 5xx is this delivery's own unless the provider asks for a pause.
fn concerns_one_event(error: &Error) -> bool {
    let is_fault = error.kind() == ErrorKind::Unavailable && error.retry_after().is_none();
    is_fault || error.kind() == ErrorKind::Refused
}

/// What the store knows of an event.
enum Known {
    Done,
    Running,
    Not,
}

#[async_trait]
impl Work for Redeliverer {
    fn job(&self) -> &Job {
        &self.job
    }

    fn scope(&self) -> String {
        self.log.list.scope()
    }

    async fn work(&self, hold: &Hold, signals: &Signals) -> Result<Report, Error> {
        let (mut report, started) = (Report::default(), SystemTime::now());
        let mut state: State = hold.read().await?.unwrap_or_default();
        let reach = self.log.retention.min(self.job.dedupe.retention_period());
        let limit = time::seconds(time::before(started, reach));
        let from = state.at.map_or(0, |at| at.saturating_sub(OVERLAP)).max(limit).max(self.since);

        let scan = signals.unless_stopped(self.log.scan(from, &mut report)).await?;
        if let Some(at) = state.at.filter(|at| self.log.is_read() && self.since.max(*at) < limit) {
            self.job.leave_out(&mut report, time::system_time(at)..time::system_time(limit));
        }
        state.asked.retain(|id, asked| asked.last >= limit && !scan.delivered.contains(id));

        let mut at = time::seconds(time::before(started, scan.clock_lead));
        for event in &scan.undelivered {
            report.found += 1;
            if self.pursue(event, &mut state, hold, signals, &mut report).await? {
                at = at.min(event.at);
            }
        }
        state.at = Some(at);
        hold.save(&state).await?;
        Ok(Report { checkpoint: Some(time::system_time(at)), ..report })
    }
}

impl Redeliverer {
    /// Asks for the event if that is due, and returns whether a later sweep must look at it again.
    async fn pursue(
        &self,
        event: &Undelivered,
        state: &mut State,
        hold: &Hold,
        signals: &Signals,
        report: &mut Report,
    ) -> Result<bool, Error> {
        let id = &event.event_id;
        if signals.stop.is_cancelled() {
            return Err(Error::stopped());
        }
        let known = self.known(id).await?;
        if let Known::Done = known {
            state.asked.remove(id);
            report.duplicates += 1;
            return Ok(false);
        }
        let now = time::seconds(SystemTime::now());
        let asked = state.asked.get(id).copied().unwrap_or_default();
        let is_spent = asked.times >= self.max_requests;
        if is_spent && asked.given_up {
            report.found -= 1;
            return Ok(false);
        }
        let waited = Duration::from_secs(now.saturating_sub(asked.last));
        if matches!(known, Known::Running) || waited < delay(self.retry_delay, asked.times) {
            report.deferred += 1;
            return Ok(true);
        }
        if is_spent {
            state.asked.insert(id.clone(), Asked { given_up: true, ..asked });
            report.fail(id, format_args!("given up after {} redelivery requests", asked.times));
            return Ok(false);
        }

        // Counted first, so that no crash can make the requests endless.
        state
            .asked
            .insert(id.clone(), Asked { times: asked.times + 1, last: now, given_up: false });
        hold.save(state).await?;
        match signals.unless_stopped(self.log.redeliver(&event.delivery_id)).await {
            Ok(()) => self.job.recovered(report, 1),
            Err(error) if concerns_one_event(&error) => report.fail(id, error),
            // No fault of this event's, so it keeps its turn.
            Err(error) => {
                state.asked.insert(id.clone(), asked);
                hold.save(state).await?;
                return Err(error);
            }
        }
        signals.stop.run_until_cancelled(tokio::time::sleep(self.pace)).await;
        Ok(true)
    }

    /// Claims the event and releases it at once, which every store can do.
    async fn known(&self, id: &str) -> Result<Known, Error> {
        let event = Event::new(self.job.source.clone(), id, "");
        match self.job.dedupe.run(&event, async { Err::<(), ()>(()) }).await {
            Ok(_) => Ok(Known::Not),
            Err(RunError::Duplicate) => Ok(Known::Done),
            Err(RunError::Store(error)) => Err(error.into()),
            Err(RunError::Draining) => Err(Error::stopped()),
            Err(_) => Ok(Known::Running),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_day() {
        let hours = |first, requests| delay(Duration::from_hours(first), requests).as_secs() / 3600;
        assert_eq!([0, 1, 2, 5, 6, u32::MAX].map(|it| hours(1, it)), [0, 1, 2, 16, 24, 24]);
        assert_eq!(hours(48, 3), 48);
    }
}
