//! Reads single values out of a JSON body without building a tree.
//!
//! Pointers follow RFC 6901. A body that isn't JSON has no values.
//!
//! ```
//! # use hookwell_core as hookwell;
//! let body = br#"{"order": {"id": 12345678901234567890123}}"#;
//! assert_eq!(hookwell::json::text_at(body, "/order/id").unwrap(), "12345678901234567890123");
//! ```

mod layout;
mod pointer;
mod repeats;

use std::{borrow::Cow, fmt, time::SystemTime};

use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use self::pointer::unescape;
pub(crate) use self::repeats::{has_other_spelling, has_repeated_member};
pub use self::{
    layout::{Layout, lay_out},
    pointer::{InvalidPointer, check_pointer, rooted},
};

/// The body without a leading byte order mark, which JSON parsers refuse.
pub fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body)
}

/// The JSON text of the value at `pointer`, exactly as it stands in the body.
pub fn raw_at<'a>(body: &'a [u8], pointer: &str) -> Option<&'a str> {
    let document = std::str::from_utf8(without_bom(body)).ok()?;
    if pointer.is_empty() {
        return serde_json::from_str(document).ok().map(RawValue::get);
    }
    pointer.strip_prefix('/')?.split('/').try_fold(document, |parent, segment| {
        let mut parser = serde_json::Deserializer::from_str(parent);
        let child = parser.deserialize_any(Child(&unescape(segment)?)).ok()?;
        parser.end().ok()?;
        child.map(RawValue::get)
    })
}

/// The string, number or boolean at `pointer`, as text. Numbers keep every digit.
pub fn text_at<'a>(body: &'a [u8], pointer: &str) -> Option<Cow<'a, str>> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

    let raw = raw_at(body, pointer)?;
    match raw.as_bytes().first()? {
        b'"' => serde_json::from_str(raw).ok().map(|Text(text)| text),
        b'{' | b'[' | b'n' => None,
        _ => Some(Cow::Borrowed(raw)),
    }
}

/// The time at `pointer`, given as RFC 3339 or as Unix seconds or milliseconds.
pub fn time_at(body: &[u8], pointer: &str) -> Option<SystemTime> {
    crate::time::parse_any(&text_at(body, pointer)?)
}

/// The bytes of each item of the array at `pointer`.
pub(crate) fn items<'a>(body: &'a [u8], pointer: &str) -> Option<Vec<&'a [u8]>> {
    let items: Vec<&RawValue> = serde_json::from_slice(array_at(body, pointer)?).ok()?;
    Some(items.into_iter().map(|item| item.get().as_bytes()).collect())
}

/// The length of the array at `pointer`. It allocates nothing, since `IgnoredAny` has no size.
pub(crate) fn item_count(body: &[u8], pointer: &str) -> Option<usize> {
    serde_json::from_slice::<Vec<IgnoredAny>>(array_at(body, pointer)?).ok().map(|all| all.len())
}

/// The document with `value` at `pointer`, and every other byte as it was. Missing parents are
/// made. `None` if something that is neither an object nor an empty array is in the way.
pub(crate) fn set(document: &[u8], pointer: &str, value: &str) -> Option<Vec<u8>> {
    let replace = |old: &str, new: &str| {
        let start = old.as_ptr().addr() - document.as_ptr().addr();
        [&document[..start], new.as_bytes(), &document[start + old.len()..]].concat()
    };
    if let Some(old) = raw_at(document, pointer) {
        return Some(replace(old, value));
    }
    let (parent, name) = pointer.rsplit_once('/')?;
    let member = format!("{}:{value}", serde_json::Value::from(unescape(name)?));
    match raw_at(document, parent) {
        None | Some("[]") if name == "0" => set(document, parent, &format!("[{value}]")),
        None => set(document, parent, &format!("{{{member}}}")),
        Some(old) => {
            let members = old.strip_prefix('{')?.strip_suffix('}')?;
            let comma = if members.trim().is_empty() { "" } else { "," };
            Some(replace(old, &format!("{{{members}{comma}{member}}}")))
        }
    }
}

fn array_at<'a>(body: &'a [u8], pointer: &str) -> Option<&'a [u8]> {
    match pointer {
        // Counting skips over strings unread, and must refuse what reading the items would.
        "" => str::from_utf8(without_bom(body)).ok().map(str::as_bytes),
        _ => raw_at(body, pointer).map(str::as_bytes),
    }
}

/// Finds one member or item. A repeated member gives its last value, as most parsers do.
struct Child<'a>(&'a str);

impl<'de> Visitor<'de> for Child<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(wanted) = map.next_key_seed(NameIs(self.0))? {
            let value = map.next_value()?;
            if wanted {
                found = Some(value);
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let wanted = self.0.parse::<usize>().ok();
        let mut index = 0;
        let mut found = None;
        while let Some(value) = seq.next_element()? {
            if wanted == Some(index) {
                found = Some(value);
            }
            index += 1;
        }
        Ok(found)
    }
}

/// Compares a member's name without copying it.
struct NameIs<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for NameIs<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<bool, D::Error> {
        name.deserialize_bytes(self)
    }
}

impl Visitor<'_> for NameIs<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a member's name")
    }

    fn visit_bytes<E>(self, name: &[u8]) -> Result<bool, E> {
        Ok(name == self.0.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_scalars_as_text() {
        let body = br#"{"a/b":{"n":123456789012345678901234567890},"l":[1,"x\ny"],"z":null}"#;
        assert_eq!(text_at(body, "/a~1b/n").unwrap(), "123456789012345678901234567890");
        assert_eq!(text_at(body, "/l/1").unwrap(), "x\ny");
        for absent in ["/z", "/l", "/l/2", "/l/0/x", "/missing", "l"] {
            assert_eq!(text_at(body, absent), None, "{absent}");
        }
    }

    #[test]
    fn setting_a_value_keeps_the_other_bytes() {
        let set = |document: &str, pointer| {
            set(document.as_bytes(), pointer, "7").map(|bytes| String::from_utf8(bytes).unwrap())
        };
        assert_eq!(set(r#"{"z": 1.10, "a": "x"}"#, "/a").unwrap(), r#"{"z": 1.10, "a": 7}"#);
        assert_eq!(set(r#"{"z":1e999}"#, "/a~1b").unwrap(), r#"{"z":1e999,"a/b":7}"#);
        assert_eq!(set("{ }\n", "/a/0/b").unwrap(), "{ \"a\":[{\"b\":7}]}\n");
        assert_eq!([set("[1]", "/a"), set("a=1", "/a"), set("{}", "/a~2")], [None, None, None]);
    }

    #[test]
    fn deep_nesting_beside_the_value_is_no_obstacle() {
        let body = format!(r#"{{"a":{}{},"id":"x"}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(text_at(body.as_bytes(), "/id").unwrap(), "x");
    }

    #[test]
    fn broken_json_has_no_values() {
        assert_eq!(text_at(br#"{"id":"x""#, "/id"), None);
        assert_eq!(text_at(br#"{"id":"x"} {}"#, "/id"), None);
    }
}
