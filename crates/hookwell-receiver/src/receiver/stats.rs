//! Counting requests, for metrics and for [`Receiver::stats`].

use std::{
    collections::BTreeMap,
    sync::{MutexGuard, PoisonError},
};

use super::{Receiver, Settings};

/// What a [`Receiver`] and its clones have seen since it was made.
#[derive(Debug, Clone, Default)]
pub struct ReceiverStats {
    outcomes: BTreeMap<&'static str, u64>,
    keys: BTreeMap<String, u64>,
}

impl ReceiverStats {
    /// Requests by outcome: `handled`, `stored`, `duplicate`, `ignored`, `handshake`,
    /// `route_failed`, or a [refusal's code](crate::Refusal::code). Those with none are left out.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.outcomes.iter().map(|(outcome, count)| (*outcome, *count))
    }

    /// Genuine requests by the [label](hookwell_core::Keys::with_label) of the key that matched.
    pub fn keys(&self) -> impl Iterator<Item = (&str, u64)> {
        self.keys.iter().map(|(label, count)| (label.as_str(), *count))
    }
}

impl Receiver {
    /// Counts of this process's requests, as the metrics have them.
    pub fn stats(&self) -> ReceiverStats {
        self.0.stats().clone()
    }
}

impl Settings {
    fn stats(&self) -> MutexGuard<'_, ReceiverStats> {
        self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn count(&self, outcome: &'static str) {
        tracing::debug!(outcome, "answered");
        let provider = self.provider.clone();
        metrics::counter!("hookwell_deliveries_total", "provider" => provider, "outcome" => outcome)
            .increment(1);
        *self.stats().outcomes.entry(outcome).or_default() += 1;
    }

    pub(super) fn count_key(&self, label: &str) {
        let (provider, key) = (self.provider.clone(), label.to_owned());
        metrics::counter!("hookwell_verified_total", "provider" => provider, "key" => key)
            .increment(1);
        let keys = &mut self.stats().keys;
        match keys.get_mut(label) {
            Some(count) => *count += 1,
            None => _ = keys.insert(label.to_owned(), 1),
        }
    }
}
