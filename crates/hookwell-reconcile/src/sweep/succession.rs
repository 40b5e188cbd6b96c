//! A changed filter or URL makes a new job. Starting it from now would skip whatever came since the
//! old one's last sweep, so a source's jobs leave their positions in one shared checkpoint.

use std::collections::BTreeMap;

use super::{Reconciler, position::Position};
use crate::{
    Error,
    job::{Hold, Work, digest},
    time::Seconds,
};

const SCOPE: &str = "";

/// The stored form: each job's last good position, by the digest of its scope.
type Positions = BTreeMap<String, Position>;

impl Reconciler {
    /// A new job's position, or `None` while another job is writing there.
    pub(super) async fn inherit(&self, now: Seconds) -> Result<Option<Position>, Error> {
        let Some(hold) = self.job.hold(SCOPE).await? else { return Ok(None) };
        self.record(hold, |positions| self.first_position(positions, now)).await.map(Some)
    }

    /// If this fails, a successor starts earlier than it need have.
    pub(super) async fn bequeath(&self, position: &Position) {
        if let Ok(Some(hold)) = self.job.hold(SCOPE).await {
            _ = self.record(hold, |_| position.clone()).await;
        }
    }

    async fn record(
        &self,
        hold: Hold,
        own: impl FnOnce(&mut Positions) -> Position,
    ) -> Result<Position, Error> {
        let recorded = async {
            let mut positions = hold.read().await?.unwrap_or_default();
            let position = own(&mut positions);
            positions.insert(digest(&self.scope()), position.clone());
            hold.save(&positions).await.map(|()| position)
        };
        let result = recorded.await;
        hold.release().await;
        result
    }

    /// Nothing says which job this one replaces, so it takes over from the one furthest behind.
    fn first_position(&self, positions: &mut Positions, now: Seconds) -> Position {
        let remembered = now.saturating_sub(self.job.dedupe.retention_period().as_secs());
        // A job that fell behind the retention while others went on has been retired.
        let latest = positions.values().map(|it| it.at).max().unwrap_or_default();
        positions.retain(|_, it| it.at >= remembered.min(latest));
        let behind = positions.iter().min_by_key(|(_, it)| it.at).map(|(scope, _)| scope.clone());
        let predecessor = behind.and_then(|scope| positions.remove(&scope));

        let mut position = Position::first(now, self.overlap, predecessor.as_ref());
        match (self.since, &predecessor) {
            (None, _) => {}
            (Some(since), None) => position = Position::backfill(since, now),
            (Some(since), Some(_)) => position.rewind(since, now, self.overlap),
        }
        positions.values().chain(&predecessor).for_each(|it| position.continue_backfill_of(it));
        position
    }
}
