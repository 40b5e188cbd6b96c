//! Running statements on one connection.

use std::time::{Duration, Instant, SystemTime};

use hookwell_receiver::store::async_trait;
use sqlx::{
    AssertSqlSafe, Executor, Row as _, Sqlite, SqliteConnection, SqlitePool, pool::PoolConnection,
    sqlite::SqliteRow,
};
use tokio::time::sleep;

use super::writer::{Turn, Writer};
use crate::{
    sql::{borrowed::define_borrowed, error::classify, transaction::Access},
    store::{
        Line,
        db::{Columns, Connection, Param, Result, Row, Statement, runtime, timestamp},
    },
};

define_borrowed!(Sqlite, SqliteConnection);

const BEGIN: &str = "BEGIN IMMEDIATE";

/// Each call is a trip to the connection's thread and back, so a session makes as few as it can.
pub(super) struct SqliteSession {
    borrowed: Borrowed,
    turn: Turn,
    /// A read needs no transaction.
    writes: bool,
    allows_autocommit: bool,
    /// Whether a script may have stopped after its own `BEGIN`, which sqlx doesn't know of.
    needs_rollback: bool,
    /// Whether the connection's thread has ended, so that only a new connection will do.
    has_crashed: bool,
}

impl SqliteSession {
    pub(super) const ACCESS: Access<Sqlite> = Access {
        get: |session| session.downcast_ref::<Self>()?.borrowed.get(),
        get_mut: |session| session.downcast_mut::<Self>()?.borrowed.get_mut().ok(),
    };

    pub(super) async fn reading(pool: &SqlitePool) -> Result<Self> {
        Ok(Self::new(pool.acquire().await.map_err(classify)?, None, false))
    }

    pub(super) async fn writing(writer: &Writer) -> Result<Self> {
        let (connection, turn) = writer.acquire().await?;
        Ok(Self::new(connection, turn, true))
    }

    fn new(connection: PoolConnection<Sqlite>, turn: Turn, writes: bool) -> Self {
        let borrowed = Borrowed::new(connection);
        Self {
            borrowed,
            turn,
            writes,
            allows_autocommit: false,
            needs_rollback: false,
            has_crashed: false,
        }
    }

    pub(super) async fn begin_for_handler(&mut self) -> Result<()> {
        self.begin(&format!("{BEGIN}; SAVEPOINT hookwell_handler")).await
    }

    /// Runs a pragma outside any transaction, and gives its first value.
    pub(super) async fn pragma(mut self, pragma: &'static str) -> Result<Option<i64>> {
        let connection = self.borrowed.get_mut().map_err(classify)?;
        let values = sqlx::query_scalar(pragma).fetch_all(connection).await;
        Ok(values.map_err(classify)?.pop())
    }

    async fn begin(&mut self, script: &str) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = self.borrowed.begin(script.to_owned()).await {
            if !is_busy(&error, started).await {
                self.has_crashed = matches!(error, sqlx::Error::WorkerCrashed);
                return Err(classify(error));
            }
        }
        Ok(())
    }

    /// The connection, which holds the write lock if the session writes.
    async fn connection(&mut self) -> Result<&mut SqliteConnection> {
        if self.writes && !self.borrowed.is_open() {
            self.begin(BEGIN).await?;
        }
        self.borrowed.get_mut().map_err(classify)
    }

    /// Begins, runs the statements and commits, all in one call. `None` if another process has the
    /// write lock.
    async fn try_autocommit(
        &mut self,
        sql: &str,
        params: &[Param],
    ) -> Result<Option<Vec<SqliteRow>>> {
        let connection = self.borrowed.get_mut().map_err(classify)?;
        self.needs_rollback = true;
        let rows = fetch(connection, &format!("{BEGIN}; {sql}; COMMIT"), params).await;
        if rows.is_err() {
            roll_back(connection).await;
        }
        self.needs_rollback = false;
        self.has_crashed = matches!(rows, Err(sqlx::Error::WorkerCrashed));
        match rows {
            Err(error) if is_busy(&error, Instant::now()).await => Ok(None),
            rows => rows.map(Some).map_err(classify),
        }
    }
}

