//! Finds the signatures in a request.

use std::ops::Range;

use super::evidence::{Evidence, Offer, at_most, missing};
use crate::{Algorithm, Field, VerifyError, entries, jws::Token, scheme::Place};

impl Evidence<'_> {
    pub(super) fn read_lines(&mut self) -> Result<(), VerifyError> {
        let Self { scheme, ref request, ref mut lines, .. } = *self;
        for field in &scheme.signatures_in {
            match &field.0 {
                // Clemta repeats its signatures under a second name, and each is checked once.
                Place::Header(name) => name.each(request.headers(), |line| {
                    if lines.first().is_none_or(|first| **first != *line) {
                        lines.push(line.into());
                    }
                }),
                Place::Query(name) if name == "*" => {
                    let pairs = form_urlencoded::parse(request.query().unwrap_or("").as_bytes());
                    lines.extend(pairs.map(|(_, value)| value.into_owned().into_bytes().into()));
                }
                _ => lines.extend(field.read(*request)?),
            }
        }
        if lines.is_empty() {
            return Err(missing(&scheme.signatures_in));
        }
        // A token that holds the event may be as large as a body.
        if !(scheme.wraps_event() && scheme.uses_jws()) {
            let len = lines.iter().map(|line| line.len()).sum();
            at_most(scheme.max_signature_header, len, "bytes", &scheme.signatures_in[0])?;
        }
        if let Some(name) = scheme.quirks.signature_named_by.and_then(|name| scheme.setting(name)) {
            let pairs = lines.iter().flat_map(|line| line.split(|&byte| byte == b'&'));
            let ours =
                pairs.filter_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"|"));
            *lines = ours.map(|signature| signature.to_vec().into()).collect();
        }
        Ok(())
    }

    pub(super) fn read_entries(&mut self) -> Result<(), VerifyError> {
        let scheme = self.scheme;
        let prefixes = scheme.signatures.iter().map(|kind| kind.prefix.as_str());
        let token = scheme.signatures.first().filter(|kind| kind.algorithm == Algorithm::Token);
        let starts_with_time = matches!(scheme.timestamp.first(), Some(Field(Place::Entry(prefix))) if prefix.is_empty());
        for (line, bytes) in self.lines.iter().enumerate() {
            let skipped = if starts_with_time { entries::first(bytes).end } else { 0 };
            let mut offer = |kind, text: Range<usize>| {
                self.offers.push(Offer {
                    kind,
                    line,
                    text: skipped + text.start..skipped + text.end,
                });
            };
            self.signatures += match token {
                // A token may hold separators, so it is the whole line.
                Some(kind) => {
                    if let Some(rest) = kind.strip_prefix(bytes).filter(|_| skipped == 0) {
                        offer(0, bytes.len() - rest.len()..bytes.len());
                    }
                    1
                }
                None => entries::scan(&bytes[skipped..], prefixes.clone(), offer),
            };
        }
        at_most(scheme.max_signatures, self.signatures, "signatures", &scheme.signatures_in[0])
    }

    /// Reads the one token. Its `alg` only picks among the scheme's own algorithms.
    pub(super) fn read_token(&mut self) -> Result<&Token, VerifyError> {
        let kinds = &self.scheme.signatures;
        let place = &self.scheme.signatures_in[0];
        let malformed = |problem: &str| VerifyError::malformed(place, problem);
        let [line] = &self.lines[..] else {
            return Err(malformed("is given twice, with different values"));
        };
        let text = kinds[0]
            .strip_prefix(line)
            .ok_or_else(|| malformed(&format!("doesn't start with `{}`", kinds[0].prefix)))?;
        let token = Token::parse(text).map_err(malformed)?;
        let names: Vec<_> = kinds.iter().filter_map(|kind| kind.algorithm.jws_name()).collect();
        let kind = names.iter().position(|name| *name == token.header.alg).ok_or_else(|| {
            malformed(&format!("has a token whose `alg` is not {}", names.join(" or ")))
        })?;
        if token.header.x5c.is_some() && !self.scheme.has_chain() {
            return Err(malformed("has a token that brings its own certificate"));
        }
        if kinds[kind].is_detached() && !token.claims.is_empty() {
            return Err(malformed("has a token whose payload is not detached"));
        }
        self.offers.push(Offer { kind, line: 0, text: 0..0 });
        self.signatures = 1;
        Ok(self.token.insert(token.into()))
    }
}
