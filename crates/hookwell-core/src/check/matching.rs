//! Tries the keys against the signatures that a request offers.

use std::{iter::once, sync::Arc, time::SystemTime};

use super::evidence::Evidence;
use crate::{
    Encoding, Signature,
    jws::Token,
    keys::{Key, Keyring},
    scheme::{Part, Values},
};

impl Evidence<'_> {
    /// Offers `wanted` each signature that a live key made, and returns the key of the one it takes.
    pub(crate) fn find_match(
        &self,
        ring: &Keyring,
        now: SystemTime,
        mut wanted: impl FnMut(&[u8]) -> bool,
    ) -> Option<Arc<Key>> {
        let scheme = self.scheme;
        if let Some(token) = &self.token {
            return self.match_token(token, ring, now, &mut wanted);
        }
        let candidates = scheme.custom_candidates(&self.request);
        for (index, kind) in scheme.signatures.iter().enumerate() {
            let mut keys = self.keys_for(kind, &ring.keys, now).peekable();
            let is_offered =
                self.offers.iter().any(|offer| offer.kind == index) && keys.peek().is_some();
            if !(is_offered && scheme.can_use(kind) && kind.applies_to(&self.request)) {
                continue;
            }
            let Some(derived) = scheme.derive(&kind.template, &self.request) else { continue };
            let other_url = scheme.url_as_sent().filter(|_| kind.template.covers(&Part::Url));
            for key in keys {
                for custom in candidates.iter() {
                    let mut matches =
                        |url| self.try_key(key, index, url, custom, &derived, &mut wanted);
                    if matches(scheme.url().unwrap_or_default()) || other_url.is_some_and(matches) {
                        return Some(key.clone());
                    }
                }
            }
        }
        None
    }

    /// Tries one key on the signatures of one kind, with one reading of the signed bytes.
    #[inline(never)]
    fn try_key(
        &self,
        key: &Key,
        kind: usize,
        url: &str,
        custom: &[u8],
        derived: &[Vec<u8>],
        wanted: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        let Signature { template, encoding, .. } = &self.scheme.signatures[kind];
        let values = Values {
            id: &self.id,
            timestamp: &self.timestamp,
            nonce: &self.nonce,
            url,
            custom,
            derived,
            ..self.scheme.values(self.request)
        };
        let offers = self.offers.iter().filter(move |offer| offer.kind == kind);
        let offered = offers.map(|offer| &self.lines[offer.line][offer.text.clone()]);
        key.material.find(values.fill(template), *encoding, offered, wanted)
    }

    fn match_token(
        &self,
        token: &Token,
        ring: &Keyring,
        now: SystemTime,
        wanted: &mut dyn FnMut(&[u8]) -> bool,
    ) -> Option<Arc<Key>> {
        let kind = &self.scheme.signatures[self.offers.first()?.kind];
        if !kind.applies_to(&self.request) {
            return None;
        }
        let body = if kind.is_detached() { self.request.body() } else { b"" };
        let detached = Encoding::Jws.encode(body);
        #[cfg(feature = "x509")]
        let certified = super::chain::certified_keys(self, token, ring, now).unwrap_or_default();
        #[cfg(not(feature = "x509"))]
        let certified = [];
        let mut keys =
            self.keys_for(kind, &certified, now).chain(self.keys_for(kind, &ring.keys, now));
        keys.find(|key| {
            let message = [&token.signed[..], detached.as_bytes()].into_iter();
            let signature = once(&token.signature[..]);
            key.may_be(self.key_id())
                && key.material.find(message, Encoding::Plain, signature, &mut *wanted)
        })
        .cloned()
    }

    /// How many public-key operations [`find_match`](Self::find_match) makes at most.
    pub(crate) fn public_key_checks(&self, ring: &Keyring, now: SystemTime) -> usize {
        let kinds = self.offers.iter().map(|offer| &self.scheme.signatures[offer.kind]);
        let keys =
            |kind| self.keys_for(kind, &ring.keys, now).filter(|key| key.may_be(self.key_id()));
        kinds.filter(|kind| kind.algorithm.has_public_key()).map(|kind| keys(kind).count()).sum()
    }

    fn keys_for<'k>(
        &self,
        kind: &Signature,
        keys: &'k [Arc<Key>],
        now: SystemTime,
    ) -> impl Iterator<Item = &'k Arc<Key>> {
        let algorithm = kind.algorithm;
        keys.iter().filter(move |key| {
            key.material.algorithm == algorithm && key.is_live_for(now, || self.signed_at())
        })
    }
}
