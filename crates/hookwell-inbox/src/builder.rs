//! Describing an inbox: its handlers, subscribers and settings.

use std::{fmt, sync::Arc, time::Duration};

use hookwell_receiver::{Event, Failure, Payload, Selector};

use crate::{
    Backoff, Gate, Inbox, Order, StoredEvent, Subscriber,
    config::{BuildError, Config},
    handler::{Handlers, IntoHandler, handler_methods},
    shared::Shared,
    work,
};

/// Describes an [`Inbox`].
///
/// A process with handlers stores its selectors, orders, retry rules and retentions. Every process
/// then follows the stored ones, so those that only accept or operate need none of these settings.
///
/// During a deploy, processes may disagree:
///
/// | Setting | What holds |
/// |---|---|
/// | selectors | A copy is made if any process selects the event. It waits for a process that has the handler. |
/// | order, retry rules | Those of the running process that started last. An order that you asked for beats the default. Processes with no type in common keep their own orders. |
/// | retentions | The longest among the running processes. |
///
/// If no process is running, the one that started last decides.
#[must_use = "an inbox does nothing until `start` or `build`"]
pub struct Builder(pub(crate) Config);

impl Builder {
    fn handlers(&mut self) -> &mut Handlers {
        &mut self.0.own.handlers
    }

    handler_methods!();

    /// Handles the events that no other handler selects. Without it they are kept as unhandled,
    /// until a process that has a handler finds them.
    pub fn fallback<T>(self, handler: impl IntoHandler<T, Failure>) -> Self {
        self.on(Selector::any(), handler)
    }

    /// Adds a subscriber, which gets its own copy of each event that its handlers select.
    pub fn subscriber(mut self, subscriber: Subscriber) -> Self {
        self.0.subscribers.push(subscriber);
        self
    }

    /// Changes a setting of the inbox's own handlers.
    fn own(mut self, change: impl FnOnce(Subscriber) -> Subscriber) -> Self {
        self.0.own = change(self.0.own);
        self
    }

    /// Asks `gate` before events are taken for the inbox's own handlers.
    pub fn gate(self, gate: impl Gate) -> Self {
        self.own(|own| own.gate(gate))
    }

    /// Sets how many handlers run at once in this process. The default is 32, and the least 1.
    pub fn concurrency(self, handlers: usize) -> Self {
        self.own(|own| own.concurrency(handlers))
    }

    /// Sets how many handlers run at once for one [tenant](Event::tenant) in this process. By default
    /// tenants take turns, and one that is alone gets every worker. A limit keeps workers free for the
    /// others, even while one tenant's handlers hang.
    pub fn tenant_concurrency(self, handlers: usize) -> Self {
        self.own(|own| own.tenant_concurrency(handlers))
    }

    /// Sets the order of all sources' events. The default is [`Order::as_delivered`].
    pub fn order(self, order: Order) -> Self {
        self.own(|own| own.order(order))
    }

    /// Sets the order of one source's events, and of its tenants'.
    pub fn order_for(self, source: impl Into<String>, order: Order) -> Self {
        self.own(|own| own.order_for(source, order))
    }

    /// Sets the delays between attempts. By default they double from 2 s up to an hour.
    pub fn backoff(self, backoff: Backoff) -> Self {
        self.own(|own| own.backoff(backoff))
    }

