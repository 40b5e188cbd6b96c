//! Choosing stored events.

mod describe;
mod held;
mod value_at;

use std::{ops::RangeInclusive, time::SystemTime};

use hookwell_core::json;
use hookwell_receiver::{Selector, source::covers};
use serde::{Deserialize, Serialize};

pub use self::value_at::ValueAt;
use super::{
    Cursor, GroupKey, State, StoredEvent,
    mask::{mentions, unmasked_part},
    times,
};
use crate::{AdminError, Subscriber, store::db::timestamp};

/// Chooses events to list, count or change. An event must meet every condition.
///
/// ```
/// # mod hookwell { pub use {hookwell_inbox as inbox, hookwell_inbox::*, hookwell_receiver::*}; }
/// use hookwell::inbox::{Filter, State};
///
/// let failed_invoices = Filter::new().with_event_type("invoice.*").with_state(State::Dead);
/// let one_person = Filter::new().with_value("/data/email", "someone@example.com");
/// ```
///
/// With serde, its fields are named as the flags of `hookwell inbox`. An unknown one is refused,
/// since ignoring it would choose more than was meant.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// A source with its tenants, or a prefix and `*`.
    source: Option<String>,
    /// Whether the source's tenants are left out.
    #[serde(skip)]
    is_exact: bool,
    /// A type, or a prefix and `*`.
    #[serde(rename = "type")]
    event_type: Option<String>,
    #[serde(rename = "state")]
    states: Vec<State>,
    id: Option<String>,
    tenant: Option<String>,
    /// The earliest arrival: a time, a date, Unix seconds, or an age such as `2h`.
    #[serde(serialize_with = "times::write_optional", deserialize_with = "times::read_since")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    since: Option<SystemTime>,
    /// The latest arrival.
    #[serde(serialize_with = "times::write_optional", deserialize_with = "times::read_until")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    until: Option<SystemTime>,
    #[serde(rename = "where")]
    values: Vec<ValueAt>,
    /// Only pending and running copies that have an error.
    #[serde(rename = "failing")]
    is_failing: bool,
    /// A part of the last error.
    error: Option<String>,
    /// A text in the body, the headers or an error.
    contains: Option<String>,
    group: Option<GroupKey>,
    behind: Option<String>,
    /// A subscriber, or `-` for the inbox's own handlers.
    subscriber: Option<String>,
    #[serde(rename = "newest")]
    newest_first: bool,
    /// The place at which the page before ended.
    after: Option<Cursor>,
    limit: Option<usize>,
}

