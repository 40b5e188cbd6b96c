//! Counting requests, for metrics and for [`Receiver::stats`](crate::Receiver::stats).

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use arc_swap::ArcSwap;
use metrics::{Key, Label, Level, Metadata};

/// What a [`Receiver`](crate::Receiver) and its clones have seen since it was made.
#[derive(Debug, Clone, Default)]
pub struct ReceiverStats {
    outcomes: Vec<(Arc<str>, u64)>,
    keys: Vec<(Arc<str>, u64)>,
}

impl ReceiverStats {
    /// Requests by [outcome](crate::Outcome::name). Outcomes that never occurred are left out.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.outcomes.iter().map(|(outcome, count)| (&**outcome, *count))
    }

    /// Genuine requests by the [label](hookwell_core::Keys::with_label) of the key that matched.
    pub fn keys(&self) -> impl Iterator<Item = (&str, u64)> {
        self.keys.iter().map(|(label, count)| (&**label, *count))
    }
}

pub(super) struct Counters {
    pub(super) outcomes: Metric,
    pub(super) keys: Metric,
}

impl Counters {
    pub(super) fn new(source: &Arc<str>, provider: &Arc<str>) -> Self {
        let labels =
            [Label::new("source", source.clone()), Label::new("provider", provider.clone())];
        let metric = |name, label| Metric {
            base: Key::from_parts(name, labels.to_vec()),
            label,
            counters: ArcSwap::default(),
        };
        Self {
            outcomes: metric("hookwell_deliveries_total", "outcome"),
            keys: metric("hookwell_verified_total", "key"),
        }
    }

    pub(super) fn read(&self) -> ReceiverStats {
        ReceiverStats { outcomes: self.outcomes.read(), keys: self.keys.read() }
    }
}

/// One counter for each value of a label. Counting a known value takes no lock and no allocation.
pub(super) struct Metric {
    base: Key,
    label: &'static str,
    /// Replaced by a copy when a new value occurs, which is rare.
    counters: ArcSwap<BTreeMap<Arc<str>, Arc<Counter>>>,
}

struct Counter {
    count: AtomicU64,
    /// The key is kept, and not the recorder's handle, since a recorder may be installed later.
    key: Key,
}

impl Counter {
    fn increment(&self) {
        static METADATA: Metadata<'_> =
            Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

        self.count.fetch_add(1, Ordering::Relaxed);
        metrics::with_recorder(|recorder| recorder.register_counter(&self.key, &METADATA))
            .increment(1);
    }
}

impl Metric {
    pub(super) fn increment(&self, value: &str) {
        match self.counters.load().get(value) {
            Some(counter) => counter.increment(),
            None => self.add(value.into()).increment(),
        }
    }

    #[cold]
    fn add(&self, value: Arc<str>) -> Arc<Counter> {
        let key = self.base.with_extra_labels(vec![Label::new(self.label, value.clone())]);
        let counter = Arc::new(Counter { count: AtomicU64::new(0), key });
        self.counters.rcu(|counters| {
            let mut counters = BTreeMap::clone(counters);
            counters.entry(value.clone()).or_insert_with(|| counter.clone());
            counters
        });
        // Another thread's counter may have come first.
        self.counters.load()[&value].clone()
    }

    fn read(&self) -> Vec<(Arc<str>, u64)> {
        let counters = self.counters.load();
        counters
            .iter()
            .map(|(value, counter)| (value.clone(), counter.count.load(Ordering::Relaxed)))
            .collect()
    }
}
