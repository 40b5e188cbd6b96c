//! A provider, described as data.

mod builder;
mod field;
#[cfg(feature = "toml")]
mod file;
mod function;
mod signature;
mod template;
mod validate;

use std::{borrow::Cow, time::Duration};

use http::StatusCode;

pub use field::Field;
pub(crate) use field::{Only, Place, form_value};
use function::Function;
pub(crate) use signature::Decoded;
pub use signature::{Algorithm, Encoding, Signature};
pub(crate) use template::{Part, Template, Values};

use crate::{Handshake, KeyFormat, Request, TimeFormat, keys::Secret};

/// How one provider signs and identifies its deliveries.
///
/// Take one from [`providers`](crate::providers), or describe your own. A scheme is checked when
/// a [`Verifier`](crate::Verifier) or a [`Signer`](crate::Signer) is made from it.
///
/// ```
/// # use hookwell_core as hookwell;
/// use hookwell::{Algorithm, Encoding, Field, Keys, Scheme, Signature, TimeFormat, Verifier};
///
/// // Acme-Signature: t=1767225600,v1=5257a869…
/// let acme = Scheme::new("acme", Field::header("Acme-Signature"))
///     .with_signature(
///         Signature::new(Algorithm::HmacSha256, Encoding::Hex, "{timestamp}.{body}")
///             .with_prefix("v1="),
///     )
///     .with_timestamp(Field::entry("t="), TimeFormat::Seconds)
///     .with_event_id(Field::json("/id"))
///     .with_event_type(Field::json("/type"));
/// assert!(acme.signs_id());
/// Verifier::new(acme, Keys::new("a secret"))?;
/// # Ok::<(), hookwell_core::SetupError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Scheme {
    pub(crate) name: String,
    pub(crate) signatures_in: Vec<Field>,
    pub(crate) signatures: Vec<Signature>,
    pub(crate) separator: String,
    pub(crate) key_format: KeyFormat,
    pub(crate) timestamp: Vec<Field>,
    pub(crate) time_format: TimeFormat,
    pub(crate) tolerance: Duration,
    pub(crate) nonce: Vec<Field>,
    pub(crate) custom_part: Option<Function<CustomPart>>,
    pub(crate) event_id: Vec<Field>,
    pub(crate) event_type: Vec<Field>,
    pub(crate) created_at: Vec<Field>,
    pub(crate) test_flag: Vec<Field>,
    pub(crate) kept_headers: Vec<String>,
    pub(crate) form_payload: Option<String>,
    pub(crate) handshakes: Vec<Handshake>,
    pub(crate) success_status: StatusCode,
    pub(crate) max_body: usize,
    pub(crate) max_signatures: usize,
    pub(crate) max_signature_header: usize,
    pub(crate) unsigned_body: bool,
    pub(crate) batches: bool,
    pub(crate) in_order: bool,
    pub(crate) url_required: bool,
    /// Kept as a secret, because it can hold a password or a token.
    pub(crate) url: Option<Secret>,
    pub(crate) endpoint_id: Option<String>,
    pub(crate) verify_token: Option<Secret>,
}

type CustomPart = dyn Fn(&str, Request<'_>) -> Vec<Vec<u8>> + Send + Sync;

impl Scheme {
    /// The provider's name, which is also the default source of its events.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the signatures are.
    pub fn signatures_in(&self) -> &[Field] {
        &self.signatures_in
    }

    /// The algorithms that are accepted, each once.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let mut algorithms = Vec::new();
        for signature in &self.signatures {
            if !algorithms.contains(&signature.algorithm) {
                algorithms.push(signature.algorithm);
            }
        }
        algorithms
    }

    /// How a secret's text becomes a key.
    pub fn key_format(&self) -> KeyFormat {
        self.key_format
    }

    /// How far a timestamp may be from our clock. `None` if the scheme has no timestamp.
    pub fn tolerance(&self) -> Option<Duration> {
        (!self.timestamp.is_empty()).then_some(self.tolerance)
    }

    /// Where the event id is. Empty if the provider has none.
    pub fn event_id(&self) -> &[Field] {
        &self.event_id
    }

    /// Where the event type is. Empty if the provider has none.
    pub fn event_type(&self) -> &[Field] {
        &self.event_type
    }

    /// Whether every delivery must have an id, because the provider puts it in a header.
    #[doc(hidden)]
    pub fn requires_id(&self) -> bool {
        !self.event_id.is_empty() && !self.event_id.iter().any(Field::is_in_body)
    }

    /// Whether the signature covers the event id.
    pub fn signs_id(&self) -> bool {
        let in_body = !self.event_id.is_empty() && self.event_id.iter().all(Field::is_in_body);
        self.always_signs(&Part::Id) || (in_body && self.signs_body())
    }

    /// Whether the signature covers the body.
    pub fn signs_body(&self) -> bool {
        !self.unsigned_body
    }

    /// Whether the signature covers the public URL, which [`with_url`](Self::with_url) must give.
    pub fn signs_url(&self) -> bool {
        self.url_required || self.ever_signs(&Part::Url)
    }

    /// Whether the provider delivers its events in order.
    pub fn is_in_order(&self) -> bool {
        self.in_order
    }

    /// The status that tells the provider that a delivery has arrived.
    pub fn success_status(&self) -> StatusCode {
        self.success_status
    }

    /// The largest body to accept, in bytes.
    pub fn max_body(&self) -> usize {
        self.max_body
    }

    /// The headers worth keeping with an event. A signature or a token is never among them.
    pub fn kept_headers(&self) -> impl Iterator<Item = &str> {
        [&self.event_id, &self.event_type, &self.timestamp, &self.created_at, &self.test_flag]
            .into_iter()
            .flatten()
            .filter_map(Field::header_name)
            .chain(self.kept_headers.iter().map(String::as_str))
    }

    pub(crate) fn url(&self) -> Option<&str> {
        self.url.as_ref().map(Secret::text)
    }

    pub(crate) fn ever_signs(&self, part: &Part) -> bool {
        self.signatures.iter().any(|signature| signature.template.covers(part))
    }

    pub(crate) fn always_signs(&self, part: &Part) -> bool {
        self.signatures.iter().all(|signature| signature.template.covers(part))
    }

    /// The kinds of signature that this endpoint's settings allow.
    pub(crate) fn usable_signatures(&self) -> impl Iterator<Item = &Signature> {
        self.signatures.iter().filter(|signature| self.can_use(signature))
    }

    pub(crate) fn can_use(&self, signature: &Signature) -> bool {
        self.endpoint_id.is_some() || !signature.template.covers(&Part::EndpointId)
    }

    /// What `{custom}` may stand for. Without it there is one empty candidate and no allocation.
    pub(crate) fn custom_candidates(&self, request: Request<'_>) -> Cow<'static, [Vec<u8>]> {
        static NONE: [Vec<u8>; 1] = [Vec::new()];
        match &self.custom_part {
            Some(Function(part)) => part(self.url().unwrap_or_default(), request).into(),
            None => Cow::Borrowed(&NONE),
        }
    }

    /// The template values that come from the settings and from the request itself.
    pub(crate) fn values<'a>(&'a self, request: Request<'a>) -> Values<'a> {
        Values {
            id: b"",
            timestamp: b"",
            nonce: b"",
            custom: b"",
            body: request.body(),
            method: request.method(),
            url: self.url().unwrap_or_default(),
            endpoint_id: self.endpoint_id.as_deref().unwrap_or_default(),
        }
    }
}
