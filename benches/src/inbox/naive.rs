//! What people write by hand: one statement and one commit for each step of each event.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use sqlx::AssertSqlSafe;

use super::scratch::{Scratch, on_pool};
use crate::fixture::random_id;

#[derive(Clone)]
pub struct Naive(Arc<Scratch>);

impl Naive {
    pub async fn new(scratch: &Arc<Scratch>) -> Result<Self> {
        Self::create_table(scratch).await?;
        Ok(Self(scratch.clone()))
    }

    pub async fn create_table(scratch: &Scratch) -> Result<()> {
        let key = if scratch.is_postgres() { "bigserial" } else { "integer" };
        let schema = format!(
            "CREATE TABLE naive (seq {key} PRIMARY KEY, id text NOT NULL UNIQUE, state text NOT NULL, body bytea);
             CREATE INDEX naive_waiting ON naive (seq) WHERE state = 'pending'"
        );
        scratch.execute(schema).await
    }

    pub async fn accept(self, body: Bytes) -> Result<()> {
        let sql =
            "INSERT INTO naive (id, state, body) VALUES ($1, 'pending', $2) ON CONFLICT DO NOTHING";
        let rows = on_pool!(&*self.0, pool => {
            sqlx::query(sql).bind(random_id()).bind(&*body).execute(pool).await?.rows_affected()
        });
        ensure!(rows == 1, "an event was not stored");
        Ok(())
    }

    /// Stores `count` events in one statement and one commit.
    pub async fn accept_together(scratch: &Scratch, count: usize, body: &Bytes) -> Result<()> {
        let row = |index| format!("(${}, 'pending', ${})", 2 * index + 1, 2 * index + 2);
        let rows = (0..count).map(row).collect::<Vec<_>>().join(", ");
        let sql =
            format!("INSERT INTO naive (id, state, body) VALUES {rows} ON CONFLICT DO NOTHING");
        let stored = on_pool!(scratch, pool => {
            let mut insert = sqlx::query(AssertSqlSafe(sql));
            for _ in 0..count {
                insert = insert.bind(random_id()).bind(&**body);
            }
            insert.execute(pool).await?.rows_affected()
        });
        ensure!(stored == count as u64, "an event was not stored");
        Ok(())
    }

    pub async fn take_and_complete(self, len: usize) -> Result<()> {
        let take = if self.0.is_postgres() {
            "UPDATE naive SET state = 'running' WHERE seq = (SELECT seq FROM naive
             WHERE state = 'pending' ORDER BY seq LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, body"
        } else {
            "UPDATE naive SET state = 'running' WHERE seq = (SELECT seq FROM naive
             WHERE state = 'pending' ORDER BY seq LIMIT 1) RETURNING id, body"
        };
        let (id, body): (String, Vec<u8>) =
            on_pool!(&*self.0, pool => sqlx::query_as(take).fetch_one(pool).await?);
        ensure!(body.len() == len, "a body was lost");
        self.complete(&id).await
    }

    pub async fn claim_and_complete(self) -> Result<()> {
        let (id, claim) = (
            random_id(),
            "INSERT INTO naive (id, state) VALUES ($1, 'running') ON CONFLICT DO NOTHING",
        );
        on_pool!(&*self.0, pool => sqlx::query(claim).bind(&id).execute(pool).await.map(drop)?);
        self.complete(&id).await
    }

    /// The ids of the events that wait, oldest first.
    pub async fn waiting(&self) -> Result<Vec<String>> {
        let sql = "SELECT id FROM naive WHERE state = 'pending' ORDER BY seq";
        Ok(on_pool!(&*self.0, pool => sqlx::query_scalar(sql).fetch_all(pool).await?))
    }

    pub async fn complete(&self, id: &str) -> Result<()> {
        let sql = "UPDATE naive SET state = 'done' WHERE id = $1";
        let rows = on_pool!(&*self.0, pool => sqlx::query(sql).bind(id).execute(pool).await?.rows_affected());
        ensure!(rows == 1, "an event was not completed");
        Ok(())
    }
}
