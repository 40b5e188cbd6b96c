//! Finding a text in an event, however its sender or a handler has written it.

mod address;
mod excerpt;
mod unescape;

use std::borrow::Cow;

use hookwell_receiver::Event;
use serde::de::IgnoredAny;

pub use self::excerpt::{Excerpt, FoundIn};
use self::unescape::unescape;

/// How many layers of escapes are undone, as for a URL in JSON in a form.
const LAYERS: usize = 3;

/// A text to look for.
#[derive(Debug, Clone)]
pub(crate) struct Search {
    folded: String,
    is_address: bool,
}

impl Search {
    pub(crate) fn new(text: &str) -> Self {
        let is_address = address::is_whole(text.trim());
        Self { folded: fold(if is_address { text.trim() } else { text }), is_address }
    }

    /// Whether it is for one whole email address.
    pub(crate) fn is_address(&self) -> bool {
        self.is_address
    }

    /// A pattern for `LIKE`. Whatever has the text fits it in lower case, unless it has escapes.
    pub(crate) fn pattern(&self) -> String {
        let runs = self.folded.split(|c: char| !c.is_ascii_alphanumeric());
        let runs = runs.filter(|run| !run.is_empty()).take(4).map(|run| &run[..run.len().min(64)]);
        format!("%{}%", runs.collect::<Vec<_>>().join("%"))
    }

    /// The first match in an event's body, or else in its headers.
    pub(crate) fn in_event(&self, event: &Event) -> Option<Excerpt> {
        let find = |bytes, place| self.find(&String::from_utf8_lossy(bytes), place);
        find(&event.body()[..], FoundIn::Body)
            .or_else(|| event.headers().find_map(|(_, value)| find(value, FoundIn::Header)))
    }

    pub(crate) fn find(&self, text: &str, place: FoundIn) -> Option<Excerpt> {
        let plus_is_space = text.contains('+') && (is_form(text) || self.folded.contains(' '));
        self.find_in_layers(text, place)
            .or_else(|| self.find_in_layers(&plus_is_space.then(|| text.replace('+', " "))?, place))
    }

    fn find_in_layers(&self, text: &str, place: FoundIn) -> Option<Excerpt> {
        let mut text = Cow::Borrowed(text);
        for layer in 0..=LAYERS {
            // Only in JSON is it certain that `\n` takes no letter from an address.
            let with_controls = !self.is_address || (layer == 0 && is_escaped_json(&text));
            let next = if layer < LAYERS { unescape(&text, with_controls) } else { None };
            // An escape beside an address may stand for more of it, so only the last layer counts.
            if !self.is_address || next.is_none() {
                let folded = fold(&text);
                let mut matches = folded
                    .match_indices(&self.folded)
                    .map(|(start, found)| start..start + found.len());
                if let Some(found) =
                    matches.find(|found| !self.is_address || address::stands_alone(&text, found))
                {
                    return Some(Excerpt::new(&text, found, place));
                }
            }
            text = Cow::Owned(next?);
        }
        None
    }

    /// `text` with `…` wherever it has the sought text as a whole word or words.
    pub(crate) fn redact(&self, text: &str) -> String {
        if self.folded.trim().is_empty() {
            return text.to_owned();
        }
        let (mut redacted, mut copied) = (String::new(), 0);
        for (start, found) in fold(text).match_indices(&self.folded) {
            let found = start..start + found.len();
            if address::stands_alone(text, &found) {
                redacted.extend([&text[copied..start], "…"]);
                copied = found.end;
            }
        }
        redacted + &text[copied..]
    }
}

/// `text` with `…` in place of each email address.
pub(crate) fn without_addresses(text: &str) -> String {
    let is_in_address = |c: char| c.is_alphanumeric() || "@%._+-".contains(c);
    let pieces = text.split_inclusive(|c| !is_in_address(c)).map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        if address::is_whole(&word.replace("%40", "@")) {
            format!("…{}", &piece[word.len()..])
        } else {
            piece.to_owned()
        }
    });
    pieces.collect()
}

/// Lower case, with every character in its place: one whose length would change is left as it is.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |c: char| match c {
        'ς' => 'σ',
        _ => c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c),
    };
    text.chars().map(lower).collect()
}

