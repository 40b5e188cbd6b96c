//! Erasing all that is stored of one tenant.

use std::collections::BTreeSet;

use super::{
    Line, Store, audit,
    db::{BATCH, Result, Session, params, row},
    keys::{AMONG, numbers},
    lines::Changes,
    query::within,
    repair::lock_events,
};

row! {
    struct InLine {
        subscriber: i64,
        line: i64,
    }
}

async fn lines_of(session: &mut Session, events: &[i64]) -> Result<BTreeSet<Line>> {
    let query = format!(
        "SELECT subscriber, line FROM hookwell_copies
         WHERE event {AMONG} AND line + 0 IS NOT NULL AND finished_at + 0 IS NULL"
    );
    let rows: Vec<InLine> = session.fetch(&query, params![numbers(events.iter().copied())]).await?;
    Ok(rows.into_iter().map(|InLine { subscriber, line }| Line { subscriber, line }).collect())
}

impl Store {
    /// Deletes a batch of a tenant's events of one source, with their ids, copies and history.
    /// Counts them in an entry of the audit trail, and returns how many, or `None` if there are no
    /// more.
    ///
    /// The newest go first, since deleting a line's head would let the next event run.
    pub(crate) async fn erase_events(
        &self,
        consumer: &str,
        source: &str,
        tenant: &str,
        audit: Option<i64>,
    ) -> Result<Option<u64>> {
        let find = format!(
            "SELECT seq AS value FROM hookwell_events WHERE consumer = $1 AND tenant = $3 AND {}
             ORDER BY received_at DESC LIMIT {BATCH}",
            within("$2")
        );
        let mut session = self.db().write().await?;
        let events: Vec<i64> = session.fetch(&find, params![consumer, source, tenant]).await?;
        if events.is_empty() {
            return Ok(None);
        }
        let left = lines_of(&mut session, &events).await?;
        session.lock_lines(left.iter().copied().collect()).await?;
        lock_events(&mut session, events.clone()).await?;
        // A copy that has joined another line meanwhile is in one that isn't locked.
        if !lines_of(&mut session, &events).await?.is_subset(&left) {
            return Ok(Some(0));
        }
        let chosen = params![numbers(events)];
        // Copies go first, so that no attempt can end and add to the history afterwards.
        for table in ["copies", "attempts", "repairs", "bodies"] {
            session
                .run(&format!("DELETE FROM hookwell_{table} WHERE event {AMONG}"), chosen)
                .await?;
        }
        let delete = format!("DELETE FROM hookwell_events WHERE seq {AMONG} RETURNING seq");
        let count = session.run(&delete, chosen).await?;
        audit::add_count(&mut session, audit, count).await?;

        let mut changes = Changes::default();
        left.into_iter().for_each(|line| changes.leave(line));
        changes.advance(&mut session).await?;
        session.commit().await?;
        Ok(Some(count as u64))
    }

    /// If a tenant has no events left in any source, makes its audit entries the whole inbox's alone.
    /// Returns whether that is so.
    pub(crate) async fn release_name(&self, consumer: &str, tenant: &str) -> Result<bool> {
        let params = params![consumer, tenant];
        let any = "SELECT 1 FROM hookwell_events WHERE consumer = $1 AND tenant = $2 ORDER BY received_at LIMIT 1";
        let mut session = self.db().write().await?;
        let is_gone = session.run(any, params).await? == 0;
        if is_gone {
            let release =
                "UPDATE hookwell_audit SET tenant = NULL WHERE consumer = $1 AND tenant = $2";
            session.run(release, params).await?;
        }
        session.commit().await?;
        Ok(is_gone)
    }

    /// Deletes what is kept under a source's name, beside its events.
    pub(crate) async fn erase_records(&self, consumer: &str, source: &str) -> Result<()> {
        for table in ["checkpoints", "sweeps", "activity", "bindings", "held"] {
            let delete =
                format!("DELETE FROM hookwell_{table} WHERE consumer = $1 AND source = $2");
            let mut session = self.db().write().await?;
            session.run(&delete, params![consumer, source]).await?;
            session.commit().await?;
        }
        Ok(())
    }
}
