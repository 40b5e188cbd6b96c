//! The headers that stay with an event, as `name: value` lines in one buffer.

use bytes::Bytes;
use hookwell_core::{Headers, Scheme};

#[derive(Clone, Default)]
pub(crate) struct HeaderLines(pub(crate) Bytes);

impl HeaderLines {
    pub(crate) fn keep(scheme: &Scheme, headers: &dyn Headers) -> Self {
        let mut lines = Vec::with_capacity(160);
        for (index, name) in scheme.kept_headers().enumerate() {
            if scheme.kept_headers().take(index).any(|kept| kept.eq_ignore_ascii_case(name)) {
                continue;
            }
            headers.each(name, &mut |value| {
                // No HTTP parser lets a line feed through, but a hand-made header list might.
                if !value.contains(&b'\n') {
                    for piece in [name.as_bytes(), b": ", value.trim_ascii(), b"\n"] {
                        lines.extend_from_slice(piece);
                    }
                }
            });
        }
        Self(lines.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.split(|&byte| byte == b'\n').filter_map(|line| {
            let (name, rest) = line.split_at(line.iter().position(|&byte| byte == b':')?);
            Some((std::str::from_utf8(name).ok()?, rest[1..].trim_ascii()))
        })
    }
}

impl Headers for HeaderLines {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        let named = self.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
        named.for_each(|(_, value)| visit(value));
    }
}
