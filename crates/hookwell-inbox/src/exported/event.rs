//! One event of an export, with its copies.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use base64::prelude::*;
use bytes::Bytes;
use hookwell_receiver::Event;
use serde::{Deserialize, Serialize};

use crate::{AdminError, Attempt, Ending, State, Subscriber, stored::times};

/// An event with all that is stored about it: a line of `hookwell inbox export`.
///
/// Only `source` and `id` are required. Without `copies` it is imported like a new arrival.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ExportedEvent {
    pub(crate) consumer: Option<String>,
    pub(crate) source: String,
    pub(crate) id: String,
    #[serde(rename = "type")]
    pub(crate) event_type: Option<String>,
    #[serde(with = "times::optional")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(crate) received_at: Option<SystemTime>,
    #[serde(with = "times::optional")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(crate) created_at: Option<SystemTime>,
    /// The earliest that its id may be forgotten.
    #[serde(with = "times::optional")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(crate) keep_until: Option<SystemTime>,
    pub(crate) test: bool,
    /// Whether its provider delivers in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_order: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tenant: Option<String>,
    /// Tells a look-alike from the first event of its id.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) variant: Option<Hex<8>>,
    /// Tells a duplicate from a look-alike.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fingerprint: Option<Hex<16>>,
    /// `name: value` lines.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) headers: Vec<String>,
    /// Those lines, if they aren't UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) headers_base64: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) body: Option<String>,
    /// The body, if it isn't UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) body_base64: Option<String>,
    /// The pointers whose values were replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) redacted: Vec<String>,
    /// An event that was handled inline has an empty list.
    pub(crate) copies: Option<Vec<ExportedCopy>>,
}

/// One subscriber's progress with an exported event.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ExportedCopy {
    pub(crate) subscriber: Option<String>,
    pub(crate) state: State,
    pub(crate) ended_as: Option<Ending>,
    #[serde(default)]
    pub(crate) attempts: u32,
    pub(crate) last_error: Option<String>,
    #[serde(default)]
    pub(crate) history: Vec<Attempt>,
    #[serde(default, with = "times::optional", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(crate) due_at: Option<SystemTime>,
    #[serde(default, with = "times::optional", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub(crate) finished_at: Option<SystemTime>,
    /// A digest of its consumer, subscriber, source, tenant and ordering key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) line: Option<Hex<8>>,
    /// How long its failed attempts and their delays have taken.
    #[serde(default, with = "times::seconds", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<f64>"))]
    pub(crate) tried_for: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) crashes: u32,
    /// Whether its line has gone on without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) aside: bool,
    /// Whether it was made although no handler had asked for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unselected: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) rerun: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) purged: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ExportedCopy {
    /// A copy that has yet to run.
    pub(crate) const NEW: Self = Self {
        subscriber: None,
        state: State::Pending,
        ended_as: None,
        attempts: 0,
        last_error: None,
        history: Vec::new(),
        due_at: None,
        finished_at: None,
        line: None,
        tried_for: None,
        crashes: 0,
        aside: false,
        unselected: false,
        rerun: false,
        purged: false,
    };

    pub(crate) fn subscriber(&self) -> &str {
        self.subscriber.as_deref().unwrap_or(Subscriber::OWN)
    }
}

impl ExportedEvent {
    /// The application that it was exported from.
    pub fn consumer(&self) -> Option<&str> {
        self.consumer.as_deref()
    }

    /// The event as a handler first got it. `None` if its body had expired or been purged.
    pub fn event(&self) -> Option<Event> {
        let mut event = Event::new(&*self.source, &*self.id, self.body().ok()??)
            .with_event_type(self.event_type.as_deref().unwrap_or_default())
            .with_header_lines(self.header_lines().ok()?)
            .with_tenant(self.tenant().unwrap_or_default())
            .with_in_order_delivery(self.in_order)
            .with_test(self.test);
        if let Some(time) = self.received_at {
            event = event.with_received_at(time);
        }
        if let Some(time) = self.created_at {
            event = event.with_created_at(time);
        }
        if let Some(label) = &self.key {
            event = event.with_key_label(label);
        }
        Some(event)
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        let label = self.tenant.as_deref().filter(|name| !name.is_empty());
        label.or_else(|| hookwell_receiver::source::tenant_of(&self.source))
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let mut size = 512 + length(&self.body) + length(&self.body_base64);
        size += length(&self.headers_base64) + self.headers.iter().map(String::len).sum::<usize>();
        for copy in self.copies() {
            size += 256 + length(&copy.last_error);
            size += copy.history.iter().map(|attempt| 128 + length(&attempt.error)).sum::<usize>();
        }
        size
    }

