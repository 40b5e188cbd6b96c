//! The one grammar of signature headers.

use std::ops::Range;

pub(crate) fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b',' | b';')
}

/// Calls `found` for each entry of `line` that starts with some of `prefixes`, once for each of
/// those, with its index and the place of the value. Returns how many such entries there are.
///
/// A prefix is matched before separators are looked for. That lets one grammar read `t=1,v1=A`,
/// `v1,A v1,B`, and the `v1,A,v1,B` that a proxy makes of two lines.
pub(crate) fn scan<'p>(
    line: &[u8],
    prefixes: impl Iterator<Item = &'p str> + Clone,
    mut found: impl FnMut(usize, Range<usize>),
) -> usize {
    let word_end = |from: usize| {
        line[from..]
            .iter()
            .position(|&byte| is_separator(byte))
            .map_or(line.len(), |len| from + len)
    };
    let (mut at, mut entries) = (0, 0);
    while let Some(gap) = line[at..].iter().position(|&byte| !is_separator(byte)) {
        let (start, mut entry_end) = (at + gap, None);
        for (index, prefix) in prefixes.clone().enumerate() {
            if line[start..].starts_with(prefix.as_bytes()) {
                let value = start + prefix.len()..word_end(start + prefix.len());
                entry_end = entry_end.max(Some(value.end));
                found(index, value);
            }
        }
        entries += usize::from(entry_end.is_some());
        at = entry_end.unwrap_or_else(|| word_end(start));
    }
    entries
}
