//! Carrying out a change that has passed its check.

use std::collections::{HashMap, HashSet};

use hookwell_receiver::store::{DedupeStore, StoreError};

use super::{Action, Change, Preview};
use crate::{
    Filter, Snapshot, State, StoredEvent,
    admin::{Admin, AdminError},
    rejoining::{LONGEST_COMMIT, by_line},
    scan::Scan,
    store::{CopyKey, CopyState, Line, db::BATCH, repair::Target},
};

pub(crate) struct Run<'a> {
    admin: &'a Admin,
    action: Action,
    change: &'a Change,
    /// The change's filter, for the states that the action applies to. `None` if nothing can match.
    filter: Option<Filter>,
    only: Option<HashMap<CopyKey, Snapshot>>,
}

/// The copies that a change applies to, a page at a time.
struct Targets<'a> {
    run: &'a Run<'a>,
    scan: Option<Scan>,
    left: usize,
}

impl<'a> Run<'a> {
    pub(crate) fn new(admin: &'a Admin, action: Action, change: &'a Change) -> Self {
        let by_key = |only: &Vec<Snapshot>| {
            only.iter().map(|listed| (listed.cursor.copy, *listed)).collect()
        };
        let filter = change.filter.within(action.states()).map(Filter::without_limit);
        Self { admin, action, change, filter, only: change.only.as_ref().map(by_key) }
    }

    pub(crate) async fn preview(&self) -> Result<Preview, AdminError> {
        let mut preview = Preview::default();
        let mut repeated = HashSet::new();
        let mut unmet = if self.rejoins() { self.admin.pauses().await? } else { Vec::new() };
        let mut targets = self.targets().await?;
        while let Some(events) = targets.next().await? {
            for stored in &events {
                let of_its_kind = if stored.state() == State::Done {
                    repeated.insert(stored.copy.subscriber);
                    &mut preview.finished
                } else {
                    &mut preview.unfinished
                };
                *of_its_kind += 1;
                if *of_its_kind <= Preview::MOST_SAMPLES {
                    preview.samples.push(stored.into());
                }
                preview.pauses.extend(unmet.extract_if(.., |pause| pause.holds(stored)));
                if preview.copies.len() < Preview::MOST_COPIES {
                    preview.copies.push((stored.cursor(), stored.snapshot()));
                }
            }
        }
        preview.needs_all_subscribers = self.action == Action::Retry && repeated.len() > 1;
        Ok(preview)
    }

    /// Counts the copies that change in an entry of the audit trail, and returns how many.
    pub(crate) async fn apply(&self, audit: Option<i64>) -> Result<u64, AdminError> {
        // First, so that no held request is admitted behind the purge's back.
        if let Some(filter) = self.filter_for_held() {
            self.admin.erase_held(filter).await?;
        }
        let (mut changed, listed) = self.pass(audit).await?;
        if self.action == Action::Purge {
            // A copy that the purge missed may just have been replaced by subscribers' copies.
            if changed < listed && self.is_open_ended() {
                changed += self.pass(audit).await?.0;
            }
            self.admin.shared.store.flush().await.map_err(|error| {
                StoreError::transient(format!(
                    "purged {changed}, but the database's log may still hold them: {error}"
                ))
            })?;
        }
        match audit.filter(|_| self.change.confirmation.is_some()) {
            Some(serial) => Ok(self.admin.shared.store.audited_count(serial).await?),
            None => Ok(changed),
        }
    }

    /// The filter by which it erases from the quarantine. A purge of chosen events does that only if
    /// a search found them.
    fn filter_for_held(&self) -> Option<&Filter> {
        let filter = self.change.chosen_by.as_ref().unwrap_or(&self.change.filter);
        let reaches_held = self.only.is_none() || filter.needs_bodies();
        (self.action == Action::Purge && reaches_held).then_some(filter)
    }

    /// Whether its copies are to run afterwards.
    fn rejoins(&self) -> bool {
        matches!(self.action, Action::Redrive | Action::Retry)
    }

    /// Whether it is for all that match the filter.
    fn is_open_ended(&self) -> bool {
        self.only.is_none() && self.change.filter.limit().is_none()
    }

    /// Returns how many copies changed, and how many were to.
    async fn pass(&self, audit: Option<i64>) -> Result<(u64, u64), AdminError> {
        let (mut changed, mut listed) = (0, 0);
        let mut targets = self.targets().await?;
        let mut batch = Vec::new();
        // A copy that has been redriven may fail anew, and must not be met a second time.
        let mut redriven = HashSet::new();
        // Ending a line's head lets the next copy run, which a later page may be meant to stop.
        let mut heads = Vec::new();
        while let Some(mut page) = targets.next().await? {
            page.retain(|stored| !redriven.contains(&stored.copy));
            if !self.rejoins() {
                let ended_last = page.extract_if(.., |stored| holds_its_line(stored));
                heads.extend(ended_last.map(|stored| self.target(&stored)));
            }
            batch.extend(page.iter().map(|stored| self.target(stored)));
            if self.action == Action::Redrive && self.is_open_ended() {
                redriven.extend(
                    batch.iter().filter(|target| target.line.is_some()).map(|target| target.key),
                );
                let others = self.others_in_lines(&batch, &redriven).await?;
                redriven.extend(others.iter().map(|target| target.key));
                batch.extend(others);
            }
            // A chosen set is first read whole, since any of it may share a line.
            if !self.rejoins() || self.is_open_ended() {
                listed += batch.len() as u64;
                changed += self.commit(&mut std::mem::take(&mut batch), audit).await?;
            }
        }
        for heads in heads.chunks_mut(BATCH) {
            listed += heads.len() as u64;
            changed += self.commit(heads, audit).await?;
        }
        Ok((changed + self.commit(&mut batch, audit).await?, listed))
    }

