//! Times as text: read as an operator types them, and written in RFC 3339.

use std::time::{Duration, SystemTime};

use jiff::{Span, SpanRelativeTo, Timestamp, civil::Date};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Filter, ParseError};

const NOT_A_TIME: ParseError = ParseError(
    "wanted a time with its offset (2026-03-01T09:30:00Z), a date (2026-03-01), Unix seconds or \
     an age (90s, 15m, 2h, 7d)",
);

impl Filter {
    /// Reads a time for [`with_since`](Self::with_since) from text that someone typed: a time with
    /// its offset (`2026-03-01T09:30:00Z`, `2026-03-01 09:30:00 UTC`), a date in UTC
    /// (`2026-03-01`), Unix seconds, or an age (`2h`).
    ///
    /// # Errors
    ///
    /// If the text is none of these.
    pub fn parse_since(text: &str) -> Result<SystemTime, ParseError> {
        parse(text.trim(), "00:00:00")
    }

    /// Like [`parse_since`](Self::parse_since), for [`with_until`](Self::with_until). A date takes
    /// in its whole day.
    ///
    /// # Errors
    ///
    /// If the text is not a time.
    pub fn parse_until(text: &str) -> Result<SystemTime, ParseError> {
        // The calendar stops before the end of its last day.
        parse(text.trim(), "23:59:59.999999").or_else(|_| Self::parse_since(text).map(|_| latest()))
    }
}

/// `clock` is the time of day that a bare date stands for.
fn parse(text: &str, clock: &str) -> Result<SystemTime, ParseError> {
    let since_epoch = |time: Timestamp| {
        // Nothing arrived before 1970.
        SystemTime::UNIX_EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default()
    };
    let exact = || text.parse().ok().map(since_epoch);
    let date = || {
        let date = Date::strptime("%Y-%m-%d", text).ok()?;
        format!("{date}T{clock}Z").parse().ok().map(since_epoch)
    };
    // Fewer digits could be a date or an age, and would select everything since 1970.
    let unix = || {
        let seconds = text
            .parse()
            .ok()
            .filter(|seconds| (1_000_000_000..10_000_000_000).contains(seconds))?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    };
    let ago = || {
        let span: Span = text.to_ascii_lowercase().parse().ok()?;
        let age = span.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(age).ok().map(since_epoch)
    };
    // As the web page writes times. A range takes in all of its last second.
    let shown = || {
        let time = text.strip_suffix("UTC")?.trim_end();
        let (today, fraction) = (Timestamp::now().strftime("%Y-%m-%d"), &clock["00:00:00".len()..]);
        let read = |fraction| {
            let whole = format!("{time}{fraction}Z").parse();
            whole.or_else(|_| format!("{today} {time}{fraction}Z").parse())
        };
        // No fraction can follow a time that has no seconds, or a fraction of its own.
        read(fraction).or_else(|_| read("")).ok().map(since_epoch)
    };
    exact().or_else(shown).or_else(date).or_else(unix).or_else(ago).ok_or(NOT_A_TIME)
}

/// `None` past the year 9999, where a sender's clock can be.
pub(super) fn rfc_3339(time: SystemTime) -> Option<String> {
    Timestamp::try_from(time).ok().map(|time| time.to_string())
}

pub(crate) fn write<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    rfc_3339(*time).serialize(serializer)
}

pub(crate) fn write_optional<S: Serializer>(
    time: &Option<SystemTime>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.and_then(rfc_3339).serialize(serializer)
}

pub(super) fn write_whole_seconds<S: Serializer>(
    length: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    length.as_ref().map(Duration::as_secs).serialize(serializer)
}

pub(crate) fn read_since<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<SystemTime>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.as_deref().map(Filter::parse_since).transpose().map_err(de::Error::custom)
}

pub(super) fn read_until<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<SystemTime>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.as_deref().map(Filter::parse_until).transpose().map_err(de::Error::custom)
}

pub(crate) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<SystemTime, D::Error> {
    Filter::parse_since(&String::deserialize(input)?).map_err(de::Error::custom)
}

/// The time, or else the latest that can be written.
pub(crate) fn writable(time: SystemTime) -> SystemTime {
    time.min(latest())
}

fn latest() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(Timestamp::MAX.as_second().unsigned_abs())
}

/// For an optional time that is both written and read.
pub(crate) mod optional {
    pub(crate) use super::{read_since as deserialize, write_optional as serialize};
}

/// For an optional length of time, in seconds. The store keeps microseconds, and those survive.
pub(crate) mod seconds {
    use super::*;

    pub(crate) fn serialize<S: Serializer>(
        length: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        length.as_ref().map(Duration::as_secs_f64).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Duration>, D::Error> {
        let seconds = Option::<f64>::deserialize(input)?;
        Ok(seconds.map(|seconds| Duration::from_micros((seconds * 1e6).round() as u64)))
    }
}
