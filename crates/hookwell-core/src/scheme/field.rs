//! Where in a request a value is.

use std::{borrow::Cow, fmt, sync::Arc};

use http::HeaderName;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::function::Function;
use crate::{Headers, Request, VerifyError, encoding::decode_wrapped_base64, form, json};

/// The place of one value in a request.
///
/// In a scheme file it is a table with one key, such as `{ header = "X-Id" }`,
/// `{ entry = "t=" }` or `{ json = "/id" }`, or a string such as `"body-digest"`.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct Field(pub(crate) Place);

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Place {
    Header(Name),
    Entry(String),
    Json(String),
    Form(String),
    Query(String),
    Claim(String),
    Body,
    BodyDigest,
    Joined {
        parts: Vec<Field>,
        separator: String,
    },
    Inside {
        field: Box<Field>,
        json: String,
    },
    Base64(Box<Field>),
    #[serde(skip)]
    Computed(Function<Compute>),
}

/// A header's name as it was written, and parsed if it is valid.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Name {
    pub(crate) text: String,
    pub(crate) parsed: Option<HeaderName>,
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self { parsed: text.parse().ok(), text }
    }
}

impl Name {
    /// Calls `visit` with each of the header's lines, trimmed.
    #[inline]
    pub(crate) fn each<'a>(&self, headers: &'a dyn Headers, mut visit: impl FnMut(&'a [u8])) {
        if let Some(name) = &self.parsed {
            headers.each_parsed(name, &mut |line| visit(line.trim_ascii()));
        }
    }

    /// The header's one value.
    #[inline]
    pub(crate) fn only<'a>(&self, headers: &'a dyn Headers) -> Only<'a> {
        let mut only = Only::default();
        self.each(headers, |line| only.add(line));
        only
    }
}

