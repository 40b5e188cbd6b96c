//! Reads single values out of a JSON body without building a tree.
//!
//! Pointers follow RFC 6901. A body that isn't JSON has no values.

use std::{borrow::Cow, fmt, time::SystemTime};

use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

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
        let child = parser.deserialize_any(Child(&unescape(segment))).ok()?;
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

/// The bytes of each item of a top-level array.
pub(crate) fn items(body: &[u8]) -> Option<Vec<&[u8]>> {
    let items: Vec<&RawValue> = serde_json::from_slice(without_bom(body)).ok()?;
    Some(items.into_iter().map(|item| item.get().as_bytes()).collect())
}

/// Puts `value` at `pointer`, making objects on the way. `None` if something else is in the way.
pub(crate) fn insert(document: &mut Value, pointer: &str, value: Value) -> Option<()> {
    let slot = pointer.split('/').skip(1).try_fold(document, |parent, segment| {
        let object = parent.as_object_mut()?;
        Some(object.entry(unescape(segment)).or_insert_with(|| serde_json::json!({})))
    })?;
    *slot = value;
    Some(())
}

fn unescape(segment: &str) -> Cow<'_, str> {
    if segment.contains('~') {
        segment.replace("~1", "/").replace("~0", "~").into()
    } else {
        segment.into()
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
            found = if wanted { Some(value) } else { found };
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let (wanted, mut index, mut found) = (self.0.parse::<usize>().ok(), 0, None);
        while let Some(value) = seq.next_element()? {
            found = if wanted == Some(index) { Some(value) } else { found };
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
