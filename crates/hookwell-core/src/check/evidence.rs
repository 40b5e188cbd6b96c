//! What a request offers as proof: its signatures, and the signed values beside the body.

use std::{borrow::Cow, ops::Range, time::SystemTime};

use smallvec::SmallVec;

use crate::{
    Field, Request, Scheme, TimeFormat, VerifyError, entries, json,
    jws::Token,
    scheme::{Only, Part, Place, Value},
    time,
};

pub(crate) struct Evidence<'a> {
    pub(super) scheme: &'a Scheme,
    pub(super) request: Request<'a>,
    pub(super) lines: SmallVec<[Value<'a>; 4]>,
    pub(super) offers: SmallVec<[Offer; 8]>,
    /// The token, where signatures come as a JWS.
    pub(super) token: Option<Box<Token>>,
    pub(super) id: Value<'a>,
    pub(crate) timestamp: Value<'a>,
    pub(crate) nonce: Value<'a>,
    /// How many entries have a prefix that the scheme knows.
    pub(crate) signatures: usize,
}

/// Text in one of the lines that may be a signature of one of the scheme's kinds.
pub(super) struct Offer {
    pub(super) kind: usize,
    pub(super) line: usize,
    pub(super) text: Range<usize>,
}

impl<'a> Evidence<'a> {
    /// Nothing is read yet. The value is large, so it is filled where it lies.
    #[inline]
    pub(crate) fn new(scheme: &'a Scheme, request: Request<'a>) -> Self {
        Self {
            scheme,
            request,
            lines: SmallVec::new(),
            offers: SmallVec::new(),
            token: None,
            id: Cow::default(),
            timestamp: Cow::default(),
            nonce: Cow::default(),
            signatures: 0,
        }
    }

    /// Reads the signatures and the values that templates name, and checks their form and age.
    pub(crate) fn gather(&mut self, now: SystemTime) -> Result<(), VerifyError> {
        let scheme = self.scheme;
        let plan = scheme.plan();
        self.read_lines()?;
        if plan.uses_jws {
            self.read_token()?.check_lifetime(now)?;
        } else {
            self.read_entries()?;
        }
        if plan.ever_signs(&Part::Id) {
            self.id = self.signed(&scheme.event_id, &Part::Id)?.1;
        } else {
            // An unsigned id may be absent, but reading it refuses two that differ. Its parts in
            // the body are left alone, so that a forger can't make us hash or parse that.
            let parts = scheme.event_id.iter().flat_map(Field::parts);
            for field in parts.filter(|field| !field.is_in_body()) {
                field.read(self.request)?;
            }
        }
        if plan.ever_signs(&Part::Timestamp) {
            self.timestamp = self.fresh_timestamp(now)?;
        }
        if plan.ever_signs(&Part::Nonce) {
            self.nonce = self.signed(&scheme.nonce, &Part::Nonce)?.1;
        }
        Ok(())
    }

    /// Checks the timestamp, whether or not a template names it.
    pub(super) fn check_time(&self, now: SystemTime) -> Result<(), VerifyError> {
        self.fresh_timestamp(now).map(drop)
    }

