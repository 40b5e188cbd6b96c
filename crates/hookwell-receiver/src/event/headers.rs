//! The headers that stay with an event, as `name: value` lines in one buffer.
//!
//! What else an event keeps of its request has a line there too, so that stores need no place for
//! it. Such a name starts with `@`, which no HTTP header can, so a sender can't forge one.

use bytes::Bytes;
use hookwell_core::{Headers, Request, Scheme};
use http::HeaderName;

pub(super) const SIGNED_QUERY: &str = "@query";
pub(super) const UNSIGNED_QUERY: &str = "@unsigned-query";
pub(super) const TRACEPARENT: &str = "@traceparent";
pub(super) const BATCH_ENVELOPE: &str = "@envelope";

#[derive(Clone, Default)]
pub(crate) struct HeaderLines(pub(crate) Bytes);

/// Lines that are being collected.
pub(crate) struct NewLines(Vec<u8>);

impl NewLines {
    pub(crate) fn after(lines: &HeaderLines) -> Self {
        Self(lines.0.to_vec())
    }

    pub(super) fn without(lines: &HeaderLines, name: &str) -> Self {
        let mut kept = Self(Vec::with_capacity(lines.0.len() + 80));
        for (other, value) in lines.lines().filter(|(other, _)| *other != name) {
            kept.push(other, value);
        }
        kept
    }

    /// The scheme's kept headers, apart from one called `except`.
    pub(super) fn keep(scheme: &Scheme, headers: &dyn Headers, except: Option<&str>) -> Self {
        let mut lines = Self(Vec::with_capacity(160));
        scheme.each_kept_header(headers, |name, value| {
            if !except.is_some_and(|other| other.eq_ignore_ascii_case(name)) {
                lines.push(name, value);
            }
        });
        lines
    }

    pub(crate) fn push(&mut self, name: &str, value: &[u8]) {
        // No HTTP parser lets a line feed through, but a hand-made request might have one.
        if !value.contains(&b'\n') {
            for piece in [name.as_bytes(), b": ", value.trim_ascii(), b"\n"] {
                self.0.extend_from_slice(piece);
            }
        }
    }

    pub(crate) fn finish(self) -> HeaderLines {
        HeaderLines(self.0.into())
    }
}

/// Like [`Request::header`], for a name that every request is asked for and so is parsed once.
pub(crate) fn first_line<'a>(request: Request<'a>, name: &HeaderName) -> Option<&'a [u8]> {
    let mut first = None;
    request.headers().each_parsed(name, &mut |value| first = first.or(Some(value)));
    first.map(<[u8]>::trim_ascii)
}

/// The request's `traceparent`, if it is a valid one.
pub(super) fn traceparent_of(request: Request<'_>) -> Option<&[u8]> {
    static NAME: HeaderName = HeaderName::from_static("traceparent");
    first_line(request, &NAME).filter(|value| is_traceparent(value))
}

/// Whether it is a W3C `traceparent` of version 0, which is the only one.
pub(super) fn is_traceparent(value: &[u8]) -> bool {
    let is_hex = |part: &[u8]| part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |part: &[u8]| is_hex(part) && part.iter().any(|byte| *byte != b'0');
    value.len() == 55
        && value.starts_with(b"00-")
        && [value[35], value[52]] == *b"--"
        && is_id(&value[3..35])
        && is_id(&value[36..52])
        && is_hex(&value[53..])
}

impl HeaderLines {
    /// The headers, without the lines that have reserved names.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.lines().filter(|(name, _)| !is_reserved(name))
    }

    pub(crate) fn reserved(&self, name: &str) -> Option<&[u8]> {
        self.lines().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    fn lines(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.split(|&byte| byte == b'\n').filter_map(split_line)
    }
}

impl Headers for HeaderLines {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        // A line is only taken apart if it has a colon where the name would end.
        let lines = self.0.split(|&byte| byte == b'\n');
        let likely = lines.filter(|line| line.get(name.len()) == Some(&b':'));
        for (other, value) in likely.filter_map(split_line) {
            if other.eq_ignore_ascii_case(name) && !is_reserved(other) {
                visit(value);
            }
        }
    }
}

fn split_line(line: &[u8]) -> Option<(&str, &[u8])> {
    let (name, rest) = line.split_at(line.iter().position(|&byte| byte == b':')?);
    Some((std::str::from_utf8(name).ok()?, rest[1..].trim_ascii()))
}

fn is_reserved(name: &str) -> bool {
    name.starts_with('@')
}
