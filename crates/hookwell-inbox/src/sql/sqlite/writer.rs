//! The one connection that writes.

use std::{sync::Arc, time::Duration};

use hookwell_receiver::store::StoreError;
use sqlx::{
    Sqlite, SqlitePool,
    pool::PoolConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::timeout,
};

use crate::{
    sql::error::classify,
    store::db::{BATCH, Result},
};

const PATIENCE: Duration = Duration::from_secs(30);

/// A fair queue for the write lock, with a page cache that stays warm.
pub(super) struct Writer {
    pub(super) pool: SqlitePool,
    /// The connection between two sessions. The pool would first ping its thread, which takes as
    /// long as a small write. `None` if others use the pool too.
    kept: Option<Arc<Mutex<Kept>>>,
}

#[derive(Default)]
pub(super) struct Kept(pub(super) Option<PoolConnection<Sqlite>>);

/// The right to write, and where to leave the connection afterwards.
pub(super) type Turn = Option<OwnedMutexGuard<Kept>>;

impl Writer {
    /// Connects as `readers` does, but syncs every commit.
    pub(super) fn like(readers: &SqlitePool) -> Self {
        let options = SqliteConnectOptions::clone(&readers.connect_options())
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_millis(3))
            // So that a batch's rows never wait for their reader while they hold the write lock.
            .row_buffer_size(2 * BATCH)
            // A commit can go through the whole cache, and the system caches the file anyway.
            .pragma("cache_size", "-4096")
            .pragma("wal_autocheckpoint", "4096")
            // Or each temporary table of a statement would allocate a page cache of its own.
            .pragma("temp_store", "MEMORY")
            // Or a purged body would stay readable in the file's free pages.
            .pragma("secure_delete", "ON");
        let pool = (readers.options().clone().min_connections(0).max_connections(1))
            .acquire_timeout(PATIENCE)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect_lazy_with(options);
        Self { pool, kept: None }
    }

    /// From now on the connection stays out of the pool.
    pub(super) fn keep_connection(&mut self) {
        self.kept = Some(Arc::default());
    }

    pub(super) async fn acquire(&self) -> Result<(PoolConnection<Sqlite>, Turn)> {
        let mut turn = None;
        if let Some(kept) = &self.kept {
            let kept = timeout(PATIENCE, kept.clone().lock_owned()).await;
            turn = Some(kept.map_err(|_| StoreError::transient("timed out waiting to write"))?);
        }
        match turn.as_mut().and_then(|kept| kept.0.take()) {
            Some(connection) => Ok((connection, turn)),
            None => Ok((self.pool.acquire().await.map_err(classify)?, turn)),
        }
    }
}

/// Giving the connection back to the pool would need a runtime, which may be gone.
impl Drop for Kept {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}
