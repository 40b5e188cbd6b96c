//! Choosing stored events.

use std::time::SystemTime;

use super::State;

/// Chooses events to list, count, retry or purge. An event must meet every condition.
///
/// ```
/// # use hookwell_receiver as hookwell;
/// use hookwell::inbox::{Filter, State};
///
/// let failed_invoices = Filter::new().with_event_type("invoice.*").with_state(State::Dead);
/// let one_person = Filter::new().with_value("/data/email", "someone@example.com");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter {
    source: Option<String>,
    event_type: Option<String>,
    states: Vec<State>,
    id: Option<String>,
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    pub(super) value: Option<(String, String)>,
}

impl Filter {
    /// Every event.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this source.
    #[must_use]
    pub fn with_source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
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
    /// It reads every body that the other conditions leave.
    #[must_use]
    pub fn with_value(self, pointer: &str, value: impl Into<String>) -> Self {
        Self { value: Some((rooted(pointer), value.into())), ..self }
    }

    /// The source.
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
}

/// A pointer typed without its first slash can mean only one thing, and would match nothing.
pub(super) fn rooted(pointer: &str) -> String {
    format!("/{}", pointer.strip_prefix('/').unwrap_or(pointer))
}