    /// Sets after how many attempts an event is a dead letter. The default is 20, and the least 1.
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.own(|own| own.max_attempts(attempts))
    }

    /// Sets for how long an event may be [postponed](Failure::postpone) at no cost, from the first
    /// time. After that each postponement counts as a failed attempt. The time starts again when the
    /// event has been paused, unhandled or redriven. The default is 3 days.
    pub fn postpone_for(self, duration: Duration) -> Self {
        self.own(|own| own.postpone_for(duration))
    }

    /// Calls `callback` when an event becomes a dead letter in this process. It must not block.
    pub fn on_dead_letter(
        mut self,
        callback: impl Fn(&StoredEvent) + Send + Sync + 'static,
    ) -> Self {
        self.0.on_dead_letter = Some(Box::new(callback));
        self
    }

    /// Makes it the [finding](crate::Admin::findings) `silent` when neither a source nor any of its
    /// tenants, such as `shop/42`, has had a new event for longer than `period`.
    pub fn expect_every(mut self, source: impl Into<String>, period: Duration) -> Self {
        self.0.expectations.insert(source.into(), period);
        self
    }

    /// Says where people reach this inbox's web page, so that [alerts](crate::Alert) can link to it.
    pub fn page_url(mut self, url: impl Into<String>) -> Self {
        self.0.page_url = Some(url.into());
        self
    }

    /// Links each attempt's span to the request that brought its event.
    pub fn tracer(mut self, tracer: impl crate::Tracer) -> Self {
        self.0.tracer = Some(Box::new(tracer));
        self
    }

    /// Names the application, so that two that share a database each get every event.
    /// The default is `default`.
    pub fn consumer(mut self, name: impl Into<Arc<str>>) -> Self {
        self.0.settings.consumer = name.into();
        self
    }

    /// Sets how long a dead process keeps others from its events. A handler is cancelled when its
    /// process can't reach the store for this long. The default is 30 s.
    pub fn lease(mut self, duration: Duration) -> Self {
        self.0.settings.lease = duration;
        self
    }

    /// Sets when a handler is cancelled, as a failed attempt. The default is 5 minutes.
    pub fn handler_timeout(mut self, duration: Duration) -> Self {
        self.0.settings.handler_timeout = duration;
        self
    }

    /// Sets how long accepting and working wait for the store. The default is 5 s.
    pub fn store_timeout(mut self, duration: Duration) -> Self {
        self.0.settings.store_timeout = duration;
        self
    }

    /// Sets how often the inbox looks for retries and for other processes' events.
    /// The default is 250 ms.
    pub fn poll_interval(mut self, duration: Duration) -> Self {
        self.0.poll_interval = duration;
        self
    }

    /// Sets for how long events are still kept for a handler that no running process has any more,
    /// in case it comes back. The default is 7 days.
    pub fn selector_lapse(mut self, duration: Duration) -> Self {
        self.0.selector_lapse = duration;
        self
    }

    /// Sets how long a finished event's id is kept. The default is 35 days.
    pub fn retention(mut self, duration: Duration) -> Self {
        self.0.settings.retention = duration;
        self
    }

    /// Sets how long a finished event's body is kept, within the id's retention.
    /// The default is 7 days.
    pub fn body_retention(mut self, duration: Duration) -> Self {
        self.0.body_retention = Some(duration);
        self
    }

    /// Purges events that no handler has selected, this long after they arrived. By default they are
    /// kept until a handler or an operator deals with them. An event whose handler was removed while
    /// it waited is always kept.
    pub fn unhandled_retention(mut self, duration: Duration) -> Self {
        self.0.unhandled_retention = Some(duration);
        self
    }

    fn check(self) -> Result<Inbox, BuildError> {
        self.0.check().map_err(BuildError::Contradiction)?;
        Ok(Inbox::new(Shared::new(self.0)))
    }

    /// Makes the inbox with no workers: to accept only, to operate on it, or to
    /// [run it until idle](Inbox::run_until_idle).
    ///
    /// # Panics
    ///
    /// If its handlers or settings contradict each other, as two handlers for one selector do.
    #[track_caller]
    pub fn build(self) -> Inbox {
        match self.check() {
            Ok(inbox) => inbox,
            Err(contradiction) => panic!("the inbox can't start: {contradiction}"),
        }
    }

    /// Makes the inbox and starts its workers, which run until [`Inbox::shutdown`].
    ///
    /// # Panics
    ///
    /// As [`build`](Self::build), and outside a Tokio runtime.
    #[track_caller]
    pub fn start(self) -> Inbox {
        let inbox = self.build();
        work::start(&inbox.shared);
        inbox
    }

    /// Like [`start`](Self::start), with an error in place of the panic. When it returns, every
    /// process that accepts events makes copies for this inbox's handlers.
    ///
    /// # Errors
    ///
    /// If its handlers or settings contradict each other, or the store fails.
    pub async fn try_start(self) -> Result<Inbox, BuildError> {
        let inbox = self.check()?;
        inbox.shared.roster.go_live().await?;
        work::start(&inbox.shared);
        Ok(inbox)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { settings, own, subscribers, .. } = &self.0;
        f.debug_tuple("Builder").field(settings).field(own).field(subscribers).finish()
    }
}
