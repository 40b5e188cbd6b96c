//! Noticing that a subscriber's order has changed since its waiting copies got their lines.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{Registration, definition::Selects};
use crate::{order::OrderKeys, store::registry::Member};

/// A subscriber whose copies may have to move to other lines.
pub(crate) struct Relining {
    /// What is to be stored once the copies have moved.
    pub(crate) lined_by: String,
    /// The keys that the copies are to have their lines by, or may have now.
    keys: Vec<OrderKeys>,
}

impl Relining {
    /// Whether this source's key is among those that have changed.
    pub(crate) fn concerns(&self, source: &str) -> bool {
        self.keys.windows(2).any(|pair| pair[0].of(source) != pair[1].of(source))
    }
}

/// By subscriber.
pub(super) fn to_reline(
    members: &[Member],
    registrations: &[Registration],
) -> BTreeMap<i64, Relining> {
    let mut by_subscriber: HashMap<i64, Vec<&Registration>> = HashMap::new();
    for registration in registrations {
        by_subscriber.entry(registration.subscriber).or_default().push(registration);
    }
    let mut changed = BTreeMap::new();
    for Member { id, lined_by, .. } in members {
        let Some(registrations) = by_subscriber.get(id) else { continue };
        let now = Lining::of(registrations);
        let registered = distinct_keys(registrations.iter().copied());
        let stored = lined_by.as_deref().and_then(|json| serde_json::from_str::<Lining>(json).ok());
        let earlier = match stored {
            Some(earlier) if earlier != now => earlier.keys,
            // Nothing is stored until the first change, which the old registration shows.
            None if registered.len() > 1 => Vec::new(),
            _ => continue,
        };
        let lined_by = serde_json::json!(now).to_string();
        changed.insert(*id, Relining { lined_by, keys: [registered, earlier].concat() });
    }
    changed
}

/// What a subscriber's copies get their lines by. It is stored as JSON.
#[derive(PartialEq, Serialize, Deserialize)]
struct Lining {
    /// Those of the current registrations, best first.
    keys: Vec<OrderKeys>,
    /// The latest start that could have put other keys first. After a rollback the keys are the
    /// stored ones again, and only this shows that copies may have moved meanwhile.
    disturbed_at: Option<i64>,
    /// Whether the newest process has other keys, which hold while no process runs.
    has_newer_rival: bool,
    /// Where the keys differ, the types that go with each. Processes that share one decide together.
    selectors: BTreeSet<(usize, Vec<Selects>)>,
}

impl Lining {
    fn of(registrations: &[&Registration]) -> Self {
        let all = registrations.iter().copied();
        let keys = distinct_keys(all.clone().filter(|registration| registration.is_current));
        let is_rival = |one: &&Registration| keys != [one.definition.order.keys()];
        let disturbed_at = all.clone().filter(is_rival).map(|one| one.started_at).max();
        let has_newer_rival = disturbed_at == all.map(|one| one.started_at).max();
        let mut selectors = BTreeSet::new();
        for one in registrations.iter().filter(|one| one.is_current && keys.len() > 1) {
            let its_keys = one.definition.order.keys();
            let place = keys.iter().position(|keys| *keys == its_keys);
            selectors.extend(place.map(|place| (place, one.definition.selects.clone())));
        }
        Self { keys, disturbed_at, has_newer_rival, selectors }
    }
}

fn distinct_keys<'a>(registrations: impl Iterator<Item = &'a Registration>) -> Vec<OrderKeys> {
    let mut distinct = Vec::new();
    for keys in registrations.map(|registration| registration.definition.order.keys()) {
        if !distinct.contains(&keys) {
            distinct.push(keys);
        }
    }
    distinct
}
