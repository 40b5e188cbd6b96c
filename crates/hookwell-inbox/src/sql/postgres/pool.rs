//! Taking connections from sqlx's pool and giving them back, without waiting on a silent one.
//!
//! The pool pings each connection that comes back, and would wait for a silent one without limit.
//! So a connection is kept for a moment, which spares a busy store those pings, and then goes back
//! only if it has answered a ping of ours.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx::{Connection, PgPool, Postgres, pool::PoolConnection};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::store::db::runtime;

/// After this long with no answer from a server, its connections are suspected of being silent.
pub(super) const SILENCE: Duration = Duration::from_secs(1);
/// How long an unused connection is kept out of the pool.
const LINGER: Duration = Duration::from_millis(20);
/// How long a busy one is, so that the pool can still retire it for its age.
const LONGEST_LOAN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Connections {
    pool: PgPool,
    spares: Arc<Mutex<Spares>>,
    has_strict_isolation: Arc<AtomicBool>,
}

#[derive(Default)]
struct Spares {
    /// The one that was used last comes last.
    kept: Vec<Spare>,
    has_keeper: bool,
}

struct Spare {
    connection: PoolConnection<Postgres>,
    lent_at: Instant,
    used_at: Instant,
}

impl Connections {
    pub(super) fn new(pool: PgPool) -> Self {
        Self { pool, spares: Arc::default(), has_strict_isolation: Arc::default() }
    }

    /// Notes that the default isolation level is above READ COMMITTED, which only `BEGIN` can lower.
    pub(super) fn note_strict_isolation(&self) {
        self.has_strict_isolation.store(true, Ordering::Relaxed);
    }

    pub(super) fn need_transactions(&self) -> bool {
        self.has_strict_isolation.load(Ordering::Relaxed)
    }

    /// A connection, and when it left the pool.
    pub(super) async fn acquire(&self) -> sqlx::Result<(PoolConnection<Postgres>, Instant)> {
        if let Some(spare) = self.spares.lock().kept.pop() {
            return Ok((spare.connection, spare.lent_at));
        }
        let this = self.clone();
        // The pool tests an idle connection before it lends it, and would wait for a silent one.
        let acquire = async move {
            let another = async {
                sleep(SILENCE).await;
                this.test_idle();
                this.pool.acquire().await
            };
            tokio::select! { biased; first = this.pool.acquire() => first, second = another => second }
        };
        let connection = if runtime::is_multi_threaded() {
            Box::pin(acquire).await?
        } else {
            AbortOnDropHandle::new(runtime::spawn(acquire))
                .await
                .map_err(std::io::Error::from)??
        };
        Ok((connection, Instant::now()))
    }

    /// Takes back a connection that has just answered, and has no transaction.
    pub(super) fn release(&self, connection: PoolConnection<Postgres>, lent_at: Instant) {
        let limit = self.pool.options().get_max_connections();
        let others_may_wait = self.pool.num_idle() == 0 && self.pool.size() >= limit;
        if others_may_wait || lent_at.elapsed() > LONGEST_LOAN {
            return test_and_return(connection);
        }
        let mut spares = self.spares.lock();
        spares.kept.push(Spare { connection, lent_at, used_at: Instant::now() });
        let needs_keeper = !std::mem::replace(&mut spares.has_keeper, true);
        drop(spares);
        if needs_keeper {
            runtime::spawn(Keeper(Some(self.spares.clone())).run());
        }
    }

    /// Has each idle connection answer or be closed.
    pub(super) fn test_idle(&self) {
        self.take_idle().into_iter().for_each(test_and_return);
    }

    pub(super) fn close_idle(&self) {
        self.take_idle().into_iter().for_each(close);
    }

    fn take_idle(&self) -> Vec<PoolConnection<Postgres>> {
        let spares = std::mem::take(&mut self.spares.lock().kept);
        let pooled = std::iter::from_fn(|| self.pool.try_acquire());
        spares.into_iter().map(|spare| spare.connection).chain(pooled).collect()
    }
}

/// The duty to give spare connections back. If its runtime stops first, they are closed.
struct Keeper(Option<Arc<Mutex<Spares>>>);

impl Keeper {
    async fn run(mut self) {
        while let Some(spares) = &self.0 {
            sleep(LINGER).await;
            let mut spares = spares.lock();
            let is_unused = |spare: &mut Spare| spare.used_at.elapsed() >= LINGER;
            let unused: Vec<Spare> = spares.kept.extract_if(.., is_unused).collect();
            let is_done = spares.kept.is_empty();
            spares.has_keeper = !is_done;
            drop(spares);
            for spare in unused {
                test_and_return(spare.connection);
            }
            if is_done {
                self.0 = None;
            }
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some(spares) = &self.0 {
            let spares = std::mem::take(&mut *spares.lock());
            spares.kept.into_iter().for_each(|spare| close(spare.connection));
        }
    }
}

/// The ping also sends the rollback of a transaction that was dropped.
pub(super) fn test_and_return(mut connection: PoolConnection<Postgres>) {
    runtime::spawn(async move {
        if !matches!(timeout(SILENCE, connection.ping()).await, Ok(Ok(()))) {
            close(connection);
        }
    });
}

pub(super) fn close(connection: PoolConnection<Postgres>) {
    drop(connection.detach());
}
