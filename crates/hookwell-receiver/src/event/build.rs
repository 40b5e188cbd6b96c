//! Making events: from a verified delivery, or by hand for stores, feeds and tests.

use std::{
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use bytes::Bytes;
use hookwell_core::{Delivery, Fields, Request};

use super::{
    Envelope, Event, HeaderLines, Id, Raw, Sender, cut_type,
    headers::{
        BATCH_ENVELOPE, NewLines, SIGNED_QUERY, TRACEPARENT, UNSIGNED_QUERY, is_traceparent,
        traceparent_of,
    },
    read_type,
};
use crate::origin::Origin;

/// What an event keeps of its request, beyond what every event does.
#[derive(Clone, Copy)]
pub(crate) struct Extras {
    pub(crate) content_type: bool,
    pub(crate) unsigned_query: bool,
}

impl Envelope {
    fn new(sender: Sender, body: Bytes) -> Self {
        Self {
            sender,
            tenant: None,
            body,
            headers: HeaderLines::default(),
            key_label: None,
            received_at: SystemTime::now(),
            attempt: 1,
            in_order: false,
            has_fixed_body: false,
            is_rerun: false,
            subscriber: None,
            id: OnceLock::new(),
            event_type: OnceLock::new(),
            created_at: OnceLock::new(),
            is_test: OnceLock::new(),
            fingerprint: OnceLock::new(),
        }
    }
}

impl From<Envelope> for Event {
    fn from(envelope: Envelope) -> Self {
        Self { envelope: Arc::new(envelope), payload: Raw }
    }
}

/// Making an event by hand, as a store, a feed or a handler's unit test does.
impl Event {
    /// An event that arrives now, with no type.
    pub fn new(
        source: impl Into<Arc<str>>,
        id: impl Into<Arc<str>>,
        body: impl Into<Bytes>,
    ) -> Self {
        let id = Id::Given(id.into()).into();
        Envelope { id, ..Envelope::new(Sender::Named(source.into()), body.into()) }.into()
    }

    /// Sets the type.
    #[must_use]
    pub fn with_event_type(self, event_type: &str) -> Self {
        self.with(|envelope| envelope.event_type = cut_type(event_type).into())
    }

    /// Sets the tenant. An empty name leaves the one that the source's name has.
    #[must_use]
    pub fn with_tenant(self, name: &str) -> Self {
        self.with(|envelope| envelope.tenant = (!name.is_empty()).then(|| name.into()))
    }

    /// Sets the creation time.
    #[must_use]
    pub fn with_created_at(self, time: SystemTime) -> Self {
        self.with(|envelope| envelope.created_at = Some(time).into())
    }

    /// Sets the time of arrival.
    #[must_use]
    pub fn with_received_at(self, time: SystemTime) -> Self {
        self.with(|envelope| envelope.received_at = time)
    }

    /// Sets the attempt.
    #[must_use]
    pub fn with_attempt(self, attempt: u32) -> Self {
        self.with(|envelope| envelope.attempt = attempt)
    }

    /// Sets whether it is a manual re-run.
    #[must_use]
    pub fn with_rerun(self, is_rerun: bool) -> Self {
        self.with(|envelope| envelope.is_rerun = is_rerun)
    }

    /// Sets the label of the key that matched.
    #[must_use]
    pub fn with_key_label(self, label: &str) -> Self {
        self.with(|envelope| envelope.key_label = Some(label.into()))
    }

    /// Sets whether it is a test event.
    #[must_use]
    pub fn with_test(self, is_test: bool) -> Self {
        self.with(|envelope| envelope.is_test = is_test.into())
    }

    /// Sets the headers from `name: value` lines, as [`header_lines`](Self::header_lines) gives.
    #[must_use]
    pub fn with_header_lines(self, lines: impl Into<Bytes>) -> Self {
        self.with(|envelope| envelope.headers = HeaderLines(lines.into()))
    }

    /// Sets the [`traceparent`](Self::traceparent), unless `value` is not one.
    #[must_use]
    pub fn with_traceparent(self, value: &str) -> Self {
        if !is_traceparent(value.as_bytes()) {
            return self;
        }
        let mut lines = NewLines::without(&self.envelope.headers, TRACEPARENT);
        lines.push(TRACEPARENT, value.as_bytes());
        self.with(|envelope| envelope.headers = lines.finish())
    }

    /// Sets whether its provider delivers in order, which an inbox then keeps by default.
    #[must_use]
    pub fn with_in_order_delivery(self, in_order: bool) -> Self {
        self.with(|envelope| envelope.in_order = in_order)
    }

    /// The headers as `name: value` lines, for a store to keep.
    pub fn header_lines(&self) -> &Bytes {
        &self.envelope.headers.0
    }

    /// Sets the subscriber whose copy it is.
    #[must_use]
    pub fn with_subscriber(self, name: Option<Arc<str>>) -> Self {
        self.with(|envelope| envelope.subscriber = name)
    }

    /// Leaves out the body and the headers.
    #[must_use]
    pub fn without_body(self) -> Self {
        self.with(|envelope| {
            envelope.body = Bytes::new();
            envelope.headers = HeaderLines::default();
        })
    }

    /// Sets the body.
    #[must_use]
    pub fn with_body(self, body: Bytes) -> Self {
        self.with(|envelope| envelope.body = body)
    }

    /// If its provider gave it no id, makes one from `number` and not at random.
    pub(crate) fn or_made_up_id(self, number: u128) -> Self {
        if self.has_given_id() {
            return self;
        }
        self.with(|envelope| envelope.id = Id::made_from(number).into())
    }

    fn with(mut self, change: impl FnOnce(&mut Envelope)) -> Self {
        let envelope = Arc::make_mut(&mut self.envelope);
        change(envelope);
        envelope.fingerprint = OnceLock::new();
        self
    }

    pub(crate) fn verified(
        origin: &Arc<Origin>,
        delivery: &Delivery<'_>,
        request: Request<'_>,
        payload: Bytes,
        extras: Extras,
    ) -> Self {
        let scheme = origin.verifier.scheme();
        let replaced = extras.content_type.then_some("content-type");
        let mut lines = NewLines::keep(scheme, request.headers(), replaced);
        if extras.content_type {
            let own = match delivery.fields().item_count() {
                0 => delivery.event_content_type(),
                _ => Some("application/json"),
            };
            if let Some(content_type) = own.map(str::as_bytes).or(request.header("content-type")) {
                lines.push("content-type", content_type);
            }
        }
        if let Some(query) = delivery.signed_query() {
            lines.push(SIGNED_QUERY, query.as_bytes());
        }
        if extras.unsigned_query
            && let Some(query) = delivery.unsigned_query()
        {
            lines.push(UNSIGNED_QUERY, query.as_bytes());
        }
        if let Some(value) = traceparent_of(request) {
            lines.push(TRACEPARENT, value);
        }
        let envelope = Envelope {
            headers: lines.finish(),
            key_label: Some(delivery.key_label().into()),
            in_order: scheme.is_in_order(),
            has_fixed_body: scheme.has_identical_retries(),
            ..Envelope::new(Sender::Origin(origin.clone()), payload)
        };
        envelope.into()
    }

    /// One event for each item of a batch, or else this event alone.
    pub(crate) fn items(&self) -> Vec<Self> {
        let batch = self.envelope.fields().and_then(|batch| Some((batch, batch.items()?)));
        let Some((batch, items)) = batch else { return vec![self.clone()] };
        let headers = with_batch_envelope(&self.envelope.headers, batch, items.len());
        let events = items.into_iter().map(|item| Envelope {
            body: self.body().slice_ref(item.body()),
            headers: headers.clone(),
            sender: Sender::Named(self.shared_source().clone()),
            id: Id::read(item).unwrap_or_else(Id::make_up).into(),
            event_type: read_type(item).into(),
            created_at: item.created_at().into(),
            is_test: item.is_test().into(),
            fingerprint: OnceLock::new(),
            ..Envelope::clone(&self.envelope)
        });
        events.map(Self::from).collect()
    }
}

/// The lines for each item of `batch`.
fn with_batch_envelope(lines: &HeaderLines, batch: Fields<'_>, items: usize) -> HeaderLines {
    /// Each item is stored with a copy, and this is the most that those may take together.
    const LIMIT: usize = 16 << 20;

    let mut lines = NewLines::after(lines);
    match batch.envelope() {
        Some(mut envelope) if envelope.len().saturating_mul(items) <= LIMIT => {
            // JSON has line feeds only between its tokens.
            envelope.retain(|&byte| byte != b'\n');
            lines.push(BATCH_ENVELOPE, &envelope);
        }
        _ => tracing::warn!("the JSON around a batch is too large to keep with each of its items"),
    }
    lines.finish()
}
