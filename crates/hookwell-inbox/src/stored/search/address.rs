//! Where an email address begins and ends.

use std::ops::Range;

use super::unescape::control;

/// What can join two words before the `@`.
const IN_NAME: &str = "._+-'";
/// What can join two words after it.
const IN_DOMAIN: &str = ".-";

pub(super) fn is_whole(text: &str) -> bool {
    let is_made_of = |part: &str, joiners: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_alphanumeric() || joiners.contains(c))
    };
    text.split_once('@').is_some_and(|(name, domain)| {
        let ending = domain.rsplit_once('.').map_or("", |(_, ending)| ending);
        is_made_of(name, IN_NAME)
            && is_made_of(domain, IN_DOMAIN)
            && ending.len() > 1
            && ending.starts_with(char::is_alphabetic)
    })
}

/// Whether a part of `text` isn't the end or the start of a longer address.
///
/// A backslash may escape the letter after it, as in `to\ned@x.io`, or not, as in `CORP\ned@x.io`.
/// An erasure must miss neither, so both addresses count.
pub(super) fn stands_alone(text: &str, part: &Range<usize>) -> bool {
    let follows_escape = text.get(part.start.saturating_sub(2)..part.start).and_then(control);
    (follows_escape.is_some() || !goes_on(text[..part.start].chars().rev(), IN_NAME))
        && !goes_on(text[part.end..].chars(), IN_DOMAIN)
}

fn goes_on(mut neighbours: impl Iterator<Item = char>, joiners: &str) -> bool {
    // Chinese and Japanese set an address into a sentence without spaces.
    let is_in_word = |c: char| c.is_alphanumeric() && c < '\u{0E00}';
    // Two dots in a row can't be part of an address, but end a sentence or a quotation.
    let mut previous = ' ';
    let mut is_joiner =
        |c: char| joiners.contains(c) && (std::mem::replace(&mut previous, c), c) != ('.', '.');
    neighbours.find(|c| !is_joiner(*c)).is_some_and(is_in_word)
}