    async fn commit(&self, targets: &mut [Target], audit: Option<i64>) -> Result<u64, StoreError> {
        let shared = &self.admin.shared;
        let commits = match self.action {
            _ if targets.is_empty() => Vec::new(),
            Action::Redrive | Action::Retry => by_line(targets, Target::line),
            Action::Park | Action::Discard | Action::Purge => vec![&*targets],
        };
        let mut changed = 0;
        for targets in commits {
            changed += shared.store.repair(self.action, targets, audit).await?;
            let roster = shared.roster.known();
            targets.iter().for_each(|target| shared.wake(&roster, target.key.subscriber));
        }
        Ok(changed)
    }

    /// The further copies that are to rejoin the lines of these.
    async fn others_in_lines(
        &self,
        targets: &[Target],
        known: &HashSet<CopyKey>,
    ) -> Result<Vec<Target>, StoreError> {
        let shared = &self.admin.shared;
        let lines: HashSet<Line> = targets.iter().filter_map(Target::line).collect();
        let Some(filter) = self.filter.as_ref().filter(|_| !lines.is_empty()) else {
            return Ok(Vec::new());
        };
        let lines: Vec<Line> = lines.into_iter().collect();
        let mut failed = shared.store.failed_in(&lines, LONGEST_COMMIT).await?;
        failed.retain(|cursor| !known.contains(&cursor.copy));

        let (mut scan, mut others) = (Scan::among(shared, filter, failed), Vec::new());
        while let Some(page) = scan.next().await? {
            let changeable = page.iter().filter(|stored| self.action.applies_to(stored));
            others.extend(changeable.map(|stored| self.target(stored)));
        }
        Ok(others)
    }

    async fn targets(&self) -> Result<Targets<'_>, StoreError> {
        let shared = &self.admin.shared;
        let scan = match (&self.filter, &self.only) {
            (None, _) => None,
            (Some(filter), None) => Some(Scan::new(shared, filter).await?),
            (Some(filter), Some(only)) => Some(Scan::among(
                shared,
                filter,
                only.values().map(|listed| listed.cursor).collect(),
            )),
        };
        Ok(Targets { run: self, scan, left: self.change.filter.limit().unwrap_or(usize::MAX) })
    }

    fn target(&self, stored: &StoredEvent) -> Target {
        Target {
            key: stored.copy,
            line: stored.line,
            version: self.must_not_move(stored).then_some(stored.version),
            unrepaired_since: self.unrepaired_since(stored),
        }
    }

    fn is_chosen(&self, stored: &StoredEvent) -> bool {
        let Some(only) = &self.only else { return true };
        only.get(&stored.copy).is_some_and(|listed| {
            listed.cursor == stored.cursor()
                && self
                    .unrepaired_since(stored)
                    .is_none_or(|since| stored.repaired_as <= Some(since))
                && (!self.must_not_move(stored)
                    || *listed == stored.snapshot()
                    || (self.action == Action::Purge && stored.state() == State::Done))
        })
    }

    /// The version since which no operator may have changed a chosen copy.
    fn unrepaired_since(&self, stored: &StoredEvent) -> Option<i64> {
        let listed = self.only.as_ref()?.get(&stored.copy)?;
        (self.action != Action::Purge).then_some(listed.version)
    }

    /// Whether a chosen copy must still be exactly as it was listed.
    fn must_not_move(&self, stored: &StoredEvent) -> bool {
        let listed = self.only.as_ref().and_then(|only| only.get(&stored.copy));
        listed.is_some_and(|listed| match self.action {
            Action::Retry => true,
            Action::Redrive | Action::Park | Action::Discard => {
                !matches!(listed.state, State::Pending | State::Running)
            }
            Action::Purge => listed.state == State::Done,
        })
    }
}

fn holds_its_line(stored: &StoredEvent) -> bool {
    stored.line.is_some()
        && matches!(stored.stored_as, CopyState::Ready | CopyState::Running | CopyState::Paused)
}

impl Targets<'_> {
    async fn next(&mut self) -> Result<Option<Vec<StoredEvent>>, StoreError> {
        let Some(scan) = self.scan.as_mut().filter(|_| self.left > 0) else { return Ok(None) };
        let Some(mut events) = scan.next().await? else { return Ok(None) };
        events.retain(|stored| self.run.action.applies_to(stored) && self.run.is_chosen(stored));
        events.truncate(self.left);
        self.left -= events.len();
        Ok(Some(events))
    }
}
