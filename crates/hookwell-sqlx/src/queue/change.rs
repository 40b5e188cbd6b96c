//! Changing events that were chosen earlier: retry, purge and adoption.

use std::{collections::BTreeSet, time::Duration};

use hookwell_receiver::{
    Selector,
    inbox::{State, StoredEvent},
};

use super::{
    Queue, TypeRange,
    line::{Lines, REJOIN},
};
use crate::{
    dialect::Dialect,
    sql::{BATCH, Input, Sql},
};

const HAS_BODY: &str = "state NOT IN ('claimed', 'seen')";
/// Finding the oldest takes a sort, so one look serves several commits.
const ADOPTED: usize = 4 * BATCH;

impl<D: Dialect> Queue<'_, D> {
    pub(crate) async fn retry(&self, consumer: &str, events: &[StoredEvent]) -> sqlx::Result<u64> {
        let mut changed = 0;
        for was_done in [true, false] {
            let seqs = positions(events, |event| (event.state() == State::Done) == was_done);
            changed += self
                .change(consumer, &seqs, |sql| {
                    let now = sql.now();
                    let idle = format!("{HAS_BODY} AND (token IS NULL OR due_at <= {now})");
                    let only = if was_done { idle } else { idle + " AND state <> 'done'" };
                    (format!("{REJOIN}, attempts = 0, last_error = NULL, due_at = {now}"), only)
                })
                .await?;
        }
        Ok(changed)
    }

    pub(crate) async fn purge(
        &self,
        consumer: &str,
        events: &[StoredEvent],
        retention: Duration,
    ) -> sqlx::Result<u64> {
        self.change(consumer, &positions(events, |_| true), |sql| {
            let expiry = format!("{} + {}", sql.now(), sql.bind(retention));
            // Whoever purges may not know the retention that the application has set.
            let expiry =
                format!("CASE WHEN expires_at > {expiry} THEN expires_at ELSE {expiry} END");
            (
                format!("{}, token = NULL, due_at = {expiry}", super::tidy::FORGET_BODY),
                HAS_BODY.into(),
            )
        })
        .await
    }

    /// Oldest first, so that a line is in order however much of it is back.
    pub(crate) async fn adopt(&self, consumer: &str, handled: &[Selector]) -> sqlx::Result<u64> {
        let mut oldest = BTreeSet::new();
        // A query for each range, because a join may read every unhandled event to find none.
        for ranges in TypeRange::all(handled).chunks(32) {
            let mut sql = Sql::<D>::new();
            let (consumer, by_type) = (sql.bind(consumer), D::by(Some("unhandled")));
            let queries = Vec::from_iter(ranges.iter().map(|range| {
                let selected = range.condition(&mut sql);
                format!(
                    "SELECT order_at, received_at, seq FROM hookwell_events {by_type}
                     WHERE state = 'unhandled' AND consumer = {consumer} AND {selected}"
                )
            }));
            let statement =
                format!("{} ORDER BY 1, 2 LIMIT {ADOPTED}", queries.join(" UNION ALL "));
            let rows = self.read(sql, statement).await?;
            oldest.extend(rows.into_iter().map(|mut row| [row.int(), row.int(), row.int()]));
        }
        let seqs = Vec::from_iter(oldest.into_iter().take(ADOPTED).filter_map(|[.., seq]| seq));
        self.change(consumer, &seqs, |_| (REJOIN.into(), "state = 'unhandled'".into())).await
    }

    async fn change(
        &self,
        consumer: &str,
        seqs: &[i64],
        clauses: impl Fn(&mut Sql<D>) -> (String, String),
    ) -> sqlx::Result<u64> {
        let mut changed = 0;
        for seqs in seqs.chunks(BATCH) {
            let mut transaction = D::begin(self.writers).await?;
            changed += change::<D>(&mut transaction, consumer, seqs, &clauses).await?;
            transaction.commit().await?;
        }
        Ok(changed)
    }
}

fn positions(events: &[StoredEvent], wanted: impl Fn(&StoredEvent) -> bool) -> Vec<i64> {
    events.iter().filter(|event| wanted(event)).map(|event| event.position() as i64).collect()
}

/// Updates rows and mends their lines. `clauses` gives what to set, and what must still be true.
pub(super) async fn change<D: Dialect>(
    connection: &mut D::Connection,
    consumer: &str,
    seqs: &[i64],
    clauses: impl Fn(&mut Sql<D>) -> (String, String),
) -> sqlx::Result<u64> {
    let input = || Input::of(seqs).column("i_seq", |seq| *seq).sql::<D>();
    let chosen = format!("hookwell_events {}", D::by(None));
    let among = D::among("SELECT i_seq FROM input");

    let statement =
        format!("SELECT order_key FROM {chosen} WHERE seq {among} AND order_key IS NOT NULL");
    let keys =
        input().fetch(connection, statement).await?.into_iter().filter_map(|mut row| row.int());
    let lines = Lines::lock::<D>(connection, keys.collect()).await?;

    let mut sql = input();
    let ((set, only), consumer) = (clauses(&mut sql), sql.bind(consumer));
    let statement = format!(
        "UPDATE {chosen} SET {set} WHERE seq {among} AND consumer = {consumer} AND {only} RETURNING seq"
    );
    let changed = sql.fetch(connection, statement).await?.len();
    lines.reorder::<D>(connection).await?;
    Ok(changed as u64)
}
