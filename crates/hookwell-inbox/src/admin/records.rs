//! What the store has recorded: attempts, activity and sweeps.

use std::{
    cmp::Reverse,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{Admin, AdminError};
use crate::{
    Activity, ActivityKind, Attempt, RecordFilter, StoredEvent, Sweep, stored::source_matches,
};

impl Admin {
    /// An event's latest 50 attempts, oldest first. An event that succeeded at once has none, and
    /// the history goes when the body goes.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn history(&self, event: &StoredEvent) -> Result<Vec<Attempt>, AdminError> {
        self.require_event(event)?;
        Ok(self.shared.store.history(event.copy).await?)
    }

    /// What has happened since a time, for each `step` of time, source, kind and code.
    ///
    /// Steps are whole minutes, counted from 1970; `Duration::MAX` gives one for the whole range.
    /// Each process writes its counts every 10 s, and they are kept for 7 days.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn activity(
        &self,
        since: SystemTime,
        step: Duration,
    ) -> Result<Vec<Activity>, AdminError> {
        let step = Duration::from_mins((step.as_secs() / 60).clamp(1, u32::MAX.into()));
        let (store, consumer) = (&self.shared.store, self.consumer());
        Ok(match self.tenant() {
            Some(tenant) => store.activity_of((consumer, tenant), since, step).await?,
            None => store.activity(consumer, since, step).await?,
        })
    }

    /// One total of activity for each source, kind and code.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn totals(&self, filter: &RecordFilter) -> Result<Vec<Activity>, AdminError> {
        self.totals_of(None, filter).await
    }

    /// One total of refused requests for each source and code.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn refusals(&self, filter: &RecordFilter) -> Result<Vec<Activity>, AdminError> {
        let mut totals = self.totals_of(Some(ActivityKind::Refused), filter).await?;
        for quarantine in self.quarantines().await? {
            let is_its = |total: &&mut Activity| {
                total.source == quarantine.source && total.code == "signature_mismatch"
            };
            if let Some(total) = totals.iter_mut().find(is_its) {
                total.quarantine = Some(quarantine);
            }
        }
        Ok(totals)
    }

    async fn totals_of(
        &self,
        kind: Option<ActivityKind>,
        filter: &RecordFilter,
    ) -> Result<Vec<Activity>, AdminError> {
        // Steps are counted from 1970, so the first of this length ends with the minute of `until`.
        let step = filter.until.map_or(Duration::MAX, |until| {
            until.duration_since(UNIX_EPOCH).unwrap_or_default() + Duration::from_mins(1)
        });
        let mut totals = self.activity(filter.since.unwrap_or(UNIX_EPOCH), step).await?;
        totals.retain(|total| {
            total.start == UNIX_EPOCH
                && total.count > 0
                && kind.is_none_or(|kind| total.kind == kind)
                && filter
                    .source
                    .as_ref()
                    .is_none_or(|pattern| source_matches(pattern, &total.source))
        });
        if filter.newest {
            totals.sort_by_key(|total| Reverse(total.last_at));
        }
        totals.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(totals)
    }

    /// How the sweeps of each reconciler that feeds this inbox have gone. One that hasn't swept
    /// for 7 days is forgotten, unless it has left a gap.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn sweeps(&self) -> Result<Vec<Sweep>, AdminError> {
        let mut sweeps = self.shared.store.sweeps(self.consumer()).await?;
        sweeps.retain(|sweep| self.sees_source(&sweep.source));
        Ok(sweeps)
    }

    /// The [sweeps](Self::sweeps) of a source and its tenants, of those with a prefix and `*`, or
    /// of all.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn sweeps_of(&self, source: Option<&str>) -> Result<Vec<Sweep>, AdminError> {
        let mut sweeps = self.sweeps().await?;
        sweeps.retain(|sweep| source.is_none_or(|pattern| source_matches(pattern, &sweep.source)));
        Ok(sweeps)
    }

    /// Says that the [gaps](Sweep::gap) of [these sweeps](Self::sweeps_of) have been dealt with, and
    /// returns how many there were.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn acknowledge_gaps(&self, source: Option<&str>) -> Result<u64, AdminError> {
        let filter = source.map(|source| format!("source={source}")).unwrap_or_default();
        let audit = self.begin_audit("acknowledge", &filter).await?;
        let mut count = 0;
        for sweep in self.sweeps_of(source).await?.iter().filter(|sweep| sweep.gap.is_some()) {
            count +=
                self.shared.store.clear_gaps(self.consumer(), &sweep.source, audit).await? as u64;
        }
        Ok(count)
    }
}
