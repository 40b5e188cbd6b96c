//! Giving a subscriber copies of events that were stored before it came.

use std::time::SystemTime;

use super::{
    Store,
    accept::NewCopy,
    audit,
    db::{Result, Session, Table, params, row, timestamp},
    keys::{AMONG, TENANT_OF_ROW, numbers},
    lines::Changes,
    repair::lock_events,
};

/// Who is to get copies.
#[derive(Clone, Copy)]
pub(crate) struct Newcomer {
    pub(crate) subscriber: i64,
    /// The subscriber whose work it has taken over, and whose events it must not run again.
    pub(crate) replaces: Option<i64>,
}

pub(crate) struct LateCopy {
    pub(crate) event: i64,
    pub(crate) received_at: SystemTime,
    pub(crate) order_at: SystemTime,
    pub(crate) copy: NewCopy,
}

row! {
    /// An event that the newcomer has no copy of, and may have.
    pub(crate) struct Missed {
        seq: i64,
        has_body: bool,
    }
}

/// A look-alike waits for a person's decision, and a purge must not be undone.
async fn missed(
    session: &mut Session,
    newcomer: Newcomer,
    events: impl Iterator<Item = i64>,
) -> Result<Vec<Missed>> {
    let query = format!(
        "SELECT seq, EXISTS (SELECT 1 FROM hookwell_bodies WHERE event = seq) AS has_body
         FROM hookwell_events WHERE seq {AMONG} AND variant + 0 = 0 AND (
             SELECT count(*) FROM hookwell_copies
             WHERE event = seq AND (is_purged OR subscriber + 0 = $2 OR subscriber + 0 = $3)) = 0"
    );
    session.fetch(&query, params![numbers(events), newcomer.subscriber, newcomer.replaces]).await
}

impl Store {
    pub(crate) async fn missed(&self, newcomer: Newcomer, events: &[i64]) -> Result<Vec<Missed>> {
        let mut session = self.db().read().await?;
        let missed = missed(&mut session, newcomer, events.iter().copied()).await?;
        session.commit().await?;
        Ok(missed)
    }

    /// Adds, in one commit, those of the copies that are still missing, and returns how many. They
    /// are due from now, so events that are waiting already don't fall behind them.
    pub(crate) async fn backfill(
        &self,
        newcomer: Newcomer,
        mut copies: Vec<LateCopy>,
        audit: Option<i64>,
    ) -> Result<u64> {
        let insert = format!("INSERT INTO hookwell_copies (event, subscriber, received_at, due_at, line, order_at, state, tenant)
            SELECT CAST(value ->> 0 AS bigint), $2, CAST(value ->> 1 AS bigint), CAST(value ->> 2 AS bigint),
                CAST(value ->> 3 AS bigint), CAST(value ->> 4 AS bigint), value ->> 5, {TENANT_OF_ROW}
            FROM json_each($1)");
        let events: Vec<i64> = copies.iter().map(|late| late.event).collect();
        let lines = copies.iter().filter_map(|late| late.copy.line()).collect();
        let mut session = self.db().write().await?;
        session.lock_lines(lines).await?;
        lock_events(&mut session, events.clone()).await?;
        let missed = missed(&mut session, newcomer, events.into_iter()).await?;
        copies.retain(|late| missed.iter().any(|event| event.seq == late.event && event.has_body));

        // Each is due a microsecond after the one before, which keeps the order of arrival.
        let first_due = session.now().await? - copies.len() as i64;
        let rows = Table::of(copies.iter().zip(first_due..), |(late, due_at)| {
            [
                late.event.into(),
                late.received_at.into(),
                due_at.into(),
                late.copy.line.into(),
                late.order_at.into(),
                late.copy.first_state().name().into(),
            ]
        });
        session.run(&insert, params![rows.json(), newcomer.subscriber]).await?;
        let mut changes = Changes::default();
        for late in &copies {
            if let Some(line) = late.copy.line() {
                changes.join(line, timestamp(late.order_at));
            }
        }
        changes.advance(&mut session).await?;
        audit::add_count(&mut session, audit, copies.len()).await?;
        session.commit().await?;
        Ok(copies.len() as u64)
    }
}
