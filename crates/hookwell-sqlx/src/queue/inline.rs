//! Inline mode's claims, and the bindings of signatures.

use std::collections::{HashMap, HashSet};

use hookwell_receiver::store::{Bind, Binding, Claim, Key, Lease};

use crate::{
    batch::Batched,
    dialect::Dialect,
    sql::{Input, SAME_KEY, distinct},
};

pub(crate) struct ClaimKey(pub(crate) Lease);

impl Batched for ClaimKey {
    type Output = Claim;

    // A claim that nobody uses would keep the sender's retry out for a whole lease.
    const NEEDS_CALLER: bool = true;

    async fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> sqlx::Result<Vec<Claim>> {
        let mut leases = distinct(items.iter().map(|ClaimKey(lease)| lease), |lease| lease.key());
        let mut sql = Input::of(&leases)
            .keys(|lease| lease.key())
            .column("i_token", |lease| lease.token())
            .column("i_duration", |lease| lease.duration())
            .sql::<D>();
        let now = sql.now();
        let statement = format!(
            "INSERT INTO hookwell_events (id, source, consumer, state, token, received_at, due_at, attempts)
             SELECT i_id, i_source, i_consumer, 'claimed', i_token, {now}, {now} + i_duration, 1
             FROM input WHERE true
             ON CONFLICT (id, source, consumer) DO UPDATE SET
                 state = 'claimed', token = excluded.token, due_at = excluded.due_at,
                 received_at = excluded.received_at
             WHERE hookwell_events.state IN ('claimed', 'seen') AND (
                 hookwell_events.due_at <= {now} OR hookwell_events.token = excluded.token
                 OR (hookwell_events.state = 'claimed' AND hookwell_events.token IS NULL))
             RETURNING consumer, source, id, token"
        );
        let rows = sql.fetch(connection, statement).await?;
        let won: HashMap<_, _> = rows.into_iter().map(|mut row| (row.key(), row.blob())).collect();
        leases.retain(|lease| !won.contains_key(lease.key()));
        let done = done::<D>(connection, &leases).await?;

        let claims = items.iter().map(|ClaimKey(lease)| match won.get(lease.key()) {
            Some(Some(token)) if token == lease.token().as_bytes() => Claim::Yours,
            _ if done.contains(lease.key()) => Claim::Done,
            _ => Claim::InFlight,
        });
        Ok(claims.collect())
    }
}

/// An event that an inbox has stored has been acknowledged, so it counts as done unless it runs.
async fn done<D: Dialect>(
    connection: &mut D::Connection,
    lost: &[&Lease],
) -> sqlx::Result<HashSet<Key>> {
    if lost.is_empty() {
        return Ok(HashSet::new());
    }
    let mut sql = Input::of(lost).keys(|lease| lease.key()).sql::<D>();
    let statement = format!(
        "SELECT consumer, source, id FROM input CROSS JOIN hookwell_events
         WHERE {SAME_KEY} AND state <> 'claimed' AND (token IS NULL OR due_at <= {})",
        sql.now()
    );
    Ok(sql.fetch(connection, statement).await?.into_iter().map(|mut row| row.key()).collect())
}

impl Batched for Binding {
    type Output = Bind;

    async fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> sqlx::Result<Vec<Bind>> {
        let firsts = distinct(items, |binding| binding.signature());
        let mut sql = Input::of(&firsts)
            .keys(|binding| binding.signature())
            .column("i_event_id", |binding| binding.event_id())
            .column("i_duration", |binding| binding.duration())
            .sql::<D>();
        let now = sql.now();
        let live = format!("hookwell_bindings.expires_at > {now}");
        let statement = format!(
            "INSERT INTO hookwell_bindings (id, source, consumer, event_id, expires_at)
             SELECT i_id, i_source, i_consumer, i_event_id, {now} + i_duration FROM input WHERE true
             ON CONFLICT (id, source, consumer) DO UPDATE SET
                 event_id = CASE WHEN {live} THEN hookwell_bindings.event_id ELSE excluded.event_id END,
                 expires_at = CASE WHEN {live} THEN hookwell_bindings.expires_at ELSE excluded.expires_at END
             RETURNING consumer, source, id, event_id"
        );
        let rows = sql.fetch(connection, statement).await?;
        let bound: HashMap<_, _> =
            rows.into_iter().map(|mut row| (row.key(), row.string())).collect();
        let binds = items.iter().map(|binding| match bound.get(binding.signature()) {
            Some(id) if id == binding.event_id() => Bind::Bound,
            _ => Bind::Replayed,
        });
        Ok(binds.collect())
    }
}