fn is_escaped_json(text: &str) -> bool {
    text.contains('\\') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn is_form(text: &str) -> bool {
    text.contains('=') && !text.trim().contains([' ', '"', '<', '\n'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(sought: &str, text: &str) -> bool {
        Search::new(sought).find(text, FoundIn::Body).is_some()
    }

    #[test]
    fn an_address_is_not_found_at_the_end_of_one_with_joiners_or_escapes() {
        for name in ["mary__", "mary&#43;", "o&#39;", "mary%2B"] {
            assert!(!finds("carol@example.com", &format!("{name}carol@example.com")), "{name}");
        }
        assert!(finds("carol@example.com", "ask...carol@example.com"));
    }

    #[test]
    fn an_address_is_found_however_it_is_written() {
        for text in [
            "carol@example.com",
            "write to <Carol@Example.COM>.",
            "it was carol@example.com. Then",
            "to=carol%40example.com&x=1",
            "text=mail+carol%40example.com+now",
            r#"{"to":"carol\u0040example.com"}"#,
            r#"{"to":"line\ncarol@example.com"}"#,
            r#"{"inner":"{\"to\":\"\\u0063arol@example.com\"}"}"#,
            "next=%2Fsign%3Fas%3Dcarol%2540example.com",
            "<to>carol&#64;example.com</to>",
            "marycarol@example.com and carol@example.com",
        ] {
            assert!(finds(" carol@example.com ", text), "{text}");
        }
    }

    #[test]
    fn an_address_is_not_found_in_a_longer_one_but_a_part_is() {
        for text in [
            "marycarol@example.com",
            "mary.carol@example.com",
            r#"{"to":"mary+carol@example.com"}"#,
            "to=mary%2Bcarol%40example.com",
            "o'carol@example.com",
            "carol@example.com.au",
            "carol@example.community",
        ] {
            assert!(!finds("carol@example.com", text) && finds("carol@", text), "{text}");
        }
    }

    #[test]
    fn other_text_is_found_in_any_case_and_any_escape() {
        for (sought, text) in [
            ("zoë", r#""ZO\u00CB""#),
            ("Zoë Ng", "name=zo%C3%AB+ng"),
            ("😀", r"\ud83d\ude00"),
            ("a/b", r"a\/b"),
            ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
            ("İz", "xİZ"),
            ("o'neil & co", "O&apos;Neil &amp; Co"),
            ("100%", "100% \\ &# \\ud83d"),
        ] {
            assert!(finds(sought, text), "{text}");
        }
    }

    #[test]
    fn every_control_character_is_read_as_json_writes_it() {
        for control in '\0'..' ' {
            let text = format!("page{control}carol@example.com");
            let json = serde_json::to_string(&text).unwrap();
            assert!(finds(&format!("page{control}carol"), &json), "{json}");
            assert!(finds("carol@example.com", &json), "{json}");
        }
    }

    /// `text` as it is, and as bodies and errors may wrap it.
    fn wrappings(text: &str) -> [String; 7] {
        let json = serde_json::json!({ "text": text }).to_string();
        [
            text.to_owned(),
            serde_json::json!({ "a": "27\" wide", "inner": json }).to_string(),
            format!("payload={}", json.replace('\\', "%5C").replace('"', "%22")),
            format!("HTTP 422: {}…", json.trim_end_matches("\"}")),
            format!("role \"{text}\" does not exist"),
            format!("body={text:?}"),
            json,
        ]
    }

    #[test]
    fn an_address_is_found_after_a_backslash_or_a_control_character() {
        for name in ["bob", "fay", "ned", "rob", "tom"] {
            let address = format!("{name}@example.com");
            for before in ["CORP\\", "to\n", "to\r\n", "to\t"] {
                for text in wrappings(&format!("{before}{address}")) {
                    assert!(finds(&address, &text), "{text}");
                }
            }
        }
    }

    #[test]
    fn a_line_break_in_json_lends_no_letter_to_an_address() {
        assert!(!finds("ned@example.com", r#"{"text":"to\ned@example.com"}"#));
    }

    #[test]
    fn redacting_takes_whole_words_and_addresses() {
        assert_eq!(Search::new("bob").redact("Bob, bobby and BOB."), "…, bobby and ….");
        assert_eq!(without_addresses("for <a.b@x.io>, c%40y.io. v@2"), "for <…>, …. v@2");
    }
}
