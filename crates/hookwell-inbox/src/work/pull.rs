//! A subscriber without a worker, whose copies another program takes and ends.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::future::{OptionFuture, try_join_all};
use hookwell_receiver::{
    Event, Failure,
    store::{Fence, StoreError, Token},
};
use tokio::time::{Instant, sleep};

use super::{
    attempt::{Attempt, Context},
    report::Finish,
    worker::Worker,
};
use crate::{
    Gate, Inbox,
    store::{CopyKey, db::BATCH, lease::Renewal, take::Ticket},
};

/// Takes and ends the events of a [pulled](crate::Subscriber::pulled) subscriber.
///
/// Taking an event starts an attempt, under a lease that only [`extend`](Self::extend) renews. If
/// the lease runs out, the attempt counts as lost and the event can be taken again. A [`Receipt`]
/// works in every process that has the subscriber. Order, pauses, retries, dead letters and history
/// are the same as with a handler. The inbox must have been started.
///
/// ```
/// # mod hookwell { pub use {hookwell_inbox as inbox, hookwell_inbox::*, hookwell_receiver::*}; }
/// use std::time::Duration;
/// use hookwell::{inbox::Puller, store::StoreError};
///
/// async fn print_all(mut puller: Puller) -> Result<(), StoreError> {
///     loop {
///         let taken = puller.take(10, 1 << 20, Duration::from_secs(30)).await?;
///         if taken.is_empty() {
///             puller.wait().await;
///         }
///         for (event, receipt) in taken {
///             println!("{}", event.id());
///             puller.ack(&[receipt]).await?;
///         }
///     }
/// }
/// ```
pub struct Puller {
    context: Arc<Context>,
    worker: Worker,
    /// When to ask again, if a gate held the last take back.
    gate_opens_in: Option<Duration>,
}

/// Names one attempt at one event. It is good until that attempt has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    event: i64,
    token: Token,
}

