//! Undoing the escapes of JSON, URLs and XML in text that may mix them, or be none of them.

use percent_encoding::percent_decode_str;

const ENTITIES: [(&str, char); 5] =
    [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// The letters that stand for a control character after a backslash.
const CONTROLS: [(char, char); 5] =
    [('b', '\u{8}'), ('f', '\u{c}'), ('n', '\n'), ('r', '\r'), ('t', '\t')];

/// Undoes one layer. `None` if there is none. Escapes such as `\n` stay unless `with_controls`.
pub(super) fn unescape(text: &str, with_controls: bool) -> Option<String> {
    let mut plain = String::new();
    let mut rest = text;
    while let Some(start) = memchr::memchr2(b'\\', b'&', rest.as_bytes()) {
        let (before, escape) = rest.split_at(start);
        let (c, length) = (control(escape).filter(|_| with_controls).map(|c| (c, 2)))
            .or_else(|| json(escape))
            .or_else(|| entity(escape))
            .unwrap_or((escape.as_bytes()[0].into(), 1));
        plain.push_str(before);
        plain.push(c);
        rest = &escape[length..];
    }
    plain.push_str(rest);
    let plain = percent_decode_str(&plain).decode_utf8_lossy();
    (plain != text).then(|| plain.into_owned())
}

/// The control character that `text` starts with a short escape of.
pub(super) fn control(text: &str) -> Option<char> {
    let rest = text.strip_prefix('\\')?;
    CONTROLS.into_iter().find(|(letter, _)| rest.starts_with(*letter)).map(|(_, control)| control)
}

/// The character that `text` starts with an escape of, and that escape's length.
fn json(text: &str) -> Option<(char, usize)> {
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
