//! Timestamps: their formats, and the tolerance.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::Deserialize;

use crate::{Field, VerifyError};

const SECOND: u32 = 1_000_000_000;
const MILLISECOND: u32 = 1_000_000;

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
}

impl TimeFormat {
    /// Checks that `text` is within `tolerance` of `now`, on either side.
    pub(crate) fn check(
        self,
        text: &[u8],
        place: &Field,
        now: SystemTime,
        tolerance: Duration,
    ) -> Result<(), VerifyError> {
        let sent = self.parse(text).ok_or_else(|| {
            let mut problem = format!("should be {}", self.name());
            if !place.is_in_body() {
                let seen = text[..text.len().min(40)].escape_ascii();
                problem += &format!(", but is \"{seen}\"");
            }
            VerifyError::malformed(place, problem)
        })?;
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
        match self {
            Self::Rfc3339 => Timestamp::try_from(time).ok().map(|time| time.to_string()),
            _ => Some((self.nanos(time) / i128::from(self.unit())).to_string()),
        }
    }

    /// Nanoseconds since the epoch, which hold any 64-bit count of seconds.
    fn parse(self, text: &[u8]) -> Option<i128> {
        let text = std::str::from_utf8(text).ok()?;
        match self {
            // jiff also reads a bracketed zone, which could swallow the start of a body.
            Self::Rfc3339 if text.contains('[') => None,
            Self::Rfc3339 => text.parse().ok().map(Timestamp::as_nanosecond),
            _ => text.parse::<u64>().ok().map(|count| i128::from(count) * i128::from(self.unit())),
        }
    }

    /// Nanoseconds since the epoch, cut to this format's precision.
    fn nanos(self, time: SystemTime) -> i128 {
        let cut =
            |it: Duration| it.as_nanos() as i128 - i128::from(it.subsec_nanos() % self.unit());
        time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|early| -cut(early.duration()), cut)
    }

    fn unit(self) -> u32 {
        match self {
            Self::Seconds => SECOND,
            Self::Milliseconds => MILLISECOND,
            Self::Rfc3339 => 1,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Seconds => "Unix seconds",
            Self::Milliseconds => "Unix milliseconds",
            Self::Rfc3339 => "an RFC 3339 time",
        }
    }
}

/// Reads a creation time, whose format varies even within one provider.
pub(crate) fn parse_any(text: &str) -> Option<SystemTime> {
    /// As seconds this is the year 5138, and as milliseconds 1973.
    const LEAST_MILLISECONDS: f64 = 1e11;

    let time = match text.parse::<f64>() {
        Ok(count) if !count.is_finite() => return None,
        Ok(count) if count < LEAST_MILLISECONDS => {
            Timestamp::from_microsecond((count * 1e6).round() as i64)
        }
        Ok(count) => Timestamp::from_millisecond(count as i64),
        Err(_) => text.parse(),
    };
    SystemTime::try_from(time.ok().filter(|time| *time >= Timestamp::UNIX_EPOCH)?).ok()
}
