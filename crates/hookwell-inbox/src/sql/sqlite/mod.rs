//! SQLite. One connection writes, in WAL mode, and syncs every commit.

mod backup;
mod session;
mod writer;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use hookwell_receiver::store::{StoreError, async_trait};
use sqlx::{
    Sqlite, SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use self::{
    session::{SqliteSession, is_busy},
    writer::Writer,
};
use super::{SqlStore, Transaction, error::classify};
use crate::{
    OpenOptions, Store,
    store::{
        db::{self, Driver, Session, Traits},
        migrate,
    },
};

/// A store in one SQLite file, for any number of processes on one host.
///
/// ```
/// # use hookwell_inbox::sql as hookwell;
/// # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
/// let store = hookwell::SqliteStore::open("sqlite::memory:").await?;
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub type SqliteStore = SqlStore<Sqlite>;

/// What a [transactional handler](SqlStore::in_transaction) on SQLite is lent.
pub type SqliteTransaction = Transaction<Sqlite>;

impl SqliteStore {
    /// The SQL that makes hookwell's tables, a step for each format, to run among your own
    /// migrations. Later releases only add steps.
    pub const MIGRATIONS: &[&str] = &[
        include_str!("../../../schema/sqlite-1.sql"),
        include_str!("../../../schema/sqlite-2.sql"),
        include_str!("../../../schema/sqlite-3.sql"),
    ];

    /// Opens a path or a `sqlite:` URL, and creates or migrates the file and hookwell's tables.
    ///
    /// # Errors
    ///
    /// If the file can't be opened or migrated, or has a format that is too new. Also if the linked
    /// SQLite has the bug that can corrupt a file which several connections write.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_with(path, OpenOptions::new()).await
    }

    /// Like [`open`](Self::open), but never creates or migrates anything.
    ///
    /// # Errors
    ///
    /// Also if the file or the tables are absent, or need migrating.
    pub async fn open_existing(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_with(path, OpenOptions::new().with_migration(false)).await
    }

    /// Like [`open`](Self::open), with options.
    ///
    /// # Errors
    ///
    /// As `open`.
    pub async fn open_with(
        path: impl AsRef<Path>,
        options: OpenOptions,
    ) -> Result<Self, StoreError> {
        let (pool, options) = connect(path.as_ref(), options).await?;
        Self::from_pool_with(pool, options).await
    }

    /// Reads through the application's pool, and writes through one more connection like it that
    /// syncs every commit. It puts the file in WAL mode, and creates or migrates hookwell's tables.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if the pool's `after_connect` turns syncing down.
    pub async fn from_pool(pool: SqlitePool) -> Result<Self, StoreError> {
        Self::from_pool_with(pool, OpenOptions::new()).await
    }

    /// Like [`from_pool`](Self::from_pool), with options.
    ///
    /// # Errors
    ///
    /// As `from_pool`.
    pub async fn from_pool_with(
        pool: SqlitePool,
        options: OpenOptions,
    ) -> Result<Self, StoreError> {
        if !options.insists {
            let version =
                sqlx::query_scalar::<_, String>("SELECT sqlite_version()").fetch_one(&pool).await;
            check_version(&version.map_err(classify)?)?;
        }
        let mut pools = Pools { writer: Writer::like(&pool), readers: pool };
        // A file that is to be refused must be so before its journal mode is touched.
        migrate::check(&pools, &options).await?;
        // In memory there is no WAL, so a second connection would only meet locks.
        if pools.set_journal_mode().await? == "memory" {
            pools.readers = pools.writer.pool.clone();
        } else {
            pools.writer.keep_connection();
        }
        let pool = pools.readers.clone();
        let store = Store::new(Arc::new(pools), 1, &options).await?;
        let transaction_timeout = Duration::from_secs(2);
        Ok(Self { store, pool, access: SqliteSession::ACCESS, transaction_timeout })
    }
}

/// Refuses the versions with the fault that SQLite's WAL documentation calls the WAL-reset bug.
fn check_version(version: &str) -> Result<(), StoreError> {
    let numbers: Vec<u32> = version.split('.').filter_map(|part| part.parse().ok()).collect();
    let can_corrupt = match numbers[..] {
        [3, 44, patch, ..] => patch < 6,
        [3, 50, patch, ..] => patch < 7,
        [3, minor, patch, ..] => (minor, patch) < (51, 3),
        _ => false,
    };
    if can_corrupt {
        return Err(StoreError::permanent(format!(
            "SQLite {version} can corrupt its file when two connections write and checkpoint at \
             once; use 3.51.3 or later, or 3.50.7 or 3.44.6 in their series; {}",
            OpenOptions::HOW_TO_INSIST
        )));
    }
    Ok(())
}

