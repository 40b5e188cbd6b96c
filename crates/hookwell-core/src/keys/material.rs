//! Keys in ready form, and the only calls into the cryptography crates.

use std::{fmt, sync::Arc, time::SystemTime};

use ed25519_dalek::Signer as _;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::KeyBytes;
use crate::{Algorithm, Scheme, scheme::Decoded};

pub(crate) struct Key {
    pub(crate) label: Arc<str>,
    pub(crate) expiry: Option<SystemTime>,
    /// Which of the user's keys this is. One may be prepared for several algorithms.
    pub(crate) position: usize,
    pub(crate) material: Material,
}

impl Key {
    pub(crate) fn is_live(&self, now: SystemTime) -> bool {
        self.expiry.is_none_or(|expiry| now < expiry)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("label", &self.label).finish_non_exhaustive()
    }
}

pub(crate) struct Material {
    pub(crate) algorithm: Algorithm,
    /// The shared secret, or the public key.
    pub(crate) bytes: Zeroizing<Vec<u8>>,
    state: State,
}

enum State {
    HmacSha256(Hmac<Sha256>),
    HmacSha512(Hmac<Sha512>),
    #[cfg(feature = "sha1")]
    HmacSha1(Hmac<sha1::Sha1>),
    Ed25519(ed25519_dalek::VerifyingKey, Option<Box<ed25519_dalek::SigningKey>>),
    #[cfg(feature = "p256")]
    P256(p256::ecdsa::VerifyingKey, Option<p256::ecdsa::SigningKey>),
    Token,
}

impl Material {
    /// The key, prepared for each of the scheme's algorithms that takes its kind.
    pub(crate) fn all(scheme: &Scheme, key: &KeyBytes) -> Result<Vec<Self>, String> {
        let public = !matches!(key, KeyBytes::Shared(_));
        let mut algorithms = scheme.algorithms();
        algorithms.retain(|algorithm| algorithm.has_public_key() == public);
        if algorithms.is_empty() {
            let (wanted, name) =
                (if public { "a shared secret" } else { "a public key" }, &scheme.name);
            return Err(format!("is the wrong kind of key; {name} needs {wanted}"));
        }
        algorithms.into_iter().map(|algorithm| Self::new(algorithm, key)).collect()
    }

    fn new(algorithm: Algorithm, key: &KeyBytes) -> Result<Self, String> {
        let (KeyBytes::Shared(given) | KeyBytes::Public(given) | KeyBytes::Private(given)) = key;
        let private = matches!(key, KeyBytes::Private(_));
        let state = match algorithm {
            Algorithm::HmacSha256 => State::HmacSha256(keyed(given)),
            Algorithm::HmacSha512 => State::HmacSha512(keyed(given)),
            #[cfg(feature = "sha1")]
            Algorithm::HmacSha1 => State::HmacSha1(keyed(given)),
            Algorithm::Ed25519 | Algorithm::Ed25519Sha256 => ed25519(given, private)?,
            #[cfg(feature = "p256")]
            Algorithm::EcdsaP256 => p256(given, private)?,
            Algorithm::Token => State::Token,
        };
        let bytes = match &state {
            State::Ed25519(public, _) => public.as_bytes().to_vec().into(),
            #[cfg(feature = "p256")]
            State::P256(public, _) => {
                p256::pkcs8::EncodePublicKey::to_public_key_der(&p256::PublicKey::from(public))
                    .map_err(|error| error.to_string())?
                    .into_vec()
                    .into()
            }
            _ => given.clone(),
        };
        Ok(Self { algorithm, bytes, state })
    }

    /// Looks among `signatures` for one over `message`, and returns bytes that identify it.
    /// A shared key hashes the message once, however many signatures there are.
    pub(crate) fn find<'m>(
        &self,
        message: impl Iterator<Item = &'m [u8]>,
        mut signatures: impl Iterator<Item = Decoded>,
    ) -> Option<Decoded> {
        match &self.state {
            State::Ed25519(public, _) => {
                let message = self.whole(message);
                signatures.find(|signature| {
                    ed25519_dalek::Signature::from_slice(signature)
                        .is_ok_and(|signature| public.verify_strict(&message, &signature).is_ok())
                })
            }
            #[cfg(feature = "p256")]
            State::P256(public, _) => {
                use p256::ecdsa::{Signature, signature::hazmat::PrehashVerifier};
                let digest = sha256(message);
                signatures
                    .filter_map(|der| Signature::from_der(&der).ok())
                    // Anyone can negate S, so both forms count as one signature.
                    .map(|signature| signature.normalize_s())
                    .find(|signature| public.verify_prehash(&digest, signature).is_ok())
                    .map(|signature| signature.to_bytes().as_slice().into())
            }
            // Digests are compared so that the time doesn't tell the token's length.
            State::Token => {
                let wanted = Sha256::digest(&self.bytes);
                signatures.find(|token| Sha256::digest(token).as_slice().ct_eq(&wanted).into())
            }
            _ => {
                let wanted = self.sign(message)?;
                signatures.find(|signature| same(signature, &wanted))
            }
        }
    }

    /// `None` for a public key.
    pub(crate) fn sign<'m>(&self, message: impl Iterator<Item = &'m [u8]>) -> Option<Decoded> {
        Some(match &self.state {
            State::HmacSha256(ready) => mac(ready, message),
            State::HmacSha512(ready) => mac(ready, message),
            #[cfg(feature = "sha1")]
            State::HmacSha1(ready) => mac(ready, message),
            State::Ed25519(_, private) => {
                private.as_ref()?.sign(&self.whole(message)).to_bytes().as_slice().into()
            }
            #[cfg(feature = "p256")]
            State::P256(_, private) => {
                let signature: p256::ecdsa::Signature =
                    private.as_ref()?.sign(&self.whole(message));
                signature.to_der().as_bytes().into()
            }
            State::Token => self.bytes.as_slice().into(),
        })
    }

    /// Strict Ed25519 verification takes its message in one piece.
    fn whole<'m>(&self, message: impl Iterator<Item = &'m [u8]>) -> Vec<u8> {
        match self.algorithm {
            Algorithm::Ed25519Sha256 => sha256(message).to_vec(),
            _ => message.collect::<smallvec::SmallVec<[_; 8]>>().concat(),
        }
    }
}

