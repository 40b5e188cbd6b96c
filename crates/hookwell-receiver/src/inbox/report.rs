//! What a run of the workers did.

use std::fmt;

use super::attempt::Outcome;

/// What [`Inbox::run_until_idle`](super::Inbox::run_until_idle) did, counted in attempts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub(super) outcomes: [u64; Outcome::COUNT],
    pub(super) idle: bool,
}

impl Report {
    /// Events handled.
    pub fn done(&self) -> u64 {
        self.outcomes[Outcome::Done as usize]
    }

    /// Failures that will be retried.
    pub fn failed(&self) -> u64 {
        self.outcomes[Outcome::Failed as usize]
    }

    /// New dead letters.
    pub fn dead(&self) -> u64 {
        self.outcomes[Outcome::Dead as usize]
    }

    /// Events that no handler selected.
    pub fn unhandled(&self) -> u64 {
        self.outcomes[Outcome::Unhandled as usize]
    }

    /// Attempts that were cut short, or whose result could not be recorded.
    pub fn interrupted(&self) -> u64 {
        self.outcomes[Outcome::Released as usize] + self.outcomes[Outcome::Lost as usize]
    }

    /// Whether it ran out of work, rather than out of time.
    pub fn is_idle(&self) -> bool {
        self.idle
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("done", &self.done())
            .field("failed", &self.failed())
            .field("dead", &self.dead())
            .field("unhandled", &self.unhandled())
            .field("interrupted", &self.interrupted())
            .field("idle", &self.idle)
            .finish()
    }
}