async fn fetch(
    connection: &mut SqliteConnection,
    sql: &str,
    params: &[Param],
) -> sqlx::Result<Vec<SqliteRow>> {
    // SQLite's planner looks at the value of a bare parameter after `=`, and then prepares the
    // statement again at every run. That takes longer than storing an event.
    let mut query = sqlx::query(AssertSqlSafe(sql.replace(" = $", " = +$")));
    for param in params {
        query = match param {
            Param::Int(int) => query.bind(int),
            Param::Flag(flag) => query.bind(flag),
            Param::Text(text) => query.bind(text),
            Param::Blob(blob) => query.bind(blob.as_deref()),
            Param::Ints(ints) => query.bind(ints.as_ref().map(|ints| format!("{ints:?}"))),
            Param::Table(table) => match table.encode() {
                (json, Some(blobs)) => query.bind(json).bind(blobs),
                (json, None) => query.bind(json),
            },
            Param::Json(json) => query.bind(json),
            Param::Now => query.bind(timestamp(SystemTime::now())),
        };
    }
    query.fetch_all(connection).await
}

/// It is an error if no transaction is open, which does no harm.
async fn roll_back(connection: &mut SqliteConnection) {
    let _ = connection.execute("ROLLBACK").await;
}

impl Drop for SqliteSession {
    fn drop(&mut self) {
        let Some(mut connection) = self.borrowed.take() else { return };
        let turn = self.turn.take();
        if self.needs_rollback {
            runtime::spawn(async move {
                roll_back(&mut connection).await;
                drop((connection, turn));
            });
        } else if let Some(mut kept) = turn.filter(|_| !self.has_crashed) {
            kept.0 = Some(connection);
        }
    }
}

#[async_trait]
impl Connection for SqliteSession {
    fn is_server(&self) -> bool {
        false
    }

    async fn rows(&mut self, statement: Statement<'_>, params: &[Param]) -> Result<Vec<Row>> {
        let rows = if std::mem::take(&mut self.allows_autocommit)
            && let Some(rows) = self.try_autocommit(statement.sqlite, params).await?
        {
            rows
        } else {
            fetch(self.connection().await?, statement.sqlite, params).await.map_err(classify)?
        };
        Ok(rows.into_iter().map(|row| Row(Box::new(row))).collect())
    }

    async fn script(&mut self, script: &str) -> Result<()> {
        self.connection().await?.execute(AssertSqlSafe(script)).await.map(drop).map_err(classify)
    }

    fn allow_autocommit(&mut self) {
        self.allows_autocommit = !self.borrowed.is_open();
    }

    /// The only writer has every line to itself already.
    async fn lock_lines(&mut self, _: Vec<Line>) -> Result<()> {
        Ok(())
    }

    async fn now(&mut self) -> Result<i64> {
        self.connection().await?;
        Ok(timestamp(SystemTime::now()))
    }

    /// Some errors roll back the whole transaction, and a handler might ignore one.
    async fn reclaim(&mut self) -> Result<()> {
        self.script("RELEASE hookwell_handler").await
    }

    async fn settle(&mut self, patience: Duration) {
        if let Ok(connection) = self.borrowed.get_mut() {
            let _ = tokio::time::timeout(patience, sqlx::Connection::ping(connection)).await;
        }
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        if self.borrowed.is_open() {
            self.borrowed.commit().await.map_err(classify)?;
        }
        Ok(())
    }
}

/// Whether SQLite refused because another process has its lock, and it is worth asking again. If
/// so, this waits a moment. SQLite's own waiting backs off to 100 ms between tries, which lets a
/// busy process starve the rest, and it doesn't wait at all to change the journal mode.
pub(super) async fn is_busy(error: &sqlx::Error, since: Instant) -> bool {
    const BUSY: u32 = 5;

    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    let is_busy = code.is_some_and(|code| code & 0xFF == BUSY) && since.elapsed().as_secs() < 30;
    if is_busy {
        sleep(Duration::from_millis(1)).await;
    }
    is_busy
}

/// The tables are strict, so their values need no check of their types.
impl Columns for SqliteRow {
    fn int(&self, name: &str) -> Result<Option<i64>> {
        self.try_get_unchecked(name).map_err(classify)
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.try_get_unchecked(name).map_err(classify)
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.try_get_unchecked(name).map_err(classify)
    }

    fn blob(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.try_get_unchecked(name).map_err(classify)
    }
}
