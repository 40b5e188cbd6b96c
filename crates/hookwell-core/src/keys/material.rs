//! Keys in ready form, whatever their algorithm.

use hmac::{
    EagerHash, KeyInit,
    block_api::HmacCore,
    digest::{
        Output,
        block_api::{Buffer, FixedOutputCore, UpdateCore},
    },
};
use sha2::{Digest, Sha256, Sha384, Sha512};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

#[cfg(feature = "p256")]
use super::ecdsa::P256;
use super::ed25519::Ed25519;
#[cfg(feature = "rsa")]
use super::rsa::Rsa;
use crate::{
    Algorithm, Encoding, Scheme,
    encoding::{Decoded, TagBuffer},
};

/// A key as it was decoded. A public or private key is in any form that its algorithm reads.
pub(crate) enum KeyBytes {
    Shared(Zeroizing<Vec<u8>>),
    Public(Zeroizing<Vec<u8>>),
    Private(Zeroizing<Vec<u8>>),
}

/// One key, prepared for one algorithm.
pub(crate) struct Material {
    pub(crate) algorithm: Algorithm,
    /// The shared secret, or the public key.
    pub(crate) bytes: Zeroizing<Vec<u8>>,
    state: State,
}

enum State {
    HmacSha256(HmacCore<Sha256>),
    HmacSha384(HmacCore<Sha384>),
    HmacSha512(HmacCore<Sha512>),
    #[cfg(feature = "sha1")]
    HmacSha1(HmacCore<sha1::Sha1>),
    KeyedSha256,
    #[cfg(feature = "sha1")]
    KeyedSha1,
    Ed25519(Ed25519),
    #[cfg(feature = "p256")]
    P256(P256),
    #[cfg(feature = "rsa")]
    Rsa(Rsa),
    Token,
}

impl Material {
    /// The key, prepared for each of the scheme's algorithms that takes it.
    pub(crate) fn all(scheme: &Scheme, key: &KeyBytes) -> Result<Vec<Self>, String> {
        let public = !matches!(key, KeyBytes::Shared(_));
        let mut all = Vec::new();
        let mut problem = None;
        let algorithms = scheme.algorithms().into_iter();
        for algorithm in algorithms.filter(|algorithm| algorithm.has_public_key() == public) {
            match Self::new(algorithm, key, scheme) {
                Ok(material) => all.push(material),
                Err(error) => problem = problem.or(Some(error)),
            }
        }
        if all.is_empty() {
            let wanted = if public { "a shared secret" } else { "a public key" };
            let wrong_kind = format!("is the wrong kind of key; {} needs {wanted}", scheme.name);
            return Err(problem.unwrap_or(wrong_kind));
        }
        Ok(all)
    }

    fn new(algorithm: Algorithm, key: &KeyBytes, scheme: &Scheme) -> Result<Self, String> {
        let (KeyBytes::Shared(given) | KeyBytes::Public(given) | KeyBytes::Private(given)) = key;
        let private = matches!(key, KeyBytes::Private(_));
        let state = match algorithm {
            Algorithm::HmacSha256 => State::HmacSha256(keyed(given)),
            Algorithm::HmacSha384 => State::HmacSha384(keyed(given)),
            Algorithm::HmacSha512 => State::HmacSha512(keyed(given)),
            #[cfg(feature = "sha1")]
            Algorithm::HmacSha1 => State::HmacSha1(keyed(given)),
            Algorithm::KeyedSha256 => State::KeyedSha256,
            #[cfg(feature = "sha1")]
            Algorithm::KeyedSha1 => State::KeyedSha1,
            Algorithm::Ed25519 | Algorithm::Ed25519Sha256 => {
                State::Ed25519(Ed25519::new(given, private)?)
            }
            #[cfg(feature = "p256")]
            Algorithm::EcdsaP256 => State::P256(P256::new(given, private, scheme.uses_jws())?),
            #[cfg(all(feature = "p256", feature = "sha1"))]
            Algorithm::EcdsaP256Sha1 => State::P256(P256::new(given, private, false)?),
            #[cfg(feature = "rsa")]
            Algorithm::RsaSha1 | Algorithm::RsaSha256 | Algorithm::RsaSha512 => {
                State::Rsa(Rsa::new(algorithm, given, private)?)
            }
            Algorithm::Token if scheme.uses_basic() && !given.contains(&b':') => {
                return Err("must be `user:password`, for Basic authentication".into());
            }
            Algorithm::Token => State::Token,
        };
        let bytes = match &state {
            State::Ed25519(key) => key.public_bytes().to_vec().into(),
            #[cfg(feature = "p256")]
            State::P256(key) => key.public_der()?.into(),
            #[cfg(feature = "rsa")]
            State::Rsa(key) => key.public_der()?.into(),
            _ => given.clone(),
        };
        Ok(Self { algorithm, bytes, state })
    }

