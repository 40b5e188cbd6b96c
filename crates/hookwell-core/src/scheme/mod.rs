//! A provider, described as data.

mod algorithm;
mod builder;
mod endpoint;
mod field;
#[cfg(feature = "toml")]
mod file;
mod function;
mod handshake;
mod help;
mod inspect;
mod key_format;
mod key_source;
mod plan;
mod preset;
mod query;
mod quirks;
mod recipient;
mod requirement;
mod setting;
mod signature;
mod template;
mod validate;
mod values;

use std::{
    ops::{Deref, DerefMut},
    sync::OnceLock,
    time::Duration,
};

use http::StatusCode;

#[cfg(feature = "p256")]
pub(crate) use self::key_source::{Api, Login};
pub use self::{
    algorithm::Algorithm, field::Field, handshake::Handshake, help::Help, key_format::KeyFormat,
    key_source::KeySource, requirement::Requirement, setting::Setting, signature::Signature,
};
pub(crate) use self::{
    field::{Only, Place, Value},
    handshake::Kind as HandshakeKind,
    key_source::Source,
    query::SignedQuery,
    quirks::{ComputeHeader, Signed},
    template::Part,
    values::Values,
};
use self::{function::Function, plan::Plan, quirks::Quirks};
#[cfg(feature = "x509")]
pub(crate) use self::{key_source::Chain, values::sns_host};
use crate::{Headers, Request, TimeFormat, secret::Secret};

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
pub struct Scheme(Box<Description>);

/// The values of a [`Scheme`]. They are boxed because each builder call moves the scheme, and the
/// presets make over a thousand such calls, which are slow to compile for a value of this size.
#[derive(Debug, Clone)]
pub struct Description {
    pub(crate) name: String,
    pub(crate) help: Option<Help>,

    // What is signed, and how.
    pub(crate) signatures_in: Vec<Field>,
    pub(crate) signatures: Vec<Signature>,
    pub(crate) separator: String,
    pub(crate) key_format: KeyFormat,
    pub(crate) key_sources: Vec<KeySource>,
    pub(crate) timestamp: Vec<Field>,
    pub(crate) time_format: TimeFormat,
    pub(crate) nonce: Vec<Field>,
    pub(crate) custom_part: Option<Function<CustomPart>>,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) unsigned_body: bool,
    pub(crate) url_required: bool,
    pub(crate) signed_query: SignedQuery,
    pub(crate) quirks: Quirks,

    // What a request says about its event.
    pub(crate) event_id: Vec<Field>,
    pub(crate) event_type: Vec<Field>,
    pub(crate) created_at: Vec<Field>,
    pub(crate) test_flag: Vec<Field>,
    pub(crate) test_value: String,
    pub(crate) kept_headers: Vec<String>,
    pub(crate) form_payload: Option<String>,
    pub(crate) payload: Option<Field>,
    /// The pointer to the array of events.
    pub(crate) batches: Option<String>,

    // How the provider delivers.
    pub(crate) handshakes: Vec<Handshake>,
    pub(crate) success_status: StatusCode,
    pub(crate) in_order: bool,
    pub(crate) identical_retries: bool,

    // This endpoint's settings and limits.
    pub(crate) settings: Vec<Setting>,
    pub(crate) given_settings: Vec<(String, Secret)>,
    /// Kept as a secret, because it can hold a password or a token.
    pub(crate) url: Option<Secret>,
    /// The URL without its login and its fragment, if it has either.
    pub(crate) url_as_sent: Option<Secret>,
    pub(crate) endpoint_id: Option<String>,
    pub(crate) verify_token: Option<Secret>,
    pub(crate) tolerance: Duration,
    pub(crate) max_body: usize,
    pub(crate) max_signatures: usize,
    pub(crate) max_signature_header: usize,

    plan: OnceLock<Plan>,
}

impl Deref for Scheme {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.0
    }
}

