//! Errors without their ids and numbers.

use http::StatusCode;

/// Stands for an id or a number.
const MASK: char = '…';

/// The words after which a number is an HTTP status, and the endings of such words.
const BEFORE_STATUS: [&str; 10] = [
    "http",
    "http/1.1",
    "http/2",
    "status",
    "code",
    "error",
    "answered",
    "returned",
    "response",
    "responded with",
];

/// Replaces each id and number, so that errors which differ only in those come out the same. An
/// HTTP status stays, since a 401 and a 500 have different cures.
pub(crate) fn mask(error: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-.:@+".contains(c);
    let (mut masked, mut start) = (String::new(), 0);
    for piece in error.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        if is_id(word) && !ends_in_status(error, start + word.len()) {
            masked.push(MASK);
            masked += &piece[word.len()..];
        } else {
            masked += piece;
        }
        start += piece.len();
    }
    masked
}

/// Whether the word that ends at `end` is an HTTP status, to judge by the words around it.
fn ends_in_status(error: &str, end: usize) -> bool {
    let (before, after) = error.split_at(end);
    let lead = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let Ok(status) = before[lead.len()..].parse::<StatusCode>() else { return false };
    if status.as_u16() > 599 || lead.ends_with(|c: char| c.is_alphanumeric() || "_-.".contains(c)) {
        return false;
    }
    let lead = lead.trim_end_matches([' ', ':', '=', '"', '(', '[']);
    let lead = lead[lead.ceil_char_boundary(lead.len().saturating_sub(16))..].to_ascii_lowercase();
    let after = after.trim_start_matches([' ', ':', '-', '(']);
    (lead.is_empty() && after.is_empty())
        || BEFORE_STATUS.iter().any(|word| lead.ends_with(word))
        || status.canonical_reason().is_some_and(|reason| after.starts_with(reason))
}

/// Whether `text` is a part of `error`, either as that is or as [`mask`] writes it.
pub(super) fn mentions(error: &str, text: &str) -> bool {
    error.contains(text) || (text.contains(MASK) && mask(error).contains(text))
}

/// The longest part of `text` that every error has which [mentions] it. `None` if it is all masks.
pub(crate) fn unmasked_part(text: &str) -> Option<&str> {
    text.split(MASK).max_by_key(|part| part.len()).filter(|part| !part.is_empty())
}

/// A word with a digit, an email address, or a prefix and random letters like `cus_NffrFeUf`.
fn is_id(word: &str) -> bool {
    let is_random = |(prefix, rest): (&str, &str)| {
        !prefix.contains(char::is_uppercase) && rest.contains(char::is_uppercase)
    };
    word.contains(|c: char| c.is_ascii_digit() || c == '@')
        || word.rsplit_once('_').is_some_and(is_random)
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn ids_and_numbers_are_masked_and_words_are_not() {
        for (error, masked) in [
            ("no account cus_NffrFeUf (order 17)", "no account … (order …)"),
            ("timed out after 1.5s: 10.0.0.7:5432.", "timed out after …: …."),
            ("row 9f0c-4e1a for é@example.com", "row … for …"),
            ("missing field `amount_due`: NOT_FOUND", "missing field `amount_due`: NOT_FOUND"),
            ("HTTP 422: order 404 is locked", "HTTP 422: order … is locked"),
            ("client error (401 Unauthorized) for 12", "client error (401 Unauthorized) for …"),
            (r#"{"status_code":500,"cents":500}"#, r#"{"status_code":500,"cents"…}"#),
            ("HTTP/1.1 503 from 10.0.0.200", "HTTP/… 503 from …"),
            ("503", "503"),
            ("500 rows, code 9000", "… rows, code …"),
        ] {
            assert_eq!(mask(error), masked);
        }
    }
}
