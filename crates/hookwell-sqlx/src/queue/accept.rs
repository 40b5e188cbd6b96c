//! Storing events.

use std::collections::HashSet;

use hookwell_receiver::store::{Key, NewEvent};

use super::line::{Lines, order_key};
use crate::{
    batch::Batched,
    dialect::Dialect,
    sql::{BATCH, Input, Sql, distinct},
};

/// One caller's events. Its output is how many were new.
pub(crate) struct Accept(pub(crate) Vec<NewEvent>);

struct Arrival<'a> {
    new: &'a NewEvent,
    /// Its place in the batch, which sorting would lose.
    place: i64,
    order_key: Option<i64>,
}

impl Batched for Accept {
    type Output = u64;

    fn weight(&self) -> usize {
        self.0.iter().map(|new| new.event().body().len() + 512).sum()
    }

    async fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> sqlx::Result<Vec<u64>> {
        let arrivals = arrivals(items);
        let lines = Lines::lock::<D>(connection, order_keys(&arrivals)).await?;
        let last_place = items.iter().map(|item| item.0.len() as i64).sum();
        // Arrival times come from one reading of the clock, even over several statements.
        let clock = if arrivals.len() > BATCH { read_clock::<D>(connection).await? } else { None };
        let mut stored = HashSet::new();
        for arrivals in arrivals.chunks(BATCH) {
            stored.extend(insert::<D>(connection, arrivals, last_place, clock).await?);
        }
        lines.reorder::<D>(connection).await?;
        let count =
            |item: &Self| item.0.iter().filter(|new| stored.remove(new.key())).count() as u64;
        Ok(items.iter().map(count).collect())
    }
}

fn arrivals(items: &[Accept]) -> Vec<Arrival<'_>> {
    let all = items.iter().flat_map(|item| &item.0).zip(0..);
    let all = all.map(|(new, place)| Arrival {
        new,
        place,
        order_key: new.ordering_key().map(order_key),
    });
    distinct(all, |arrival| arrival.new.key())
}

fn order_keys(arrivals: &[Arrival<'_>]) -> Vec<i64> {
    arrivals.iter().filter_map(|arrival| arrival.order_key).collect()
}

async fn read_clock<D: Dialect>(connection: &mut D::Connection) -> sqlx::Result<Option<i64>> {
    let mut sql = Sql::<D>::new();
    let statement = format!("SELECT {}", sql.now());
    Ok(sql.fetch(connection, statement).await?.pop().and_then(|mut row| row.int()))
}

/// Each event's place is added to its times as microseconds, which keeps the batch's order.
async fn insert<D: Dialect>(
    connection: &mut D::Connection,
    arrivals: &[Arrival<'_>],
    last_place: i64,
    clock: Option<i64>,
) -> sqlx::Result<Vec<Key>> {
    let mut sql = Input::of(arrivals)
        .keys(|it| it.new.key())
        .column("i_place", |it| it.place)
        .column("i_delay", |it| it.new.delay())
        .column("i_order_key", |it| it.order_key)
        .column("i_created_at", |it| it.new.event().created_at())
        .column("i_type", |it| it.new.event().event_type().unwrap_or_default())
        .column("i_is_test", |it| it.new.event().is_test())
        .column("i_key_label", |it| it.new.event().key_label())
        .column("i_headers", |it| it.new.event().header_lines())
        .column("i_body", |it| it.new.event().body())
        .sql::<D>();
    let now = match clock {
        Some(clock) => sql.bind(clock),
        None => sql.now(),
    };
    let last_place = sql.bind(last_place);
    // An inline handler that still holds the id keeps its lease, and stays outside the order.
    let held = "hookwell_events.token IS NOT NULL";
    let statement = format!(
        "INSERT INTO hookwell_events (
             id, source, consumer, state, received_at, due_at, order_key, order_at, created_at,
             event_type, is_test, key_label, headers, body)
         SELECT i_id, i_source, i_consumer,
             CASE WHEN i_order_key IS NULL THEN 'pending' ELSE 'blocked' END,
             {now} + i_place, {now} + i_place - {last_place} + i_delay,
             i_order_key, coalesce(i_created_at, {now} + i_place), i_created_at,
             i_type, i_is_test, i_key_label, i_headers, i_body
         FROM input WHERE true
         ON CONFLICT (id, source, consumer) DO UPDATE SET
             state = CASE WHEN {held} THEN 'pending' ELSE excluded.state END,
             due_at = CASE WHEN {held} THEN hookwell_events.due_at ELSE excluded.due_at END,
             set_aside = CASE WHEN {held} THEN 1 ELSE 0 END,
             attempts = 0, started_at = NULL, received_at = excluded.received_at,
             order_key = excluded.order_key, order_at = excluded.order_at,
             created_at = excluded.created_at, event_type = excluded.event_type,
             is_test = excluded.is_test, key_label = excluded.key_label,
             headers = excluded.headers, body = excluded.body
         WHERE hookwell_events.state = 'claimed'
             OR (hookwell_events.state = 'seen' AND hookwell_events.due_at <= {now})
         RETURNING consumer, source, id"
    );
    Ok(sql.fetch(connection, statement).await?.into_iter().map(|mut row| row.key()).collect())
}