impl Receipt {
    /// Reads the text that `to_string` gave.
    pub fn parse(text: &str) -> Option<Self> {
        let (event, token) = text.trim().split_once('-')?;
        let token = Token::from_bytes(u128::from_str_radix(token, 16).ok()?.to_be_bytes());
        Some(Self { event: event.parse().ok()?, token })
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-", self.event)?;
        self.token.as_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Inbox {
    /// A puller for one of this inbox's [pulled](crate::Subscriber::pulled) subscribers. Any number
    /// of them can work side by side.
    pub fn puller(&self, subscriber: &str) -> Option<Puller> {
        let queue = self.shared.queues.get(subscriber).filter(|queue| queue.is_pulled)?;
        let worker = Worker::new(&self.shared, queue, &self.shared.signals);
        Some(Puller { context: worker.context(), worker, gate_opens_in: None })
    }
}

impl Puller {
    /// Leases up to `events` of those that have been due longest, with tenants taking turns. Their
    /// bodies have at most `bytes` together, except that a larger event comes alone. It doesn't
    /// wait for any.
    ///
    /// # Errors
    ///
    /// If the store fails. Events that were leased even so come back when the lease has run out.
    pub async fn take(
        &mut self,
        events: usize,
        bytes: usize,
        lease: Duration,
    ) -> Result<Vec<(Event, Receipt)>, StoreError> {
        let context = self.context.clone();
        let Context { queue, signals, .. } = &*context;
        while !signals.stop.is_cancelled() && !queue.is_held.load(Ordering::Acquire) {
            let (attempts, has_more) = self.lease(events.min(BATCH), lease).await?;
            let had_none = attempts.is_empty();
            let starts = try_join_all(attempts.iter().map(|attempt| attempt.may_start())).await?;
            let mut starting = attempts.into_iter().zip(starts).filter(|(_, starts)| *starts);
            let Some((first, _)) = starting.next() else {
                // A copy that has just become a dead letter may have made way for another.
                if had_none && !has_more { break } else { continue }
            };
            let (chosen, left) = choose(first, starting.map(|(attempt, _)| attempt), bytes);
            try_join_all(left.iter().map(|attempt| attempt.put_back())).await?;
            queue.gates.give_back(left.len());
            if has_more || !left.is_empty() {
                queue.wake.notify_one();
            }
            let mut taken = Vec::new();
            // Each attempt is dropped before the next body waits for room in memory.
            for attempt in chosen {
                let leased = attempt.leased();
                let receipt = Receipt { event: leased.key.event, token: leased.token };
                taken.push((attempt.whole_event().await?, receipt));
            }
            return Ok(taken);
        }
        Ok(Vec::new())
    }

    /// Gives the attempts that it has begun, and whether more copies may be due.
    async fn lease(
        &mut self,
        wanted: usize,
        lease: Duration,
    ) -> Result<(Vec<Arc<Attempt>>, bool), StoreError> {
        let context = self.context.clone();
        let Context { shared, queue, .. } = &*context;
        let (roster, revision) = shared.roster.registered().await?;
        let subscriber = self.subscriber().await?;
        let limit = queue.gates.reserve(wanted);
        self.gate_opens_in = queue.gates.opens_in().filter(|_| limit == 0);
        if limit == 0 {
            return Ok((Vec::new(), false));
        }
        let asked_at = Instant::now();
        let ticket = Ticket { lease, ..context.ticket(revision) };
        let taken = self.worker.take(&roster, ticket, subscriber, limit).await;
        queue.is_failing.store(taken.is_err(), Ordering::Relaxed);
        queue.gates.give_back(limit - taken.as_ref().map_or(0, |(copies, _)| copies.len()));
        let (copies, has_more) = taken?;
        let begin = |leased| Attempt::alone(context.clone(), context.hold(leased, asked_at));
        Ok((copies.into_iter().map(begin).collect(), has_more))
    }

    /// Waits until [`take`](Self::take) may find something. That costs no query, and it is safe to
    /// cancel.
    pub async fn wait(&self) {
        let gate = self.gate_opens_in.map(|delay| sleep(delay.max(Duration::from_millis(1))));
        tokio::select! {
            Some(()) = OptionFuture::from(gate) => {}
            () = self.context.queue.wake.notified() => {}
        }
    }

    /// Ends attempts as successes, and returns how many of the receipts were still good.
    ///
    /// # Errors
    ///
    /// If the store fails. Calling it again is safe.
    pub async fn ack(&self, receipts: &[Receipt]) -> Result<usize, StoreError> {
        self.end(receipts, Ok(())).await
    }

    /// Ends attempts as if their handlers had returned `failure`, and returns how many of the
    /// receipts were still good.
    ///
    /// # Errors
    ///
    /// If the store fails. Calling it again is safe.
    pub async fn nack(&self, receipts: &[Receipt], failure: &Failure) -> Result<usize, StoreError> {
        self.end(receipts, Err(failure)).await
    }

    /// Makes leases last for `lease` from now, and returns how many of the receipts were still good.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn extend(&self, receipts: &[Receipt], lease: Duration) -> Result<usize, StoreError> {
        let shared = &self.context.shared;
        let subscriber = self.subscriber().await?;
        let renewals = distinct(receipts).into_iter().map(|Receipt { event, token }| {
            shared.store.renew_copy(Renewal { copy: CopyKey { event, subscriber }, token, lease })
        });
        let fences = shared.settings.call(try_join_all(renewals)).await?;
        Ok(fences.into_iter().filter(|fence| *fence == Fence::Held).count())
    }

    async fn end(
        &self,
        receipts: &[Receipt],
        result: Result<(), &Failure>,
    ) -> Result<usize, StoreError> {
        let Context { shared, queue, .. } = &*self.context;
        let subscriber = self.subscriber().await?;
        let mut count = 0;
        for receipts in distinct(receipts).chunks(BATCH) {
            let events = receipts.iter().map(|receipt| receipt.event).collect();
            // Only the callback for dead letters looks at a body.
            let find = shared.store.leases(subscriber, events, result.is_err());
            let mut leases = shared.settings.call(find).await?;
            leases.retain(|open| {
                receipts
                    .contains(&Receipt { event: open.leased.key.event, token: open.leased.token })
            });
            let frees_lines = leases.iter().any(|open| open.leased.line.is_some());
            let ends = leases
                .into_iter()
                .map(|open| async { Attempt::resume(&self.context, open).end_with(result).await });
            let finishes = try_join_all(ends).await?;
            count += finishes.into_iter().filter(|finish| *finish != Finish::Lost).count();
            if frees_lines {
                queue.wake.notify_one();
            }
        }
        Ok(count)
    }

    async fn subscriber(&self) -> Result<i64, StoreError> {
        let Context { shared, queue, .. } = &*self.context;
        let (roster, _) = shared.roster.registered().await?;
        let member = roster.member(queue.name()).map(|member| member.id);
        member.ok_or_else(|| StoreError::transient("the store doesn't know the subscriber"))
    }
}

/// Parts the attempts into those to hand out and those to put back. An event that may have killed
/// its last two pullers goes alone, or those beside it would become dead letters with it.
fn choose(
    first: Arc<Attempt>,
    others: impl Iterator<Item = Arc<Attempt>>,
    bytes: usize,
) -> (Vec<Arc<Attempt>>, Vec<Arc<Attempt>>) {
    let size = |attempt: &Attempt| {
        let leased = attempt.leased();
        leased.unread_body.unwrap_or(leased.event.body().len())
    };
    let mut total = size(&first);
    let is_alone = first.leased().is_crash_suspect();
    let (mut chosen, mut left) = (vec![first], Vec::new());
    for attempt in others {
        total += size(&attempt);
        if is_alone || total > bytes || attempt.leased().is_crash_suspect() {
            left.push(attempt);
        } else {
            chosen.push(attempt);
        }
    }
    (chosen, left)
}

fn distinct(receipts: &[Receipt]) -> Vec<Receipt> {
    let mut seen = HashSet::new();
    receipts.iter().copied().filter(|receipt| seen.insert(*receipt)).collect()
}

impl fmt::Debug for Puller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Puller").field(&self.context.queue.name()).finish()
    }
}
