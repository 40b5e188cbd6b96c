//! Running processes that disagree about a subscriber's order.
//!
//! A deploy may change the order and the selectors at once. If each type then went by the processes
//! that select it, one customer's events would be split over two lines. So processes that have any
//! of a source's types in common decide together. Those that have none keep their own orders.

use std::{collections::HashMap, sync::Arc};

use hookwell_receiver::Labels;

use super::{Definition, Registration};

/// The distinct current definitions, best first, of each subscriber that has several orders.
pub(super) struct Rivals(HashMap<i64, Vec<Arc<Definition>>>);

impl Rivals {
    pub(super) fn among(registrations: &[Registration]) -> Self {
        let mut current: HashMap<i64, Vec<Arc<Definition>>> = HashMap::new();
        for registration in registrations.iter().filter(|registration| registration.is_current) {
            let distinct = current.entry(registration.subscriber).or_default();
            if !distinct.contains(&registration.definition) {
                distinct.push(registration.definition.clone());
            }
        }
        current.retain(|_, distinct| distinct.iter().any(|one| one.order != distinct[0].order));
        Self(current)
    }

    /// Those that have a say in an event's order, best first: the ones `selecting` it, and all that
    /// overlap with one that has a say. There are none if the subscriber's processes agree.
    pub(super) fn over(
        &self,
        subscriber: i64,
        selecting: &[&Registration],
        labels: Labels<'_>,
    ) -> Vec<&Definition> {
        let Some(all) = self.0.get(&subscriber) else { return Vec::new() };
        let selects = |one| selecting.iter().any(|registration| registration.definition == one);
        let mut has_say: Vec<bool> = all.iter().cloned().map(selects).collect();
        loop {
            let deciding = all.iter().zip(&has_say).filter(|(_, has_say)| **has_say);
            let deciding: Vec<&Definition> = deciding.map(|(one, _)| &**one).collect();
            let joins = |index: &usize| {
                !has_say[*index] && deciding.iter().any(|one| one.overlaps(&all[*index], labels))
            };
            match (0..all.len()).find(joins) {
                Some(index) => has_say[index] = true,
                None => return deciding,
            }
        }
    }
}