    /// Looks among `signatures` for one over `message`, and returns whether `wanted` takes the bytes
    /// that identify it.
    ///
    /// The message is hashed once, however many signatures there are. The exception is plain
    /// Ed25519, whose hash starts with a part of the signature.
    #[inline]
    pub(crate) fn find<'m, 's>(
        &self,
        mut message: impl Iterator<Item = &'m [u8]>,
        encoding: Encoding,
        signatures: impl Iterator<Item = &'s [u8]>,
        wanted: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        let (mut ours, mut theirs) = ([0; _], [0; _]);
        let Some(ours) = self.tag(&mut message, &mut ours) else {
            let decoded = signatures.filter_map(|text| encoding.decode_long(text));
            let found = self.find_without_tag(message, decoded.map(Decoded::from_vec));
            return found.is_some_and(|signature| wanted(&signature));
        };
        for text in signatures {
            if encoding.decode_tag(text, &mut theirs).is_some_and(|tag| is_same_tag(tag, ours)) {
                return wanted(ours);
            }
        }
        false
    }

    // Kept apart, so that the usual check doesn't pay for this one's stack.
    #[inline(never)]
    fn find_without_tag<'m>(
        &self,
        message: impl Iterator<Item = &'m [u8]>,
        mut signatures: impl Iterator<Item = Decoded>,
    ) -> Option<Decoded> {
        match &self.state {
            State::Ed25519(key) => key.find(&self.whole(message), signatures),
            #[cfg(feature = "p256")]
            State::P256(key) => key.find(&self.ecdsa_digest(message), signatures),
            #[cfg(feature = "rsa")]
            State::Rsa(key) => key.find(message, signatures),
            State::Token => signatures.find(|token| is_same_secret(token, &self.bytes)),
            _ => None,
        }
    }

    /// The MAC or keyed digest of `message`. `None`, with nothing read, for any other algorithm.
    #[inline(always)]
    fn tag<'m, 't>(
        &self,
        message: impl Iterator<Item = &'m [u8]>,
        out: &'t mut TagBuffer,
    ) -> Option<&'t [u8]> {
        let mut keep = |tag: &[u8]| {
            out[..tag.len()].copy_from_slice(tag);
            tag.len()
        };
        let len = match &self.state {
            State::HmacSha256(ready) => keep(&mac(ready, message)),
            State::HmacSha384(ready) => keep(&mac(ready, message)),
            State::HmacSha512(ready) => keep(&mac(ready, message)),
            #[cfg(feature = "sha1")]
            State::HmacSha1(ready) => keep(&mac(ready, message)),
            State::KeyedSha256 => keep(&digest::<Sha256>(message, &self.bytes)),
            #[cfg(feature = "sha1")]
            State::KeyedSha1 => keep(&digest::<sha1::Sha1>(message, &self.bytes)),
            _ => return None,
        };
        Some(&out[..len])
    }

    /// `None` for a public key.
    pub(crate) fn sign<'m>(&self, message: impl Iterator<Item = &'m [u8]>) -> Option<Decoded> {
        match &self.state {
            State::Ed25519(key) => key.sign(&self.whole(message)),
            #[cfg(feature = "p256")]
            State::P256(key) => key.sign(&self.ecdsa_digest(message)),
            #[cfg(feature = "rsa")]
            State::Rsa(key) => key.sign(message),
            State::Token => Some(self.bytes.as_slice().into()),
            _ => self.tag(message, &mut [0; _]).map(Decoded::from_slice),
        }
    }

    /// The id that a signer gives this key in a token or a certificate's address. It is empty for
    /// a shared secret, whose digest would help to guess it.
    pub(crate) fn made_up_id(&self) -> String {
        let len = if self.algorithm.has_public_key() { 16 } else { 0 };
        const_hex::encode(&Sha256::digest(&self.bytes)[..len])
    }

    /// The public key as a JWK.
    pub(crate) fn to_jwk(&self) -> Option<serde_json::Value> {
        let mut jwk = match &self.state {
            State::Ed25519(key) => key.to_jwk(),
            #[cfg(feature = "p256")]
            State::P256(key) => key.to_jwk(),
            #[cfg(feature = "rsa")]
            State::Rsa(key) => key.to_jwk(),
            _ => return None,
        };
        jwk["kid"] = self.made_up_id().into();
        Some(jwk)
    }

    /// Strict Ed25519 verification takes its message in one piece.
    fn whole<'m>(&self, message: impl Iterator<Item = &'m [u8]>) -> Vec<u8> {
        match self.algorithm {
            Algorithm::Ed25519Sha256 => digest::<Sha256>(message, b"").to_vec(),
            _ => message.collect::<smallvec::SmallVec<[_; 8]>>().concat(),
        }
    }

    #[cfg(feature = "p256")]
    fn ecdsa_digest<'m>(&self, message: impl Iterator<Item = &'m [u8]>) -> Decoded {
        match self.algorithm {
            #[cfg(feature = "sha1")]
            Algorithm::EcdsaP256Sha1 => digest::<sha1::Sha1>(message, b""),
            _ => digest::<Sha256>(message, b""),
        }
    }
}