type Compute = dyn Fn(Request<'_>) -> Option<String> + Send + Sync;

impl Field {
    /// A header, in any letter case.
    pub fn header(name: impl Into<String>) -> Self {
        Self(Place::Header(name.into().into()))
    }

    /// The entry of the signature header that starts with `prefix`, such as `t=`, or the first
    /// entry if `prefix` is empty. Only a timestamp can be there.
    pub fn entry(prefix: impl Into<String>) -> Self {
        Self(Place::Entry(prefix.into()))
    }

    /// The string, number or boolean at a JSON pointer in the body.
    pub fn json(pointer: impl Into<String>) -> Self {
        Self(Place::Json(pointer.into()))
    }

    /// A field of a URL-encoded or multipart body.
    pub fn form(name: impl Into<String>) -> Self {
        Self(Place::Form(name.into()))
    }

    /// A parameter of the query. An event's id, type and time can't be there, since they are read
    /// from what every event keeps. As the place of a token, `*` stands for any parameter.
    pub fn query(name: impl Into<String>) -> Self {
        Self(Place::Query(name.into()))
    }

    /// The value at a JSON pointer in the claims of a [token](crate::Signature::jws). The empty
    /// pointer gives all the claims, as JSON.
    pub fn claim(pointer: impl Into<String>) -> Self {
        Self(Place::Claim(pointer.into()))
    }

    /// The whole body, for a provider that sends a token and nothing else.
    pub fn body() -> Self {
        Self(Place::Body)
    }

    /// The body's SHA-256 in hex. As an event id it merges equal bodies, so use it only where
    /// every body carries its own time or ids.
    pub fn body_digest() -> Self {
        Self(Place::BodyDigest)
    }

    /// The values of `parts` with `separator` between them, if every part has one.
    pub fn joined(parts: impl IntoIterator<Item = Self>, separator: impl Into<String>) -> Self {
        Self(Place::Joined { parts: parts.into_iter().collect(), separator: separator.into() })
    }

    /// The value at `pointer` in the JSON that this field holds as text.
    #[must_use]
    pub fn at(self, pointer: impl Into<String>) -> Self {
        Self(Place::Inside { field: self.into(), json: pointer.into() })
    }

    /// This field's value, decoded from base64.
    #[must_use]
    pub fn base64(self) -> Self {
        Self(Place::Base64(self.into()))
    }

    /// A value that a function works out from the body and the
    /// [kept headers](crate::Scheme::with_kept_headers). An id is trusted as if it were in the
    /// body, so it must not depend on a header.
    pub fn computed(
        compute: impl Fn(Request<'_>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self(Place::Computed(Function(Arc::new(compute))))
    }

    /// The parts of a joined field, or else this field alone.
    pub(crate) fn parts(&self) -> &[Self] {
        match &self.0 {
            Place::Joined { parts, .. } => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// The place in the request that the value is decoded from.
    pub(crate) fn origin(&self) -> &Place {
        match &self.0 {
            Place::Inside { field, .. } | Place::Base64(field) => field.origin(),
            place => place,
        }
    }

    pub(crate) fn header_name(&self) -> Option<&str> {
        match self.origin() {
            Place::Header(name) => Some(&name.text),
            _ => None,
        }
    }

    /// Whether the value depends on the body alone.
    pub(crate) fn is_in_body(&self) -> bool {
        match self.origin() {
            Place::Header(_) | Place::Entry(_) | Place::Query(_) | Place::Claim(_) => false,
            Place::Joined { parts, .. } => parts.iter().all(Self::is_in_body),
            _ => true,
        }
    }

    /// Reads the value. Entries and claims are not read here, since they are part of the signature.
    pub(crate) fn read<'a>(&self, request: Request<'a>) -> Result<Option<Value<'a>>, VerifyError> {
        let body = request.body();
        let text = match &self.0 {
            Place::Header(name) => {
                return Ok(name.only(request.headers()).of(self)?.map(Cow::Borrowed));
            }
            Place::Entry(_) | Place::Claim(_) => None,
            Place::Json(pointer) => json::text_at(body, pointer),
            Place::Form(name) => form::value(body, name),
            Place::Query(name) => {
                request.query().and_then(|query| form::encoded_value(query.as_bytes(), name))
            }
            Place::Body => return Ok(Some(body.trim_ascii().into())),
            Place::BodyDigest => Some(const_hex::encode(Sha256::digest(body)).into()),
            Place::Joined { parts, separator } => {
                let read = |part: &Self| Ok(part.read(request)?.filter(|value| !value.is_empty()));
                let values: Option<Vec<_>> = parts.iter().map(read).collect::<Result<_, _>>()?;
                return Ok(values.map(|values| values.join(separator.as_bytes()).into()));
            }
            Place::Inside { field, json: pointer } => (field.read(request)?)
                .and_then(|outer| Some(json::text_at(&outer, pointer)?.into_owned().into())),
            Place::Base64(field) => {
                let decoded = field.read(request)?.and_then(|text| decode_wrapped_base64(&text));
                return Ok(decoded.map(Cow::Owned));
            }
            Place::Computed(Function(compute)) => compute(request).map(Cow::Owned),
        };
        Ok(text.map(|text| match text {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        }))
    }

    /// Whether the value is exactly `text`.
    pub(crate) fn reads(&self, request: Request<'_>, text: &str) -> bool {
        matches!(self.read(request), Ok(Some(value)) if *value == *text.as_bytes())
    }
}

pub(crate) type Value<'a> = Cow<'a, [u8]>;

/// A value that may be repeated. Repeats that differ are refused, because two readers could each
/// pick another.
#[derive(Default)]
pub(crate) struct Only<'a> {
    first: Option<&'a [u8]>,
    differs: bool,
}

impl<'a> Only<'a> {
    #[inline]
    pub(crate) fn add(&mut self, value: &'a [u8]) {
        match self.first {
            None => self.first = Some(value),
            Some(first) => self.differs |= first != value,
        }
    }

    #[inline]
    pub(crate) fn of(self, field: &Field) -> Result<Option<&'a [u8]>, VerifyError> {
        if self.differs {
            return Err(VerifyError::malformed(field, "is given twice, with different values"));
        }
        Ok(self.first)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Header(name) => write!(f, "header `{}`", name.text),
            Place::Entry(prefix) if prefix.is_empty() => {
                f.write_str("the first entry of the signature header")
            }
            Place::Entry(prefix) => write!(f, "the `{prefix}` entry of the signature header"),
            Place::Json(pointer) => write!(f, "`{pointer}` in the body"),
            Place::Form(name) => write!(f, "form field `{name}`"),
            Place::Query(name) if name == "*" => f.write_str("a query parameter"),
            Place::Query(name) => write!(f, "query parameter `{name}`"),
            Place::Claim(pointer) if pointer.is_empty() => f.write_str("the token's claims"),
            Place::Claim(pointer) => write!(f, "`{pointer}` in the token"),
            Place::Body => f.write_str("the body"),
            Place::BodyDigest => f.write_str("the body's SHA-256"),
            Place::Joined { parts, .. } => {
                f.write_str(&parts.iter().map(Self::to_string).collect::<Vec<_>>().join(" and "))
            }
            Place::Inside { field, json } => write!(f, "`{json}` in {field}"),
            Place::Base64(field) => field.fmt(f),
            Place::Computed(_) => f.write_str("a computed value"),
        }
    }
}

/// Lets a lone field stand where a list of fallbacks is taken.
impl IntoIterator for Field {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}
