//! Running a handler whose writes commit together with its copy's ending.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use hookwell_receiver::Failure;
use tokio::sync::{Mutex, OwnedSemaphorePermit};

use super::Attempt;
use crate::{
    Store,
    handler::Decoded,
    store::{
        db::{Session, runtime},
        end::{Ending, end_in},
        take::Leased,
    },
};

/// How far a handler's own commit has come.
#[derive(Default)]
pub(super) struct Commit {
    locks_store: AtomicBool,
    was_tried: AtomicBool,
    /// Set once it is known to have succeeded, with the copy that it leased.
    confirmed: OnceLock<Option<Leased>>,
}

impl Commit {
    /// Whether the handler holds the store's only write lock.
    pub(super) fn locks_store(&self) -> bool {
        self.locks_store.load(Ordering::Acquire)
    }

    /// Whether the handler got as far as writing its ending, so that it may have been committed.
    pub(super) fn was_tried(&self) -> bool {
        self.was_tried.load(Ordering::Acquire)
    }

    pub(super) fn confirmed(&self) -> Option<Option<Leased>> {
        self.confirmed.get().cloned()
    }
}

/// Rolls a handler's transaction back, unless it is taken out to be committed.
///
/// A cancelled handler's statement may run on in the database, and keep its connection. The turn is
/// given up only after that, or further handlers would take the rest of the pool.
struct RollbackGuard {
    open: Option<(Arc<Mutex<Session>>, OwnedSemaphorePermit)>,
    /// How long to wait for that statement before the connection counts as silent.
    patience: Duration,
}

impl Drop for RollbackGuard {
    fn drop(&mut self) {
        let Some((session, turn)) = self.open.take() else { return };
        let patience = self.patience;
        runtime::spawn(async move {
            session.lock().await.settle(patience).await;
            drop((session, turn));
        });
    }
}

impl Attempt {
    pub(super) async fn run_in_transaction(
        &self,
        store: &Store,
        limit: Duration,
        handler: Decoded,
    ) -> Result<(), Failure> {
        let turn = self.watch.untimed(store.wait_for_turn()).await?;
        let session = store.db().lend(limit, self.context.queue.handler_timeout).await?;
        let (session, began) = (Arc::new(Mutex::new(session)), Instant::now());
        let lent = session.clone().lock_owned().await;
        let mut guard = RollbackGuard { open: Some((session, turn)), patience: limit };
        if store.has_one_writer() {
            self.commit.locks_store.store(true, Ordering::Release);
            let handled = tokio::time::timeout(limit, handler(lent)).await;
            store.add_locked_time(began.elapsed());
            handled.map_err(|_| format!("the transaction was open for over {limit:?}"))??;
        } else {
            handler(lent).await?;
        }

        let open =
            guard.open.take().and_then(|(session, turn)| Some((Arc::into_inner(session)?, turn)));
        let (session, _turn) = open.ok_or("the handler kept its transaction")?;
        let mut session = session.into_inner();
        session.reclaim().await?;
        self.commit.was_tried.store(true, Ordering::Release);
        // Such handlers have few turns, and a take of its own for each copy would double their commits.
        let ending = Ending { next: self.ticket_for_next(), ..self.success() };
        let ended = end_in(&mut session, ending).await?;
        if ended.outcome.is_none() {
            return Err("the lease was lost, or this store isn't the inbox's; rolled back".into());
        }
        session.commit().await?;
        let _ = self.commit.confirmed.set(ended.next);
        Ok(())
    }
}
