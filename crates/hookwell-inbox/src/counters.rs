//! Counts of arrivals, refusals and failures, kept in memory and written to the store now and then.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use hookwell_receiver::{source::family, store::StoreSettings};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::JoinHandle, time::sleep};

use crate::{Activity, ActivityKind, Store};

/// However many requests are refused, they cause one write in this time.
const FLUSH_DELAY: Duration = Duration::from_secs(10);
/// Past this many sources, further tenants are counted under their endpoint's name, and further
/// endpoints together as [`OTHER_SOURCES`].
const MOST_SOURCES: usize = 500;
const OTHER_SOURCES: &str = "(others)";

pub(crate) struct Counters {
    store: Store,
    settings: StoreSettings,
    delay: Duration,
    unwritten: Mutex<Unwritten>,
}

#[derive(Default)]
struct Unwritten {
    /// By source, one for each minute, kind, code and hint.
    rows: HashMap<String, Vec<Activity>>,
    /// An inbox that only accepts has no standing task, so the first count starts this one.
    timer: Option<JoinHandle<()>>,
}

impl Counters {
    pub(crate) fn new(store: Store, settings: StoreSettings) -> Arc<Self> {
        Arc::new(Self { store, settings, delay: FLUSH_DELAY, unwritten: Mutex::default() })
    }

    pub(crate) fn add(self: &Arc<Self>, source: &str, kind: ActivityKind, count: u64) {
        self.update(source, kind, "", None, count);
    }

    pub(crate) fn add_refusal(self: &Arc<Self>, source: &str, code: &str, hint: Option<&str>) {
        self.update(source, ActivityKind::Refused, code, hint, 1);
    }

    pub(crate) fn add_postponement(self: &Arc<Self>, source: &str) {
        self.update(source, ActivityKind::Failed, "postponed", None, 1);
    }

    fn update(
        self: &Arc<Self>,
        source: &str,
        kind: ActivityKind,
        code: &str,
        hint: Option<&str>,
        count: u64,
    ) {
        let now = SystemTime::now();
        let minutes = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / 60;
        let start = SystemTime::UNIX_EPOCH + Duration::from_mins(minutes);

        let mut unwritten = self.unwritten.lock();
        let Unwritten { rows, timer } = &mut *unwritten;
        let source = match family(source) {
            _ if rows.len() < MOST_SOURCES || rows.contains_key(source) => source,
            family if family != source && rows.len() < 2 * MOST_SOURCES => family,
            _ => OTHER_SOURCES,
        };
        let rows = rows.entry(source.to_owned()).or_default();
        let index = rows.iter().position(|row| {
            (row.start, row.kind, &*row.code, row.hint.as_deref()) == (start, kind, code, hint)
        });
        let index = index.unwrap_or_else(|| {
            rows.push(Activity {
                start,
                source: source.into(),
                kind,
                code: code.into(),
                hint: hint.map(str::to_owned),
                count: 0,
                first_at: now,
                last_at: now,
                quarantine: None,
            });
            rows.len() - 1
        });
        rows[index].last_at = now;
        rows[index].count += count;

        // A timer is also finished if its runtime has stopped.
        if timer.as_ref().is_none_or(JoinHandle::is_finished) {
            *timer = Handle::try_current().ok().map(|runtime| runtime.spawn(self.flush_later()));
        }
    }

    /// Holds no reference while it waits, so that a dropped inbox lets go of its store at once.
    fn flush_later(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let counters = Arc::downgrade(self);
        let delay = self.delay;
        async move {
            sleep(delay).await;
            if let Some(counters) = counters.upgrade() {
                counters.unwritten.lock().timer = None;
                counters.flush().await;
            }
        }
    }

    /// Counts that can't be written are dropped: a write that timed out may have been committed.
    pub(crate) async fn flush(&self) {
        let rows = std::mem::take(&mut self.unwritten.lock().rows);
        let mut rows: Vec<Activity> = rows.into_values().flatten().collect();
        rows.sort_by_cached_key(|row| {
            (row.start, row.source.clone(), row.kind as u8, row.code.clone())
        });
        let rows = Activity::merge_hints(&rows);
        if !rows.is_empty()
            && let write = self.store.add_activity(&self.settings.consumer, &rows)
            && let Err(error) = self.settings.call(write).await
        {
            tracing::warn!(%error, "can't store the last seconds' counts of arrivals and refusals");
        }
    }
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use tokio::time::timeout;

    use super::*;
    use crate::sql::SqliteStore;

    #[tokio::test]
    async fn each_count_is_written_without_workers_or_a_shutdown() {
        let store = Store::from(SqliteStore::open("sqlite::memory:").await.unwrap());
        let counters = Arc::new(Counters {
            store: store.clone(),
            settings: StoreSettings::default(),
            delay: Duration::from_millis(10),
            unwritten: Mutex::default(),
        });
        let stored = async || {
            let rows = store.activity("default", SystemTime::UNIX_EPOCH, Duration::from_hours(1));
            rows.await.unwrap().iter().map(|row| row.count).sum::<u64>()
        };
        for count in 1..=2 {
            counters.add_refusal("shop", "signature_mismatch", None);
            let written = async {
                while stored().await != count {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            timeout(Duration::from_mins(1), written).await.expect("the count was never written");
        }
    }
}
