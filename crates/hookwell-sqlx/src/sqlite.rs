//! SQLite. One connection writes, in WAL mode, and syncs every commit.

use std::{
    path::Path,
    time::{Duration, Instant, SystemTime},
};

use hookwell_receiver::store::StoreError;
use sqlx::{
    AssertSqlSafe, Row as _, Sqlite, SqliteConnection, SqlitePool, TypeInfo, ValueRef,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow, SqliteSynchronous},
};

use crate::{
    SqlStore, Transaction,
    dialect::{Dialect, Params},
    error::classify,
    migrate,
    value::{Row, Value},
};

/// A store in one SQLite file, for any number of processes on one host.
///
/// ```
/// # use hookwell_sqlx as hookwell;
/// # tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
/// let store = hookwell::SqliteStore::open("sqlite::memory:").await?;
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub type SqliteStore = SqlStore<Sqlite>;

/// What a [transactional handler](SqlStore::transactional) on SQLite is lent.
pub type SqliteTransaction = Transaction<Sqlite>;

impl SqliteStore {
    /// Opens a path or a `sqlite:` URL, and creates or migrates the file and hookwell's tables.
    ///
    /// # Errors
    ///
    /// If the file can't be opened, or has a format that is too new.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::from_pool(connect(path.as_ref(), true).await?).await
    }

    /// Like [`open`](Self::open), but never creates or migrates anything.
    ///
    /// # Errors
    ///
    /// Also if the file or the tables are absent, or older.
    pub async fn open_existing(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let pool = connect(path.as_ref(), false).await?;
        migrate::require::<Sqlite>(&mut *pool.acquire().await.map_err(classify)?).await?;
        Ok(Self::on(writer(&pool), pool))
    }

    /// Reads through the application's pool, and writes through one more connection like it that
    /// syncs every commit. It puts the file in WAL mode, and creates or migrates hookwell's tables.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if the pool's `after_connect` turns syncing down.
    pub async fn from_pool(pool: SqlitePool) -> Result<Self, StoreError> {
        let missing =
            migrate::missing::<Sqlite>(&mut *pool.acquire().await.map_err(classify)?).await?;
        let writer = writer(&pool);
        let set_up = async || {
            let mode: String =
                sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(&writer).await?;
            let sync: i64 = sqlx::query_scalar("PRAGMA synchronous").fetch_one(&writer).await?;
            Ok((mode, sync))
        };
        let (mode, sync) = while_busy(set_up).await.map_err(classify)?;
        if sync < 2 {
            return Err(StoreError::permanent(
                "the pool's `after_connect` sets `synchronous` below FULL",
            ));
        }
        if !missing.is_empty() {
            migrate::run(&writer).await?;
        }
        // In memory there is no WAL, so a second connection would only meet locks.
        Ok(Self::on(writer.clone(), if mode == "memory" { writer } else { pool }))
    }

    fn on(writer: SqlitePool, readers: SqlitePool) -> Self {
        Self::new(writer, readers, 1, Duration::from_secs(2))
    }
}

async fn connect(path: &Path, create: bool) -> Result<SqlitePool, StoreError> {
    let path = path.to_str().ok_or_else(|| StoreError::permanent("the path is not UTF-8"))?.trim();
    let options = match path.starts_with("sqlite:") || path == ":memory:" {
        true => path.parse().map_err(classify)?,
        false if path.contains("://") || path.is_empty() => {
            return Err(StoreError::permanent(
                "SQLite needs a path, or a URL like sqlite://webhooks.db",
            ));
        }
        false => SqliteConnectOptions::new().filename(path),
    };
    let pool = SqlitePoolOptions::new().max_connections(4);
    pool.connect_with(options.create_if_missing(create)).await.map_err(classify)
}

/// A pool of one is a fair queue for the write lock, and keeps its page cache warm.
fn writer(pool: &SqlitePool) -> SqlitePool {
    let options = SqliteConnectOptions::clone(&pool.connect_options())
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(Duration::from_millis(3))
        .pragma("cache_size", "-32768")
        .pragma("wal_autocheckpoint", "4096")
        // Or a purged body would stay readable in the file's free pages.
        .pragma("secure_delete", "ON");
    (pool.options().clone().min_connections(0).max_connections(1))
        .acquire_timeout(Duration::from_secs(30))
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .connect_lazy_with(options)
}

