//! Cutting an input into a target's arguments. Inputs are text, so that seeds can be read.

/// The input's parts, which have a line `%%` between them. Missing ones are empty.
pub(crate) fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    cut(input, b"\n%%\n")
}

/// Cuts at the first `N - 1` separators.
pub(crate) fn cut<'a, const N: usize>(mut rest: &'a [u8], separator: &[u8]) -> [&'a [u8]; N] {
    std::array::from_fn(|index| {
        let found = (index + 1 < N).then(|| find(rest, separator)).flatten();
        let (part, after) = rest.split_at(found.unwrap_or(rest.len()));
        rest = after.get(separator.len()..).unwrap_or_default();
        part
    })
}

/// Where `sought` first starts.
pub(crate) fn find(bytes: &[u8], sought: &[u8]) -> Option<usize> {
    bytes.windows(sought.len()).position(|window| window == sought)
}

/// The number that `word` spells. Any other word gives some number too, so no mutation is wasted.
pub(crate) fn number(word: &[u8]) -> usize {
    let spelt = str::from_utf8(word).ok().and_then(|text| text.parse::<u16>().ok());
    spelt.map_or_else(|| word.iter().map(|&byte| usize::from(byte)).sum(), usize::from)
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Asserts that a message can't forge a line of a log, or steer a terminal.
#[track_caller]
pub(crate) fn assert_printable(message: impl ToString) {
    let message = message.to_string();
    assert!(!message.contains(char::is_control), "a control character in {message:?}");
}
