//! The proof that a request passed.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use sha2::{Digest, Sha256};

use crate::{Algorithm, Fields, Request, Verifier, evidence::Evidence, keys::Key, scheme::Decoded};

/// A request that passed its signature check. Only a [`Verifier`] makes one.
pub struct Delivery<'a> {
    verifier: &'a Verifier,
    request: Request<'a>,
    key: Arc<Key>,
    /// The signature that matched, if the request has no other.
    only_signature: Option<Decoded>,
    verified_at: SystemTime,
    event_body: OnceLock<Cow<'a, [u8]>>,
}

impl<'a> Delivery<'a> {
    pub(crate) fn new(
        verifier: &'a Verifier,
        request: Request<'a>,
        key: Arc<Key>,
        only_signature: Option<Decoded>,
        verified_at: SystemTime,
    ) -> Self {
        Self { verifier, request, key, only_signature, verified_at, event_body: OnceLock::new() }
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
        Fields::new(&self.verifier.scheme, self.request.with_body(self.event_body()))
    }

    /// The label of the key that matched.
    pub fn key_label(&self) -> &str {
        &self.key.label
    }

    /// The body, as it was on the wire.
    pub fn body(&self) -> &'a [u8] {
        self.request.body()
    }

    /// The event's bytes: the body, or the JSON inside it where the provider wraps that in a form.
    pub fn event_body(&self) -> &[u8] {
        self.event_body.get_or_init(|| {
            let body = self.body();
            // The body decides, since the content type isn't signed.
            let json = self.verifier.scheme.form_payload.as_ref().and_then(|name| {
                body.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
                crate::scheme::form_value(body, name)
            });
            json.map_or(body.into(), |json| json.into_owned().into_bytes().into())
        })
    }

    /// The answer that the provider expects, if this is a handshake and not an event.
    pub fn handshake(&self) -> Option<http::Response<Vec<u8>>> {
        let scheme = &self.verifier.scheme;
        scheme.handshakes.iter().find_map(|it| it.answer_signed(scheme, self.fields(), &self.key))
    }

    /// A digest of each signature that matches, to tell a replay under another id.
    ///
    /// During a rotation there are several, and a replay could carry any one of them. A
    /// [token](Algorithm::Token) has no fingerprint, which would be a digest of the secret.
    pub fn fingerprints(&self) -> Vec<[u8; 32]> {
        if self.key.material.algorithm == Algorithm::Token {
            return Vec::new();
        }
        if let Some(signature) = &self.only_signature {
            return vec![Sha256::digest(signature).into()];
        }
        let mut found = Vec::new();
        if let Ok(evidence) =
            Evidence::gather(&self.verifier.scheme, self.request, self.verified_at)
        {
            // The key that matched comes first, in case the keys were replaced since.
            let mut keys = vec![self.key.clone()];
            keys.extend(self.verifier.keys.load().ready.iter().cloned());
            evidence.find_match(&keys, self.verified_at, |signature| {
                let fingerprint = Sha256::digest(signature).into();
                if !found.contains(&fingerprint) {
                    found.push(fingerprint);
                }
                found.len() == evidence.signatures
            });
        }
        found
    }
}

impl fmt::Debug for Delivery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery")
            .field("scheme", &self.verifier.scheme.name)
            .field("key_label", &self.key.label)
            .finish_non_exhaustive()
    }
}
