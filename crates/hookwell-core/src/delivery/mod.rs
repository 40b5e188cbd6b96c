//! The proof that a request passed.

mod compression;
mod secret;

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use arc_swap::ArcSwap;
use sha2::{Digest, Sha256};

use crate::{
    Algorithm, Fields, Request, Scheme, VerifyError,
    check::{Evidence, Matched, Passed},
    handshakes,
    keys::{Key, Keyring, is_same_secret},
};

/// A request that passed its signature check. Only a [`Verifier`](crate::Verifier) makes one.
pub struct Delivery<'a> {
    scheme: &'a Scheme,
    ring: &'a ArcSwap<Keyring>,
    request: Request<'a>,
    key: Arc<Key>,
    /// The signature that matched, if the request has no other.
    only_signature: Option<Matched>,
    verified_at: SystemTime,
    event_body: OnceLock<Cow<'a, [u8]>>,
    confirmation_url: OnceLock<Option<String>>,
}

impl<'a> Delivery<'a> {
    /// Refuses what has a good signature, and still may not be handed over.
    #[inline]
    pub(crate) fn new(
        scheme: &'a Scheme,
        ring: &'a ArcSwap<Keyring>,
        request: &Request<'a>,
        Passed { key, only_signature, payload }: Passed<'a>,
        verified_at: SystemTime,
    ) -> Result<Self, VerifyError> {
        handshakes::refuse_foreign(scheme, request)?;
        let event_body = match compression::inflate(scheme, request)? {
            Some(plain) => Some(event_in(scheme, request.with_body(&plain)).into_owned().into()),
            None => payload.filter(|_| !secret::is_in_body(scheme)),
        };
        Ok(Self {
            scheme,
            ring,
            request: *request,
            key,
            only_signature,
            verified_at,
            event_body: event_body.map_or_else(OnceLock::new, OnceLock::from),
            confirmation_url: OnceLock::new(),
        })
    }

    /// The event id, which [not every scheme signs](crate::Scheme::signs_id).
    pub fn id(&self) -> Option<Cow<'_, str>> {
        self.fields().id()
    }

    /// The event type.
    pub fn event_type(&self) -> Option<Cow<'_, str>> {
        self.fields().event_type()
    }

    /// Everything that the delivery says about its event.
    pub fn fields(&self) -> Fields<'_> {
        Fields::new(self.scheme, self.request.with_body(self.event_body()))
    }

    /// The label of the key that matched.
    pub fn key_label(&self) -> &str {
        &self.key.label
    }

    /// The body, as it was on the wire.
    pub fn body(&self) -> &'a [u8] {
        self.request.body()
    }

    /// The event's bytes. They are the body, except that:
    ///
    /// - an event that is wrapped in a form or a token is unwrapped;
    /// - a compressed body is inflated, given the `gzip` feature;
    /// - a secret in the body, such as Microsoft Graph's `clientState`, is made empty;
    /// - the event of a `GET` is its [signed query](Self::signed_query), as a form.
    pub fn event_body(&self) -> &[u8] {
        self.event_body.get_or_init(|| event_in(self.scheme, self.request))
    }

    /// The media type of the [event's bytes](Self::event_body), where the request's own
    /// `Content-Type` doesn't describe them.
    pub fn event_content_type(&self) -> Option<&'static str> {
        if self.scheme.event_in_query(self.request).is_some() {
            return Some("application/x-www-form-urlencoded");
        }
        let is_unwrapped = self.scheme.wraps_event()
            || (self.scheme.form_payload.is_some() && self.event_body() != self.body());
        is_unwrapped.then(|| self.scheme.quirks.event_content_type.unwrap_or("application/json"))
    }

    /// As much of this request's query as the signature covers, as it was sent and without its `?`.
    pub fn signed_query(&self) -> Option<&'a str> {
        self.scheme.signed_query(self.request)
    }

    /// The rest of the query, which anyone on the way could have changed. A parameter that holds
    /// the signature or a key is left out.
    pub fn unsigned_query(&self) -> Option<String> {
        let ring = self.ring.load();
        self.scheme.unsigned_query(self.request, |value| {
            let mut keys = ring.keys.iter().chain([&self.key]);
            keys.any(|key| is_same_secret(&key.material.bytes, value.as_bytes()))
        })
    }

    /// The answer that the provider expects, if this is a handshake and not an event.
    pub fn handshake(&self) -> Option<http::Response<Vec<u8>>> {
        handshakes::answer_signed(self.scheme, self.fields(), &self.key)
    }

    /// The address to `GET` before answering the [`handshake`](Self::handshake), if the provider
    /// asks for that, as Amazon SNS does for a new subscription. A receiver visits it for you.
    ///
    /// It is always on the provider's own host. Follow no redirect.
    pub fn confirmation_url(&self) -> Option<&str> {
        let read = || handshakes::confirmation_url(self.scheme, self.request)?.ok();
        self.confirmation_url.get_or_init(read).as_deref()
    }

    /// A digest of each signature that matches, to tell a replay under another id.
    ///
    /// During a rotation there are several, and a replay could carry any one of them. A
    /// [token](Algorithm::Token) has no fingerprint, which would be a digest of the secret. Nor has
    /// a JWT that leaves the body unsigned, since its sender uses it for many events.
    pub fn fingerprints(&self) -> Vec<[u8; 32]> {
        let is_bearer = self.scheme.uses_jws() && !self.scheme.signs_body();
        if is_bearer || self.key.material.algorithm == Algorithm::Token {
            return Vec::new();
        }
        if let Some(signature) = self.only_signature {
            return vec![signature.fingerprint()];
        }
        let mut found = Vec::new();
        let mut evidence = Evidence::new(self.scheme, self.request);
        if evidence.gather(self.verified_at).is_ok() {
            // The key that matched comes first, in case the keys were replaced since.
            let mut ring = Keyring::default();
            ring.keys.push(self.key.clone());
            ring.keys.extend(self.ring.load().keys.iter().cloned());
            evidence.find_match(&ring, self.verified_at, |signature| {
                let fingerprint = Matched::new(signature).fingerprint();
                if !found.contains(&fingerprint) {
                    found.push(fingerprint);
                }
                found.len() == evidence.signatures
            });
        }
        found
    }

    /// A digest of what is signed, which is the same under every key. It tells a replay that has
    /// only the signature of a key that is yet to be configured. `None` if the body is unsigned.
    pub fn content_fingerprint(&self) -> Option<[u8; 32]> {
        let mut evidence = Evidence::new(self.scheme, self.request);
        if !self.scheme.signs_body() || evidence.gather(self.verified_at).is_err() {
            return None;
        }
        let query = self.signed_query().unwrap_or_default().as_bytes();
        let mut digest = Sha256::new();
        for part in [&*evidence.timestamp, &*evidence.nonce, query, self.request.body()] {
            digest.update(Sha256::digest(part));
        }
        Some(digest.finalize().into())
    }
}

fn event_in<'a>(scheme: &Scheme, request: Request<'a>) -> Cow<'a, [u8]> {
    if let Some(query) = scheme.event_in_query(request) {
        return query.as_bytes().into();
    }
    if secret::is_in_body(scheme) {
        let erased = secret::erase(scheme, request);
        return scheme
            .payload_in(request.with_body(&erased))
            .unwrap_or_default()
            .into_owned()
            .into();
    }
    scheme.payload_in(request).unwrap_or_default()
}

impl fmt::Debug for Delivery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery")
            .field("scheme", &self.scheme.name)
            .field("key_label", &self.key.label)
            .finish_non_exhaustive()
    }
}
