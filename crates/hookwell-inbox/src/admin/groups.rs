//! Grouping failures by their error.

use std::{cmp::Reverse, collections::HashMap};

use futures_util::future::try_join_all;
use hookwell_receiver::source::family;
use serde::{Serialize, Serializer};

use super::{Admin, AdminError};
use crate::{
    scan::Scan,
    stored::{Filter, GroupKey, State, StoredEvent, mask},
};

/// One subscriber's failing and dead copies of one source and type, whose errors differ only in
/// ids and numbers. An HTTP status is no such number.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ErrorGroup {
    /// Its name, with which [`Filter::with_group`] chooses exactly its copies.
    #[serde(rename = "group")]
    pub key: GroupKey,
    /// The subscriber. `None` for the inbox's own handlers.
    pub subscriber: Option<String>,
    /// The source. One group covers all its tenants.
    pub source: String,
    /// The type.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// The error, with `…` in place of each id and number.
    pub error: String,
    /// How many copies have it.
    pub count: u64,
    /// One of the events, with its error in full. JSON has only its id.
    #[serde(serialize_with = "write_id")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub example: StoredEvent,
}

impl ErrorGroup {
    /// How many groups [`Admin::errors`] gives at most.
    pub const MOST: usize = 5000;

    fn new(key: GroupKey, count: u64, example: StoredEvent) -> Self {
        Self {
            key,
            subscriber: example.subscriber().map(str::to_owned),
            source: family(example.event().source()).to_owned(),
            event_type: example.event().event_type().map(str::to_owned),
            error: mask(example.last_error().unwrap_or_default()),
            count,
            example,
        }
    }
}

fn write_id<S: Serializer>(stored: &StoredEvent, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(stored.event().id())
}

/// Counts every group, but holds examples only of the largest, in case each error is unique.
#[derive(Default)]
struct Tally {
    counts: HashMap<GroupKey, u64>,
    examples: HashMap<GroupKey, StoredEvent>,
}

impl Tally {
    fn add(&mut self, stored: StoredEvent) {
        let Some(key) = stored.group() else { return };
        *self.counts.entry(key).or_default() += 1;
        self.examples.entry(key).or_insert(stored);
        // A group that loses its example here gets another if it grows.
        if self.examples.len() >= 2 * ErrorGroup::MOST {
            self.examples = self.take_largest().into_iter().collect();
        }
    }

    fn add_all(&mut self, other: Self) {
        for (key, count) in other.counts {
            *self.counts.entry(key).or_default() += count;
        }
        for (key, example) in other.examples {
            self.examples.entry(key).or_insert(example);
        }
    }

    /// Counts a copy that hasn't been read, if its group has an example. Returns whether it did.
    fn add_unread(&mut self, key: GroupKey) -> bool {
        let has_example = self.examples.contains_key(&key);
        if has_example {
            *self.counts.entry(key).or_default() += 1;
        }
        has_example
    }

    fn take_largest(&mut self) -> Vec<(GroupKey, StoredEvent)> {
        let mut examples: Vec<_> = self.examples.drain().collect();
        examples.sort_by_cached_key(|(key, stored)| (Reverse(self.counts[key]), stored.cursor()));
        examples.truncate(ErrorGroup::MOST);
        examples
    }
}

impl Admin {
    /// Groups the matching failing and dead copies, and gives the [largest](ErrorGroup::MOST)
    /// groups, largest first. The filter's limit bounds how many failing copies are read, and how
    /// many dead ones.
    ///
    /// # Errors
    ///
    /// If the store fails, or the filter is invalid.
    pub async fn errors(&self, filter: &Filter) -> Result<Vec<ErrorGroup>, AdminError> {
        let filter = &self.confine(filter)?;
        let kinds = [filter.within(&[State::Dead]), Some(filter.clone().with_failing())];
        let mut tally = Tally::default();
        for of_kind in try_join_all(kinds.iter().flatten().map(|kind| self.tally(kind))).await? {
            tally.add_all(of_kind);
        }
        let largest = tally.take_largest().into_iter();
        Ok(largest
            .map(|(key, example)| ErrorGroup::new(key, tally.counts[&key], example))
            .collect())
    }

    async fn tally(&self, filter: &Filter) -> Result<Tally, AdminError> {
        let mut tally = Tally::default();
        let states = filter.possible_states();
        let all_match = filter.is_tested_by_sql()
            && states.contains(&State::Pending) == states.contains(&State::Running);
        let mut scan = Scan::with_groups(&self.shared, filter).await?;
        let mut left = filter.limit().unwrap_or(usize::MAX);
        while left > 0
            && let Some(mut page) = scan.next_candidates().await?
        {
            // Reading takes most of the time, so only the copies that may be examples are read.
            if all_match {
                page.truncate(left);
                let size = page.len();
                page.retain(|copy| !copy.group.is_some_and(|key| tally.add_unread(key)));
                left -= size - page.len();
            }
            for stored in scan.read(&page).await?.into_iter().take(left) {
                tally.add(stored);
                left -= 1;
            }
        }
        Ok(tally)
    }
}
