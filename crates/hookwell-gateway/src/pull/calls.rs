//! What each call does, once its token has passed and its JSON has been read.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures_util::future::try_join_all;
use hookwell::{
    Event, Failure,
    inbox::{Puller, Receipt},
};
use tokio::time::{Instant, sleep_until};

use super::{
    Pull, Refused,
    wire::{Ack, Body, Count, Events, Extend, Nack, Outcome, Pulled, Span, Take},
};
use crate::config::DestinationConfig;

const MOST_EVENTS: usize = 100;
/// For the bodies of one take together. A larger event comes alone.
const MOST_BYTES: usize = 4 << 20;
const USUAL_LEASE: Duration = Duration::from_secs(30);
/// For how long a take goes on past events that are skipped, even if it isn't to wait.
const LONGEST_SEARCH: Duration = Duration::from_secs(5);

pub(super) struct Calls<'a> {
    pub(super) pull: &'a Pull,
    pub(super) config: &'a DestinationConfig,
    pub(super) puller: Puller,
}

impl Calls<'_> {
    pub(super) async fn take(
        &mut self,
        take: Take,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Events, Refused> {
        let max = take.max.map_or(1, |max| MOST_EVENTS.min(max.get() as usize));
        let wait = at_most(take.wait, Duration::from_mins(5), "`wait` is over 5 minutes")?;
        let lease = lease(take.lease)?;
        let started = Instant::now();
        let mut interrupted = pin!(interrupted);
        loop {
            let taken = self.puller.take(max, MOST_BYTES, lease).await?;
            let had_none = taken.is_empty();
            let events = self.hand_out(taken).await?;
            if !events.is_empty() {
                return Ok(Events { events });
            }
            if had_none || started.elapsed() >= LONGEST_SEARCH {
                tokio::select! {
                    biased;
                    () = &mut interrupted => break,
                    () = sleep_until(started + wait.unwrap_or_default()) => break,
                    () = self.puller.wait(), if had_none => {}
                    () = std::future::ready(()), if !had_none => {}
                }
            }
        }
        Ok(Events { events: Vec::new() })
    }

    /// Ends the attempts of the events that the destination is not to get, as a push would.
    async fn hand_out(&self, taken: Vec<(Event, Receipt)>) -> Result<Vec<Pulled>, Refused> {
        let (mut events, mut endings) = (Vec::new(), Vec::new());
        for (event, receipt) in taken {
            match self.prepare(&event, receipt) {
                Ok(pulled) => events.push(pulled),
                Err(failure) => {
                    endings.push(async move { self.puller.nack(&[receipt], &failure).await });
                }
            }
        }
        try_join_all(endings).await?;
        Ok(events)
    }

    fn prepare(&self, event: &Event, receipt: Receipt) -> Result<Pulled, Failure> {
        let intake = self.config.intake(event)?;
        let event = self.config.rules.apply(event)?;
        let target = &self.pull.target;
        let request = intake.signing.request(&event, target).map_err(Failure::permanent)?;
        let all = target.with_extra_headers(request.headers);
        let mut headers = BTreeMap::new();
        for name in all.keys() {
            let values = all.get_all(name).iter().map(|value| value.as_bytes());
            let values: Vec<_> = values.map(String::from_utf8_lossy).collect();
            headers.insert(name.to_string(), values.join(", "));
        }
        tracing::debug!(
            destination = self.config.name,
            source = event.source(),
            id = event.id(),
            event_type = event.event_type(),
            attempt = event.attempt(),
            "pulled"
        );
        Ok(Pulled {
            receipt: receipt.to_string(),
            source: event.source().to_owned(),
            tenant: event.tenant().map(String::from),
            id: event.id().to_owned(),
            event_type: event.event_type().map(String::from),
            attempt: event.attempt(),
            headers,
            query: request.url.query().map(String::from),
            body: Body::new(&request.body),
        })
    }

    pub(super) async fn ack(&self, ack: Ack) -> Result<Count, Refused> {
        Ok(Count { count: self.puller.ack(&receipts(&ack.receipts)?).await? })
    }

    pub(super) async fn nack(&self, nack: Nack) -> Result<Count, Refused> {
        let delay = at_most(nack.delay, Duration::from_hours(24), "`delay` is over a day")?;
        let error = nack.error.filter(|error| !error.trim().is_empty());
        let error = error.unwrap_or_else(|| "the puller gave no reason".into());
        let failure = match (nack.outcome.unwrap_or(Outcome::Failed), delay) {
            (Outcome::Failed, None) => Failure::from(error),
            (Outcome::Failed, Some(delay)) => Failure::retry_after(delay, error),
            (Outcome::Postponed, _) => {
                Failure::postpone(delay.unwrap_or(self.config.retry.first), error)
            }
            (Outcome::Dead, _) => Failure::permanent(error),
        };
        Ok(Count { count: self.puller.nack(&receipts(&nack.receipts)?, &failure).await? })
    }

    pub(super) async fn extend(&self, extend: Extend) -> Result<Count, Refused> {
        let receipts = receipts(&extend.receipts)?;
        Ok(Count { count: self.puller.extend(&receipts, lease(extend.lease)?).await? })
    }
}

/// Text that is no receipt is as good as one that has expired.
fn receipts(texts: &[String]) -> Result<Vec<Receipt>, Refused> {
    if texts.len() > 1000 {
        return Err(Refused::BadInput("there are over 1000 `receipts`".into()));
    }
    Ok(texts.iter().filter_map(|text| Receipt::parse(text)).collect())
}

fn lease(span: Option<Span>) -> Result<Duration, Refused> {
    match at_most(span, Duration::from_hours(12), "`lease` is over 12 hours; extend it instead")? {
        Some(Duration::ZERO) => Err(Refused::BadInput("`lease` is zero".into())),
        lease => Ok(lease.unwrap_or(USUAL_LEASE)),
    }
}

fn at_most(span: Option<Span>, most: Duration, problem: &str) -> Result<Option<Duration>, Refused> {
    match span {
        Some(Span(duration)) if duration > most => Err(Refused::BadInput(problem.into())),
        span => Ok(span.map(|span| span.0)),
    }
}
