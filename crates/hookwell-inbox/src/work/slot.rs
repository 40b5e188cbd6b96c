//! A slot runs one copy, and then each copy that the last one's commit leased.
//!
//! That is how a line of ordered events, or a backlog, costs one commit for each.

use std::sync::{Arc, atomic::Ordering};

use tokio::{
    sync::{OwnedMutexGuard, OwnedSemaphorePermit},
    time::Instant,
};

use super::{
    attempt::{Attempt, Context, Held},
    report::Report,
};
use crate::{Gate, store::take::Leased};

pub(super) struct Slot {
    context: Arc<Context>,
    started: Instant,
    /// The tenant whose limit it counts against. All the slot's copies are that tenant's.
    tenant: Option<String>,
    _transaction: Option<OwnedSemaphorePermit>,
    crash_suspect: Option<OwnedMutexGuard<()>>,
}

impl Slot {
    pub(super) fn new(
        context: Arc<Context>,
        first: &Leased,
        transaction: Option<OwnedSemaphorePermit>,
        crash_suspect: Option<OwnedMutexGuard<()>>,
    ) -> Self {
        context.queue.running.fetch_add(1, Ordering::Relaxed);
        let tenant = context.queue.rotation.start(first.event.tenant());
        Self { context, started: Instant::now(), tenant, _transaction: transaction, crash_suspect }
    }

    pub(super) async fn run(mut self, mut held: Held) -> Report {
        let mut report = Report::default();
        loop {
            let attempt = Attempt::new(self.context.clone(), held, self.started);
            let (finish, next) = attempt.run().await;
            report.add(finish);
            self.crash_suspect = None;

            let Some(asked_at) = attempt.asked_for_next_at() else { return report };
            let Some(next) = next else {
                self.context.queue.gates.give_back(1);
                return report;
            };
            held = self.context.hold(next, asked_at);
            let Ok(guard) = self.context.lock_if_crash_suspect(&held) else {
                self.context.put_off(&held).await;
                self.context.queue.gates.give_back(1);
                return report;
            };
            self.crash_suspect = guard;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.context.queue.running.fetch_sub(1, Ordering::Relaxed);
        if let Some(tenant) = &self.tenant {
            self.context.queue.rotation.end(tenant);
        }
    }
}
