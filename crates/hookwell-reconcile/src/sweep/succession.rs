//! A changed filter or URL makes a new job. Starting it from now would skip whatever came since the
//! old one's last sweep, so a source's jobs leave their positions in one shared checkpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Reconciler, position::Position};
use crate::{
    Error,
    job::{Hold, Work, digest},
    time::Seconds,
};

const SCOPE: &str = "";
/// A job may be replaced by several, which needn't all start on the same day.
const HANDOVER: Seconds = 7 * 24 * 3600;

/// The stored form, by the digest of each job's scope.
type Legacies = BTreeMap<String, Legacy>;

/// A job's last good position.
#[derive(Serialize, Deserialize)]
struct Legacy {
    #[serde(flatten)]
    position: Position,
    /// When a new job first started from it.
    taken_over: Option<Seconds>,
}

impl Reconciler {
    /// A new job's position, or `None` while another job is writing there.
    pub(super) async fn inherit(&self, now: Seconds) -> Result<Option<Position>, Error> {
        let Some(hold) = self.job.hold(SCOPE).await? else { return Ok(None) };
        self.record(hold, |legacies| self.first_position(legacies, now)).await.map(Some)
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
        own: impl FnOnce(&mut Legacies) -> Position,
    ) -> Result<Position, Error> {
        let recorded = async {
            let mut legacies = hold.read().await?.unwrap_or_default();
            let position = own(&mut legacies);
            let legacy = Legacy { position: position.clone(), taken_over: None };
            legacies.insert(digest(&self.scope()), legacy);
            hold.save(&legacies).await.map(|()| position)
        };
        let result = recorded.await;
        hold.release().await;
        result
    }

    fn first_position(&self, legacies: &mut Legacies, now: Seconds) -> Position {
        let remembered = now.saturating_sub(self.job.dedupe.retention_period().as_secs());
        let predecessor = take_over(legacies, now, remembered);

        let mut position = Position::first(now, self.overlap, predecessor.as_ref());
        match (self.since, &predecessor) {
            (None, _) => {}
            (Some(since), None) => position = Position::backfill(since, now),
            (Some(since), Some(_)) => position.rewind(since, now, self.overlap),
        }
        let earlier = legacies.values().map(|it| &it.position).chain(&predecessor);
        earlier.for_each(|it| position.continue_backfill_of(it));
        position
    }
}

/// Nothing says which job a new one replaces, so it takes over from the one furthest behind.
fn take_over(legacies: &mut Legacies, now: Seconds, remembered: Seconds) -> Option<Position> {
    legacies.retain(|_, it| it.taken_over.is_none_or(|then| now.saturating_sub(then) < HANDOVER));
    // A job that fell behind the retention while others went on has been retired.
    let latest = legacies.values().map(|it| it.position.at).max()?;
    legacies.retain(|_, it| it.position.at >= remembered.min(latest));
    let behind = legacies.values_mut().min_by_key(|it| it.position.at)?;
    behind.taken_over.get_or_insert(now);
    Some(behind.position.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_job_is_forgotten_after_the_handover() {
        let stored = r#"{"old":{"at":100},"live":{"at":900}}"#;
        let mut legacies: Legacies = serde_json::from_str(stored).unwrap();
        let starts = [1000, 999 + HANDOVER, 1000 + HANDOVER]
            .map(|now| take_over(&mut legacies, now, 0).unwrap().at);
        assert_eq!(starts, [100, 100, 900]);
    }
}
