//! Keeping events until they are handled.

use std::{sync::Arc, time::Duration};

use super::{
    CheckpointStore, DedupeStore, Fence, Key, Lease, Settlement, StoreError, Token, async_trait,
};
use crate::{
    Event, Selector,
    inbox::{Filter, Stats, StoredEvent},
};

/// A durable queue of events. It shares its ids with the store's [`DedupeStore`] side, whose
/// [`renew`](DedupeStore::renew) also renews the leases that [`take`](Self::take) grants.
///
/// Of the pending events that share an ordering key, only the first, by creation time and then
/// arrival, can be taken. Once taken it stays first until it leaves `Pending` or is set aside.
#[async_trait]
pub trait InboxStore: DedupeStore + CheckpointStore {
    /// Stores, in one durable commit, the events whose ids are new or only claimed inline, and
    /// returns how many those were.
    async fn accept(&self, events: Vec<NewEvent>) -> Result<u64, StoreError>;

    /// Leases events that are due or whose lease has run out, and counts an attempt for each.
    ///
    /// A paused event is put away instead, and returned as `Pending` rather than `Running`, which
    /// tells the caller to ask again.
    async fn take(&self, take: &Take) -> Result<Vec<StoredEvent>, StoreError>;

    /// Ends a lease that `take` granted.
    async fn settle(&self, settlement: &Settlement) -> Result<Fence, StoreError>;

    /// Makes a batch of the selected unhandled events pending, and returns its size.
    async fn adopt(&self, consumer: &str, handled: &[Selector]) -> Result<u64, StoreError>;

    /// Removes a batch of expired bodies and ids, and returns its size.
    async fn tidy(&self, consumer: &str) -> Result<u64, StoreError>;

    /// Reads events in the order of their [positions](StoredEvent::position). The store applies
    /// all of the filter but its JSON value.
    async fn list(&self, page: &Page) -> Result<Vec<StoredEvent>, StoreError>;

    /// Counts the events that `list` would give.
    async fn stats(&self, consumer: &str, filter: &Filter) -> Result<Stats, StoreError>;

    /// Makes events pending and due, with no attempts, and returns how many. It skips any that is
    /// running, has no body, or has finished since it was listed.
    async fn requeue(&self, consumer: &str, events: &[StoredEvent]) -> Result<u64, StoreError>;

    /// Erases all but the ids and types of events that have a body, and returns how many. They
    /// then count as done for `retention`, and any lease on them is lost.
    async fn erase(
        &self,
        consumer: &str,
        events: &[StoredEvent],
        retention: Duration,
    ) -> Result<u64, StoreError>;

    /// Stops the selected events from being leased. They hold no ordering key meanwhile.
    async fn pause(&self, consumer: &str, selector: &Selector) -> Result<(), StoreError>;

    /// Lifts the pauses that lie within the selector, and returns how many.
    async fn resume(&self, consumer: &str, selector: &Selector) -> Result<u64, StoreError>;

    /// The pauses in force, one for each type.
    async fn pauses(&self, consumer: &str) -> Result<Vec<Selector>, StoreError>;
}

/// An event to store.
#[derive(Debug, Clone)]
pub struct NewEvent {
    key: Key,
    event: Event,
    ordering_key: Option<Key>,
    delay: Duration,
}

impl NewEvent {
    /// An event that is due at once, in no order.
    pub fn new(consumer: impl Into<Arc<str>>, event: Event) -> Self {
        let key = Key::of(&consumer.into(), &event);
        Self { key, event, ordering_key: None, delay: Duration::ZERO }
    }

    /// Orders the event among those of its consumer and source that have the same `value`.
    #[must_use]
    pub fn with_ordering_key(self, value: &str) -> Self {
        Self { ordering_key: Some(Key { id: value.into(), ..self.key.clone() }), ..self }
    }

    /// Sets how long after its arrival the event is due.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The event's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The event. Without a creation time, it is ordered by its arrival.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// The ordering key.
    pub fn ordering_key(&self) -> Option<&Key> {
        self.ordering_key.as_ref()
    }

    /// How long after its arrival the event is due.
    pub fn delay(&self) -> Duration {
        self.delay
    }
}

/// A request for work.
#[derive(Debug, Clone)]
pub struct Take {
    consumer: Arc<str>,
    limit: usize,
    token: Token,
    duration: Duration,
}

impl Take {
    /// A request for up to `limit` events, to be leased for `duration` under a new token.
    pub fn new(consumer: impl Into<Arc<str>>, limit: usize, duration: Duration) -> Self {
        Self { consumer: consumer.into(), limit, token: Token::random(), duration }
    }

    /// Whose events.
    pub fn consumer(&self) -> &str {
        &self.consumer
    }

    /// How many at most.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The token of every lease that is granted.
    pub fn token(&self) -> Token {
        self.token
    }

    /// How long the leases last.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The lease on an event that this request was given.
    pub fn lease(&self, event: &Event) -> Lease {
        let key = Key::of(&self.consumer, event);
        Lease {
            key,
            token: self.token,
            duration: self.duration,
            retention: crate::lease::RETENTION,
        }
    }
}

/// A request for part of a listing.
#[derive(Debug, Clone)]
pub struct Page {
    consumer: Arc<str>,
    filter: Filter,
    after: u64,
    limit: usize,
    bodies: bool,
}

impl Page {
    /// The first `limit` events that match, with their bodies.
    pub fn new(consumer: impl Into<Arc<str>>, filter: Filter, limit: usize) -> Self {
        Self { consumer: consumer.into(), filter, after: 0, limit, bodies: true }
    }

    /// Starts after this position.
    #[must_use]
    pub fn with_after(self, after: u64) -> Self {
        Self { after, ..self }
    }

    /// Sets whether bodies and headers are read.
    #[must_use]
    pub fn with_bodies(self, bodies: bool) -> Self {
        Self { bodies, ..self }
    }

    /// Whose events.
    pub fn consumer(&self) -> &str {
        &self.consumer
    }

    /// Which events.
    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// The position to start after. Positions start at 1.
    pub fn after(&self) -> u64 {
        self.after
    }

    /// How many at most.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether bodies and headers are wanted. If not, they may be left empty.
    pub fn bodies(&self) -> bool {
        self.bodies
    }
}