async fn connect(
    path: &Path,
    options: OpenOptions,
) -> Result<(SqlitePool, OpenOptions), StoreError> {
    let path = path.to_str().ok_or_else(|| StoreError::permanent("the path is not UTF-8"))?;
    let (path, options) = options.read_url(path);
    let file = if path.starts_with("sqlite:") || path == ":memory:" {
        path.parse().map_err(classify)?
    } else if path.contains("://") || path.is_empty() {
        return Err(StoreError::permanent(
            "SQLite needs a path, or a URL like sqlite://webhooks.db",
        ));
    } else {
        SqliteConnectOptions::new().filename(path)
    };
    let pool = SqlitePoolOptions::new().max_connections(options.pool_size.unwrap_or(4));
    let pool = pool.connect_with(file.create_if_missing(options.migrates)).await;
    Ok((pool.map_err(classify)?, options))
}

struct Pools {
    writer: Writer,
    readers: SqlitePool,
}

impl Pools {
    /// Asks for WAL mode, and gives the mode that the database then has.
    async fn set_journal_mode(&self) -> db::Result<String> {
        let (writer, started) = (&self.writer.pool, Instant::now());
        let mode = loop {
            match sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(writer).await {
                Err(error) if is_busy(&error, started).await => {}
                mode => break mode.map_err(classify)?,
            }
        };
        let sync = sqlx::query_scalar::<_, i64>("PRAGMA synchronous").fetch_one(writer).await;
        if sync.map_err(classify)? < 2 {
            return Err(StoreError::permanent(
                "the pool's `after_connect` sets `synchronous` below FULL",
            ));
        }
        Ok(mode)
    }
}

#[async_trait]
impl Driver for Pools {
    fn traits(&self) -> &'static Traits {
        &Traits {
            name: "SQLite",
            is_server: false,
            // `LIKE` stops at a NUL, so bytes that have one must be read too.
            may_hold: |column, pattern| {
                format!(
                    "lower({column}) LIKE {pattern} OR CAST({column} AS text) GLOB '*%*'
                     OR CAST({column} AS text) GLOB '*u00*' OR CAST({column} AS text) GLOB '*&#*'
                     OR instr({column}, x'00') > 0"
                )
            },
            migrations: SqliteStore::MIGRATIONS,
        }
    }

    async fn read(&self) -> db::Result<Session> {
        Ok(Box::new(SqliteSession::reading(&self.readers).await?))
    }

    async fn write(&self) -> db::Result<Session> {
        Ok(Box::new(SqliteSession::writing(&self.writer).await?))
    }

    async fn lend(&self, _: Duration, _: Duration) -> db::Result<Session> {
        let mut session = SqliteSession::writing(&self.writer).await?;
        session.begin_for_handler().await?;
        Ok(Box::new(session))
    }

    async fn expect_large_sorts(&self, are_large: bool) -> db::Result<()> {
        let pragma =
            if are_large { "PRAGMA temp_store = FILE" } else { "PRAGMA temp_store = MEMORY" };
        SqliteSession::writing(&self.writer).await?.pragma(pragma).await.map(drop)
    }

    async fn empty_log(&self) -> db::Result<()> {
        const PATIENCE: Duration = Duration::from_secs(5);

        let started = Instant::now();
        loop {
            let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
            let blocked = SqliteSession::writing(&self.writer).await?.pragma(checkpoint).await?;
            if blocked == Some(0) {
                return Ok(());
            } else if started.elapsed() > PATIENCE {
                return Err(StoreError::transient("another connection keeps SQLite's log in use"));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn only_unmended_versions_are_refused() {
        for version in ["3.40.1", "3.44.5", "3.45.9", "3.50.6", "3.51.2"] {
            let error = check_version(version).unwrap_err().to_string();
            assert!(error.contains(version) && error.contains("insist=true"), "{error}");
        }
        for version in ["3.44.6", "3.50.7", "3.51.3", "3.54.1", "4.0.0"] {
            assert!(check_version(version).is_ok(), "{version}");
        }
    }
}