/// Every change goes through here, so a plan is never out of date.
impl DerefMut for Scheme {
    fn deref_mut(&mut self) -> &mut Description {
        self.0.plan.take();
        &mut self.0
    }
}

type CustomPart = dyn Fn(&str, Request<'_>) -> Vec<Vec<u8>> + Send + Sync;

impl Scheme {
    /// The provider's name, which is also the default source of its events.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Advice on setting up a preset. `None` for a scheme of your own.
    pub fn help(&self) -> Option<&Help> {
        self.help.as_ref()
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
    pub fn requires_id(&self) -> bool {
        !self.quirks.optional_id
            && !self.event_id.is_empty()
            && !self.event_id.iter().any(Field::is_in_body)
    }

    /// Whether the signature covers the event id.
    pub fn signs_id(&self) -> bool {
        self.plan().signs_id
    }

    /// Whether the signature covers the body.
    pub fn signs_body(&self) -> bool {
        !self.unsigned_body
    }

    /// Whether the signature covers the public URL, which [`with_url`](Self::with_url) must give.
    pub fn signs_url(&self) -> bool {
        self.url_required
            || self.ever_signs(&Part::Url)
            || self.requirements.iter().any(|requirement| requirement.uses(&Part::Url))
    }

    /// Whether a shared secret can sign and verify, as opposed to only a key pair.
    pub fn has_shared_secret(&self) -> bool {
        self.signatures.iter().any(|signature| !signature.algorithm.has_public_key())
    }

    /// Whether [`Keys::published`](crate::Keys::published) will do, so that no secret is needed.
    pub fn publishes_keys(&self) -> bool {
        !self.key_sources.is_empty()
    }

    /// Whether an event always comes wrapped, as in a token, and is handed over unwrapped.
    pub fn wraps_event(&self) -> bool {
        self.payload.is_some()
    }

    /// The JSON pointer to the array of events, if the provider sends batches.
    pub fn batch_pointer(&self) -> Option<&str> {
        self.batches.as_deref()
    }

    /// Whether the provider sends requests that are answered without reaching a handler.
    pub fn has_handshake(&self) -> bool {
        !self.handshakes.is_empty()
    }

    /// Whether a retry always has the bytes of the first attempt. If so, another body under the
    /// same id is another event. A copy from the provider's API may still differ.
    pub fn has_identical_retries(&self) -> bool {
        self.identical_retries
    }

    /// Whether the provider sometimes fails to sign, and then tries again only after a 5xx.
    pub fn may_omit_signature(&self) -> bool {
        self.quirks.may_omit_signature
    }

    /// The type to give an [example](crate::Message::example) when any will do.
    pub fn example_type(&self) -> &'static str {
        self.quirks.example_type.unwrap_or("hookwell.test")
    }

    /// Whether the provider delivers its events in order.
    pub fn is_in_order(&self) -> bool {
        self.in_order
    }

    /// How long the provider waits for an answer, where that is known to be 10 s or less.
    pub fn deadline(&self) -> Option<Duration> {
        self.quirks.deadline
    }

    /// The status that tells the provider that a delivery has arrived.
    pub fn success_status(&self) -> StatusCode {
        self.success_status
    }

    /// The largest body to accept, in bytes.
    pub fn max_body(&self) -> usize {
        self.max_body
    }

    /// The headers worth keeping with an event, each once. A signature or a token is never among
    /// them.
    pub fn kept_headers(&self) -> impl Iterator<Item = &str> {
        self.plan().kept_headers.iter().map(|name| name.text.as_str())
    }

    /// Calls `visit` with the name and the trimmed value of each line of the
    /// [kept headers](Self::kept_headers).
    pub fn each_kept_header<'a>(
        &self,
        headers: &'a dyn Headers,
        mut visit: impl FnMut(&str, &'a [u8]),
    ) {
        for name in &self.plan().kept_headers {
            name.each(headers, |value| visit(&name.text, value));
        }
    }
}
