//! Any bytes as JSON: read by a pointer, laid out, as a page of a list, and as a typed event. The
//! first line is the pointer, and the rest is the document.

use hookwell::{
    Payload, events,
    json::{self, Layout},
};
use serde_json::Value;

use crate::{
    input::{assert_printable, cut, text},
    list_page::{self, Problem},
};

/// Where the items, the flag and the cursor are, in each kind of envelope.
const ENVELOPES: [(&str, Option<&str>, Option<&str>); 5] = [
    ("/items", Some("/page/has_next_page"), Some("/page/end_cursor")),
    ("/events", None, Some("/next")),
    ("/data", Some("/has_more"), None),
    ("/data", None, Some("/list_metadata/after")),
    ("", None, None),
];

pub(super) fn run(input: &[u8]) {
    let [pointer, document] = cut(input, b"\n");
    // Wherever an ordinary parser reads the document, ours must agree with it.
    let tree = serde_json::from_slice::<Value>(json::without_bom(document)).ok();
    by_pointer(document, &text(pointer), tree.as_ref());
    laid_out(&text(json::without_bom(document)), tree.as_ref());
    for envelope in ENVELOPES {
        as_page(document, envelope, tree.as_ref());
    }
    decoded::<events::clement::Event>(document);
    decoded::<events::clemta::Event>(document);
    decoded::<events::dual::Event>(document);
    decoded::<events::stripe::Event>(document);
}

fn by_pointer(document: &[u8], pointer: &str, tree: Option<&Value>) {
    let (raw, found) = (json::raw_at(document, pointer), json::text_at(document, pointer));
    json::time_at(document, pointer);
    if let Err(error) = json::check_pointer(pointer) {
        assert_eq!(raw, None);
        return assert_printable(error);
    }
    // We also take an index that is written `01` or `+1`.
    let is_loose = |name: &str| name.parse().is_ok_and(|index: usize| index.to_string() != name);
    let Some(tree) = tree.filter(|_| !pointer.split('/').any(is_loose)) else { return };
    let expected = tree.pointer(pointer);
    assert_eq!(raw.map(|raw| serde_json::from_str::<Value>(raw).unwrap()).as_ref(), expected);
    match expected {
        Some(Value::String(text)) => assert_eq!(found.as_deref(), Some(text.as_str())),
        Some(Value::Number(_) | Value::Bool(_)) => assert_eq!(found.as_deref(), raw),
        _ => assert_eq!(found, None),
    }
}

fn laid_out(document: &str, tree: Option<&Value>) {
    let without_spaces = |text: &str| text.replace(|c: char| c.is_ascii_whitespace(), "");
    for layout in [Layout::Compact, Layout::Spaced, Layout::Indented("  ")] {
        let laid_out: String = json::lay_out(document, layout).collect();
        assert_eq!(without_spaces(&laid_out), without_spaces(document));
        if let Some(tree) = tree {
            assert_eq!(&serde_json::from_str::<Value>(&laid_out).unwrap(), tree);
        }
    }
}

fn as_page(page: &[u8], envelope: (&str, Option<&str>, Option<&str>), tree: Option<&Value>) {
    let (items, has_more, next) = envelope;
    let layout = list_page::Layout {
        items,
        more_flag: has_more.map(|pointer| (pointer, true)),
        next,
        next_may_be_absent: items == "/events",
        items_may_be_absent: false,
    };
    let parsed = match list_page::parse(page, layout) {
        Ok(parsed) => parsed,
        Err(Problem::NotJson) => return,
        Err(Problem::Malformed(problem)) => return assert_printable(problem),
    };
    assert!(parsed.has_more != Some(true) || next.is_none() || parsed.next.is_some());
    assert!(parsed.items.iter().all(|item| page.as_ptr_range().contains(&item.as_ptr())));

    let Some(tree) = tree else { return };
    let listed = tree.pointer(items).and_then(Value::as_array).unwrap();
    assert_eq!(listed.len(), parsed.items.len());
    for (value, item) in listed.iter().zip(&parsed.items) {
        assert_eq!(&serde_json::from_slice::<Value>(item).unwrap(), value);
        let id = list_page::name_at(item, "/id");
        assert!(id.is_none_or(|id| value["id"].is_number() || value["id"] == *id));
    }
    assert!(has_more.is_none_or(|at| tree.pointer(at).unwrap().as_bool() == parsed.has_more));
}

fn decoded<T: Payload>(body: &[u8]) {
    if let Err(error) = T::decode(body) {
        assert_printable(error);
    }
}
