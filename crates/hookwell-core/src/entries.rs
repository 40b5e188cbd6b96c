//! Splits a signature header into its entries, in the same way for every provider.

use std::ops::Range;

const SEPARATORS: [u8; 4] = *b" \t,;";

pub(crate) fn is_separator(byte: u8) -> bool {
    SEPARATORS.into_iter().any(|separator| separator == byte)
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
    let mut rest = line;
    let mut entries = 0;
    while let [byte, after @ ..] = rest {
        if is_separator(*byte) {
            rest = after;
            continue;
        }
        let start = line.len() - rest.len();
        let mut entry_len = None;
        for (index, prefix) in prefixes.clone().enumerate() {
            if let Some(value) = strip_prefix(rest, prefix.as_bytes()) {
                let len = prefix.len() + word_len(value);
                entry_len = entry_len.max(Some(len));
                found(index, start + prefix.len()..start + len);
            }
        }
        entries += usize::from(entry_len.is_some());
        rest = &rest[entry_len.unwrap_or_else(|| word_len(rest))..];
    }
    entries
}

/// The place of the line's first entry.
pub(crate) fn first(line: &[u8]) -> Range<usize> {
    let start = find(line, |byte| !is_separator(byte));
    start..start + word_len(&line[start..])
}

#[inline]
pub(crate) fn contains(value: &[u8], text: &str) -> bool {
    match text.as_bytes() {
        // The usual case, for which preparing a search would cost more than the search.
        [byte] => memchr::memchr(*byte, value).is_some(),
        text => memchr::memmem::find(value, text).is_some(),
    }
}

/// A prefix ends in a mark such as `=`, so its last byte rules most out with no call to `memcmp`.
#[inline]
fn strip_prefix<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    (start.last() == prefix.last() && start == prefix).then_some(rest)
}

/// The place of the first separator, or else the length.
fn word_len(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((chunk, after)) = rest.split_first_chunk()
        && lacks_separator(chunk)
    {
        rest = after;
    }
    // What is shorter than a chunk lies within the last 16 bytes.
    if rest.len() < 16 && bytes.last_chunk().is_some_and(lacks_separator) {
        return bytes.len();
    }
    bytes.len() - rest.len() + find(rest, is_separator)
}

/// With no early exit inside the chunk, its bytes are compared all at once.
#[inline(always)]
fn lacks_separator(chunk: &[u8; 16]) -> bool {
    SEPARATORS
        .iter()
        .all(|separator| !chunk.iter().fold(false, |any, byte| any | (byte == separator)))
}

/// The place of the first byte that `wanted` takes, or else the length.
fn find(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| wanted(byte)).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::word_len;

    #[test]
    fn a_word_ends_at_its_first_separator_wherever_that_is() {
        for len in 0..50 {
            let word = "a".repeat(len);
            assert_eq!(word_len(word.as_bytes()), len);
            for separator in [" ", "\t", ",", ";"] {
                for rest in ["", "a", &word, &format!("{word},")] {
                    assert_eq!(word_len([&word, separator, rest].concat().as_bytes()), len);
                }
            }
        }
    }
}
