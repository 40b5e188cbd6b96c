//! Timestamps: their formats, and the tolerance.

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::Offset};
use serde::Deserialize;

use crate::VerifyError;

const SECOND: u32 = 1_000_000_000;
const MILLISECOND: u32 = 1_000_000;
/// As seconds this is the year 5138, and as milliseconds 1973.
const LEAST_MILLISECONDS: u64 = 100_000_000_000;

/// How a signed timestamp is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TimeFormat {
    /// Unix seconds.
    #[default]
    Seconds,
    /// Unix milliseconds.
    Milliseconds,
    /// RFC 3339, such as `2026-01-31T12:00:00.5Z`.
    Rfc3339,
    /// ISO 8601, such as `2026-01-31T12:00:00.5`. A time with no zone is in UTC.
    Iso8601,
    /// The date format of HTTP, such as `Sat, 31 Jan 2026 12:00:00 GMT`.
    HttpDate,
    /// Unix seconds or milliseconds, told apart by their size.
    SecondsOrMilliseconds,
}

impl TimeFormat {
    /// Checks that `sent`, from [`parse`](Self::parse), is within `tolerance` of `now`.
    #[inline]
    pub(crate) fn check_age(
        self,
        sent: i128,
        now: SystemTime,
        tolerance: Duration,
    ) -> Result<(), VerifyError> {
        // Our clock is cut to the sender's precision, so that the edge is the same on both sides.
        let age = self.nanos(now) - sent;
        if age.unsigned_abs() <= tolerance.as_nanos() {
            return Ok(());
        }
        let secs = u64::try_from(age.unsigned_abs().div_ceil(SECOND.into())).unwrap_or(u64::MAX);
        let tolerance_secs = tolerance.as_secs();
        Err(if age > 0 {
            VerifyError::TimestampTooOld { age_secs: secs, tolerance_secs }
        } else {
            VerifyError::TimestampInFuture { ahead_secs: secs, tolerance_secs }
        })
    }

    pub(crate) fn format(self, time: SystemTime) -> Option<String> {
        let stamp = Timestamp::try_from(time).ok();
        match self {
            Self::Rfc3339 => Some(stamp?.to_string()),
            Self::Iso8601 => Some(format!("{:.6}", Offset::UTC.to_datetime(stamp?))),
            Self::HttpDate => http_date(stamp?),
            _ => Some((self.nanos(time) / i128::from(self.unit())).to_string()),
        }
    }

    /// Nanoseconds since the epoch, which hold any 64-bit count of seconds.
    #[inline(always)]
    pub(crate) fn parse(self, text: &[u8]) -> Option<i128> {
        let unit = match self {
            Self::Rfc3339 | Self::Iso8601 | Self::HttpDate => return self.parse_date(text),
            Self::Seconds | Self::Milliseconds | Self::SecondsOrMilliseconds => self.unit(),
        };
        let count = parse_count(text)?;
        let is_large = self == Self::SecondsOrMilliseconds && count >= LEAST_MILLISECONDS;
        Some(i128::from(count) * i128::from(if is_large { MILLISECOND } else { unit }))
    }

    fn parse_date(self, text: &[u8]) -> Option<i128> {
        let text = std::str::from_utf8(text).ok()?;
        let stamp = match self {
            // Only one spelling is taken, or the weekday could be moved into the body.
            Self::HttpDate => (rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
                .filter(|stamp| http_date(*stamp).as_deref() == Some(text))?,
            // jiff also reads a bracketed zone, which could swallow the start of a body.
            _ if text.contains('[') => return None,
            Self::Iso8601 => {
                parse_iso(text).ok().filter(|_| is_written_in_full(text.as_bytes()))?
            }
            _ => text.parse().ok()?,
        };
        Some(stamp.as_nanosecond())
    }

    /// Nanoseconds since the epoch, cut to this format's precision.
    #[inline]
    fn nanos(self, time: SystemTime) -> i128 {
        let cut = |span: Duration| {
            let rest = match self.unit() {
                // The usual case needs no division.
                SECOND => span.subsec_nanos(),
                unit => span.subsec_nanos() % unit,
            };
            span.as_nanos() as i128 - i128::from(rest)
        };
        time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|early| -cut(early.duration()), cut)
    }

    fn unit(self) -> u32 {
        match self {
            Self::Seconds | Self::SecondsOrMilliseconds | Self::HttpDate => SECOND,
            Self::Milliseconds => MILLISECOND,
            Self::Rfc3339 | Self::Iso8601 => 1,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Seconds => "Unix seconds",
            Self::Milliseconds => "Unix milliseconds",
            Self::Rfc3339 => "an RFC 3339 time",
            Self::Iso8601 => "an ISO 8601 time",
            Self::HttpDate => "an HTTP date",
            Self::SecondsOrMilliseconds => "Unix seconds or milliseconds",
        }
    }
}

/// Reads a number as `str::parse` does, without first checking that the bytes are UTF-8.
#[inline(always)]
fn parse_count(text: &[u8]) -> Option<u64> {
    // So few digits can't overflow.
    if !(1..=19).contains(&text.len()) || text[0] == b'+' {
        return std::str::from_utf8(text).ok()?.parse().ok();
    }
    let mut count = 0;
    for byte in text {
        count = count * 10 + u64::from(char::from(*byte).to_digit(10)?);
    }
    Some(count)
}

fn http_date(stamp: Timestamp) -> Option<String> {
    rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&stamp).ok()
}

/// Whether an ISO time has its seconds, and the minutes of any offset. Parsers also take shorter
/// forms, so a forger could move the end of a signed time into the value after it.
pub(crate) fn is_written_in_full(text: &[u8]) -> bool {
    let Some(rest) = text.get(19..).filter(|_| text[13] == b':' && text[16] == b':') else {
        return false;
    };
    let fraction = rest.iter().take_while(|&&byte| byte == b'.' || byte.is_ascii_digit()).count();
    let zone = &rest[fraction..];
    matches!(zone, [] | [b'Z' | b'z'] | [b'+' | b'-', _, _, b':', _, _] | [b'+' | b'-', _, _, _, _])
}

fn parse_iso(text: &str) -> Result<Timestamp, jiff::Error> {
    text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?))
}

/// Reads a creation time, whose format varies even within one provider.
pub(crate) fn parse_any(text: &str) -> Option<SystemTime> {
    let time = match text.parse::<f64>() {
        Ok(count) if !count.is_finite() => return None,
        Ok(count) if count < LEAST_MILLISECONDS as f64 => {
            Timestamp::from_microsecond((count * 1e6).round() as i64)
        }
        Ok(count) => Timestamp::from_millisecond(count as i64),
        Err(_) => parse_iso(text),
    };
    SystemTime::try_from(time.ok().filter(|time| *time >= Timestamp::UNIX_EPOCH)?).ok()
}

#[cfg(test)]
mod tests {
    use super::parse_count;

    #[test]
    fn a_count_is_read_as_the_standard_library_reads_it() {
        for start in ["", "+", "++", "-", " ", "0", "/", ":", "é"] {
            for len in 0..24 {
                for digits in ["9".repeat(len), "1".repeat(len), "0".repeat(len)] {
                    for text in [format!("{start}{digits}"), format!("{digits}{start}")] {
                        assert_eq!(parse_count(text.as_bytes()), text.parse().ok(), "{text}");
                    }
                }
            }
        }
    }
}
