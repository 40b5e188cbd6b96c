//! Pauses. A paused event is put away when a worker meets it, so no worker meets it twice.
//!
//! A lifted pause stays as a row for a while. Tidying then brings back what a resume that died
//! left behind, and what a worker put away just as the pause ended.

use std::{slice, time::Duration};

use hookwell_receiver::Selector;

use super::{BY_DUE, Queue, TypeRange, change::change, line::REJOIN};
use crate::{
    dialect::Dialect,
    sql::{BATCH, Sql},
};

/// Whether a pause covers the row of `hookwell_events` at hand.
pub(super) const IS_PAUSED: &str = "EXISTS (
    SELECT 1 FROM hookwell_pauses p
    WHERE p.consumer = hookwell_events.consumer AND p.lifted_at IS NULL
        AND (p.any_source = 1 OR p.source = hookwell_events.source)
        AND hookwell_events.event_type BETWEEN p.type_from AND p.type_to)";

const KEEP_LIFTED: Duration = Duration::from_mins(1);

impl<D: Dialect> Queue<'_, D> {
    pub(crate) async fn pause(&self, consumer: &str, selector: &Selector) -> sqlx::Result<()> {
        for ranges in TypeRange::all(slice::from_ref(selector)).chunks(BATCH) {
            let mut sql = TypeRange::input::<D>(ranges);
            let statement = format!(
                "INSERT INTO hookwell_pauses (consumer, any_source, source, type_from, type_to)
                 SELECT DISTINCT {}, i_any_source, i_source, i_from, i_to FROM input WHERE true
                 ON CONFLICT (consumer, any_source, source, type_from, type_to)
                 DO UPDATE SET lifted_at = NULL",
                sql.bind(consumer)
            );
            self.write(|| (sql, statement)).await?;
        }
        Ok(())
    }

    pub(crate) async fn resume(&self, consumer: &str, selector: &Selector) -> sqlx::Result<u64> {
        let mut transaction = D::begin(self.writers).await?;
        let mut lifted = 0;
        for ranges in TypeRange::all(slice::from_ref(selector)).chunks(BATCH) {
            let mut sql = TypeRange::input::<D>(ranges);
            let statement = format!(
                "UPDATE hookwell_pauses SET lifted_at = {} FROM input
                 WHERE consumer = {} AND lifted_at IS NULL AND type_from >= i_from AND type_to <= i_to
                     AND (i_any_source = 1 OR (any_source = 0 AND source = i_source))
                 RETURNING any_source",
                sql.now(),
                sql.bind(consumer),
            );
            lifted += sql.fetch(&mut transaction, statement).await?.len() as u64;
        }
        // In the same commit, so that no newer event of a line gets ahead of those put away.
        let mut brought_back = bring_back::<D>(&mut transaction, consumer).await?;
        transaction.commit().await?;
        while brought_back > 0 {
            brought_back = self.finish_resuming(consumer).await?;
        }
        Ok(lifted)
    }

    /// Brings back a batch of the events that lifted pauses held, and returns its size.
    pub(super) async fn finish_resuming(&self, consumer: &str) -> sqlx::Result<u64> {
        let lifted = |sql: &mut Sql<D>| {
            format!(
                "FROM hookwell_pauses WHERE consumer = {} AND lifted_at IS NOT NULL",
                sql.bind(consumer)
            )
        };
        let mut sql = Sql::new();
        let statement = format!("SELECT lifted_at {}", lifted(&mut sql));
        if self.read(sql, statement).await?.is_empty() {
            return Ok(0);
        }
        let mut transaction = D::begin(self.writers).await?;
        let brought_back = bring_back::<D>(&mut transaction, consumer).await?;
        if brought_back == 0 {
            let mut sql = Sql::new();
            let (lifted, now, keep) = (lifted(&mut sql), sql.now(), sql.bind(KEEP_LIFTED));
            sql.fetch(&mut transaction, format!("DELETE {lifted} AND lifted_at < {now} - {keep}"))
                .await?;
        }
        transaction.commit().await?;
        Ok(brought_back)
    }

    pub(crate) async fn pauses(&self, consumer: &str) -> sqlx::Result<Vec<Selector>> {
        let mut sql = Sql::new();
        let statement = format!(
            "SELECT type_from, type_to, any_source, source FROM hookwell_pauses
             WHERE consumer = {} AND lifted_at IS NULL ORDER BY source, type_from",
            sql.bind(consumer)
        );
        let pauses = self.read(sql, statement).await?.into_iter().map(|mut row| {
            let (from, to) = (row.string(), row.string());
            let types = Selector::from(if from == to { from } else { from + "*" });
            if row.flag() { types } else { types.with_source(row.string()) }
        });
        Ok(pauses.collect())
    }
}

async fn bring_back<D: Dialect>(
    connection: &mut D::Connection,
    consumer: &str,
) -> sqlx::Result<u64> {
    let mut sql = Sql::<D>::new();
    let statement = format!(
        "SELECT seq FROM hookwell_events {}
         WHERE state = 'paused' AND consumer = {} AND {BY_DUE} AND NOT {IS_PAUSED}
         ORDER BY due_at LIMIT {BATCH}",
        D::by(Some("due")),
        sql.bind(consumer),
    );
    let rows = sql.fetch(connection, statement).await?;
    let seqs = Vec::from_iter(rows.into_iter().filter_map(|mut row| row.int()));
    if seqs.is_empty() {
        return Ok(0);
    }
    change::<D>(connection, consumer, &seqs, |_| (REJOIN.into(), "state = 'paused'".into()))
        .await?;
    Ok(seqs.len() as u64)
}
