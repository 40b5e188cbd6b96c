//! Checkpoints count whole Unix seconds, always rounded down so that nothing is skipped.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

pub(crate) type Seconds = u64;

/// The last day of the year 9999 is beyond RFC 3339 in some zones.
const LATEST: Seconds = 253_370_764_800;

pub(crate) fn seconds(time: SystemTime) -> Seconds {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs().min(LATEST))
}

pub(crate) fn system_time(seconds: Seconds) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.min(LATEST))
}

/// `duration` before `time`, or else the start of 1970.
pub(crate) fn before(time: SystemTime, duration: Duration) -> SystemTime {
    time.checked_sub(duration).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH)
}

pub(crate) fn rfc3339(time: SystemTime) -> String {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX).to_string()
}
