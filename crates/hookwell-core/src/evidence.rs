//! What a request offers as proof: its signatures, and the signed values beside the body.

use std::{borrow::Cow, sync::Arc, time::SystemTime};

use smallvec::SmallVec;

use crate::{
    Encoding, Field, Request, Scheme, Signature, VerifyError,
    keys::Key,
    scheme::{Decoded, Part, Place, Values},
};

pub(crate) struct Evidence<'a> {
    scheme: &'a Scheme,
    request: Request<'a>,
    lines: SmallVec<[Cow<'a, [u8]>; 16]>,
    id: Cow<'a, [u8]>,
    timestamp: Cow<'a, [u8]>,
    nonce: Cow<'a, [u8]>,
    /// How many entries have a prefix that the scheme knows.
    pub(crate) signatures: usize,
}

impl<'a> Evidence<'a> {
    /// Reads the evidence, and checks everything about it that needs no key.
    pub(crate) fn gather(
        scheme: &'a Scheme,
        request: Request<'a>,
        now: SystemTime,
    ) -> Result<Self, VerifyError> {
        let mut this = Self {
            scheme,
            request,
            lines: SmallVec::new(),
            id: Cow::default(),
            timestamp: Cow::default(),
            nonce: Cow::default(),
            signatures: 0,
        };
        this.read_signatures()?;
        if scheme.ever_signs(&Part::Id) {
            this.id = this.signed(&scheme.event_id, &Part::Id)?.1;
        } else {
            // An unsigned id may be absent, but it may not be in doubt.
            for field in scheme.event_id.iter().filter(|field| !field.is_in_body()) {
                field.read(request)?;
            }
        }
        if scheme.ever_signs(&Part::Timestamp) {
            this.timestamp = this.fresh_timestamp(now)?;
        }
        if scheme.ever_signs(&Part::Nonce) {
            this.nonce = this.signed(&scheme.nonce, &Part::Nonce)?.1;
        }
        Ok(this)
    }

    /// Checks a timestamp that only the body's signature covers. Call it after that has matched.
    pub(crate) fn check_time_in_body(&self, now: SystemTime) -> Result<(), VerifyError> {
        if !self.scheme.timestamp.is_empty() && !self.scheme.ever_signs(&Part::Timestamp) {
            self.fresh_timestamp(now)?;
        }
        Ok(())
    }

