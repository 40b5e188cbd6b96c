//! Order. One copy of a line is its head, and the rest are `blocked`. Taking work therefore knows
//! nothing of order, and never reads past a long line.

use std::collections::BTreeMap;

use super::{
    Line,
    db::{BATCH, Result, Session, Table, hot, params},
};

/// The lines that a transaction has changed, and must [`advance`](Self::advance) before it commits.
/// With each is the lowest `order_at` among the copies that have joined it.
#[derive(Default)]
pub(super) struct Changes(BTreeMap<Line, Option<i64>>);

impl Changes {
    /// Notes that a copy has become `blocked`.
    pub(super) fn join(&mut self, line: Line, order_at: i64) {
        let joined_at = self.0.entry(line).or_default();
        *joined_at = Some(joined_at.map_or(order_at, |lowest| lowest.min(order_at)));
    }

    /// Notes that a copy has left.
    pub(super) fn leave(&mut self, line: Line) {
        self.0.entry(line).or_default();
    }

    /// Gives each line the right head.
    pub(super) async fn advance(self, session: &mut Session) -> Result<()> {
        let changes: Vec<_> = self.0.into_iter().collect();
        for changes in changes.chunks(BATCH) {
            let lines = Table::of(changes, |(line, joined_at)| {
                [line.subscriber.into(), line.line.into(), (*joined_at).into()]
            });
            session.run(hot!("advance"), params![lines]).await?;
        }
        Ok(())
    }
}
