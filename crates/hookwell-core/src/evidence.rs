//! What a request offers as proof: its signatures, and the signed values beside the body.

use std::{borrow::Cow, mem::replace, ops::Range, sync::Arc, time::SystemTime};

use smallvec::SmallVec;

use crate::{
    Encoding, Field, Request, Scheme, VerifyError, entries,
    keys::Key,
    scheme::{Decoded, Only, Part, Place, Values},
};

pub(crate) struct Evidence<'a> {
    scheme: &'a Scheme,
    request: Request<'a>,
    lines: SmallVec<[Cow<'a, [u8]>; 4]>,
    offers: SmallVec<[Offer; 8]>,
    id: Cow<'a, [u8]>,
    timestamp: Cow<'a, [u8]>,
    nonce: Cow<'a, [u8]>,
    /// How many entries have a prefix that the scheme knows.
    pub(crate) signatures: usize,
}

/// Text in one of the lines that may be a signature of one of the scheme's kinds.
struct Offer {
    kind: usize,
    line: usize,
    text: Range<usize>,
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
            offers: SmallVec::new(),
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
        self.scheme.signatures.iter().enumerate().find_map(|(index, kind)| {
            let offers = self.offers.iter().filter(|offer| offer.kind == index);
            offers.clone().next().filter(|_| self.scheme.can_use(kind))?;
            let suits =
                |key: &&Arc<Key>| key.material.algorithm == kind.algorithm && key.is_live(now);
            keys.iter().filter(suits).find(|key| {
                candidates.iter().any(|custom| {
                    let message = Values { custom, ..values }.fill(&kind.template);
                    let offered = offers.clone().filter_map(|offer| {
                        kind.encoding.decode(&self.lines[offer.line][offer.text.clone()])
                    });
                    key.material.find(message, offered).is_some_and(&mut wanted)
                })
            })
        })
    }

    fn read_signatures(&mut self) -> Result<(), VerifyError> {
        let (scheme, request) = (self.scheme, self.request);
        for field in &scheme.signatures_in {
            match &field.0 {
                Place::Header(name) => name.each(request, |line| self.lines.push(line.into())),
                _ => self.lines.extend(field.read(request)?),
            }
        }
        let Some(place) = scheme.signatures_in.first().filter(|_| !self.lines.is_empty()) else {
            return Err(missing(&scheme.signatures_in));
        };
        let len = self.lines.iter().map(|line| line.len()).sum();
        at_most(scheme.max_signature_header, len, "bytes", place)?;
        let prefixes = scheme.signatures.iter().map(|kind| kind.prefix.as_str());
        let token = scheme.signatures.iter().position(|kind| kind.encoding == Encoding::Plain);
        for (line, bytes) in self.lines.iter().enumerate() {
            let mut offer = |kind, text| self.offers.push(Offer { kind, line, text });
            self.signatures += match token {
                // A token may hold separators, so it is the whole line.
                Some(kind) => {
                    let prefix = scheme.signatures[kind].prefix.as_bytes();
                    if bytes.starts_with(prefix) {
                        offer(kind, prefix.len()..bytes.len());
                    }
                    1
                }
                None => entries::scan(bytes, prefixes.clone(), offer),
            };
        }
        at_most(scheme.max_signatures, self.signatures, "signatures", place)
    }

    fn fresh_timestamp(&self, now: SystemTime) -> Result<Cow<'a, [u8]>, VerifyError> {
        let scheme = self.scheme;
        let (field, text) = self.signed(&scheme.timestamp, &Part::Timestamp)?;
        scheme.time_format.check(&text, field, now, scheme.tolerance)?;
        // Zeros could be moved here from the end of the value before, and keep the time.
        if matches!(text.first(), Some(b'0' | b'+'))
            && scheme.signatures.iter().any(|it| it.template.has_value_before_timestamp())
        {
            return Err(VerifyError::malformed(field, "starts with a zero or a sign"));
        }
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
            let (kinds, time_format) = (&self.scheme.signatures, self.scheme.time_format);
            let mut last = "";
            for separator in
                kinds.iter().filter_map(|it| it.template.separator_of(part, time_format))
            {
                if replace(&mut last, separator) != separator
                    && entries::contains(&value, separator)
                {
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
        let mut only = Only::default();
        for line in &self.lines {
            if let Cow::Borrowed(line) = *line {
                entries::scan(line, std::iter::once(&**prefix), |_, text| only.add(&line[text]));
            }
        }
        let absent = || {
            VerifyError::malformed(
                &self.scheme.signatures_in[0],
                format!("has no `{prefix}` entry"),
            )
        };
        only.of(field)?.map(|value| Some(value.into())).ok_or_else(absent)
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
