//! What names a group of failures.

use std::{fmt, str::FromStr};

use hookwell_receiver::source::family;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{ParseError, State, StoredEvent, mask};

/// Names an [`ErrorGroup`](crate::ErrorGroup). It is a digest of the subscriber, the source without
/// its tenant, the type and the masked error, so it is the same in every process and at any time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(inline))]
#[serde(into = "String", try_from = "String")]
pub struct GroupKey(u64);

impl StoredEvent {
    /// The group that it is in. `None` unless it is failing or dead.
    pub fn group(&self) -> Option<GroupKey> {
        if self.state != State::Dead && !self.is_failing() {
            return None;
        }
        let (event, error) = (&self.event, self.last_error().unwrap_or_default());
        Some(GroupKey::of(self.subscriber(), event.source(), event.event_type(), error))
    }
}

impl GroupKey {
    pub(crate) fn of(
        subscriber: Option<&str>,
        source: &str,
        event_type: Option<&str>,
        error: &str,
    ) -> Self {
        let traits = (subscriber, family(source), event_type, mask(error));
        // Writing texts as JSON can't fail.
        let digest = Sha256::digest(serde_json::to_vec(&traits).unwrap_or_default());
        Self(u64::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }
}

impl fmt::Display for GroupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for GroupKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let digits = text.trim();
        let number = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        number.map(Self).ok_or(ParseError("wanted the 16 characters that name a group of errors"))
    }
}

impl From<GroupKey> for String {
    fn from(key: GroupKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for GroupKey {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}
