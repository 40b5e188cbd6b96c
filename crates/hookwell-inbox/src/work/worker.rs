//! Workers. Each queue has one, which takes as many copies as can start and gives each a slot.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::future::{OptionFuture, join_all};
use hookwell_receiver::store::StoreError;
use tokio::{
    sync::OwnedSemaphorePermit,
    task::{JoinError, JoinSet},
    time::{Instant, sleep},
};

use super::{
    Queue, RETRY_DELAY,
    attempt::{Context, Held},
    fair::Choice,
    pick::{Picker, first_unpaused, newest_untried},
    report::{Finish, Report},
    slot::Slot,
};
use crate::{
    Gate,
    roster::Roster,
    shared::{Shared, Signals},
    store::{
        db::BATCH,
        take::{Leased, Take, Ticket, Wanted},
    },
};

pub(super) struct Worker {
    context: Arc<Context>,
    slots: JoinSet<Report>,
    picker: Picker,
    report: Report,
}

/// When a worker should next ask for copies.
#[derive(PartialEq)]
enum AskAgain {
    Now,
    WhenGateOpens(Duration),
    WhenWoken,
}

impl Worker {
    pub(super) fn new(shared: &Arc<Shared>, queue: &Arc<Queue>, signals: &Signals) -> Self {
        let context =
            Context { shared: shared.clone(), queue: queue.clone(), signals: signals.clone() };
        Self {
            context: Arc::new(context),
            slots: JoinSet::new(),
            picker: Picker::default(),
            report: Report::default(),
        }
    }

    pub(super) fn context(&self) -> Arc<Context> {
        self.context.clone()
    }

    pub(super) async fn run(mut self) -> Result<Report, StoreError> {
        let result = self.work().await;
        while let Some(finished) = self.slots.join_next().await {
            self.count(finished);
        }
        result.map(|()| self.report)
    }

    /// A run with a limit ends when it is idle or the store fails. Any other ends only when stopped.
    async fn work(&mut self) -> Result<(), StoreError> {
        let context = self.context.clone();
        let Context { queue, signals: Signals { stop, limit, .. }, .. } = &*context;
        // In the background the first poll wakes those that have work, however many don't.
        let mut next = if limit.is_some() { AskAgain::Now } else { AskAgain::WhenWoken };
        loop {
            self.wait(next).await;
            if stop.is_cancelled() {
                return Ok(());
            }
            let was_empty = self.slots.is_empty();
            let filled = self.fill().await;
            queue.is_failing.store(filled.is_err(), Ordering::Relaxed);
            next = match filled {
                Ok(AskAgain::WhenWoken)
                    if limit.is_some() && was_empty && self.slots.is_empty() =>
                {
                    self.report.idle = true;
                    return Ok(());
                }
                Ok(next) => next,
                Err(error) if limit.is_some() => return Err(error),
                Err(error) => {
                    tracing::error!(%error, subscriber = queue.subscriber.as_deref(), "can't take events");
                    stop.run_until_cancelled(sleep(RETRY_DELAY)).await;
                    AskAgain::Now
                }
            };
        }
    }

    async fn wait(&mut self, until: AskAgain) {
        let context = self.context.clone();
        if until != AskAgain::Now {
            let gate = match until {
                AskAgain::WhenGateOpens(delay) => Some(sleep(delay)),
                _ => None,
            };
            tokio::select! {
                Some(finished) = self.slots.join_next() => self.count(finished),
                Some(()) = OptionFuture::from(gate) => {}
                () = context.queue.wake.notified() => {}
                () = context.signals.stop.cancelled() => {}
            }
        }
        // Attempts that shared a commit end one after another, and should share the next take too.
        loop {
            let running = self.slots.len();
            tokio::task::yield_now().await;
            while let Some(finished) = self.slots.try_join_next() {
                self.count(finished);
            }
            if self.slots.len() == running {
                return;
            }
        }
    }

    /// Takes as many copies as the concurrency, the store's transactions and the gates allow.
    async fn fill(&mut self) -> Result<AskAgain, StoreError> {
        let context = self.context.clone();
        let Context { shared, queue, signals } = &*context;
        let free = queue.concurrency - self.slots.len();
        if free == 0 || queue.is_held.load(Ordering::Acquire) {
            return Ok(AskAgain::WhenWoken);
        }
        let mut permits = Vec::new();
        if queue.is_transactional {
            let first =
                signals.stop.run_until_cancelled(shared.transactions.clone().acquire_owned()).await;
            let Some(Ok(first)) = first else { return Ok(AskAgain::Now) };
            let more = std::iter::from_fn(|| shared.transactions.clone().try_acquire_owned().ok());
            permits.extend([first].into_iter().chain(more).take(free));
        }
        let (roster, revision) = shared.roster.registered().await?;
        let Some(subscriber) = roster.member(queue.name()).map(|member| member.id) else {
            return Ok(AskAgain::WhenWoken);
        };
        let limit = queue.gates.reserve(if permits.is_empty() { free } else { permits.len() });
        if limit == 0 {
            return self.wait_for_gate(&roster, subscriber).await;
        }

        let asked_at = Instant::now();
        let taken = self.take(&roster, context.ticket(revision), subscriber, limit).await;
        queue.gates.give_back(limit - taken.as_ref().map_or(0, |(copies, _)| copies.len()));
        let (copies, has_more) = taken?;
        queue.has_backlog.store(has_more, Ordering::Relaxed);
        let has_room = copies.len() < free;
        self.start(
            copies.into_iter().map(|leased| context.hold(leased, asked_at)).collect(),
            permits,
        )
        .await;
        Ok(if has_more && has_room { AskAgain::Now } else { AskAgain::WhenWoken })
    }

