//! An inbox's handlers and settings.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use super::{Backoff, Inbox, Order, Shared, StoredEvent, handlers::Handlers, upkeep, worker};
use crate::{Event, Failure, Payload, Selector, lease::Terms, store::InboxStore};

/// Describes an [`Inbox`].
#[derive(Debug)]
#[must_use = "an inbox does nothing until `start` or `build`"]
pub struct Builder(Config);

type Callback = Box<dyn Fn(&StoredEvent) + Send + Sync>;

pub(super) struct Config {
    pub(super) store: Arc<dyn InboxStore>,
    pub(super) terms: Terms,
    pub(super) handlers: Handlers,
    pub(super) concurrency: usize,
    pub(super) poll_interval: Duration,
    pub(super) backoff: Backoff,
    pub(super) max_attempts: u32,
    pub(super) body_retention: Duration,
    pub(super) on_dead_letter: Option<Callback>,
    order: Order,
    order_by_source: HashMap<String, Order>,
}

impl Config {
    pub(super) fn order_of(&self, event: &Event) -> &Order {
        self.order_by_source.get(event.source()).unwrap_or(&self.order)
    }
}

impl Builder {
    pub(super) fn new(store: Arc<dyn InboxStore>) -> Self {
        Self(Config {
            store,
            terms: Terms::default(),
            handlers: Handlers::default(),
            concurrency: 32,
            poll_interval: Duration::from_millis(250),
            backoff: Backoff::exponential(Duration::from_secs(2), Duration::from_hours(1)),
            max_attempts: 20,
            body_retention: Duration::from_hours(7 * 24),
            on_dead_letter: None,
            order: Order::as_delivered(),
            order_by_source: HashMap::new(),
        })
    }

    fn with(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(&mut self.0);
        self
    }

    /// Handles the selected events: `"a.b"`, `["a.b", "a.c"]`, `"a.*"`, or a [`Selector`].
    ///
    /// Each event goes to one handler. An exact type beats a prefix and a longer prefix a shorter,
    /// then a named source wins, and then the later call. A body that doesn't fit `T` is a dead
    /// letter at once.
    pub fn on<T, F>(
        self,
        selector: impl Into<Selector>,
        handler: impl Fn(Event<T>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Payload,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.with(|it| it.handlers.add(selector.into(), handler))
    }

    /// Like [`on`](Self::on), and gives the handler a clone of the application's `state`.
    pub fn on_with_state<T, S, F>(
        self,
        selector: impl Into<Selector>,
        state: S,
        handler: impl Fn(Event<T>, S) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: Payload,
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.on(selector, move |event| handler(event, state.clone()))
    }

    /// Handles the events that no other handler selects. Without it they are kept as unhandled,
    /// until a process that has a handler finds them.
    pub fn fallback<T, F>(self, handler: impl Fn(Event<T>) -> F + Send + Sync + 'static) -> Self
    where
        T: Payload,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.on(Selector::any(), handler)
    }

    /// Calls `callback` when an event becomes a dead letter in this process. It must not block.
    pub fn on_dead_letter(self, callback: impl Fn(&StoredEvent) + Send + Sync + 'static) -> Self {
        self.with(|it| it.on_dead_letter = Some(Box::new(callback)))
    }

    /// Names the application, so that two that share a database each get every event.
    /// The default is `default`.
    pub fn consumer(self, name: impl Into<Arc<str>>) -> Self {
        self.with(|it| it.terms.consumer = name.into())
    }

    /// Sets how many handlers run at once in this process. The default is 32, and the least 1.
    pub fn concurrency(self, handlers: usize) -> Self {
        self.with(|it| it.concurrency = handlers.max(1))
    }

    /// Sets the order of all sources' events. The default is [`Order::as_delivered`].
    /// It applies where events are accepted, so give every process the same.
    pub fn order(self, order: Order) -> Self {
        self.with(|it| it.order = order)
    }

    /// Sets the order of one source's events.
    pub fn order_for(self, source: impl Into<String>, order: Order) -> Self {
        self.with(|it| _ = it.order_by_source.insert(source.into(), order))
    }

    /// Sets the delays between attempts. By default they double from 2 s up to an hour.
    pub fn backoff(self, backoff: Backoff) -> Self {
        self.with(|it| it.backoff = backoff)
    }

    /// Sets after how many attempts an event is a dead letter. The default is 20, and the least 1.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.with(|it| it.max_attempts = attempts.max(1))
    }

    /// Sets how long a dead process keeps others from its events. The default is 30 s.
    pub fn lease(self, duration: Duration) -> Self {
        self.with(|it| it.terms.lease = duration)
    }

    /// Sets when a handler is cancelled, as a failed attempt. The default is 5 minutes.
    pub fn handler_timeout(self, duration: Duration) -> Self {
        self.with(|it| it.terms.handler_timeout = duration)
    }

    /// Sets how long accepting and working wait for the store. The default is 5 s.
    pub fn store_timeout(self, duration: Duration) -> Self {
        self.with(|it| it.terms.store_timeout = duration)
    }

    /// Sets how often idle workers look for retries and for other processes' events.
    /// The default is 250 ms.
    pub fn poll_interval(self, duration: Duration) -> Self {
        self.with(|it| it.poll_interval = duration)
    }

    /// Sets how long a finished event's id is kept. The default is 35 days.
    pub fn retention(self, duration: Duration) -> Self {
        self.with(|it| it.terms.retention = duration)
    }

    /// Sets how long a finished event's body is kept, within the id's retention.
    /// The default is 7 days.
    pub fn body_retention(self, duration: Duration) -> Self {
        self.with(|it| it.body_retention = duration)
    }

    /// Makes the inbox with no background tasks: to accept only, to operate on it, or to
    /// [run it until idle](Inbox::run_until_idle).
    pub fn build(self) -> Inbox {
        let (wake, probation, signals, tasks) = Default::default();
        Inbox(Arc::new(Shared { config: self.0, wake, probation, signals, tasks }))
    }

    /// Makes the inbox and starts its workers, which run until [`Inbox::shutdown`].
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn start(self) -> Inbox {
        let inbox = self.build();
        let shared = inbox.0.clone();
        let work = async move {
            let workers = worker::run(&shared, &shared.signals, worker::Until::Stopped);
            let _ = tokio::join!(workers, upkeep::repeatedly(&shared));
        };
        inbox.0.tasks.spawn(work);
        inbox
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("terms", &self.terms)
            .field("handlers", &self.handlers.selectors())
            .field("concurrency", &self.concurrency)
            .finish_non_exhaustive()
    }
}