fn ed25519(bytes: &[u8], private: bool) -> Result<State, String> {
    let len = bytes.len();
    // A private key may be followed by its public half.
    let Some(bytes) = bytes.first_chunk().filter(|_| len == 32 || (private && len == 64)) else {
        return Err(format!("decodes to {len} bytes; an Ed25519 key has 32"));
    };
    if private {
        let private = ed25519_dalek::SigningKey::from_bytes(bytes);
        return Ok(State::Ed25519(private.verifying_key(), Some(Box::new(private))));
    }
    match ed25519_dalek::VerifyingKey::from_bytes(bytes) {
        Ok(public) if public.is_weak() => {
            Err("is of small order, so anyone can sign for it".into())
        }
        Ok(public) => Ok(State::Ed25519(public, None)),
        Err(_) => Err("is not an Ed25519 public key".into()),
    }
}

#[cfg(feature = "p256")]
fn p256(bytes: &[u8], private: bool) -> Result<State, String> {
    use p256::pkcs8::{DecodePrivateKey, DecodePublicKey};

    if private {
        let private = p256::SecretKey::from_slice(bytes)
            .or_else(|_| p256::SecretKey::from_pkcs8_der(bytes))
            .map(p256::ecdsa::SigningKey::from)
            .map_err(|_| "is not a P-256 private key")?;
        return Ok(State::P256(*private.verifying_key(), Some(private)));
    }
    let public = p256::PublicKey::from_public_key_der(bytes)
        .map_err(|_| "is not a P-256 public key in DER, without PEM lines")?;
    Ok(State::P256(public.into(), None))
}

/// In constant time, and a word at a time, since each step passes an optimisation barrier.
fn same(a: &[u8], b: &[u8]) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks(), b.as_chunks());
    let words = a_words
        .iter()
        .zip(b_words)
        .map(|(a, b)| u128::from_ne_bytes(*a).ct_eq(&u128::from_ne_bytes(*b)));
    a.len() == b.len() && words.fold(a_rest.ct_eq(b_rest), |all, word| all & word).into()
}

fn keyed<M: KeyInit>(key: &[u8]) -> M {
    M::new_from_slice(key).expect("HMAC takes a key of any length")
}

fn mac<'m>(ready: &(impl Mac + Clone), message: impl Iterator<Item = &'m [u8]>) -> Decoded {
    #[cfg(test)]
    tests::MACS.set(tests::MACS.get() + 1);
    let mut mac = ready.clone();
    message.for_each(|piece| mac.update(piece));
    Decoded::from_slice(&mac.finalize().into_bytes())
}

fn sha256<'m>(message: impl Iterator<Item = &'m [u8]>) -> [u8; 32] {
    message.fold(Sha256::new(), Digest::chain_update).finalize().into()
}

pub(crate) fn hmac_sha256(key: &[u8], message: &[u8]) -> Decoded {
    mac(&keyed::<Hmac<Sha256>>(key), std::iter::once(message))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use crate::{Keys, Message, Signer, Verifier, providers};

    thread_local!(pub(super) static MACS: Cell<usize> = const { Cell::new(0) });

    #[test]
    fn the_body_is_hashed_once_per_key_however_many_signatures_there_are() {
        let keys = |range: std::ops::Range<u8>| range.map(|n| Keys::new(format!("k{n}"))).collect();
        let signer = Signer::new(providers::clement(), keys(0..16)).unwrap();
        let request = signer.sign(&Message::new("{}")).unwrap();
        let ours = Keys::new("other").and(keys(15..16));
        let verifier = Verifier::new(providers::clement(), ours).unwrap();

        MACS.set(0);
        assert_eq!(verifier.verify_request(&request).unwrap().key_label(), "2");
        assert_eq!(MACS.get(), 2);
    }
}
