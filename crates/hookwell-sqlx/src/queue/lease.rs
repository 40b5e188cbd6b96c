//! Granting, renewing and ending leases. Every change is fenced by the token.

use std::collections::HashSet;

use hookwell_receiver::{
    inbox::{State, StoredEvent},
    store::{Fence, Lease, Settlement, Take},
};

use super::{BY_DUE, Queue, line::Lines, pause::IS_PAUSED, read};
use crate::{
    batch::Batched,
    dialect::Dialect,
    error::classify,
    sql::{BATCH, Input, SAME_KEY, Sql, lock_order},
};

impl<D: Dialect> Queue<'_, D> {
    pub(crate) async fn take(&self, take: &Take) -> sqlx::Result<Vec<StoredEvent>> {
        let rows = self.write(|| {
            let mut sql = Sql::<D>::new();
            let (now, consumer, limit) =
                (sql.now(), sql.bind(take.consumer()), sql.limit(take.limit().min(BATCH)));
            let (token, duration) = (sql.bind(take.token()), sql.bind(take.duration()));
            let due = D::among(&format!(
                "SELECT seq FROM hookwell_events {by_due}
                 WHERE state = 'pending' AND consumer = {consumer} AND due_at <= {now} AND {BY_DUE}
                 ORDER BY due_at {limit} {skip_locked}",
                by_due = D::by(Some("due")),
                skip_locked = D::SKIP_LOCKED,
            ));
            let statement = format!(
                "UPDATE hookwell_events SET token = {token}, due_at = {now} + {duration},
                     attempts = attempts + 1, started_at = coalesce(started_at, {now})
                 WHERE seq {due}
                 RETURNING CASE WHEN {IS_PAUSED} THEN 'pending' ELSE 'running' END, {columns}",
                columns = read::columns(&now, true),
            );
            (sql, statement)
        });
        let mut events = Vec::from_iter(rows.await?.into_iter().map(read::stored_event));
        events.sort_by_key(|stored| stored.event().received_at());

        if let Err(error) = self.put_away(take, &events).await {
            // The others are leased, and must not wait out their leases for this.
            tracing::warn!(error = %classify(error), "can't put paused events away");
        }
        Ok(events)
    }

    /// In a transaction of its own, since ordering keys must be locked before rows.
    async fn put_away(&self, take: &Take, events: &[StoredEvent]) -> sqlx::Result<()> {
        let paused = events.iter().filter(|it| it.state() == State::Pending);
        let paused = Vec::from_iter(paused.map(|it| {
            let settlement = Settlement::new(take.lease(it.event()), State::Pending);
            Settle { state: "paused", settlement: settlement.with_counts(false) }
        }));
        if !paused.is_empty() {
            let mut transaction = D::begin(self.writers).await?;
            Settle::apply::<D>(&mut transaction, &paused).await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}

pub(crate) struct Renew(pub(crate) Lease);

impl Batched for Renew {
    type Output = Fence;

    async fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> sqlx::Result<Vec<Fence>> {
        let mut leases = Vec::from_iter(items.iter().map(|Renew(lease)| lease));
        leases.sort_by_key(|lease| lock_order(lease.key()));
        let mut sql = Input::of(&leases)
            .keys(|lease| lease.key())
            .column("i_token", |lease| lease.token())
            .column("i_duration", |lease| lease.duration())
            .sql::<D>();
        let statement = format!(
            "UPDATE hookwell_events SET due_at = {} + i_duration
             FROM input WHERE {SAME_KEY} AND token = i_token
             RETURNING consumer, source, id, token",
            sql.now()
        );
        let rows = sql.fetch(connection, statement).await?;
        let held: HashSet<_> = rows.into_iter().map(|mut row| (row.key(), row.blob())).collect();
        let fences = items.iter().map(|Renew(lease)| {
            held.contains(&(lease.key().clone(), Some(lease.token().as_bytes().to_vec().into())))
        });
        Ok(fences.map(Fence::from).collect())
    }
}

/// A settlement, and the `state` that it writes.
pub(crate) struct Settle {
    state: &'static str,
    settlement: Settlement,
}

impl From<Settlement> for Settle {
    fn from(settlement: Settlement) -> Self {
        let state =
            if settlement.state() == State::Running { State::Pending } else { settlement.state() };
        Self { state: state.as_str(), settlement }
    }
}

impl Batched for Settle {
    type Output = Fence;

    async fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> sqlx::Result<Vec<Fence>> {
        let (mut holders, order_keys) = holders::<D>(connection, items).await?;
        let mut fences = vec![Fence::Lost; items.len()];
        if holders.is_empty() {
            return Ok(fences);
        }
        holders.sort_by_key(|(_, item)| lock_order(item.settlement.lease().key()));
        let lines = Lines::lock::<D>(connection, order_keys).await?;
        let mut sql = Input::of(&holders)
            .keys(|(_, it)| it.settlement.lease().key())
            .column("i_token", |(_, it)| it.settlement.lease().token())
            .column("i_retention", |(_, it)| it.settlement.lease().retention())
            .column("i_state", |(_, it)| it.state)
            .column("i_delay", |(_, it)| it.settlement.delay())
            .column("i_error", |(_, it)| it.settlement.error())
            .column("i_refund", |(_, it)| !it.settlement.counts())
            .column("i_set_aside", |(_, it)| it.settlement.sets_aside())
            .sql::<D>();
        let now = sql.now();
        // A pause may have ended since the take. Only those that are put away pay for that look.
        let resumed = match items.iter().any(|item| item.state == "paused") {
            true => format!("WHEN i_state = 'paused' AND NOT {IS_PAUSED} THEN 'pending'"),
            false => String::new(),
        };
        // An inline claim has no body to keep or to run. Released, its row stays until tidied.
        let statement = format!(
            "UPDATE hookwell_events SET
                 state = CASE {resumed} WHEN state <> 'claimed' THEN i_state
                              WHEN i_state = 'done' THEN 'seen' ELSE 'claimed' END,
                 due_at = {now} + CASE WHEN state = 'claimed' AND i_state = 'done'
                                       THEN i_retention ELSE i_delay END,
                 expires_at = {now} + i_retention, token = NULL, attempts = attempts - i_refund,
                 last_error = coalesce(i_error, last_error), set_aside = set_aside | i_set_aside
             FROM input WHERE {SAME_KEY} AND token = i_token
             RETURNING consumer, source, id"
        );
        let rows = sql.fetch(connection, statement).await?;
        let settled: HashSet<_> = rows.into_iter().map(|mut row| row.key()).collect();
        lines.advance::<D>(connection).await?;
        for (index, item) in holders {
            fences[index] = settled.contains(item.settlement.lease().key()).into();
        }
        Ok(fences)
    }
}

/// The items whose tokens hold at a first look, and their ordering keys.
///
/// That leaves one token for each key, so the update's keys tell which items it changed.
async fn holders<'a, D: Dialect>(
    connection: &mut D::Connection,
    items: &'a [Settle],
) -> sqlx::Result<(Vec<(usize, &'a Settle)>, Vec<i64>)> {
    let numbered = Vec::from_iter(items.iter().enumerate());
    let sql = Input::of(&numbered)
        .keys(|(_, it)| it.settlement.lease().key())
        .column("i_token", |(_, it)| it.settlement.lease().token())
        .column("i_index", |(index, _)| *index as i64)
        .sql::<D>();
    let statement = format!(
        "SELECT i_index, order_key FROM input CROSS JOIN hookwell_events
         WHERE {SAME_KEY} AND token = i_token"
    );
    let (mut holders, mut order_keys) = (Vec::new(), Vec::new());
    for mut row in sql.fetch(connection, statement).await? {
        holders.extend(numbered.get(row.count() as usize));
        order_keys.extend(row.int());
    }
    Ok((holders, order_keys))
}
