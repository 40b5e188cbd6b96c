//! An event, as handlers see it.

mod build;
mod by_type;
pub(crate) mod headers;
mod message;
mod payload;

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use bytes::Bytes;
use hookwell_core::{Fields, Request};

pub(crate) use self::build::Extras;
use self::headers::{BATCH_ENVELOPE, HeaderLines, SIGNED_QUERY, TRACEPARENT, UNSIGNED_QUERY};
pub use self::{
    by_type::ByType,
    payload::{DecodeError, Payload, Raw},
};
use crate::{Labels, origin::Origin, source::tenant_of, store::Fingerprint};

/// One event: its body read as a `T`, and what is known about it. It dereferences to `T`.
///
/// ```
/// # use hookwell_receiver as hookwell;
/// use hookwell::Event;
///
/// #[derive(serde::Deserialize)]
/// struct Payment { cents: u64 }
///
/// let event: Event<Payment> = Event::new("stripe", "evt_1", r#"{"cents":250}"#).decode()?;
/// assert_eq!((event.id(), event.cents), ("evt_1", 250));
/// # Ok::<(), hookwell_receiver::DecodeError>(())
/// ```
#[derive(Clone)]
pub struct Event<T = Raw> {
    envelope: Arc<Envelope>,
    payload: T,
}

#[derive(Clone)]
struct Envelope {
    sender: Sender,
    /// `None` if it is the one in the source's name.
    tenant: Option<Arc<str>>,
    body: Bytes,
    headers: HeaderLines,
    key_label: Option<Box<str>>,
    received_at: SystemTime,
    attempt: u32,
    in_order: bool,
    has_fixed_body: bool,
    is_rerun: bool,
    subscriber: Option<Arc<str>>,
    id: OnceLock<Id>,
    event_type: OnceLock<Option<Box<str>>>,
    created_at: OnceLock<Option<SystemTime>>,
    is_test: OnceLock<bool>,
    fingerprint: OnceLock<Fingerprint>,
}

#[derive(Clone)]
enum Sender {
    /// Its scheme says where the id, the type and the time are, so that the body is parsed only if
    /// one is asked for.
    Origin(Arc<Origin>),
    /// Only the source's name.
    Named(Arc<str>),
}

#[derive(Clone)]
enum Id {
    Given(Arc<str>),
    MadeUp(Arc<str>),
}

impl Id {
    fn read(fields: Fields<'_>) -> Option<Self> {
        fields.id().map(|id| Self::Given(id.into()))
    }

    fn make_up() -> Self {
        Self::made_from(crate::random::random())
    }

    fn made_from(number: u128) -> Self {
        Self::MadeUp(format!("hookwell_{number:032x}").into())
    }
}

fn read_type(fields: Fields<'_>) -> Option<Box<str>> {
    cut_type(&fields.event_type()?)
}

fn cut_type(text: &str) -> Option<Box<str>> {
    /// Types are indexed and logged, and some come from a header that anyone can change.
    const LONGEST: usize = 256;
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(LONGEST)].into())
}

impl Envelope {
    fn fields(&self) -> Option<Fields<'_>> {
        let Sender::Origin(origin) = &self.sender else { return None };
        Some(Fields::new(origin.verifier.scheme(), Request::new(&self.headers, &self.body)))
    }

    fn id(&self) -> &Id {
        self.id.get_or_init(|| self.fields().and_then(Id::read).unwrap_or_else(Id::make_up))
    }
}

impl<T> Event<T> {
    /// The event's id. If the sender gave none, it is a random one that starts with `hookwell_`.
    pub fn id(&self) -> &str {
        self.shared_id()
    }

    /// The event's type, cut to 256 bytes.
    pub fn event_type(&self) -> Option<&str> {
        let envelope = &self.envelope;
        envelope.event_type.get_or_init(|| envelope.fields().and_then(read_type)).as_deref()
    }

    /// Who sent it: the provider's name, unless the receiver or the tenant names another.
    pub fn source(&self) -> &str {
        self.shared_source()
    }

    /// Whose it is, where an endpoint serves several tenants: `42` for the source `shop/42`, unless
    /// the receiver [reads the name from the event](crate::Receiver::tenant_from).
    pub fn tenant(&self) -> Option<&str> {
        self.envelope.tenant.as_deref().or_else(|| tenant_of(self.source()))
    }

