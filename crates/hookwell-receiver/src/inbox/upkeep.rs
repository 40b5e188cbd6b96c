//! Chores beside the workers: expiry, and the queue's gauges.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Filter, Shared, State, worker::Signals};
use crate::store::StoreError;

pub(super) async fn repeatedly(shared: &Shared) {
    const PERIOD: Duration = Duration::from_secs(5);

    let chores = async {
        loop {
            if let Err(error) = tidy(shared).await {
                tracing::warn!(%error, "can't remove expired events");
            }
            let started = Instant::now();
            if let Err(error) = publish_gauges(shared).await {
                tracing::warn!(%error, "can't count events");
            }
            // Counting a huge backlog takes a while, and must not become the store's main load.
            sleep((started.elapsed() * 30).clamp(PERIOD, Duration::from_mins(1))).await;
        }
    };
    shared.signals.stop.run_until_cancelled(chores).await;
}

pub(super) async fn once(shared: &Shared, signals: &Signals) -> Result<(), StoreError> {
    let chores = async { tidy(shared).await.and(publish_gauges(shared).await) };
    signals.stop.run_until_cancelled(chores).await.unwrap_or(Ok(()))
}

async fn tidy(shared: &Shared) -> Result<(), StoreError> {
    let (store, terms) = (&shared.config.store, &shared.config.terms);
    while terms.call(store.tidy(&terms.scope())).await? > 0 {}
    Ok(())
}

async fn publish_gauges(shared: &Shared) -> Result<(), StoreError> {
    const UNFINISHED: [State; 4] = [State::Pending, State::Running, State::Dead, State::Unhandled];

    let consumer = &shared.config.terms.consumer;
    let filter = UNFINISHED.into_iter().fold(Filter::new(), Filter::with_state);
    let scope = shared.config.terms.scope();
    let stats = shared.config.store.stats(&scope, &filter);
    let stats = tokio::time::timeout(Duration::from_mins(1), stats)
        .await
        .map_err(StoreError::transient)??;
    for state in UNFINISHED {
        metrics::gauge!("hookwell_events", "consumer" => consumer.clone(), "state" => state.as_str())
            .set(stats.count(state) as f64);
    }
    metrics::gauge!("hookwell_oldest_pending_seconds", "consumer" => consumer.clone())
        .set(stats.oldest_pending().unwrap_or_default());
    Ok(())
}