    async fn wait_for_gate(
        &self,
        roster: &Roster,
        subscriber: i64,
    ) -> Result<AskAgain, StoreError> {
        let Context { shared, queue, signals } = &*self.context;
        if signals.limit.is_some() && first_unpaused(shared, roster, subscriber).await?.is_none() {
            return Ok(AskAgain::WhenWoken);
        }
        let delay = queue.gates.opens_in().map(|delay| delay.max(Duration::from_millis(1)));
        Ok(delay.map_or(AskAgain::WhenWoken, AskAgain::WhenGateOpens))
    }

    /// Gives the copies that it has leased, and whether more may be due.
    pub(super) async fn take(
        &mut self,
        roster: &Roster,
        ticket: Ticket,
        subscriber: i64,
        limit: usize,
    ) -> Result<(Vec<Leased>, bool), StoreError> {
        let Context { shared, queue, .. } = &*self.context;
        if roster.awaits_relining(subscriber) {
            return Ok((Vec::new(), false));
        }
        let Ticket { revision, token, lease } = ticket;
        let (mut only, mut has_more) = (None, false);
        if queue.gates.prefers_new() {
            let untried = newest_untried(&self.context, roster, subscriber, limit).await?;
            only = Some(untried).filter(|untried| !untried.is_empty());
        }
        let takes_any = only.is_none() && !roster.is_picky(subscriber);
        if only.is_none() && (roster.is_picky(subscriber) || queue.rotation.has_tenants()) {
            let choice = Choice::new(&self.context, (roster, revision), subscriber, limit);
            let picked = choice.make(&mut self.picker).await?;
            if picked.chosen.is_empty() {
                // Paused copies stay where they are if the roster has changed, and would be met again.
                if picked.has_more {
                    shared.roster.after(revision).await?;
                }
                return Ok((Vec::new(), picked.has_more));
            }
            (only, has_more) = (Some(picked.chosen), picked.has_more);
        }
        let wanted = match only.as_deref() {
            None => Wanted::Oldest { tenant: None, limit },
            // Replicas that ask for a tenant's oldest copies each get others, and don't compete.
            Some(chosen @ [first, ..])
                if takes_any && chosen.iter().all(|due| due.tenant == first.tenant) =>
            {
                Wanted::Oldest { tenant: first.labels().tenant, limit: chosen.len() }
            }
            Some(chosen) => Wanted::Chosen(chosen),
        };
        let take = Take { revision, lease, tokens: &[token], subscriber, wanted };
        let taken = shared.settings.call(shared.store.take(&take)).await?;
        if let Some(chosen) = &only {
            // Another process may have been quicker.
            has_more |= taken.copies.len() < chosen.len();
        } else if taken.has_tenants {
            queue.rotation.set_has_tenants(true);
            has_more = true;
        }
        if taken.is_outdated {
            shared.roster.after(revision).await?;
        }
        has_more |= taken.is_outdated || taken.copies.len() >= limit.min(BATCH);
        Ok((taken.copies, has_more))
    }

    async fn start(&mut self, copies: Vec<Held>, mut permits: Vec<OwnedSemaphorePermit>) {
        let (mut starting, mut waiting) = (Vec::new(), Vec::new());
        for held in copies {
            match self.context.lock_if_crash_suspect(&held) {
                Ok(guard) => starting.push((held, guard)),
                Err(_) => waiting.push(held),
            }
        }
        // The other suspects are released before one starts, or another crash would cost each of
        // them an attempt.
        join_all(waiting.iter().map(|held| self.context.put_off(held))).await;
        for (held, guard) in starting {
            let slot = Slot::new(self.context.clone(), &held.leased, permits.pop(), guard);
            self.slots.spawn(slot.run(held));
        }
    }

    fn count(&mut self, finished: Result<Report, JoinError>) {
        match finished {
            Ok(report) => self.report.add_all(&report),
            Err(_) => self.report.add(Finish::Lost),
        }
    }
}