    /// Its source, tenant and type, which selectors go by.
    pub fn labels(&self) -> Labels<'_> {
        Labels { source: self.source(), tenant: self.tenant(), event_type: self.event_type() }
    }

    /// When the provider says that it happened.
    pub fn created_at(&self) -> Option<SystemTime> {
        *self.envelope.created_at.get_or_init(|| self.envelope.fields()?.created_at())
    }

    /// When it arrived.
    pub fn received_at(&self) -> SystemTime {
        self.envelope.received_at
    }

    /// How many times an inbox has taken it, this time included. Inline, it is always 1.
    pub fn attempt(&self) -> u32 {
        self.envelope.attempt
    }

    /// Whether an operator has retried or redriven it. Its attempts then count from 1 again, and
    /// an earlier run may have done some or all of the work.
    pub fn is_rerun(&self) -> bool {
        self.envelope.is_rerun
    }

    /// The subscriber whose copy this is. `None` for the inbox's own handlers.
    pub fn subscriber(&self) -> Option<&str> {
        self.envelope.subscriber.as_deref()
    }

    /// The label of the key that matched. `None` for an event that was found by polling.
    pub fn key_label(&self) -> Option<&str> {
        self.envelope.key_label.as_deref()
    }

    /// Whether the provider marks it as a test event.
    pub fn is_test(&self) -> bool {
        let envelope = &self.envelope;
        *envelope.is_test.get_or_init(|| envelope.fields().is_some_and(|fields| fields.is_test()))
    }

    /// The event's bytes, as signed. For an item of a batch they are the item's, and an event that
    /// came wrapped or compressed is [unpacked](hookwell_core::Delivery::event_body).
    pub fn body(&self) -> &Bytes {
        &self.envelope.body
    }

    /// One of the provider's own headers, such as `Clement-Delivery-Id`, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(Request::new(&self.envelope.headers, &[]).header(name)?).ok()
    }

    /// All the provider's own headers. They never include a signature, a token or a cookie.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.envelope.headers.iter()
    }

    /// As much of the request's query as the provider signed, such as Twilio's whole query or Mercado
    /// Pago's `data.id`. It is as it was sent, without its `?`.
    pub fn signed_query(&self) -> Option<&str> {
        str::from_utf8(self.envelope.headers.reserved(SIGNED_QUERY)?).ok()
    }

    /// The rest of the query, if the receiver [keeps it](crate::Receiver::keep_unsigned_query).
    /// Anyone on the way could have changed it.
    pub fn unsigned_query(&self) -> Option<&str> {
        str::from_utf8(self.envelope.headers.reserved(UNSIGNED_QUERY)?).ok()
    }

    /// The W3C `traceparent` of the request that brought it: that of its span if the inbox has a
    /// `Tracer`, or else the header that the request had. No signature covers that.
    pub fn traceparent(&self) -> Option<&str> {
        str::from_utf8(self.envelope.headers.reserved(TRACEPARENT)?).ok()
    }

    /// For an item of a batch, the JSON around the items, such as LINE's
    /// `{"destination":"U1","events":[]}`.
    pub fn batch_envelope(&self) -> Option<&[u8]> {
        self.envelope.headers.reserved(BATCH_ENVELOPE)
    }

    /// Takes the decoded body.
    pub fn into_payload(self) -> T {
        self.payload
    }

    /// Takes the decoded body, and keeps the rest of the event: `let (event, invoice) = …`.
    pub fn into_parts(self) -> (Event, T) {
        (Event { envelope: self.envelope, payload: Raw }, self.payload)
    }

    /// The same event, with its body read as a `U`.
    ///
    /// # Errors
    ///
    /// If the body doesn't fit `U`.
    pub fn decode<U: Payload>(&self) -> Result<Event<U>, DecodeError> {
        let payload = U::decode_typed(self.body(), &|| self.event_type())?;
        Ok(Event { payload, envelope: self.envelope.clone() })
    }

    pub(crate) fn shared_id(&self) -> &Arc<str> {
        let (Id::Given(id) | Id::MadeUp(id)) = self.envelope.id();
        id
    }

    pub(crate) fn shared_source(&self) -> &Arc<str> {
        match &self.envelope.sender {
            Sender::Origin(origin) => &origin.source,
            Sender::Named(source) => source,
        }
    }

    /// Whether another delivery could have the same id.
    pub(crate) fn has_given_id(&self) -> bool {
        matches!(self.envelope.id(), Id::Given(_))
    }

    /// Whether its provider delivers in order.
    pub fn is_in_order(&self) -> bool {
        self.envelope.in_order
    }

    /// What tells it from another event with its id. The body counts only where the provider's
    /// retries never change it.
    pub fn fingerprint(&self) -> Fingerprint {
        let body = self.envelope.has_fixed_body.then(|| &**self.body());
        *self.envelope.fingerprint.get_or_init(|| Fingerprint::new(self.event_type(), body))
    }
}

impl<T> Deref for Event<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.payload
    }
}

/// Leaves out the body and the payload.
impl<T> fmt::Debug for Event<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("source", &self.source())
            .field("id", &self.id())
            .field("event_type", &self.event_type())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