    pub(crate) fn copies(&self) -> &[ExportedCopy] {
        self.copies.as_deref().unwrap_or_default()
    }

    pub(crate) fn set_content(&mut self, header_lines: &[u8], body: &[u8]) {
        match str::from_utf8(header_lines) {
            Ok(lines) => self.headers = lines.split_terminator('\n').map(String::from).collect(),
            Err(_) => self.headers_base64 = Some(BASE64_STANDARD.encode(header_lines)),
        }
        match str::from_utf8(body) {
            Ok(text) => self.body = Some(text.to_owned()),
            Err(_) => self.body_base64 = Some(BASE64_STANDARD.encode(body)),
        }
    }

    pub(crate) fn body(&self) -> Result<Option<Bytes>, AdminError> {
        match (&self.body, &self.body_base64) {
            (Some(_), Some(_)) => Err(self.fault("it has both `body` and `body_base64`")),
            (Some(text), None) => Ok(Some(text.clone().into())),
            (None, Some(text)) => self.decode("body_base64", text).map(Some),
            (None, None) => Ok(None),
        }
    }

    pub(crate) fn header_lines(&self) -> Result<Bytes, AdminError> {
        match &self.headers_base64 {
            Some(text) => self.decode("headers_base64", text),
            None => {
                Ok(self.headers.iter().flat_map(|line| [line, "\n"]).collect::<String>().into())
            }
        }
    }

    fn decode(&self, field: &str, text: &str) -> Result<Bytes, AdminError> {
        let bytes = BASE64_STANDARD.decode(text);
        bytes.map(Bytes::from).map_err(|_| self.fault(&format!("`{field}` is not base64")))
    }

    /// Refuses what the tables can't hold, or what no worker could run.
    pub(crate) fn check(&self) -> Result<(), AdminError> {
        if self.source.is_empty() || self.id.is_empty() {
            return Err(AdminError::bad_input("an event needs a `source` and an `id`"));
        }
        self.header_lines()?;
        let may_run =
            self.copies.is_none() || self.copies().iter().any(|copy| copy.state != State::Done);
        if self.body()?.is_none() && may_run {
            return Err(self.fault("it is unfinished, and has no `body`"));
        }
        let mut subscribers = HashSet::new();
        for copy in self.copies() {
            if copy.subscriber().is_empty() || !subscribers.insert(copy.subscriber()) {
                return Err(self.fault("each of its copies needs a subscriber of its own"));
            }
            if copy.state != State::Done && (copy.ended_as.is_some() || copy.purged) {
                return Err(self.fault("a copy that has ended must have the state `done`"));
            }
        }
        Ok(())
    }

    pub(super) fn fault(&self, problem: &str) -> AdminError {
        let (id, source) = (self.id.escape_debug(), self.source.escape_debug());
        AdminError::bad_input(format!("the event {id} of {source}: {problem}"))
    }
}

/// Leaves out the body.
impl std::fmt::Debug for ExportedEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ExportedEvent")
            .field("source", &self.source)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// A digest, in hexadecimal. As a number, a tool such as jq could round it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Hex<const N: usize>(pub(crate) [u8; N]);

impl Hex<8> {
    pub(crate) fn of(number: i64) -> Self {
        Self(number.to_be_bytes())
    }

    pub(crate) fn number(self) -> i64 {
        i64::from_be_bytes(self.0)
    }
}

impl<const N: usize> From<Hex<N>> for String {
    fn from(hex: Hex<N>) -> Self {
        const_hex::encode(hex.0)
    }
}

impl<const N: usize> TryFrom<String> for Hex<N> {
    type Error = const_hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const_hex::decode_to_array(text).map(Self)
    }
}
