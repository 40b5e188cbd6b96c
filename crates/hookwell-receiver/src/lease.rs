//! Holding a lease while a handler runs, inline or in an inbox.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use crate::store::{DedupeStore, Fence, Lease, Scope, StoreError};

/// Senders redeliver for up to 30 days.
pub(crate) const RETENTION: Duration = Duration::from_hours(35 * 24);

/// The settings that both modes share.
#[derive(Debug, Clone)]
pub(crate) struct Terms {
    pub(crate) consumer: Arc<str>,
    pub(crate) lease: Duration,
    pub(crate) retention: Duration,
    pub(crate) handler_timeout: Duration,
    pub(crate) store_timeout: Duration,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            consumer: "default".into(),
            lease: Duration::from_secs(30),
            retention: RETENTION,
            handler_timeout: Duration::from_mins(5),
            store_timeout: Duration::from_secs(5),
        }
    }
}

impl Terms {
    pub(crate) fn scope(&self) -> Scope {
        Scope::new(self.consumer.clone()).with_retention(self.retention)
    }

    /// Gives a store call its deadline. Senders wait 10 to 15 s, and a pool alone would wait 30.
    pub(crate) async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let result = timeout(self.store_timeout, call).await.unwrap_or_else(|_| {
            Err(StoreError::transient(format!(
                "the store gave no answer in {:?}",
                self.store_timeout
            )))
        });
        result.inspect_err(|_| metrics::counter!("hookwell_store_errors_total").increment(1))
    }

    /// A third of the lease, so that one renewal can fail without losing it.
    pub(crate) fn renewal_period(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// Renews `lease` for as long as it is polled, and returns only if the store refuses.
    ///
    /// An unreachable store is no refusal: the handler may still finish before anyone takes over.
    pub(crate) async fn until_lost(&self, store: &dyn DedupeStore, lease: &Lease) {
        loop {
            sleep(self.renewal_period()).await;
            match self.call(store.renew(lease)).await {
                Ok(Fence::Held) => {}
                Ok(Fence::Lost) => return,
                Err(error) => tracing::warn!(%error, "can't renew the lease"),
            }
        }
    }

    /// Repeats the write that ends a lease until the store answers, or `give_up` ends.
    pub(crate) async fn persist<F: Future<Output = Result<Fence, StoreError>>>(
        &self,
        write: impl Fn() -> F,
        give_up: impl Future<Output = ()>,
    ) -> Result<Fence, StoreError> {
        let mut give_up = std::pin::pin!(give_up);
        loop {
            let error = match self.call(write()).await {
                Err(error) if error.is_transient() => error,
                answered => return answered,
            };
            tracing::warn!(%error, "can't record the handler's result yet");
            tokio::select! {
                () = sleep(self.renewal_period().min(Duration::from_secs(1))) => {}
                () = &mut give_up => return Err(error),
            }
        }
    }
}
