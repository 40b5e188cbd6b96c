//! The kinds of signature that a scheme accepts.

use serde::Deserialize;

use super::{
    algorithm::Algorithm,
    field::{Field, Place},
    template::Template,
};
use crate::{Encoding, Request};

/// One kind of signature: its algorithm, its encoding, what it signs and how its entry starts.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub(crate) algorithm: Algorithm,
    pub(crate) encoding: Encoding,
    pub(crate) template: Template,
    #[serde(default)]
    pub(crate) prefix: String,
    pub(crate) condition: Option<Condition>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Condition {
    pub(crate) when: Field,
    pub(crate) equals: String,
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
    /// | `{setting:NAME}` | a [setting](crate::Setting) that the scheme declares |
    /// | `{payload}` | the [event's bytes](crate::Delivery::event_body) |
    /// | `{body_sha256}` | the body's SHA-256, in hex |
    /// | `{body_sha256_raw}`, `{body_sha256_base64url}` | the same, as bytes or unpadded base64url |
    /// | `{body_crc32}` | the body's CRC-32, in decimal; needs the `x509` feature |
    /// | `{line:NAME}` | a JSON member's name and its string, each followed by a line feed |
    /// | `{line:NAME?}` | the same, or nothing if the member is absent or null |
    /// | `{custom}` | see [`Scheme::with_custom_part`](crate::Scheme::with_custom_part) |
    pub fn new(algorithm: Algorithm, encoding: Encoding, template: impl Into<String>) -> Self {
        let template = template.into().into();
        Self { algorithm, encoding, template, prefix: String::new(), condition: None }
    }

    /// A JWT, or any other compact JSON Web Signature, whose `alg` must name `algorithm`.
    ///
    /// The claims `exp`, `nbf` and `iat` are checked if they are there, and
    /// [requirements](crate::Requirement) check the others. A token that brings its own key or
    /// key address is refused. For a token whose detached payload is the body, give
    /// [`new`](Self::new) the encoding [`Jws`](Encoding::Jws) and the template `{body}`.
    pub fn jws(algorithm: Algorithm) -> Self {
        Self::new(algorithm, Encoding::Jws, "")
    }

    /// No signature: the request holds the secret itself.
    pub fn token() -> Self {
        Self::new(Algorithm::Token, Encoding::Plain, "")
    }

    /// HTTP Basic authentication. The secret is `user:password`.
    pub fn basic() -> Self {
        Self::new(Algorithm::Token, Encoding::Base64, "").with_prefix("Basic ")
    }

    /// Sets the text before the signature, such as `v1,` or `sha256=`.
    #[must_use]
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Accepts this kind only where `when` reads `equals`, for a provider that names its hash.
    #[must_use]
    pub fn with_condition(self, when: Field, equals: impl Into<String>) -> Self {
        Self { condition: Some(Condition { when, equals: equals.into() }), ..self }
    }

    #[inline]
    pub(crate) fn applies_to(&self, request: &Request<'_>) -> bool {
        self.condition
            .as_ref()
            .is_none_or(|condition| condition.when.reads(*request, &condition.equals))
    }

    /// Whether a `{line:…}` of the template signs `field`.
    pub(crate) fn signs_member(&self, field: &Field) -> bool {
        matches!(&field.0, Place::Json(pointer) if self.template.covers_member(pointer))
    }

    /// Whether this is a token whose payload is left out, and is the body.
    pub(crate) fn is_detached(&self) -> bool {
        self.encoding == Encoding::Jws && !self.template.parts.is_empty()
    }

    /// The line after the prefix. As in `Authorization`, a prefix that is a word and a space may
    /// come in any letter case.
    pub(crate) fn strip_prefix<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        let (start, rest) = line.split_at_checked(self.prefix.len())?;
        if self.prefix.ends_with(' ') {
            start.eq_ignore_ascii_case(self.prefix.as_bytes()).then(|| rest.trim_ascii())
        } else {
            (start == self.prefix.as_bytes()).then_some(rest)
        }
    }
}