    /// Offers `wanted` each signature that a live key made, and returns the key of the one it takes.
    pub(crate) fn find_match<'k>(
        &self,
        keys: &'k [Arc<Key>],
        now: SystemTime,
        mut wanted: impl FnMut(Decoded) -> bool,
    ) -> Option<&'k Arc<Key>> {
        let candidates = self.scheme.custom_candidates(self.request);
        let values = Values {
            id: &self.id,
            timestamp: &self.timestamp,
            nonce: &self.nonce,
            ..self.scheme.values(self.request)
        };
        self.scheme.usable_signatures().find_map(|kind| {
            let mut keys = (keys.iter())
                .filter(|key| key.material.algorithm == kind.algorithm && key.is_live(now))
                .peekable();
            keys.peek()?;
            self.entries_of(kind).next()?;
            keys.find(|key| {
                candidates.iter().any(|custom| {
                    let message = Values { custom, ..values }.fill(&kind.template);
                    let offered =
                        self.entries_of(kind).filter_map(|text| kind.encoding.decode(text));
                    key.material.find(message, offered).is_some_and(&mut wanted)
                })
            })
        })
    }

    fn read_signatures(&mut self) -> Result<(), VerifyError> {
        let (scheme, request) = (self.scheme, self.request);
        for field in &scheme.signatures_in {
            match field.header_name() {
                Some(name) => request.headers().each(name, &mut |line| {
                    self.lines.push(line.trim_ascii().into());
                }),
                None => self.lines.extend(field.read(request)?),
            }
        }
        let Some(place) = scheme.signatures_in.first().filter(|_| !self.lines.is_empty()) else {
            return Err(missing(&scheme.signatures_in));
        };
        let len = self.lines.iter().map(|line| line.len()).sum();
        at_most(scheme.max_signature_header, len, "bytes", place)?;
        // A kind without a prefix sees every word, so its entries aren't added to the others'.
        let (mut prefixed, mut bare) = (0, 0);
        for kind in &scheme.signatures {
            let entries = self.entries_of(kind);
            if kind.prefix.is_empty() {
                bare = bare.max(entries.filter_map(|text| kind.encoding.decode(text)).count());
            } else {
                prefixed += entries.count();
            }
        }
        self.signatures = bare.max(prefixed);
        at_most(scheme.max_signatures, self.signatures, "signatures", place)
    }

    fn entries_of(&self, kind: &'a Signature) -> impl Iterator<Item = &[u8]> {
        let whole = kind.encoding == Encoding::Plain;
        self.lines.iter().flat_map(move |line| entries(line, &kind.prefix, whole))
    }

    fn fresh_timestamp(&self, now: SystemTime) -> Result<Cow<'a, [u8]>, VerifyError> {
        let scheme = self.scheme;
        let (field, text) = self.signed(&scheme.timestamp, &Part::Timestamp)?;
        scheme.time_format.check(&text, field, now, scheme.tolerance)?;
        Ok(text)
    }

    /// Reads a value that the signature covers.
    fn signed(
        &self,
        fields: &'a [Field],
        part: &Part,
    ) -> Result<(&'a Field, Cow<'a, [u8]>), VerifyError> {
        for field in fields {
            let Some(value) = self.read(field)? else { continue };
            if value.is_empty() {
                return Err(VerifyError::malformed(field, "is empty"));
            }
            // A timestamp's own format already fixes its end.
            let kinds = self.scheme.signatures.iter().filter(|_| *part != Part::Timestamp);
            let time_format = self.scheme.time_format;
            for separator in kinds.filter_map(|it| it.template.separator_of(part, time_format)) {
                let mut windows = value.windows(separator.len());
                if windows.any(|window| window.iter().eq(separator.as_bytes())) {
                    let problem = format!("contains `{separator}`, which separates signed values");
                    return Err(VerifyError::malformed(field, problem));
                }
            }
            return Ok((field, value));
        }
        Err(missing(fields))
    }

    fn read(&self, field: &'a Field) -> Result<Option<Cow<'a, [u8]>>, VerifyError> {
        let Place::Entry(prefix) = &field.0 else { return field.read(self.request) };
        let mut only = Ok(None);
        for line in &self.lines {
            if let Cow::Borrowed(line) = *line {
                only =
                    entries(line, prefix, false).fold(only, |only, next| field.agree(only, next));
            }
        }
        let absent = || {
            VerifyError::malformed(
                &self.scheme.signatures_in[0],
                format!("has no `{prefix}` entry"),
            )
        };
        only?.map(|value| Some(value.into())).ok_or_else(absent)
    }
}

fn at_most(limit: usize, count: usize, unit: &str, place: &Field) -> Result<(), VerifyError> {
    if count <= limit {
        return Ok(());
    }
    Err(VerifyError::malformed(place, format!("has {count} {unit}; the limit is {limit}")))
}

fn missing(fields: &[Field]) -> VerifyError {
    let places: Vec<_> = fields.iter().map(Field::to_string).collect();
    VerifyError::MissingHeader { wanted: places.join(" or ") }
}

pub(crate) fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b',' | b';')
}

/// The values of the entries in `line` that start with `prefix`.
///
/// A prefix is matched before separators are looked for. That lets one grammar read `t=1,v1=A`,
/// `v1,A v1,B`, and the `v1,A,v1,B` that a proxy makes of two lines.
fn entries<'l>(mut line: &'l [u8], prefix: &str, whole: bool) -> impl Iterator<Item = &'l [u8]> {
    std::iter::from_fn(move || {
        loop {
            line = &line[line.iter().position(|&byte| whole || !is_separator(byte))?..];
            let value = line.strip_prefix(prefix.as_bytes());
            let entry = value.unwrap_or(line);
            let end = entry.iter().position(|&byte| !whole && is_separator(byte));
            let (entry, rest) = entry.split_at(end.unwrap_or(entry.len()));
            line = rest;
            if value.is_some() {
                return Some(entry);
            }
        }
    })
}
