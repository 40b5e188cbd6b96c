//! Undoing the escapes of JSON, URLs and XML in text that may mix them, or be none of them.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

const ENTITIES: [(&str, char); 5] =
    [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// Stands for the quotes of a string that has been read, so that no later layer reads it again.
const SPENT_QUOTE: char = '\u{FFFE}';

/// A text with some layers of its escapes undone.
pub(super) enum Layer<'a> {
    AsWritten(&'a str),
    Undone(String),
}

impl Layer<'_> {
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::AsWritten(text) => Cow::Borrowed(text),
            Self::Undone(text) => text.replace(SPENT_QUOTE, "\"").into(),
        }
    }

    /// Undoes one more layer. `None` if there is none.
    pub(super) fn next(&self) -> Option<Self> {
        let mut rest = match self {
            Self::AsWritten(text) => text,
            Self::Undone(text) => text.as_str(),
        };
        memchr::memchr3(b'\\', b'&', b'%', rest.as_bytes())?;
        let (mut plain, mut has_changed) = (String::with_capacity(rest.len()), false);
        while let Some((before, quoted, after)) = split_at_string(rest) {
            has_changed |= undo(before, false, &mut plain);
            plain.push(SPENT_QUOTE);
            // After `=` it is an attribute of XML or of a header, and no string of JSON.
            has_changed |= undo(quoted, !before.ends_with('='), &mut plain);
            plain.push(SPENT_QUOTE);
            rest = after;
        }
        has_changed |= undo(rest, false, &mut plain);
        let decoded = percent_decode_str(&plain).decode_utf8_lossy();
        (has_changed || decoded != plain).then(|| Self::Undone(decoded.into_owned()))
    }
}

/// What is before, between and after the first two quotes that have no backslash.
fn split_at_string(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = split_at_quote(text)?;
    let (quoted, after) = split_at_quote(rest)?;
    Some((before, quoted, after))
}

fn split_at_quote(text: &str) -> Option<(&str, &str)> {
    let is_bare = |at: &usize| {
        let backslashes = text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count();
        backslashes.is_multiple_of(2)
    };
    let at = memchr::memchr_iter(b'"', text.as_bytes()).find(is_bare)?;
    Some((&text[..at], &text[at + 1..]))
}

/// Adds `text` to `plain` without the escapes of JSON and XML, and says whether it had any.
fn undo(text: &str, is_json_string: bool, plain: &mut String) -> bool {
    let (mut rest, mut has_changed) = (text, false);
    while let Some(start) = memchr::memchr2(b'\\', b'&', rest.as_bytes()) {
        let (before, escape) = rest.split_at(start);
        let found = json(escape, is_json_string).or_else(|| entity(escape));
        has_changed |= found.is_some();
        let (c, length) = found.unwrap_or((escape.as_bytes()[0].into(), 1));
        plain.push_str(before);
        plain.push(c);
        rest = &escape[length..];
    }
    plain.push_str(rest);
    has_changed
}

/// The character that `text` starts with an escape of, and that escape's length.
fn json(text: &str, is_json_string: bool) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let c = match text.strip_prefix('\\')?.chars().next()? {
        'u' => {
            let c = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            return Some((c, 6 * c.len_utf16()));
        }
        c @ ('"' | '\\' | '/' | '\'') => c,
        // Elsewhere the letter may start a name, as in `CORP\bob`.
        _ if !is_json_string => return None,
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => return None,
    };
    Some((c, 2))
}

fn entity(text: &str) -> Option<(char, usize)> {
    if let Some((name, c)) = ENTITIES.iter().find(|(name, _)| text.starts_with(name)) {
        return Some((*c, name.len()));
    }
    let (digits, _) = text[..text.floor_char_boundary(12)].strip_prefix("&#")?.split_once(';')?;
    let number = match digits.strip_prefix(['x', 'X']) {
        Some(hex) => u32::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some((char::from_u32(number.ok()?)?, digits.len() + 3))
}