/// Waits for another process's lock. SQLite's own waiting backs off to 100 ms between tries, which
/// lets a busy process starve the rest, and it doesn't wait at all to change the journal mode.
async fn while_busy<T, F: Future<Output = sqlx::Result<T>>>(
    call: impl Fn() -> F,
) -> sqlx::Result<T> {
    const BUSY: u32 = 5;

    let started = Instant::now();
    loop {
        let result = call().await;
        let code =
            result.as_ref().err().and_then(|error| error.as_database_error()?.code()?.parse().ok());
        if code.is_none_or(|code: u32| code & 0xFF != BUSY) || started.elapsed().as_secs() >= 30 {
            return result;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Rows are padded to a power of two, so that a few prepared statements serve every batch.
fn padded(columns: &[(&'static str, Vec<Value>)]) -> (usize, usize) {
    let rows = columns.first().map_or(0, |(_, values)| values.len());
    (rows, rows.next_power_of_two())
}

impl Dialect for Sqlite {
    const MIGRATIONS: &[&str] = &[include_str!("../schema/sqlite-1.sql")];
    const HAS_SCHEMA: &str = "SELECT 1 FROM sqlite_master WHERE name = 'hookwell_schema'";
    const SKIP_LOCKED: &str = "";
    const WRITERS: usize = 1;
    // Some errors roll back the whole transaction, and a handler might ignore one.
    const AFTER_HANDLER: &str = "RELEASE hookwell_handler";
    const HANDLER_EXCLUDES: bool = true;

    fn input(columns: &[(&'static str, Vec<Value>)]) -> (String, usize) {
        let (_, rows) = padded(columns);
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let values = vec![row.as_str(); rows].join(",");
        // A sum, for the reason that `Sql::limit` gives.
        (format!("SELECT * FROM (VALUES {values}) LIMIT ? + 0"), rows * columns.len() + 1)
    }

    /// SQLite's own clock is this host's too, but counts only milliseconds.
    fn now(bind: impl FnOnce(Value) -> String) -> String {
        bind(Some(SystemTime::now()).into())
    }

    fn among(subquery: &str) -> String {
        format!("IN ({subquery})")
    }

    fn by(index: Option<&str>) -> String {
        index.map_or("NOT INDEXED".into(), |index| format!("INDEXED BY hookwell_events_{index}"))
    }

    async fn begin(pool: &SqlitePool) -> sqlx::Result<sqlx::Transaction<'static, Self>> {
        while_busy(|| pool.begin_with("BEGIN IMMEDIATE")).await
    }

    async fn begin_for_handler(
        pool: &SqlitePool,
        _: Duration,
    ) -> sqlx::Result<sqlx::Transaction<'static, Self>> {
        while_busy(|| pool.begin_with("BEGIN IMMEDIATE; SAVEPOINT hookwell_handler")).await
    }

    /// The only writer holds every lock already.
    async fn lock(_: &mut SqliteConnection, _: &[i32]) -> sqlx::Result<()> {
        Ok(())
    }

    async fn fetch(
        connection: &mut SqliteConnection,
        sql: String,
        params: Params,
    ) -> sqlx::Result<Vec<Row>> {
        let (rows, padded_rows) = padded(&params.input);
        let limit = (!params.input.is_empty()).then_some(Value::Int(Some(rows as i64)));
        let cells = (0..padded_rows).flat_map(|row| {
            params.input.iter().map(move |(_, column)| column.get(row).unwrap_or(&Value::Int(None)))
        });
        let values = cells.chain(&limit).chain(&params.scalars);
        let query = values.fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
            Value::Int(int) => query.bind(int),
            Value::Text(text) => query.bind(text.as_deref()),
            Value::Blob(blob) => query.bind(blob.as_deref()),
        });
        query.try_map(read).fetch_all(connection).await
    }

    async fn script(connection: &mut SqliteConnection, sql: &'static str) -> sqlx::Result<()> {
        sqlx::Executor::execute(connection, sql).await.map(drop)
    }
}

fn read(row: SqliteRow) -> sqlx::Result<Row> {
    let values = (0..row.len()).map(|index| {
        Ok(match row.try_get_raw(index)?.type_info().name() {
            "TEXT" => Value::Text(row.try_get_unchecked(index)?),
            "BLOB" => {
                Value::Blob(row.try_get_unchecked::<Option<Vec<u8>>, _>(index)?.map(Into::into))
            }
            _ => Value::Int(row.try_get_unchecked(index)?),
        })
    });
    Ok(Row(values.collect::<sqlx::Result<Vec<_>>>()?.into_iter()))
}
