//! The three types that the schema uses, on their way in and out.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hookwell_receiver::store::{Key, Token};

#[derive(Debug)]
pub enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Blob(Option<Bytes>),
}

/// Postgres can't hold NUL in text, so it is stored as this and `0`, and this itself is doubled.
const ESCAPE: char = '\u{FFFF}';

fn escape(text: &str) -> String {
    if text.is_ascii() && !text.contains('\0') {
        return text.to_owned();
    }
    text.replace(ESCAPE, "\u{FFFF}\u{FFFF}").replace('\0', "\u{FFFF}0")
}

fn unescape(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let mut chars = text.chars();
    std::iter::from_fn(|| match chars.next()? {
        ESCAPE if chars.next() == Some('0') => Some('\0'),
        other => Some(other),
    })
    .collect()
}

impl From<Option<i64>> for Value {
    fn from(int: Option<i64>) -> Self {
        Self::Int(int)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Int(Some(int))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        i64::from(flag).into()
    }
}

impl From<Duration> for Value {
    fn from(duration: Duration) -> Self {
        micros(duration).into()
    }
}

impl From<Option<SystemTime>> for Value {
    fn from(time: Option<SystemTime>) -> Self {
        time.map(|time| micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()))
            .into()
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(escape))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<Token> for Value {
    fn from(token: Token) -> Self {
        Self::Blob(Some(Bytes::copy_from_slice(token.as_bytes())))
    }
}

impl From<&Bytes> for Value {
    fn from(bytes: &Bytes) -> Self {
        Self::Blob(Some(bytes.clone()))
    }
}

/// Capped, so that adding it to a time can't overflow.
fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 60) as i64
}

/// A row, read from left to right.
#[derive(Debug)]
pub struct Row(pub(crate) std::vec::IntoIter<Value>);

impl Row {
    pub(crate) fn int(&mut self) -> Option<i64> {
        let Value::Int(int) = self.0.next()? else { return None };
        int
    }

    pub(crate) fn count(&mut self) -> u64 {
        self.int().unwrap_or_default().max(0) as u64
    }

    pub(crate) fn flag(&mut self) -> bool {
        self.count() > 0
    }

    pub(crate) fn duration(&mut self) -> Option<Duration> {
        Some(Duration::from_micros(self.int()?.max(0) as u64))
    }

    pub(crate) fn time(&mut self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(self.duration()?)
    }

    pub(crate) fn text(&mut self) -> Option<String> {
        let Value::Text(text) = self.0.next()? else { return None };
        text.map(unescape)
    }

    pub(crate) fn string(&mut self) -> String {
        self.text().unwrap_or_default()
    }

    pub(crate) fn blob(&mut self) -> Option<Bytes> {
        let Value::Blob(blob) = self.0.next()? else { return None };
        blob
    }

    /// Reads `consumer, source, id`.
    pub(crate) fn key(&mut self) -> Key {
        Key::new(self.string(), self.string(), self.string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_without_nul() {
        for text in ["", "évt", "a\0b", "\u{FFFF}", "\u{FFFF}0", "\0\u{FFFF}\x000"] {
            assert!(!escape(text).contains('\0'));
            assert_eq!(unescape(escape(text)), text);
        }
    }
}
