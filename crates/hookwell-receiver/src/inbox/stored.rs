//! What a store says about its events.

use std::{fmt, time::Duration};

use crate::Event;

/// Where an event is on its way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// Waiting: for a worker, for its next attempt, for its turn, or for a pause to end.
    Pending,
    /// A handler has it.
    Running,
    /// Handled, or purged.
    Done,
    /// Out of attempts, or refused for good. It stays until it is retried or purged.
    Dead,
    /// No handler selected it. A process that has one takes it up.
    Unhandled,
}

impl State {
    /// Every state.
    pub const ALL: &[Self] =
        &[Self::Pending, Self::Running, Self::Done, Self::Dead, Self::Unhandled];

    /// The name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Done => "done",
            Self::Dead => "dead",
            Self::Unhandled => "unhandled",
        }
    }

    /// The state with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|state| state.as_str().eq_ignore_ascii_case(name.trim()))
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An event and its progress. Its [`attempt`](Event::attempt) is the number made so far.
#[derive(Debug, Clone)]
pub struct StoredEvent {
    event: Event,
    position: u64,
    state: State,
    last_error: Option<String>,
    has_body: bool,
    held_key_for: Option<Duration>,
}

impl StoredEvent {
    /// An event that has its body, no error and no ordering key. Stores make these.
    pub fn new(event: Event, position: u64, state: State) -> Self {
        Self { event, position, state, last_error: None, has_body: true, held_key_for: None }
    }

    /// Sets the last error.
    #[must_use]
    pub fn with_last_error(self, last_error: Option<String>) -> Self {
        Self { last_error, ..self }
    }

    /// Sets whether the store has the body.
    #[must_use]
    pub fn with_has_body(self, has_body: bool) -> Self {
        Self { has_body, ..self }
    }

    /// Sets how long ago the event first ran, if it still holds its ordering key.
    #[must_use]
    pub fn with_held_key_for(self, held_key_for: Option<Duration>) -> Self {
        Self { held_key_for, ..self }
    }

    /// The event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Its place in the store's listings.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Its state.
    pub fn state(&self) -> State {
        self.state
    }

    /// Why its last failed attempt failed.
    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }

    /// Whether the store has the body. It doesn't once that has expired or been purged, or if the
    /// event was handled inline.
    pub fn has_body(&self) -> bool {
        self.has_body
    }

    /// How long ago it first ran, if it still holds its ordering key.
    pub fn held_key_for(&self) -> Option<Duration> {
        self.held_key_for
    }
}

/// How many events are in each state, and how far behind the workers are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stats {
    counts: [u64; State::ALL.len()],
    oldest_pending: Option<Duration>,
}

impl Stats {
    /// Adds `count` events, the oldest of which arrived `age` ago. Stores call this.
    pub fn add(&mut self, state: State, count: u64, age: Duration) {
        self.counts[state as usize] += count;
        if state == State::Pending && count > 0 {
            self.oldest_pending = self.oldest_pending.max(Some(age));
        }
    }

    /// How many events are in `state`.
    pub fn count(&self, state: State) -> u64 {
        self.counts[state as usize]
    }

    /// How long ago the oldest pending event arrived.
    pub fn oldest_pending(&self) -> Option<Duration> {
        self.oldest_pending
    }
}
