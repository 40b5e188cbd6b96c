//! Which events run one at a time.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock, time::Duration};

use hookwell_core::json;
use hookwell_receiver::{Event, Selector, source::covering};
use serde::{Deserialize, Serialize};

/// Which events run one at a time, by creation time and then arrival, across all processes. Two
/// [tenants](Event::tenant) never wait for each other.
///
/// Dead and unhandled events hold nothing up. When they run again they rejoin their line oldest
/// first, up to 50,000 in one commit, so that no newer event gets between them.
///
/// ```
/// use std::time::Duration;
/// # mod hookwell { pub use hookwell_inbox as inbox; }
/// use hookwell::inbox::Order;
///
/// let per_customer = Order::by_pointer("/data/customer").with_settle_delay(Duration::from_secs(2));
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    key: OrderKey,
    settle_delay: Duration,
    /// `None` for the default of its key.
    hold: Option<Hold>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OrderKey {
    AsDelivered,
    None,
    Source,
    Pointer(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Hold {
    attempts: u32,
    time: Duration,
}

impl Order {
    fn by(key: OrderKey) -> Self {
        Self { key, settle_delay: Duration::ZERO, hold: None }
    }

    /// By source where the provider delivers in order, as Clemta does, since concurrent workers
    /// would undo that. Otherwise no order.
    ///
    /// Such a provider itself sets a failing event aside, so here too one holds up its line for
    /// only 5 minutes of trying.
    pub fn as_delivered() -> Self {
        Self::by(OrderKey::AsDelivered)
    }

    /// No order: every event may run at once.
    pub fn none() -> Self {
        Self::by(OrderKey::None)
    }

    /// Each source's events run one at a time. A failing event holds up those behind it until it
    /// succeeds or is a dead letter.
    pub fn by_source() -> Self {
        Self::by(OrderKey::Source)
    }

    /// Like [`by_source`](Self::by_source), for a source's events that have the same value at a
    /// JSON pointer. Events without that value are in no order.
    pub fn by_pointer(pointer: &str) -> Self {
        Self::by(OrderKey::Pointer(json::rooted(pointer)))
    }

    /// Makes ordered events wait after their arrival, so that an older one can still get ahead.
    #[must_use]
    pub fn with_settle_delay(self, settle_delay: Duration) -> Self {
        Self { settle_delay, ..self }
    }

    /// Lets a line go on without an event that has failed so often, or for so long. The event is
    /// then tried again on its own. Only time spent trying counts: not the time in which no worker
    /// ran, or in which the event was postponed or paused.
    #[must_use]
    pub fn with_hold(self, attempts: u32, time: Duration) -> Self {
        Self { hold: Some(Hold { attempts, time }), ..self }
    }

    /// Whether an event that has failed so often, and for so long, must let the others pass.
    pub(crate) fn hold_is_over(&self, failures: u32, tried_for: Duration) -> bool {
        match self.hold {
            Some(Hold { attempts, time }) => failures >= attempts || tried_for >= time,
            None => !self.is_asked_for() && tried_for >= Duration::from_mins(5),
        }
    }

    /// Whether the application chose it, rather than leaving it to the provider.
    pub(crate) fn is_asked_for(&self) -> bool {
        self.key != OrderKey::AsDelivered
    }

    pub(crate) fn settle_delay(&self) -> Duration {
        self.settle_delay
    }

    /// What the event shares with the others of its line, if it is in one.
    pub(crate) fn value_of<'a>(&self, event: &'a Event) -> Option<Cow<'a, str>> {
        match &self.key {
            OrderKey::AsDelivered => event.is_in_order().then_some("".into()),
            OrderKey::None => None,
            OrderKey::Source => Some("".into()),
            OrderKey::Pointer(pointer) => json::text_at(event.body(), pointer),
        }
    }

    /// Whether events like this one can be in a line, whatever their bodies.
    pub(crate) fn may_order(&self, event: &Event) -> bool {
        matches!(self.key, OrderKey::Pointer(_)) || self.value_of(event).is_some()
    }

    pub(crate) fn check(&self) -> Result<(), json::InvalidPointer> {
        match &self.key {
            OrderKey::Pointer(pointer) => json::check_pointer(pointer),
            _ => Ok(()),
        }
    }
}

/// A subscriber's order for each source. It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) default: Order,
    pub(crate) sources: BTreeMap<String, Order>,
}

impl Orders {
    pub(crate) fn of(&self, source: &str) -> &Order {
        /// However long an opening fails, its resolution must not overtake it.
        static OF_ALERTS: LazyLock<Order> = LazyLock::new(|| Order::by_pointer("/episode"));

        if source == Selector::ALERTS {
            return &OF_ALERTS;
        }
        closest(&self.sources, source).unwrap_or(&self.default)
    }

    pub(crate) fn keys(&self) -> OrderKeys {
        let inherited = |source: &str| match source.rsplit_once('/') {
            Some((wider, _)) => self.of(wider),
            None => &self.default,
        };
        let differing =
            self.sources.iter().filter(|(name, order)| order.key != inherited(name).key);
        let sources = differing.map(|(source, order)| (source.clone(), order.key.clone()));
        OrderKeys { default: self.default.key.clone(), sources: sources.collect() }
    }
}

/// The part of [`Orders`] that decides which line an event is in. It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OrderKeys {
    default: OrderKey,
    sources: BTreeMap<String, OrderKey>,
}

impl OrderKeys {
    pub(crate) fn of(&self, source: &str) -> &OrderKey {
        closest(&self.sources, source).unwrap_or(&self.default)
    }
}

/// The setting for the source itself, or else for the source whose tenant it is.
fn closest<'a, T>(by_source: &'a BTreeMap<String, T>, source: &str) -> Option<&'a T> {
    covering(source).find_map(|name| by_source.get(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_providers_order_gives_way_by_default() {
        let minutes = Duration::from_mins;
        assert!(!Order::by_source().hold_is_over(u32::MAX, minutes(100_000)));
        assert!(!Order::by_pointer("/a").hold_is_over(u32::MAX, minutes(100_000)));
        assert!(!Order::as_delivered().hold_is_over(1000, minutes(4)));
        assert!(Order::as_delivered().hold_is_over(1, minutes(5)));
        assert!(Order::by_source().with_hold(3, minutes(9)).hold_is_over(3, minutes(0)));
    }
}
