//! The kinds of signature that a scheme accepts.

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64};
use serde::Deserialize;

use super::Template;

/// One kind of signature: its algorithm, its encoding, what it signs and how its entry starts.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub(crate) algorithm: Algorithm,
    pub(crate) encoding: Encoding,
    pub(crate) template: Template,
    #[serde(default)]
    pub(crate) prefix: String,
}

impl Signature {
    /// A signature over `template`, which is literal text and these names in braces:
    ///
    /// | Name | Value |
    /// |---|---|
    /// | `{body}` | the raw body |
    /// | `{id}`, `{timestamp}`, `{nonce}` | that field of the scheme, as received |
    /// | `{method}` | the request's method |
    /// | `{url}`, `{endpoint_id}` | that setting of the scheme, never read from the request |
    /// | `{custom}` | see [`Scheme::with_custom_part`](crate::Scheme::with_custom_part) |
    pub fn new(algorithm: Algorithm, encoding: Encoding, template: impl Into<String>) -> Self {
        Self { algorithm, encoding, template: template.into().into(), prefix: String::new() }
    }

    /// Sets the text before the signature, such as `v1,` or `sha256=`.
    #[must_use]
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }
}

/// How a signature is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Algorithm {
    /// HMAC-SHA256.
    HmacSha256,
    /// HMAC-SHA512.
    HmacSha512,
    /// HMAC-SHA1. Needs the `sha1` feature.
    #[cfg(feature = "sha1")]
    HmacSha1,
    /// Ed25519, verified strictly.
    Ed25519,
    /// Ed25519 over the SHA-256 of the signed bytes.
    Ed25519Sha256,
    /// ECDSA over P-256 with SHA-256, in ASN.1 DER. Needs the `p256` feature.
    #[cfg(feature = "p256")]
    EcdsaP256,
    /// No signature: the header holds the secret itself.
    Token,
}

impl Algorithm {
    pub(crate) fn has_public_key(self) -> bool {
        match self {
            Self::Ed25519 | Self::Ed25519Sha256 => true,
            #[cfg(feature = "p256")]
            Self::EcdsaP256 => true,
            _ => false,
        }
    }
}

/// How a signature is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Encoding {
    /// Hex, read in either case.
    Hex,
    /// Base64 in the standard alphabet, read with or without padding.
    Base64,
    /// The whole header as it stands, for [`Algorithm::Token`].
    Plain,
}

/// Room for the longest signature, which is 72 bytes of DER.
pub(crate) type Decoded = smallvec::SmallVec<[u8; 96]>;

impl Encoding {
    pub(crate) fn decode(self, text: &[u8]) -> Option<Decoded> {
        let mut buffer = [0; 96];
        let len = match self {
            Self::Hex => {
                let len = text.len() / 2;
                const_hex::decode_to_slice(text, buffer.get_mut(..len)?).ok().map(|()| len)?
            }
            Self::Base64 => BASE64.decode_slice(text, &mut buffer).ok()?,
            Self::Plain => return Some(text.into()),
        };
        Some(Decoded::from_buf_and_len(buffer, len))
    }

    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => const_hex::encode(bytes),
            Self::Base64 => BASE64.encode(bytes),
            Self::Plain => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}