impl Filter {
    /// Every event.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this source and its tenants, such as `shop` and `shop/42`, or these sources if it ends
    /// in `*`.
    #[must_use]
    pub fn with_source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), is_exact: false, ..self }
    }

    /// Only this type, or these types if it ends in `*`.
    #[must_use]
    pub fn with_event_type(self, pattern: impl Into<String>) -> Self {
        Self { event_type: Some(pattern.into()), ..self }
    }

    /// Only this state, or any other that is added.
    #[must_use]
    pub fn with_state(mut self, state: State) -> Self {
        self.states.push(state);
        self
    }

    /// Only this id.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Only the event of exactly this source that has this id.
    #[must_use]
    pub fn with_event(self, source: impl Into<String>, id: impl Into<String>) -> Self {
        Self { is_exact: true, ..self.with_source(source).with_id(id) }
    }

    /// Only events that are labelled with this tenant.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Only events that arrived at or after `time`.
    #[must_use]
    pub fn with_since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Only events that arrived at or before `time`.
    #[must_use]
    pub fn with_until(self, time: SystemTime) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Only events whose body has this string, number or boolean at a JSON pointer.
    /// It replaces any earlier values, and reads every body that the other conditions leave.
    #[must_use]
    pub fn with_value(self, pointer: &str, value: impl Into<String>) -> Self {
        Self { values: Vec::new(), ..self }.and_value(pointer, value)
    }

    /// Like [`with_value`](Self::with_value), but the earlier values must match too.
    #[must_use]
    pub fn and_value(mut self, pointer: &str, value: impl Into<String>) -> Self {
        self.values.push(ValueAt { pointer: json::rooted(pointer), value: value.into() });
        self
    }

    /// Only events that are pending or running after an error.
    #[must_use]
    pub fn with_failing(self) -> Self {
        Self { is_failing: true, ..self }
    }

    /// Only events whose last error has this text in it. An empty text is no condition.
    ///
    /// The text may also be a [group's error](crate::ErrorGroup::error), with `…` in place
    /// of every id and number.
    #[must_use]
    pub fn with_error(self, text: impl Into<String>) -> Self {
        Self { error: Some(text.into()).filter(|text| !text.is_empty()), ..self }
    }

    /// Only events that have this text in their body, in a stored header, or in the error of any
    /// subscriber's attempt. Each has an [excerpt](StoredEvent::excerpt). An empty text is no
    /// condition.
    ///
    /// Letter case doesn't matter, nor do the escapes of JSON, forms and XML. A whole email address
    /// doesn't match a longer one, so erasing `carol@example.com` spares `marycarol@example.com`.
    /// Where a backslash may or may not be an escape, both readings match: `CORP\ned@x.io` has
    /// `ned@x.io` and `ed@x.io`.
    #[must_use]
    pub fn with_contains(self, text: impl Into<String>) -> Self {
        Self { contains: Some(text.into()).filter(|text| !text.is_empty()), ..self }
    }

    /// Only the copies of one [group of errors](crate::ErrorGroup).
    #[must_use]
    pub fn with_group(self, key: GroupKey) -> Self {
        Self { group: Some(key), ..self }
    }

    /// Only the copies that wait in line behind the event with this id.
    #[must_use]
    pub fn with_behind(self, id: impl Into<String>) -> Self {
        Self { behind: Some(id.into()), ..self }
    }

    /// Only this subscriber's copies, or with [`Subscriber::OWN`](crate::Subscriber::OWN) those of
    /// the inbox's own handlers. Without it, every copy of an event is chosen.
    #[must_use]
    pub fn with_subscriber(self, name: impl Into<String>) -> Self {
        Self { subscriber: Some(name.into()), ..self }
    }

    /// Starts with the event that arrived last.
    #[must_use]
    pub fn with_newest_first(self) -> Self {
        Self { newest_first: true, ..self }
    }

    /// Only the events that follow this place in the filter's order: later ones, or earlier ones
    /// if the newest come first. For the next page, pass the [cursor](StoredEvent::cursor) of this
    /// page's last event.
    #[must_use]
    pub fn with_after(self, cursor: Cursor) -> Self {
        Self { after: Some(cursor), ..self }
    }

    /// Stops after this many events.
    #[must_use]
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Whether it leaves any events out by what they are. A change needs such a condition, and an
    /// order, a page, a limit or a subscriber alone is not one.
    pub fn has_condition(&self) -> bool {
        let conditions = Self {
            subscriber: None,
            newest_first: false,
            after: None,
            limit: None,
            ..self.clone()
        };
        conditions != Self::new()
    }

    /// Checks the filter, as every call that takes one does.
    ///
    /// # Errors
    ///
    /// If a JSON pointer is invalid, a text to look for is empty, or `since` is later than `until`.
    pub fn check(&self) -> Result<(), AdminError> {
        for ValueAt { pointer, .. } in &self.values {
            json::check_pointer(pointer)
                .map_err(|why| AdminError::bad_input(format!("where: {why}")))?;
        }
        for (name, text) in [("error", &self.error), ("contains", &self.contains)] {
            if text.as_deref() == Some("") {
                return Err(AdminError::bad_input(format!("{name}: the text is empty")));
            }
        }
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(AdminError::bad_input("since is later than until"));
        }
        Ok(())
    }

    /// The source or prefix.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// The type or prefix.
    pub fn event_type(&self) -> Option<&str> {
        self.event_type.as_deref()
    }

    /// The states. Empty for any.
    pub fn states(&self) -> &[State] {
        &self.states
    }

    /// The id.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The earliest arrival.
    pub fn since(&self) -> Option<SystemTime> {
        self.since
    }

    /// The latest arrival.
    pub fn until(&self) -> Option<SystemTime> {
        self.until
    }

    /// The limit.
    pub fn limit(&self) -> Option<usize> {
        self.limit
    }

    /// The same filter, with no limit.
    #[must_use]
    pub fn without_limit(self) -> Self {
        Self { limit: None, ..self }
    }
}

/// Whether a source is the one that `pattern` names or one of its tenants', or starts with its prefix.
pub(crate) fn source_matches(pattern: &str, source: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => source.starts_with(prefix),
        None => covers(pattern, source),
    }
}

impl Filter {
    pub(crate) fn needs_error(&self) -> bool {
        self.is_failing || self.error.is_some() || self.group.is_some()
    }

    /// A text that the last error of every match has.
    pub(crate) fn part_of_error(&self) -> Option<&str> {
        self.error.as_deref().and_then(unmasked_part)
    }

    pub(crate) fn group(&self) -> Option<GroupKey> {
        self.group
    }

    pub(crate) fn values(&self) -> &[ValueAt] {
        &self.values
    }

