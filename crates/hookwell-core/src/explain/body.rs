//! Changes that editors, proxies and JSON libraries make to a body.

use super::{Case, Hint};
use crate::json;

const KEEP_THE_BYTES: &str = "verify the bytes from the wire, before anything parses or saves them";

pub(super) fn hint(case: Case<'_>) -> Option<Hint> {
    let body = case.request.body();
    let passes = |guess: &[u8]| {
        guess != body && Case { request: case.request.with_body(guess), ..case }.passes()
    };
    let hint = |code, cause| Some(Hint::new(code, cause, KEEP_THE_BYTES));

    let line = body.strip_suffix(b"\n").map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    if line.is_some_and(passes) || passes(body.trim_ascii_end()) {
        return hint("trailing_newline", "the signature matches without the body's final newline");
    }
    if ["\n", "\r\n"].iter().any(|end| passes(&[body, end.as_bytes()].concat())) {
        return hint("trailing_newline", "the signature matches if the body ends in a newline");
    }

    let text = std::str::from_utf8(body).ok()?;
    let lf = text.replace("\r\n", "\n");
    let endings = [lf.replace('\n', "\r\n"), lf];
    if endings.iter().any(|guess| passes(guess.as_bytes()) || passes(guess.trim_end().as_bytes())) {
        return hint("line_endings", "the signature matches with the body's other line endings");
    }

    let document = json::raw_at(body, "")?;
    let layouts = [
        Layout::Compact,
        Layout::Spaced,
        Layout::Indented("  "),
        Layout::Indented("    "),
        Layout::Indented("\t"),
    ];
    let mut guesses = (layouts.into_iter().filter_map(|layout| lay_out(document, layout)))
        .chain([document.to_owned()])
        .flat_map(|guess| [format!("{guess}\n"), escape_non_ascii(&guess), guess]);
    if guesses.any(|guess| passes(guess.as_bytes())) {
        return hint(
            "body_reformatted",
            "the signature matches the same JSON, written differently",
        );
    }
    None
}

#[derive(Clone, Copy)]
enum Layout {
    Compact,
    /// A space after each comma and colon.
    Spaced,
    Indented(&'static str),
}

/// Changes only white space, since a parser would also reorder members and rewrite numbers.
/// `None` if indenting makes the text absurdly long, as deep nesting does.
fn lay_out(json: &str, layout: Layout) -> Option<String> {
    let mut out = String::with_capacity(json.len());
    let (mut depth, mut in_string, mut escaped, mut last) = (0, false, false, ' ');
    for c in json.chars() {
        if in_string {
            (in_string, escaped) = (escaped || c != '"', !escaped && c == '\\');
        } else if c.is_ascii_whitespace() {
            continue;
        } else {
            let (opened, closes) = (matches!(last, '{' | '['), matches!(c, '}' | ']'));
            depth = depth + usize::from(opened) - usize::from(closes);
            match layout {
                Layout::Indented(unit) if last == ',' || opened != closes => {
                    out.push('\n');
                    out.push_str(&unit.repeat(depth));
                }
                Layout::Spaced | Layout::Indented(_) if matches!(last, ',' | ':') => out.push(' '),
                _ => {}
            }
            (in_string, last) = (c == '"', c);
        }
        out.push(c);
        if out.len() > 4096 + json.len() * 8 {
            return None;
        }
    }
    Some(out)
}

fn escape_non_ascii(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte.into()),
            _ => out.push_str(&format!("\\u{unit:04x}")),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_match_what_json_libraries_write() {
        let value = serde_json::json!({ "a": [1, {}, [], { "b": "x\\\" ,:{" }], "c": {} });
        let (compact, pretty) = (value.to_string(), serde_json::to_string_pretty(&value).unwrap());
        assert_eq!(lay_out(&pretty, Layout::Compact).unwrap(), compact);
        assert_eq!(lay_out(&compact, Layout::Indented("  ")).unwrap(), pretty);
        assert_eq!(lay_out(r#"{"a":[1,2]}"#, Layout::Spaced).unwrap(), r#"{"a": [1, 2]}"#);
    }
}
