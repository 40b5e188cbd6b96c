//! Ordering. Of the events that share a key, one is `pending` and the rest are `blocked`.
//!
//! Taking work therefore knows nothing of order, and never reads past a long line. A unique index
//! refuses a second `pending` event for a key.

use hookwell_receiver::store::Key;
use sha2::{Digest, Sha256};

use crate::{
    dialect::Dialect,
    sql::{BATCH, Input},
};

/// Sends an event to the queue, behind its line if it has one.
pub(super) const REJOIN: &str = "state = CASE WHEN order_key IS NULL THEN 'pending' ELSE 'blocked' END, \
    set_aside = 0, started_at = NULL, token = NULL";

const HEAD: &str = "order_key = i_key AND state = 'pending' AND set_aside = 0";

/// A digest is short and holds no personal data. Keys that collide merely share a line.
pub(super) fn order_key(key: &Key) -> i64 {
    let digest = Sha256::digest(key.joined());
    i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

/// Lines that this transaction has to itself.
#[must_use]
pub(super) struct Lines(Vec<i64>);

impl Lines {
    pub(super) async fn lock<D: Dialect>(
        connection: &mut D::Connection,
        mut keys: Vec<i64>,
    ) -> sqlx::Result<Self> {
        keys.sort_unstable();
        keys.dedup();
        // Postgres has room for only some thousands of locks.
        let locks =
            std::collections::BTreeSet::from_iter(keys.iter().map(|key| (key & 1023) as i32));
        if !locks.is_empty() {
            D::lock(connection, &Vec::from_iter(locks)).await?;
        }
        Ok(Self(keys))
    }

    /// Call this after events have joined: one may belong before a head that hasn't started.
    pub(super) async fn reorder<D: Dialect>(
        self,
        connection: &mut D::Connection,
    ) -> sqlx::Result<()> {
        let overtaken = D::among(&format!(
            "SELECT seq FROM input CROSS JOIN hookwell_events {by_head}
             WHERE {HEAD} AND started_at IS NULL AND (order_at, received_at) > (
                 SELECT b.order_at, b.received_at FROM hookwell_events b {by_line}
                 WHERE b.order_key = i_key AND b.state = 'blocked'
                 ORDER BY b.order_at, b.received_at LIMIT 1)
             {skip_locked}",
            by_head = D::by(Some("head")),
            by_line = D::by(Some("line")),
            skip_locked = D::SKIP_LOCKED,
        ));
        self.set_state::<D>(connection, "blocked", &overtaken).await?;
        self.advance::<D>(connection).await
    }

    /// Gives a head to each line that has none.
    pub(super) async fn advance<D: Dialect>(
        self,
        connection: &mut D::Connection,
    ) -> sqlx::Result<()> {
        let next = D::among(&format!(
            "SELECT (SELECT seq FROM hookwell_events {by_line}
                     WHERE order_key = i_key AND state = 'blocked'
                     ORDER BY order_at, received_at LIMIT 1)
             FROM input WHERE (SELECT seq FROM hookwell_events {by_head} WHERE {HEAD}) IS NULL",
            by_head = D::by(Some("head")),
            by_line = D::by(Some("line")),
        ));
        self.set_state::<D>(connection, "pending", &next).await
    }

    async fn set_state<D: Dialect>(
        &self,
        connection: &mut D::Connection,
        state: &str,
        among: &str,
    ) -> sqlx::Result<()> {
        for keys in self.0.chunks(BATCH) {
            let sql = Input::of(keys).column("i_key", |key| *key).sql::<D>();
            sql.fetch(
                connection,
                format!("UPDATE hookwell_events SET state = '{state}' WHERE seq {among}"),
            )
            .await?;
        }
        Ok(())
    }
}
