//! Postgres. Nothing here outlives a transaction, so a pooler may swap sessions between them.

mod pool;
mod session;

use std::{sync::Arc, time::Duration};

use hookwell_receiver::store::{StoreError, async_trait};
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use self::{pool::Connections, session::PostgresSession};
use super::{SqlStore, Transaction, error::classify};
use crate::{
    OpenOptions, Store,
    store::db::{self, Driver, Session, Traits},
};

/// A store in Postgres, for any number of replicas.
///
/// It recovers from a failover, with your own pool too: it closes connections that refuse a write,
/// and pings the idle ones once a call has had no answer for a second. A transactional handler
/// whose own connection goes silent ends at its timeout. sqlx pings each connection that returns to
/// its pool with no time limit, so one that goes silent during that very ping keeps its place until
/// the system closes it.
///
/// ```no_run
/// # use hookwell_inbox::sql as hookwell;
/// # async fn example(pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
/// use hookwell::PostgresStore;
///
/// let own_pool = PostgresStore::open("postgres://app@localhost/app").await?;
/// let shared_pool = PostgresStore::from_pool(pool).await?;
/// # Ok(()) }
/// ```
pub type PostgresStore = SqlStore<Postgres>;

/// What a [transactional handler](SqlStore::in_transaction) on Postgres is lent.
pub type PostgresTransaction = Transaction<Postgres>;

/// Older releases sort a whole range of events to give one page of a listing.
const OLDEST_MAJOR_VERSION: i32 = 13;

impl PostgresStore {
    /// The SQL that makes hookwell's tables, a step for each format, to run among your own
    /// migrations. Later releases only add steps.
    pub const MIGRATIONS: &[&str] = &[
        include_str!("../../../schema/postgres-1.sql"),
        include_str!("../../../schema/postgres-2.sql"),
        concat!(
            include_str!("../../../schema/postgres-3.sql"),
            include_str!("../../../schema/postgres-3-functions.sql"),
        ),
    ];

    /// Connects with a pool of 10, and creates or migrates hookwell's tables.
    ///
    /// # Errors
    ///
    /// If the database can't be reached or migrated, has a format that is too new, or is older than
    /// Postgres 13.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        Self::open_with(url, OpenOptions::new()).await
    }

    /// Like [`open`](Self::open), but never creates or migrates anything.
    ///
    /// # Errors
    ///
    /// Also if the tables are absent, or need migrating.
    pub async fn open_existing(url: &str) -> Result<Self, StoreError> {
        Self::open_with(url, OpenOptions::new().with_migration(false)).await
    }

    /// Like [`open`](Self::open), with options.
    ///
    /// # Errors
    ///
    /// As `open`.
    pub async fn open_with(url: &str, options: OpenOptions) -> Result<Self, StoreError> {
        let (url, options) = options.read_url(url);
        Self::from_pool_with(connect(&url, options.pool_size.unwrap_or(10)).await?, options).await
    }

    /// Uses the application's pool, and creates or migrates hookwell's tables. Transactional
    /// handlers get half its connections at most, so that accepting and renewing never starve.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if the pool has only one connection.
    pub async fn from_pool(pool: PgPool) -> Result<Self, StoreError> {
        Self::from_pool_with(pool, OpenOptions::new()).await
    }

    /// Like [`from_pool`](Self::from_pool), with options.
    ///
    /// # Errors
    ///
    /// As `from_pool`.
    pub async fn from_pool_with(pool: PgPool, options: OpenOptions) -> Result<Self, StoreError> {
        let handlers = pool.options().get_max_connections() as usize / 2;
        if handlers == 0 {
            return Err(StoreError::permanent("the pool needs at least 2 connections"));
        }
        let driver: Arc<dyn Driver> = Arc::new(Connections::new(pool.clone()));
        if !options.insists {
            check_version(&*driver).await?;
        }
        let store = Store::new(driver, handlers, &options).await?;
        let transaction_timeout = Duration::from_secs(30);
        Ok(Self { store, pool, access: PostgresSession::ACCESS, transaction_timeout })
    }
}

async fn check_version(driver: &(dyn Driver + 'static)) -> Result<(), StoreError> {
    let query = "SELECT current_setting('server_version_num')::bigint / 10000 AS value";
    let query = db::Statement::from(query).planned(db::Plan::Bare);
    match driver.query::<i64>(query, &[]).await?[..] {
        [major] if major < OLDEST_MAJOR_VERSION.into() => Err(StoreError::permanent(format!(
            "this is Postgres {major}, and hookwell needs {OLDEST_MAJOR_VERSION} or later; {}",
            OpenOptions::HOW_TO_INSIST
        ))),
        _ => Ok(()),
    }
}

async fn connect(url: &str, size: u32) -> Result<PgPool, StoreError> {
    let options: PgConnectOptions = url.parse().map_err(classify)?;
    // A pool would retry in silence, and then report only that it timed out.
    let first = tokio::time::timeout(Duration::from_secs(5), options.connect()).await;
    let first = first.map_err(|_| StoreError::transient("the database gave no answer in 5 s"))?;
    first.map_err(classify)?.close().await.map_err(classify)?;
    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(Duration::from_secs(4));
    // sqlx tests a connection as it comes back, so one that has only just done so is good.
    let pool = pool.test_before_acquire(false).before_acquire(|connection, state| {
        Box::pin(async move {
            Ok(state.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok())
        })
    });
    Ok(pool.connect_lazy_with(options))
}

#[async_trait]
impl Driver for Connections {
    fn traits(&self) -> &'static Traits {
        &Traits {
            name: "Postgres",
            is_server: true,
            may_hold: |column, pattern| {
                format!(
                    "lower(encode({column}, 'escape') COLLATE \"C\") LIKE {pattern}
                     OR position('%'::bytea IN {column}) > 0 OR position('u00'::bytea IN {column}) > 0
                     OR position('&#'::bytea IN {column}) > 0"
                )
            },
            migrations: PostgresStore::MIGRATIONS,
        }
    }

    async fn read(&self) -> db::Result<Session> {
        Ok(Box::new(PostgresSession::open(self, false).await?))
    }

    async fn write(&self) -> db::Result<Session> {
        Ok(Box::new(PostgresSession::open(self, true).await?))
    }

    async fn lend(&self, idle: Duration, statement: Duration) -> db::Result<Session> {
        let mut session = PostgresSession::open(self, true).await?;
        session.begin_for_handler(idle, statement).await?;
        Ok(Box::new(session))
    }

    /// Postgres recycles its log by itself, and no copy of its files works without it.
    async fn empty_log(&self) -> db::Result<()> {
        Ok(())
    }
}
