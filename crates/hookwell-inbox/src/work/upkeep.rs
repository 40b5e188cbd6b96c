//! Chores beside the workers: heartbeats, expiry, and the queues' gauges.

use std::{
    cell::Cell,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use hookwell_receiver::store::StoreError;
use metrics::{IntoF64, Label};
use tokio::time::{sleep, timeout};

use super::{RETRY_DELAY, queue::labels};
use crate::{Action, State, shared::Shared};

const PERIOD: Duration = Duration::from_secs(5);
const LONGEST_COUNT: Duration = Duration::from_mins(1);
/// Where the gauges stop counting one kind of copy.
const GAUGE_CAP: u64 = 100_000;
const OLDEST_PENDING: &str = "hookwell_oldest_pending_seconds";

/// Never returns.
pub(super) async fn heartbeats(shared: &Shared) {
    let started = Instant::now();
    let period = shared.roster.heartbeat_period();
    let mut delay = period;
    loop {
        sleep(delay).await;
        // After a long stop of everything, the other processes get time to start too.
        let has_settled = started.elapsed() >= shared.selector_lapse.min(Duration::from_hours(1));
        delay = match shared.roster.heartbeat(has_settled.then_some(shared.selector_lapse)).await {
            Ok(()) => period,
            Err(error) => {
                tracing::warn!(%error, "can't tell the store that this process is alive");
                period.min(RETRY_DELAY)
            }
        };
    }
}

pub(super) async fn repeatedly(shared: &Shared) {
    // Counting can take long on a huge backlog, but a long timeout would also wait on a silent
    // connection. So the timeout follows how long the last count took.
    let mut patience = PERIOD;
    loop {
        if let Err(error) = expire(shared).await {
            tracing::warn!(%error, "can't remove expired events");
        }
        let started = Instant::now();
        if let Err(error) = publish_gauges(shared, patience).await {
            tracing::warn!(%error, "can't count events");
        }
        patience = (started.elapsed() * 4).clamp(PERIOD, LONGEST_COUNT);
        // Counting must not become the store's main load.
        sleep((started.elapsed() * 100).clamp(PERIOD, Duration::from_mins(1))).await;
    }
}

/// The chores of a run that has no background tasks.
pub(super) async fn once(shared: &Shared) -> Result<(), StoreError> {
    expire(shared).await?;
    publish_gauges(shared, LONGEST_COUNT).await
}

async fn expire(shared: &Shared) -> Result<(), StoreError> {
    let Shared { store, settings, .. } = shared;
    let (roster, revision) = shared.roster.registered().await?;
    while settings.call(store.expire(&settings.consumer, roster.retentions)).await? {}

    let Some(before) =
        roster.retentions.unhandled.and_then(|keep| SystemTime::now().checked_sub(keep))
    else {
        return Ok(());
    };
    loop {
        let unhandled = settings.call(store.never_selected(revision.consumer, before)).await?;
        if unhandled.is_empty() {
            return Ok(());
        }
        match settings.call(store.repair(Action::Purge, &unhandled, None)).await? {
            0 => return Ok(()),
            purged => {
                tracing::info!(purged, "purged unhandled events at the end of their retention")
            }
        }
    }
}

/// Whether a recorder would keep the gauges. `metrics` has no call that tells.
fn has_recorder(consumer: &Arc<str>) -> bool {
    /// Zero, which notes that a gauge has asked for it. One that goes nowhere doesn't ask.
    struct Probe<'a>(&'a Cell<bool>);

    impl IntoF64 for Probe<'_> {
        fn into_f64(self) -> f64 {
            self.0.set(true);
            0.0
        }
    }

    // The default recorder has no fields. Only such a one is probed, since that shows a gauge as
    // zero until the first count.
    let is_kept = Cell::new(metrics::with_recorder(|recorder| size_of_val(recorder) > 0));
    if !is_kept.get() {
        metrics::gauge!(OLDEST_PENDING, "consumer" => consumer.clone()).increment(Probe(&is_kept));
    }
    is_kept.get()
}

async fn publish_gauges(shared: &Shared, patience: Duration) -> Result<(), StoreError> {
    let consumer = &shared.settings.consumer;
    if !has_recorder(consumer) {
        return Ok(());
    }
    let backlogs = timeout(patience, shared.store.backlogs(consumer, None, GAUGE_CAP)).await;
    for backlog in backlogs.map_err(StoreError::transient)?? {
        let subscriber: Option<Arc<str>> = backlog.subscriber.map(Into::into);
        let consumer = || Label::new("consumer", consumer.clone());
        for (state, count) in [
            (State::Pending, backlog.pending),
            (State::Running, backlog.running),
            (State::Dead, backlog.dead),
            (State::Unhandled, backlog.unhandled),
        ] {
            let labels =
                labels(subscriber.as_ref(), [consumer(), Label::new("state", <&str>::from(state))]);
            metrics::gauge!("hookwell_events", labels).set(count as f64);
        }
        metrics::gauge!(OLDEST_PENDING, labels(subscriber.as_ref(), [consumer()]))
            .set(backlog.oldest_pending.unwrap_or_default());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use metrics::{
        Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit,
    };

    use super::*;

    struct WithoutFields;

    impl Recorder for WithoutFields {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            Counter::noop()
        }

        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::from_arc(Arc::new(AtomicU64::new(0)))
        }

        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }

    #[test]
    fn any_recorder_but_the_default_one_gets_the_gauges() {
        let consumer = "default".into();
        assert!(!has_recorder(&consumer));
        assert!(metrics::with_local_recorder(&WithoutFields, || has_recorder(&consumer)));
    }
}