    /// Reads the timestamp, and checks it against the tolerance.
    #[inline(always)]
    fn fresh_timestamp(&self, now: SystemTime) -> Result<Value<'a>, VerifyError> {
        let scheme = self.scheme;
        let format = scheme.time_format;
        let (field, text) = self.signed(&scheme.timestamp, &Part::Timestamp)?;
        let sent = format.parse(&text).ok_or_else(|| unreadable_time(field, format, &text))?;
        format.check_age(sent, now, scheme.tolerance)?;
        let mut templates = scheme.signatures.iter().map(|kind| &kind.template);
        // A forger could move zeros from the end of the value before, and keep the same time.
        if matches!(text.first(), Some(b'0' | b'+'))
            && templates.clone().any(|template| template.has_value_before_timestamp())
        {
            return Err(VerifyError::malformed(field, "starts with a zero or a sign"));
        }
        if format == TimeFormat::Rfc3339
            && !time::is_written_in_full(&text)
            && templates.any(|template| template.could_extend_timestamp(&[':']))
        {
            return Err(VerifyError::malformed(field, "lacks its seconds or part of its offset"));
        }
        Ok(text)
    }

    /// When the request says that it was signed.
    pub(super) fn signed_at(&self) -> Option<SystemTime> {
        let (_, text) = self.signed(&self.scheme.timestamp, &Part::Timestamp).ok()?;
        time::parse_any(str::from_utf8(&text).ok()?)
    }

    /// Reads a value that the signature covers.
    #[inline(always)]
    pub(super) fn signed(
        &self,
        fields: &'a [Field],
        part: &Part,
    ) -> Result<(&'a Field, Value<'a>), VerifyError> {
        for field in fields {
            let Some(value) = self.read(field)? else { continue };
            if value.is_empty() {
                return Err(VerifyError::malformed(field, "is empty"));
            }
            for separator in self.scheme.plan().separators_of(part) {
                if entries::contains(&value, separator) {
                    let problem = format!("contains `{separator}`, which separates signed values");
                    return Err(VerifyError::malformed(field, problem.replace('\n', "\\n")));
                }
            }
            return Ok((field, value));
        }
        Err(missing(fields))
    }

    /// Reads any field, entries and claims included.
    #[inline(always)]
    pub(crate) fn read(&self, field: &Field) -> Result<Option<Value<'a>>, VerifyError> {
        match (&field.0, &self.token) {
            (Place::Header(name), _) => {
                Ok(name.only(self.request.headers()).of(field)?.map(Cow::Borrowed))
            }
            (Place::Entry(prefix), _) => self.entry(field, prefix).map(Some),
            (Place::Claim(pointer), Some(token)) => Ok(claim(token, pointer).map(Cow::Owned)),
            _ => field.read(self.request),
        }
    }

    fn entry(&self, field: &Field, prefix: &str) -> Result<Value<'a>, VerifyError> {
        let mut only = Only::default();
        for line in &self.lines {
            let Cow::Borrowed(line) = *line else { continue };
            if prefix.is_empty() {
                only.add(&line[entries::first(line)]);
            } else {
                entries::scan(line, std::iter::once(prefix), |_, at| only.add(&line[at]));
            }
        }
        only.of(field)?.map(Cow::Borrowed).ok_or_else(|| {
            let problem = format!("has no `{prefix}` entry");
            VerifyError::malformed(&self.scheme.signatures_in[0], problem)
        })
    }

    /// The event's bytes, which `field` holds.
    pub(super) fn payload(&self, field: &Field) -> Result<Value<'a>, VerifyError> {
        self.read(field)?.ok_or_else(|| missing(std::slice::from_ref(field)))
    }

    /// The `kid` of the token.
    pub(crate) fn key_id(&self) -> Option<&str> {
        self.token.as_ref()?.header.kid.as_deref()
    }

    pub(super) fn mismatch(&self, keys: usize) -> VerifyError {
        VerifyError::SignatureMismatch { signatures: self.signatures, keys }
    }
}

#[cold]
fn unreadable_time(field: &Field, format: TimeFormat, text: &[u8]) -> VerifyError {
    let mut problem = format!("should be {}", format.name());
    if !field.is_in_body() {
        problem += &format!(", but is \"{}\"", text[..text.len().min(40)].escape_ascii());
    }
    VerifyError::malformed(field, problem)
}

fn claim(token: &Token, pointer: &str) -> Option<Vec<u8>> {
    match pointer {
        "" => Some(token.claims.clone()),
        _ => json::text_at(&token.claims, pointer).map(|text| text.as_bytes().to_vec()),
    }
}

#[inline]
pub(super) fn at_most(
    limit: usize,
    count: usize,
    unit: &str,
    place: &Field,
) -> Result<(), VerifyError> {
    if count <= limit {
        return Ok(());
    }
    Err(too_many(limit, count, unit, place))
}

#[cold]
fn too_many(limit: usize, count: usize, unit: &str, place: &Field) -> VerifyError {
    VerifyError::malformed(place, format!("has {count} {unit}; the limit is {limit}"))
}

#[cold]
pub(crate) fn missing(fields: &[Field]) -> VerifyError {
    let places: Vec<_> = fields.iter().map(Field::to_string).collect();
    VerifyError::MissingHeader { wanted: places.join(" or ") }
}
