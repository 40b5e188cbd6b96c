//! One subscriber as this process runs it.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize},
    },
    time::Duration,
};

use hookwell_receiver::{Labels, store::StoreSettings};
use metrics::Label;
use tokio::sync::Notify;

use super::rotation::Rotation;
use crate::{
    Subscriber,
    gate::Gates,
    handler::Handlers,
    roster::{Elsewhere, Roster},
};

pub(crate) struct Queue {
    /// `None` for the inbox's own handlers.
    pub(crate) subscriber: Option<Arc<str>>,
    pub(super) handlers: Handlers,
    pub(super) gates: Gates,
    pub(super) concurrency: usize,
    pub(super) rotation: Rotation,
    /// Whether every handler here needs one of the store's transactions.
    pub(super) is_transactional: bool,
    /// Whether pullers take its copies, in place of a worker.
    pub(super) is_pulled: bool,
    pub(super) handler_timeout: Duration,
    /// Tells this process's worker that there may be work.
    pub(crate) wake: Notify,
    /// How many of its copies this process is running.
    pub(super) running: AtomicUsize,
    /// Whether the worker's last take got all that it asked for, so that more may be due.
    pub(super) has_backlog: AtomicBool,
    /// Whether the worker must wait, because older copies are about to join its lines.
    pub(super) is_held: AtomicBool,
    /// Whether the worker's last request for copies failed.
    pub(crate) is_failing: AtomicBool,
}

impl Queue {
    pub(crate) fn new(
        subscriber: Subscriber,
        default_concurrency: usize,
        settings: &StoreSettings,
    ) -> Self {
        let is_pulled = subscriber.handlers.has_pulled();
        Self {
            subscriber: (subscriber.name != Subscriber::OWN).then(|| subscriber.name.into()),
            gates: Gates(subscriber.gates),
            concurrency: subscriber.concurrency.unwrap_or(default_concurrency),
            rotation: Rotation::new(subscriber.tenant_concurrency.filter(|_| !is_pulled)),
            is_transactional: subscriber.handlers.are_all_transactional(),
            is_pulled,
            handler_timeout: subscriber.handler_timeout.unwrap_or(settings.handler_timeout),
            handlers: subscriber.handlers,
            wake: Notify::new(),
            running: AtomicUsize::new(0),
            has_backlog: AtomicBool::new(false),
            is_held: AtomicBool::new(false),
            is_failing: AtomicBool::new(false),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.subscriber.as_deref().unwrap_or(Subscriber::OWN)
    }

    /// What becomes of one of its copies, unless a handler here is to run it.
    pub(super) fn elsewhere(
        &self,
        roster: &Roster,
        subscriber: i64,
        labels: Labels<'_>,
        was_selected: bool,
    ) -> Option<Elsewhere> {
        roster.elsewhere(subscriber, labels, self.handlers.find(labels).is_some(), was_selected)
    }
}

/// A metric's labels, with `subscriber` added if there is one.
pub(super) fn labels<const N: usize>(
    subscriber: Option<&Arc<str>>,
    others: [Label; N],
) -> Vec<Label> {
    let subscriber = subscriber.map(|name| Label::new("subscriber", name.clone()));
    others.into_iter().chain(subscriber).collect()
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("handlers", &self.handlers)
            .field("concurrency", &self.concurrency)
            .finish_non_exhaustive()
    }
}
