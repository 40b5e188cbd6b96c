//! The store traits, each call handed to its part of the queue.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hookwell_receiver::{
    Selector,
    inbox::{Filter, State, Stats, StoredEvent},
    store::{
        Bind, Binding, Checkpoint, CheckpointStore, Claim, DedupeStore, Fence, InboxStore, Lease,
        Listing, NewEvent, Scope, Settlement, StoreError, Take, async_trait,
    },
};
use sqlx::Pool;

use crate::{
    Database,
    batch::Batcher,
    error::classify,
    queue::{Accept, ClaimKey, Queue, Renew, Settle},
    transaction::Turns,
};

/// A store in a SQL database. Name it as `SqliteStore` or `PostgresStore`. Clones are cheap.
pub struct SqlStore<D: Database> {
    pub(crate) inner: Arc<Inner<D>>,
    pub(crate) transaction_timeout: Duration,
}

pub(crate) struct Inner<D: Database> {
    pub(crate) writers: Pool<D>,
    readers: Pool<D>,
    pub(crate) turns: Turns,
    accepts: Arc<Batcher<D, Accept>>,
    binds: Arc<Batcher<D, Binding>>,
    claims: Arc<Batcher<D, ClaimKey>>,
    renewals: Arc<Batcher<D, Renew>>,
    settlements: Arc<Batcher<D, Settle>>,
    /// When each consumer's expired rows were last removed.
    tidied: Mutex<HashMap<String, Instant>>,
}

impl<D: Database> SqlStore<D> {
    /// The SQL that makes hookwell's tables, a step for each format, to run among your own
    /// migrations. Later releases only add steps.
    pub const MIGRATIONS: &[&str] = D::MIGRATIONS;

    pub(crate) fn new(
        writers: Pool<D>,
        readers: Pool<D>,
        handlers: usize,
        transaction_timeout: Duration,
    ) -> Self {
        let inner = Inner {
            accepts: Batcher::new(&writers),
            binds: Batcher::new(&writers),
            claims: Batcher::new(&writers),
            renewals: Batcher::new(&writers),
            settlements: Batcher::new(&writers),
            turns: Turns::new(handlers),
            tidied: Mutex::default(),
            writers,
            readers,
        };
        Self { inner: Arc::new(inner), transaction_timeout }
    }

    /// A pool on the store's database, for the application's own queries.
    pub fn pool(&self) -> &Pool<D> {
        &self.inner.readers
    }

    fn queue(&self) -> Queue<'_, D> {
        Queue { writers: &self.inner.writers, readers: &self.inner.readers }
    }

    /// Inline mode has no workers to remove expired rows, so its own calls set that off.
    fn tidy_if_due(&self, consumer: &str) {
        let mut tidied = self.inner.tidied.lock().unwrap_or_else(PoisonError::into_inner);
        if tidied.get(consumer).is_some_and(|last| last.elapsed() < Duration::from_secs(10)) {
            return;
        }
        tidied.insert(consumer.to_owned(), Instant::now());
        let (store, scope) = (self.clone(), Scope::new(consumer));
        tokio::spawn(async move {
            let warn = |error: &StoreError| tracing::warn!(%error, "can't remove expired ids");
            while store.tidy(&scope).await.inspect_err(warn).is_ok_and(|removed| removed > 0) {}
        });
    }
}

#[async_trait]
impl<D: Database> DedupeStore for SqlStore<D> {
    async fn claim(&self, lease: &Lease) -> Result<Claim, StoreError> {
        let claim = self.inner.claims.submit(ClaimKey(lease.clone())).await?;
        self.tidy_if_due(lease.key().consumer());
        Ok(claim)
    }

    async fn renew(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.inner.renewals.submit(Renew(lease.clone())).await
    }

    async fn complete(&self, lease: &Lease) -> Result<Fence, StoreError> {
        // A body is there only if an inbox stored one meanwhile, and it has served its purpose.
        self.settle(&Settlement::new(lease.clone(), State::Done)).await
    }

    async fn release(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.settle(&Settlement::new(lease.clone(), State::Pending)).await
    }

    async fn bind(&self, binding: &Binding) -> Result<Bind, StoreError> {
        let bind = self.inner.binds.submit(binding.clone()).await?;
        self.tidy_if_due(binding.signature().consumer());
        Ok(bind)
    }
}

#[async_trait]
impl<D: Database> CheckpointStore for SqlStore<D> {
    async fn lock(&self, lease: &Lease) -> Result<Option<Checkpoint>, StoreError> {
        self.queue().lock_checkpoint(lease).await.map_err(classify)
    }

    async fn save(&self, lease: &Lease, checkpoint: &Checkpoint) -> Result<Fence, StoreError> {
        self.queue().save_checkpoint(lease, checkpoint).await.map_err(classify)
    }

    async fn unlock(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.queue().unlock_checkpoint(lease).await.map_err(classify)
    }
}

#[async_trait]
impl<D: Database> InboxStore for SqlStore<D> {
    async fn accept(&self, events: Vec<NewEvent>) -> Result<u64, StoreError> {
        self.inner.accepts.submit(Accept(events)).await
    }

    async fn take(&self, take: &Take) -> Result<Vec<StoredEvent>, StoreError> {
        self.queue().take(take).await.map_err(classify)
    }

    async fn settle(&self, settlement: &Settlement) -> Result<Fence, StoreError> {
        self.inner.settlements.submit(settlement.clone().into()).await
    }

    async fn adopt(&self, scope: &Scope, handled: &[Selector]) -> Result<u64, StoreError> {
        self.queue().adopt(scope.consumer(), handled).await.map_err(classify)
    }

    async fn tidy(&self, scope: &Scope) -> Result<u64, StoreError> {
        self.queue().tidy(scope.consumer()).await.map_err(classify)
    }

    async fn list(&self, listing: &Listing) -> Result<Vec<StoredEvent>, StoreError> {
        self.queue().list(listing).await.map_err(classify)
    }

    async fn stats(&self, scope: &Scope, filter: &Filter) -> Result<Stats, StoreError> {
        self.queue().stats(scope.consumer(), filter).await.map_err(classify)
    }

    async fn retry(&self, scope: &Scope, events: &[StoredEvent]) -> Result<u64, StoreError> {
        self.queue().retry(scope.consumer(), events).await.map_err(classify)
    }

    async fn purge(&self, scope: &Scope, events: &[StoredEvent]) -> Result<u64, StoreError> {
        self.queue().purge(scope.consumer(), events, scope.retention()).await.map_err(classify)
    }

    async fn pause(&self, scope: &Scope, selector: &Selector) -> Result<(), StoreError> {
        self.queue().pause(scope.consumer(), selector).await.map_err(classify)
    }

    async fn resume(&self, scope: &Scope, selector: &Selector) -> Result<u64, StoreError> {
        self.queue().resume(scope.consumer(), selector).await.map_err(classify)
    }

    async fn pauses(&self, scope: &Scope) -> Result<Vec<Selector>, StoreError> {
        self.queue().pauses(scope.consumer()).await.map_err(classify)
    }
}

impl<D: Database> Clone for SqlStore<D> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), ..*self }
    }
}

/// Leaves out the pool, whose options hold the password.
impl<D: Database> fmt::Debug for SqlStore<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlStore").field(&D::NAME).finish()
    }
}