    pub(crate) fn contains(&self) -> Option<&str> {
        self.contains.as_deref()
    }

    /// The texts that it looks for in bodies and errors.
    pub(crate) fn sought_texts(&self) -> impl Iterator<Item = &str> {
        let values = self.values.iter().map(|at| &at.value);
        self.contains.iter().chain(&self.error).chain(values).map(String::as_str)
    }

    pub(crate) fn behind(&self) -> Option<&str> {
        self.behind.as_deref()
    }

    pub(crate) fn after(&self) -> Option<Cursor> {
        self.after
    }

    /// The times at which a matching event can have arrived.
    pub(crate) fn arrivals(&self) -> RangeInclusive<i64> {
        let mut first = self.since.map_or(0, timestamp);
        let mut last = self.until.map_or(i64::MAX - 1, timestamp);
        match self.after {
            Some(after) if self.newest_first => last = last.min(after.received_at),
            Some(after) => first = first.max(after.received_at),
            None => {}
        }
        first..=last
    }

    /// Whether a copy in this place meets the conditions on the arrival and the page.
    pub(crate) fn is_in_range(&self, cursor: Cursor) -> bool {
        let follows = |after| if self.newest_first { cursor < after } else { cursor > after };
        self.arrivals().contains(&cursor.received_at) && self.after.is_none_or(follows)
    }

    pub(crate) fn is_newest_first(&self) -> bool {
        self.newest_first
    }

    /// The states that a matching event can have.
    pub(crate) fn possible_states(&self) -> Vec<State> {
        let is_possible = |state: &State| {
            (self.states.is_empty() || self.states.contains(state))
                && (!self.is_failing || matches!(state, State::Pending | State::Running))
                && (self.group.is_none() || !matches!(state, State::Done | State::Unhandled))
                && (self.behind.is_none() || *state == State::Pending)
        };
        State::ALL.iter().copied().filter(is_possible).collect()
    }

    pub(crate) fn subscriber(&self) -> Option<&str> {
        self.subscriber.as_deref()
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    pub(crate) fn in_stored_order(self) -> Self {
        Self { newest_first: false, ..self }
    }

    /// The filter for its events in these states. `None` if it can have none.
    pub(crate) fn within(&self, states: &[State]) -> Option<Self> {
        let mut possible = self.possible_states();
        possible.retain(|state| states.contains(state));
        (!possible.is_empty()).then(|| Self { states: possible, ..self.clone() })
    }

    pub(crate) fn needs_bodies(&self) -> bool {
        !self.values.is_empty() || self.contains.is_some()
    }

    /// Whether SQL finds exactly its matches, but for telling pending copies from running ones.
    pub(crate) fn is_tested_by_sql(&self) -> bool {
        !self.needs_bodies() && !self.is_exact && self.error.is_none() && self.behind.is_none()
    }

    /// Whether the database can count its matches without any being read.
    pub(crate) fn is_countable(&self) -> bool {
        self.is_tested_by_sql()
            && !self.needs_error()
            && self.after.is_none()
            && self.limit.is_none()
    }

    /// Whether it asks for nothing but states and a subscriber.
    pub(crate) fn is_only_about_progress(&self) -> bool {
        Self { states: Vec::new(), subscriber: None, newest_first: false, ..self.clone() }
            == Self::new()
    }

    /// Tests all conditions but `contains` and those on the arrival. The SQL only narrows down what
    /// is read.
    pub(crate) fn matches(&self, stored: &StoredEvent) -> bool {
        let event = stored.event();
        let (body, event_type) = (event.body(), event.event_type().unwrap_or_default());
        let error = stored.last_error().unwrap_or_default();
        self.source().is_none_or(|pattern| source_matches(pattern, event.source()))
            && (!self.is_exact || self.source() == Some(event.source()))
            && self.tenant().is_none_or(|tenant| stored.tenant() == Some(tenant))
            && self.id().is_none_or(|id| id == event.id())
            && self
                .event_type()
                .is_none_or(|pattern| Selector::from(pattern).matches("", Some(event_type)))
            && (self.states.is_empty() || self.states.contains(&stored.state()))
            && self
                .subscriber()
                .is_none_or(|name| name == stored.subscriber().unwrap_or(Subscriber::OWN))
            && (!self.is_failing || stored.is_failing())
            && self.error.as_ref().is_none_or(|text| mentions(error, text))
            && self.group.is_none_or(|key| stored.group() == Some(key))
            && self.behind().is_none_or(|id| stored.behind() == Some(id))
            && (self.values.iter()).all(|ValueAt { pointer, value }| {
                json::text_at(body, pointer).is_some_and(|found| found == *value)
            })
    }
}