/// Compares digests, so that the time taken doesn't tell the secret's length.
pub(crate) fn is_same_secret(a: &[u8], b: &[u8]) -> bool {
    Sha256::digest(a).as_slice().ct_eq(&Sha256::digest(b)).into()
}

/// Compares in constant time, and by words, since `subtle` puts a barrier after each item.
#[inline]
fn is_same_tag(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks(), b.as_chunks());
    let mut is_same = a_rest.ct_eq(b_rest).unwrap_u8();
    for (a, b) in a_words.iter().zip(b_words) {
        is_same &= u128::from_ne_bytes(*a).ct_eq(&u128::from_ne_bytes(*b)).unwrap_u8();
    }
    is_same == 1
}

fn keyed<M: KeyInit>(key: &[u8]) -> M {
    M::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// Uses the crate's block interface, since `Hmac` moves its state and its buffer twice to finish.
/// Both are wiped when dropped.
#[inline(never)]
fn mac<'m, D: EagerHash>(
    ready: &HmacCore<D>,
    message: impl Iterator<Item = &'m [u8]>,
) -> Output<HmacCore<D>> {
    #[cfg(test)]
    tests::HASHES.set(tests::HASHES.get() + 1);
    let (mut state, mut buffer) = (ready.clone(), Buffer::<HmacCore<D>>::default());
    for piece in message {
        buffer.digest_blocks(piece, |blocks| state.update_blocks(blocks));
    }
    let mut tag = Output::<HmacCore<D>>::default();
    state.finalize_fixed_core(&mut buffer, &mut tag);
    tag
}

#[inline(never)]
fn digest<'m, D: Digest>(message: impl Iterator<Item = &'m [u8]>, suffix: &[u8]) -> Decoded {
    #[cfg(test)]
    tests::HASHES.set(tests::HASHES.get() + 1);
    Decoded::from_slice(&message.fold(D::new(), D::chain_update).chain_update(suffix).finalize())
}

pub(crate) fn hmac_sha256(key: &[u8], message: &[u8]) -> Decoded {
    Decoded::from_slice(&mac::<Sha256>(&keyed(key), std::iter::once(message)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::is_same_tag;
    use crate::{Keys, Message, Signer, Verifier, providers};

    thread_local!(pub(super) static HASHES: Cell<usize> = const { Cell::new(0) });

    #[test]
    fn every_byte_of_a_tag_counts() {
        for len in [20, 32, 48, 64] {
            let tag: Vec<u8> = (0..len).collect();
            assert!(is_same_tag(&tag, &tag));
            for at in 0..tag.len() {
                let mut other = tag.clone();
                other[at] ^= 0x80;
                assert!(!is_same_tag(&other, &tag) && !is_same_tag(&tag[..at], &tag), "{at}");
            }
        }
    }

    #[test]
    fn the_body_is_hashed_once_per_key_however_many_signatures_there_are() {
        let v2a = providers::standard().with_endpoint_id("ep_1");
        for (scheme, prefix) in [(providers::clement(), ""), (v2a, "whsk_")] {
            let key = |n: u8| Keys::new(format!("{prefix}{n:041}0A"));
            let signer = Signer::new(scheme.clone(), (0..16).map(key).collect()).unwrap();
            let request = signer.sign(&Message::new("{}")).unwrap();
            let verifier = Verifier::new(scheme, key(99).and(key(15))).unwrap();

            HASHES.set(0);
            assert_eq!(verifier.verify_request(&request).unwrap().key_label(), "2");
            assert_eq!(HASHES.get(), 2);
        }
    }
}
