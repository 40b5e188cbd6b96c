//! What a finding says.

use serde::{Deserialize, Serialize};
use strum::Display;

/// One thing that is wrong with an inbox now, or that is worth knowing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// What kind of thing it is.
    pub code: FindingCode,
    /// How much it matters.
    pub severity: Severity,
    /// The source, if it concerns only one.
    pub source: Option<String>,
    /// The subscriber, if it concerns only one. The inbox's own handlers have no name.
    pub subscriber: Option<String>,
    /// What is wrong, in sentences, with names in backticks. It quotes no body and no error.
    pub message: String,
    /// The command that mends it or, where none can, that shows the cause.
    pub command: Option<String>,
    /// The id of the event that holds a stuck line.
    pub event: Option<String>,
    /// The error behind it, which may quote a provider's data. Alerts leave it out.
    pub error: Option<String>,
    /// Whether it is only a note because another finding gives its cause.
    #[serde(skip)]
    pub(crate) is_symptom: bool,
}

/// The kinds of [`Finding`]. Among equally severe findings, the earlier kind comes first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingCode {
    /// The inbox can't accept events.
    Unready,
    /// The store answers, but the other findings couldn't be read from it.
    Unchecked,
    /// A source's requests are refused.
    ///
    /// It is a warning if they are most of its requests, or a fifth and at least 20, and critical
    /// at 10 in a row. Anyone can send a bad request, so it stays a note until there are 3, or 10
    /// without a signature. One is enough if it was evidently genuine.
    Refused,
    /// A quarantine has had no room for requests.
    Displaced,
    /// A reconciler may have missed events for good.
    Gap,
    /// A subscriber's [gate](crate::Gate::outage) reports an outage.
    DestinationDown,
    /// A subscriber has dead letters.
    Dead,
    /// Events have come with the ids of others.
    LookAlike,
    /// Events lost their handler while they waited.
    Stranded,
    /// A source's events have stopped, or come only through a reconciler.
    Silent,
    /// A worker of this process can't take events from the store.
    WorkerFailed,
    /// Events wait long for a worker.
    Behind,
    /// Events wait behind one that is failing.
    StuckLine,
    /// Events have failed, and will be tried again.
    Failing,
    /// A reconciler's last sweep failed.
    SweepFailed,
    /// A reconciler hasn't swept for a long time.
    SweepStalled,
    /// No handler has ever selected some events.
    Unhandled,
    /// A pause is in force.
    Paused,
}

/// How much a [`Finding`] matters.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It is worth knowing, and needs nobody.
    Note,
    /// Someone should look.
    Warning,
    /// Events aren't getting through.
    Critical,
}

impl Finding {
    pub(crate) fn new(code: FindingCode, severity: Severity, message: String) -> Self {
        Self {
            code,
            severity,
            source: None,
            subscriber: None,
            message,
            command: None,
            event: None,
            error: None,
            is_symptom: false,
        }
    }

    pub(super) fn with_source(self, source: Option<&str>) -> Self {
        Self { source: source.map(str::to_owned), ..self }
    }

    pub(super) fn with_subscriber(self, subscriber: Option<&str>) -> Self {
        Self { subscriber: subscriber.map(str::to_owned), ..self }
    }

    pub(super) fn with_command(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }

    /// The first sentence of its message, without the full stop, and the rest.
    pub fn headline(&self) -> (&str, &str) {
        self.message.split_once(". ").unwrap_or((self.message.trim_end_matches('.'), ""))
    }
}
