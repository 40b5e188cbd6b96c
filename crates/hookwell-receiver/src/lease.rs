//! Calling a store and keeping a lease, the same way inline and in an inbox.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use crate::{
    store::{Fence, RETENTION, StoreError},
    timeout::within,
};

/// The longest wait before a failed store call is sent again.
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The settings that inline mode and the inbox share.
#[derive(Debug, Clone)]
pub struct StoreSettings {
    /// The application's name in the store.
    pub consumer: Arc<str>,
    /// How long a lease lasts from each claim or renewal.
    pub lease: Duration,
    /// How long a finished event's id is kept.
    pub retention: Duration,
    /// When a handler is cancelled.
    pub handler_timeout: Duration,
    /// How long one call waits for the store.
    pub store_timeout: Duration,
}

/// Why a lease can no longer be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseEnd {
    /// The store refused to renew it.
    TakenOver,
    /// No renewal got through for a whole lease, so another process may have taken the event.
    RanOut,
}

impl Default for StoreSettings {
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

impl StoreSettings {
    /// Gives a store call its deadline. Senders wait 10 to 15 s, and a pool alone would wait 30.
    pub async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let result = within(self.store_timeout, pin!(call)).await.unwrap_or_else(|_| {
            Err(StoreError::transient(format!(
                "the store gave no answer in {:?}",
                self.store_timeout
            )))
        });
        result.inspect_err(|_| metrics::counter!("hookwell_store_errors_total").increment(1))
    }

    /// A third of the lease, so that one renewal can fail without losing it.
    pub fn renewal_period(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// Renews a lease for as long as this is polled, and returns when the handler must stop.
    ///
    /// `asked_at` is when the request for the lease was sent. The store starts a lease no earlier
    /// than that, so counting from there ends it here before anyone else can take it.
    pub async fn keep_lease<F: Future<Output = Result<Fence, StoreError>>>(
        &self,
        renew: impl Fn() -> F,
        mut asked_at: Instant,
    ) -> LeaseEnd {
        loop {
            let renewed = async {
                sleep(self.renewal_period().saturating_sub(asked_at.elapsed())).await;
                self.renew(&renew).await
            };
            match timeout(self.lease.saturating_sub(asked_at.elapsed()), renewed).await {
                Ok(Some(sent_at)) => asked_at = sent_at,
                Ok(None) => return LeaseEnd::TakenOver,
                Err(_) => return LeaseEnd::RanOut,
            }
        }
    }

    /// Sends renewals until the store answers. Returns when the granted one was sent, if one was.
    pub async fn renew<F: Future<Output = Result<Fence, StoreError>>>(
        &self,
        renew: impl Fn() -> F,
    ) -> Option<Instant> {
        loop {
            let sent_at = Instant::now();
            match self.call(renew()).await {
                Ok(fence) => return (fence == Fence::Held).then_some(sent_at),
                Err(error) => tracing::warn!(%error, "can't renew the lease"),
            }
            sleep((self.renewal_period() / 4).min(RETRY_DELAY)).await;
        }
    }

    /// Repeats the write that ends a lease until the store answers, or `give_up` ends.
    pub async fn persist<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        write: impl Fn() -> F,
        give_up: impl Future<Output = ()>,
    ) -> Result<T, StoreError> {
        let mut give_up = pin!(give_up);
        loop {
            let error = match self.call(write()).await {
                Err(error) if error.is_transient() => error,
                answered => return answered,
            };
            tracing::warn!(%error, "can't record the handler's result yet");
            tokio::select! {
                () = sleep(self.renewal_period().min(RETRY_DELAY)) => {}
                () = &mut give_up => return Err(error),
            }
        }
    }
}
