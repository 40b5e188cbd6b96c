//! The provider: what has really happened, and what it sends about that.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use hookwell::Message;
use hookwell_testkit::Variant;
use serde_json::{Value, json};

use super::product::{OLDEST_TYPE, Release};
use crate::feed::Feed;

pub(super) const LINES: usize = 8;

/// How an event reaches the replicas.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// It has an ordering key, and is sent only once the one before it has been acknowledged.
    Ordered,
    /// It is sent, perhaps late or several times.
    Unordered,
    /// It is never sent, so only a sweep finds it.
    Polled,
}

pub(super) struct Delivery {
    pub(super) message: Message,
    pub(super) variant: Variant,
    /// The replica to try first, counted round the fleet.
    pub(super) replica: usize,
    pub(super) delay: Duration,
    pub(super) line: Option<usize>,
}

/// An event that has happened.
pub(super) struct Fact {
    pub(super) kind: Kind,
    pub(super) amount: i64,
}

pub(super) struct World<'a> {
    rng: Rng,
    feed: &'a Feed,
    /// The latest release whose type is in use.
    pub(super) release: Release,
    /// By their numbers.
    pub(super) facts: Vec<Fact>,
    /// The numbers of each ordering key's events, oldest first.
    pub(super) lines: [Vec<usize>; LINES],
    pub(super) tally: BTreeMap<&'static str, usize>,
    /// What is yet to be handed to the sender.
    pub(super) outbox: Vec<Delivery>,
}

pub(super) fn id_of(number: usize) -> String {
    format!("evt_{number}")
}

pub(super) fn number_of(id: &str) -> Option<usize> {
    id.strip_prefix("evt_")?.parse().ok()
}

fn credit(id: &str, event_type: &str, amount: i64, asks: Value) -> Value {
    json!({"id": id, "type": event_type, "account": amount % 1000, "amount": amount, "test": asks})
}

impl<'a> World<'a> {
    pub(super) fn new(rng: Rng, feed: &'a Feed) -> Self {
        Self {
            rng,
            feed,
            release: Release::FIRST,
            facts: Vec::new(),
            lines: Default::default(),
            tally: BTreeMap::new(),
            outbox: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.facts.len()
    }

    /// A random event.
    pub(super) fn happen(&mut self) {
        let asks = match self.rng.u32(..1000) {
            0..5 => json!({"panic_first": 1}),
            5..25 => json!({"fail_first": 1}),
            25..125 => json!({"sleep_ms": self.rng.u64(..40)}),
            _ => json!({}),
        };
        let event_type = self.pick([OLDEST_TYPE.to_owned(), self.release.new_type()]);
        match self.rng.u32(..100) {
            0..30 => {
                let line = self.rng.usize(..LINES);
                self.in_line(line, &event_type, asks);
            }
            30..40 => {
                let event = self.record(Kind::Polled, &event_type, asks);
                self.feed.publish(event);
                self.count("never sent");
            }
            _ => {
                let event = self.record(Kind::Unordered, &event_type, asks);
                self.send_unreliably(&self.feed.publish(event));
            }
        }
        if self.rng.u32(..100) < 5 {
            self.forge(&event_type);
        }
    }

    /// An event that is never listed, since a sweep could only find it out of order. Returns its id.
    pub(super) fn in_line(&mut self, line: usize, event_type: &str, asks: Value) -> String {
        self.lines[line].push(self.len());
        let mut event = self.record(Kind::Ordered, event_type, asks);
        event["line"] = line.into();
        event["key"] = format!("key {line}").into();
        self.count("ordered");
        for _ in 0..self.pick([1, 1, 1, 2]) {
            let delivery = self.delivery(&event, Variant::Genuine);
            self.outbox.push(Delivery { line: Some(line), ..delivery });
        }
        id_of(self.len() - 1)
    }

    /// An event in no line that is sent once, and at once. Returns its id.
    pub(super) fn promptly(&mut self, event_type: &str, asks: Value) -> String {
        let event = self.record(Kind::Unordered, event_type, asks);
        let delivery = self.delivery(&event, Variant::Genuine);
        self.outbox.push(delivery);
        id_of(self.len() - 1)
    }

    /// An event in no line that the caller sends.
    pub(super) fn probe(&mut self) -> Message {
        let event = self.record(Kind::Unordered, OLDEST_TYPE, json!({}));
        Message::new(event.to_string())
    }

    fn record(&mut self, kind: Kind, event_type: &str, asks: Value) -> Value {
        let amount = self.rng.i64(1..1_000_000);
        let mut event = credit(&id_of(self.len()), event_type, amount, asks);
        event["is_ordered"] = (kind == Kind::Ordered).into();
        self.facts.push(Fact { kind, amount });
        event
    }

    fn send_unreliably(&mut self, event: &Value) {
        let copies = if self.rng.u32(..100) < 15 { self.rng.u32(2..=3) } else { 1 };
        if copies > 1 {
            self.count("duplicated");
        }
        for _ in 0..copies {
            let variant =
                self.pick([Variant::Genuine, Variant::OtherKeyFirst, Variant::OtherKeyLast]);
            let latest = if self.rng.u32(..100) < 5 { 1000 } else { 50 };
            let delay = Duration::from_millis(self.rng.u64(..latest));
            let delivery = self.delivery(event, variant);
            self.outbox.push(Delivery { delay, ..delivery });
        }
    }

    /// Under an id of its own, or racing the latest event for that one's. No genuine amount is 0.
    fn forge(&mut self, event_type: &str) {
        let genuine = id_of(self.len() - 1);
        let id = self.pick([format!("forged_{genuine}"), genuine]);
        let variant =
            self.pick([Variant::Forged, Variant::Altered, Variant::Stale, Variant::Unsigned]);
        let delivery = self.delivery(&credit(&id, event_type, 0, json!({})), variant);
        self.outbox.push(delivery);
        self.count("forgeries");
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn delivery(&mut self, event: &Value, variant: Variant) -> Delivery {
        Delivery {
            message: Message::new(event.to_string()),
            variant,
            replica: self.rng.u16(..).into(),
            delay: Duration::ZERO,
            line: None,
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}
