//! Handlers whose writes commit together with their event's completion.

use std::{
    fmt,
    ops::{Deref, DerefMut},
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use hookwell_receiver::{
    Event, Failure,
    store::{Completion, Fence},
};
use sqlx::Connection;
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

use crate::{Database, SqlStore, batch::Batched, error::classify, queue::Settle};

/// The store's open transaction, lent to a handler. Run queries on `&mut *tx`.
///
/// The store commits it if the handler returns `Ok`, and otherwise rolls it back.
pub struct Transaction<D: Database>(OwnedMutexGuard<sqlx::Transaction<'static, D>>);

impl<D: Database> Deref for Transaction<D> {
    type Target = D::Connection;

    fn deref(&self) -> &D::Connection {
        &self.0
    }
}

impl<D: Database> DerefMut for Transaction<D> {
    fn deref_mut(&mut self) -> &mut D::Connection {
        &mut self.0
    }
}

impl<D: Database> fmt::Debug for Transaction<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").finish_non_exhaustive()
    }
}

/// Keeps handlers from taking every connection, or the only write lock for good.
pub(crate) struct Turns {
    handlers: Arc<Semaphore>,
    /// How long handlers have shut out other writers since they last rested.
    excluded: std::sync::Mutex<Duration>,
}

impl Turns {
    pub(crate) fn new(handlers: usize) -> Self {
        Self { handlers: Semaphore::new(handlers).into(), excluded: Default::default() }
    }

    /// Writers in this process queue fairly. Those in another must find the lock free.
    async fn rest_if_due(&self) {
        if self.update(|time| time.as_millis() >= 100 && !std::mem::take(time).is_zero()) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Duration) -> T) -> T {
        change(&mut self.excluded.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A transaction that a handler has, and its turn.
///
/// A cancelled handler's statement may run on in the database, and keep its connection. The turn
/// waits for that, or further handlers would take the rest of the pool.
struct Loan<D: Database>(Option<(Arc<Mutex<sqlx::Transaction<'static, D>>>, OwnedSemaphorePermit)>);

impl<D: Database> Drop for Loan<D> {
    fn drop(&mut self) {
        if let Some((transaction, turn)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                let _ = transaction.lock().await.ping().await;
                drop((transaction, turn));
            });
        }
    }
}

impl<D: Database> SqlStore<D> {
    /// Makes an inbox handler whose writes to this database commit exactly once.
    ///
    /// They commit together with the event's completion, and only while its lease holds. What the
    /// handler does outside the transaction can still happen twice.
    ///
    /// ```
    /// # mod hookwell { pub use {hookwell_receiver::*, hookwell_sqlx::*}; }
    /// # #[cfg(not(feature = "sqlite"))] fn main() {}
    /// # #[cfg(feature = "sqlite")] #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use hookwell::{Event, Inbox, SqliteStore};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Payment { cents: i64 }
    ///
    /// let store = SqliteStore::open("sqlite::memory:").await?;
    /// sqlx::query("CREATE TABLE ledger (cents)").execute(store.pool()).await?;
    /// let credit = store.transactional(|payment: Event<Payment>, mut tx| async move {
    ///     let add = sqlx::query("INSERT INTO ledger VALUES ($1)");
    ///     add.bind(payment.cents).execute(&mut *tx).await?;
    ///     Ok(())
    /// });
    /// let inbox = Inbox::builder(store).fallback(credit).build();
    ///
    /// inbox.accept([Event::new("shop", "evt_1", r#"{"cents":500}"#)]).await?;
    /// assert_eq!(inbox.run_until_idle(std::time::Duration::from_secs(60)).await?.done(), 1);
    /// # Ok(()) }
    /// ```
    pub fn transactional<T, F, H>(
        &self,
        handler: H,
    ) -> impl Fn(Event<T>) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync + use<D, T, F, H>
    where
        T: Send + 'static,
        H: Fn(Event<T>, Transaction<D>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send,
    {
        let shared = Arc::new((self.clone(), handler));
        move |event| {
            let shared = shared.clone();
            async move { shared.0.run_in_transaction(event, &shared.1).await }.boxed()
        }
    }

    /// Sets the limit on the transactional handlers that this value makes from now on.
    ///
    /// On Postgres it is how long one may sit idle between statements, 30 s by default, so that a
    /// frozen process gives up its locks. On SQLite it is a handler's whole time, 2 s by default,
    /// because nothing can be accepted meanwhile. It doesn't interrupt a statement.
    #[must_use]
    pub fn transaction_timeout(self, transaction_timeout: Duration) -> Self {
        Self { transaction_timeout, ..self }
    }

    async fn run_in_transaction<T, F: Future<Output = Result<(), Failure>>>(
        &self,
        event: Event<T>,
        handler: &impl Fn(Event<T>, Transaction<D>) -> F,
    ) -> Result<(), Failure> {
        let completion = Completion::of(&event)
            .ok_or_else(|| Failure::permanent("a transactional handler runs only in an inbox"))?;
        let (turns, limit) = (&self.inner.turns, self.transaction_timeout);
        let turn = turns.handlers.clone().acquire_owned().await?;
        turns.rest_if_due().await;

        let transaction =
            D::begin_for_handler(&self.inner.writers, limit).await.map_err(classify)?;
        let (transaction, began) = (Arc::new(Mutex::new(transaction)), Instant::now());
        let mut loan = Loan(Some((transaction.clone(), turn)));
        let handled = handler(event, Transaction(transaction.clone().lock_owned().await));
        if D::HANDLER_EXCLUDES {
            let handled = tokio::time::timeout(limit, handled).await;
            turns.update(|time| *time += began.elapsed());
            handled.map_err(|_| format!("the transaction was open for over {limit:?}"))??;
        } else {
            handled.await?;
        }

        let _turn = loan.0.take().map(|(_, turn)| turn);
        let transaction = Arc::into_inner(transaction).ok_or("the handler kept its transaction")?;
        let mut transaction = transaction.into_inner();
        D::script(&mut transaction, D::AFTER_HANDLER).await.map_err(classify)?;
        let done = [Settle::from(completion.settlement().clone())];
        if Settle::apply::<D>(&mut transaction, &done).await.map_err(classify)? != [Fence::Held] {
            return Err("the lease was lost, or this store isn't the inbox's; rolled back".into());
        }
        transaction.commit().await.map_err(classify)?;
        completion.confirm();
        Ok(())
    }
}
