//! Where in a request a value is.

use std::{borrow::Cow, fmt, sync::Arc};

use http::HeaderName;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::Function;
use crate::{Request, VerifyError, json};

/// The place of one value in a request.
///
/// In a scheme file it is a table with one key, such as `{ header = "X-Id" }`,
/// `{ entry = "t=" }` or `{ json = "/id" }`, or the string `"body-digest"`.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct Field(pub(crate) Place);

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Place {
    Header(Name),
    Entry(String),
    Json(String),
    Form(String),
    BodyDigest,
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
    pub(crate) fn each<'a>(&self, request: Request<'a>, mut visit: impl FnMut(&'a [u8])) {
        if let Some(name) = &self.parsed {
            request.headers().each_parsed(name, &mut |line| visit(line.trim_ascii()));
        }
    }
}

type Compute = dyn Fn(Request<'_>) -> Option<String> + Send + Sync;

impl Field {
    /// A header, in any letter case.
    pub fn header(name: impl Into<String>) -> Self {
        Self(Place::Header(name.into().into()))
    }

    /// The entry of the signature header that starts with `prefix`, such as `t=`.
    /// Only a timestamp can be there.
    pub fn entry(prefix: impl Into<String>) -> Self {
        Self(Place::Entry(prefix.into()))
    }

    /// The string, number or boolean at a JSON pointer in the body.
    pub fn json(pointer: impl Into<String>) -> Self {
        Self(Place::Json(pointer.into()))
    }

    /// A field of a URL-encoded body.
    pub fn form(name: impl Into<String>) -> Self {
        Self(Place::Form(name.into()))
    }

    /// The body's SHA-256 in hex. As an event id it merges equal bodies, so use it only where
    /// every body carries its own time or ids.
    pub fn body_digest() -> Self {
        Self(Place::BodyDigest)
    }

    /// A value that a function works out from the body and the
    /// [kept headers](crate::Scheme::with_kept_headers). An id is trusted as if it were in the
    /// body, so it must not depend on a header.
    pub fn computed(
        compute: impl Fn(Request<'_>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self(Place::Computed(Function(Arc::new(compute))))
    }

    pub(crate) fn header_name(&self) -> Option<&str> {
        match &self.0 {
            Place::Header(name) => Some(&name.text),
            _ => None,
        }
    }

    pub(crate) fn is_in_body(&self) -> bool {
        !matches!(self.0, Place::Header(_) | Place::Entry(_))
    }

    /// Reads the value. An entry is not read here, since it belongs to the signature header.
    pub(crate) fn read<'a>(
        &self,
        request: Request<'a>,
    ) -> Result<Option<Cow<'a, [u8]>>, VerifyError> {
        let text = match &self.0 {
            Place::Header(name) => {
                let mut only = Only::default();
                name.each(request, |line| only.add(line));
                return Ok(only.of(self)?.map(Cow::Borrowed));
            }
            Place::Entry(_) => None,
            Place::Json(pointer) => json::text_at(request.body(), pointer),
            Place::Form(name) => form_value(request.body(), name),
            Place::BodyDigest => Some(const_hex::encode(Sha256::digest(request.body())).into()),
            Place::Computed(Function(compute)) => compute(request).map(Cow::Owned),
        };
        Ok(text.map(|text| match text {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        }))
    }
}

/// A value that may be repeated. Repeats that differ are refused, because two readers could each
/// pick another.
#[derive(Default)]
pub(crate) struct Only<'a> {
    first: Option<&'a [u8]>,
    differs: bool,
}

impl<'a> Only<'a> {
    pub(crate) fn add(&mut self, value: &'a [u8]) {
        match self.first {
            None => self.first = Some(value),
            Some(first) => self.differs |= first != value,
        }
    }

    pub(crate) fn of(self, field: &Field) -> Result<Option<&'a [u8]>, VerifyError> {
        match self.differs {
            true => Err(VerifyError::malformed(field, "is given twice, with different values")),
            false => Ok(self.first),
        }
    }
}

pub(crate) fn form_value<'a>(form: &'a [u8], name: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(form).find(|(other, _)| other == name).map(|(_, value)| value)
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Header(name) => write!(f, "header `{}`", name.text),
            Place::Entry(prefix) => write!(f, "the `{prefix}` entry of the signature header"),
            Place::Json(pointer) => write!(f, "`{pointer}` in the body"),
            Place::Form(name) => write!(f, "form field `{name}`"),
            Place::BodyDigest => f.write_str("the body's SHA-256"),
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
