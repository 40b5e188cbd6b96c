//! Empty databases, each with the same durability for both sides.

use anyhow::Result;
use hookwell::{Inbox, PostgresStore, SqliteStore, inbox::Builder};
use sqlx::{
    AssertSqlSafe, Connection, Executor, PgConnection, PgPool, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tempfile::TempDir;

const MILLION: &str =
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)";
/// A time that no run reaches.
const NEVER: i64 = 9_000_000_000_000_000;

/// A file, or a schema of its own in the given Postgres database.
pub enum Scratch {
    Sqlite { path: String, pool: SqlitePool, _folder: TempDir },
    Postgres { url: String, pool: PgPool, schema: String },
}

/// Runs the same sqlx code on either pool.
macro_rules! on_pool {
    ($scratch:expr, $pool:ident => $body:expr) => {
        match $scratch {
            Scratch::Sqlite { pool: $pool, .. } => $body,
            Scratch::Postgres { pool: $pool, .. } => $body,
        }
    };
}
pub(super) use on_pool;

impl Scratch {
    pub async fn new(postgres: Option<&str>) -> Result<Self> {
        let Some(url) = postgres else {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("bench.db").display().to_string();
            let options = (SqliteConnectOptions::new().filename(&path).create_if_missing(true))
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Full);
            // One connection is hand-written code's best case: more only wait for the write lock.
            let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
            return Ok(Self::Sqlite { path, pool, _folder: folder });
        };
        let schema = format!("bench_{:x}", fastrand::u64(..));
        let create = AssertSqlSafe(format!("CREATE SCHEMA {schema}"));
        PgConnection::connect(url).await?.execute(create).await?;
        let joiner = if url.contains('?') { '&' } else { '?' };
        let url = format!("{url}{joiner}options=-csearch_path%3D{schema}");
        Ok(Self::Postgres { pool: PgPool::connect(&url).await?, url, schema })
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres { .. })
    }

    pub fn postgres_url(&self) -> Option<&str> {
        match self {
            Self::Sqlite { .. } => None,
            Self::Postgres { url, .. } => Some(url),
        }
    }

    /// An inbox with connections of its own.
    pub async fn inbox(&self) -> Result<Builder> {
        Ok(match self {
            Self::Sqlite { path, .. } => Inbox::builder(SqliteStore::open(path).await?),
            Self::Postgres { url, .. } => Inbox::builder(PostgresStore::open(url).await?),
        })
    }

    pub async fn execute(&self, sql: impl Into<String>) -> Result<()> {
        let sql = AssertSqlSafe(sql.into());
        Ok(on_pool!(self, pool => pool.execute(sql).await.map(drop))?)
    }

    /// Makes the tables of format 1, with a million finished events of `len` bytes.
    pub async fn fill_format_1(&self, len: usize) -> Result<()> {
        match self {
            Self::Sqlite { .. } => self.execute(SqliteStore::MIGRATIONS[0]).await?,
            Self::Postgres { .. } => self.execute(PostgresStore::MIGRATIONS[0]).await?,
        }
        let (id, body) = (self.random_id(), self.bytes(len));
        self.load(format!(
            "{MILLION}
             INSERT INTO hookwell_events (id, source, consumer, state, due_at, received_at, order_at, body)
             SELECT {id}, 'shop', 'default', 'done', {NEVER} + i, i, i, {body} FROM n"
        ))
        .await
    }

    /// Runs `work` while a reader keeps its view of the database, as a backup does.
    pub async fn beside_a_snapshot<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let begin = match self {
            Self::Sqlite { .. } => "BEGIN",
            Self::Postgres { .. } => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        };
        on_pool!(self, pool => {
            let mut reader = pool.begin_with(begin).await?;
            reader.execute("SELECT count(*) FROM hookwell_events").await?;
            let result = work.await;
            reader.rollback().await?;
            result
        })
    }

    /// Adds a million events with random ids and bodies of `len` bytes. `state` and `line` are SQL,
    /// in which `i` counts the events. None of them is due, and none expires.
    pub async fn add_a_million(&self, state: &str, line: &str, len: usize) -> Result<()> {
        // This makes the rows of the consumer and of its own handlers.
        self.inbox().await?.build().retention().await?;
        let (id, headers, body) = (self.random_id(), self.bytes(0), self.bytes(len));
        let added =
            "(SELECT seq, received_at AS i FROM hookwell_events WHERE received_at <= 1000000) AS e";
        self.load(format!(
            "{MILLION}
             INSERT INTO hookwell_events (id, source, consumer, kind, received_at, check_at, keep_until)
             SELECT {id}, 'shop', 'default', 'stored', i, {NEVER}, {NEVER} FROM n;
             INSERT INTO hookwell_bodies (event, headers, body) SELECT seq, {headers}, {body} FROM {added};
             INSERT INTO hookwell_copies (event, subscriber, received_at, due_at, order_at, line, state,
                 finished_at, token, lease_until, category)
             SELECT seq, (SELECT id FROM hookwell_subscribers WHERE name = '-'), i, {NEVER} + i, {NEVER} + i,
                 {line}, state, CASE WHEN state = 'handled' THEN i END,
                 CASE WHEN state = 'running' THEN {token} END, CASE WHEN state = 'running' THEN {NEVER} END,
                 CASE WHEN state = 'unhandled' THEN 0 END
             FROM (SELECT seq, i, {state} AS state FROM {added}) AS with_states",
            token = self.bytes(16),
        ))
        .await
    }

    /// SQL for the bytes of a text that is given as SQL.
    pub fn bytes_of(&self, text: &str) -> String {
        format!("CAST({text} AS {})", if self.is_postgres() { "bytea" } else { "blob" })
    }

    fn random_id(&self) -> &'static str {
        match self {
            Self::Sqlite { .. } => "'evt_' || hex(randomblob(11))",
            Self::Postgres { .. } => "'evt_' || left(md5(random()::text), 22)",
        }
    }

    fn bytes(&self, len: usize) -> String {
        match self {
            Self::Sqlite { .. } => format!("zeroblob({len})"),
            Self::Postgres { .. } => format!("repeat('x', {len})::bytea"),
        }
    }

    /// Runs statements that write many rows, and lets the database settle.
    pub async fn load(&self, statements: String) -> Result<()> {
        if self.is_postgres() {
            self.execute(statements).await?;
            return self.execute("VACUUM ANALYZE").await;
        }
        self.execute("PRAGMA cache_size = -200000").await?;
        self.execute(statements).await?;
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)").await
    }

    pub async fn remove(&self) -> Result<()> {
        match self {
            Self::Postgres { schema, .. } => {
                self.execute(format!("DROP SCHEMA {schema} CASCADE")).await
            }
            Self::Sqlite { .. } => Ok(()),
        }
    }
}
