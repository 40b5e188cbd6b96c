//! What one sweep did, and what all of a job's sweeps did.

use std::{fmt, ops::Range, time::SystemTime};

use crate::{Error, time::rfc3339};

/// What a sweep did, or has done so far.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub(crate) pages: u64,
    pub(crate) found: u64,
    pub(crate) new: u64,
    pub(crate) duplicates: u64,
    pub(crate) failed: u64,
    pub(crate) deferred: u64,
    pub(crate) reached: Option<SystemTime>,
    pub(crate) checkpoint: Option<SystemTime>,
    pub(crate) left_out: Option<Range<SystemTime>>,
    pub(crate) first_failure: Option<String>,
    pub(crate) skipped: bool,
}

impl Report {
    /// How many pages were read.
    pub fn pages(&self) -> u64 {
        self.pages
    }

    /// How many events were listed and wanted: the sum of the next four counts. For a
    /// [`Redeliverer`](crate::Redeliverer), these are the events with no good delivery.
    pub fn found(&self) -> u64 {
        self.found
    }

    /// How many the store lacked, and were now stored, handled or asked for again.
    pub fn recovered(&self) -> u64 {
        self.new
    }

    /// How many the store already had.
    pub fn duplicates(&self) -> u64 {
        self.duplicates
    }

    /// How many failed in their handler, or could not be had by redelivery.
    pub fn failed(&self) -> u64 {
        self.failed
    }

    /// How many wait for a later sweep: those within the lag, running elsewhere, or not yet due
    /// to be asked for.
    pub fn deferred(&self) -> u64 {
        self.deferred
    }

    /// The latest creation time among those found, which shows how far a backfill has come.
    pub fn reached(&self) -> Option<SystemTime> {
        self.reached
    }

    /// Where the checkpoint stands. The next sweep starts an overlap before it.
    pub fn checkpoint(&self) -> Option<SystemTime> {
        self.checkpoint
    }

    /// The range that was skipped because its events' ids may have been forgotten, so that they
    /// could run twice. [`Reconciler::since`](crate::Reconciler::since) sweeps it all the same.
    pub fn left_out(&self) -> Option<Range<SystemTime>> {
        self.left_out.clone()
    }

    /// Whether nothing was done because another replica was sweeping.
    pub fn was_skipped(&self) -> bool {
        self.skipped
    }

    pub(crate) fn fail(&mut self, event_id: &str, why: impl fmt::Display) {
        let (event, why) = (crate::error::quoted(event_id), why.to_string());
        tracing::warn!(%event, error = ?why, "can't recover the event");
        self.failed += 1;
        self.first_failure.get_or_insert_with(|| format!("{event}: {}", why.escape_debug()));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { found, new, duplicates, failed, deferred, .. } = self;
        if self.skipped {
            return f.write_str("skipped, as another replica is sweeping");
        }
        write!(f, "{found} found, {new} new, {duplicates} duplicate, {failed} failed")?;
        if *deferred > 0 {
            write!(f, ", {deferred} deferred")?;
        }
        match &self.left_out {
            Some(gap) => write!(f, "; left out {} to {}", rfc3339(gap.start), rfc3339(gap.end)),
            None => Ok(()),
        }
    }
}

/// What a job has done in this process.
#[derive(Debug, Clone, Default)]
pub struct Stats {
    pub(crate) sweeps: u64,
    pub(crate) failed_sweeps: u64,
    pub(crate) recovered: u64,
    pub(crate) last_success: Option<SystemTime>,
    pub(crate) last_error: Option<Error>,
}

impl Stats {
    /// How many sweeps have ended, well or badly. Those left to another replica don't count.
    pub fn sweeps(&self) -> u64 {
        self.sweeps
    }

    /// How many of them failed, or had events that did.
    pub fn failed_sweeps(&self) -> u64 {
        self.failed_sweeps
    }

    /// The sum of [`Report::recovered`], failed sweeps included.
    pub fn recovered(&self) -> u64 {
        self.recovered
    }

    /// When the last good sweep ended.
    pub fn last_success(&self) -> Option<SystemTime> {
        self.last_success
    }

    /// Why the latest sweep failed, if it did.
    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }
}
