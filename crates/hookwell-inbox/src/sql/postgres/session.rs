//! Running statements on one connection, and giving it back only if it is good.
//!
//! sqlx's pool keeps a connection to a server that has turned read-only, and waits without limit
//! on one that has gone silent. A session closes both kinds, in an application's pool too.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use hookwell_receiver::store::{StoreError, async_trait};
use sqlx::{
    AssertSqlSafe, Connection as _, Encode, Executor, PgConnection, Postgres, Row as _, Type,
    encode::IsNull,
    postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo, types::Oid},
    query::Query,
};
use tokio::time::timeout;

use super::pool::{Connections, SILENCE, close, test_and_return};
use crate::{
    sql::{borrowed::define_borrowed, error::classify, transaction::Access},
    store::{
        Line,
        db::{Columns, Connection, Param, Plan, Result, Row, Statement, Table, error::code},
    },
};

define_borrowed!(Postgres, PgConnection);

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const READ_ONLY: &str = "25006";
const SERIALIZATION_FAILURE: &str = "40001";

pub(super) struct PostgresSession {
    borrowed: Borrowed,
    connections: Connections,
    lent_at: Instant,
    writes: bool,
    /// What the open transaction's settings are for.
    plan: Option<Plan>,
    allows_autocommit: bool,
    has_answered: bool,
    /// Whether the connection must not be used again. That is so during each call, in case the
    /// call is given up on.
    is_spoiled: bool,
}

enum Call<'a> {
    /// Runs a script, which starts with `BEGIN` unless a transaction is open.
    Within(&'a str),
    /// Runs a script as it is, and gives its rows.
    Script(&'a str),
    Fetch(&'a str, &'a [Param]),
    Commit,
}

impl PostgresSession {
    pub(super) const ACCESS: Access<Postgres> = Access {
        get: |session| session.downcast_ref::<Self>()?.borrowed.get(),
        get_mut: |session| session.downcast_mut::<Self>()?.borrowed.get_mut().ok(),
    };

    pub(super) async fn open(connections: &Connections, writes: bool) -> Result<Self> {
        let (connection, lent_at) = connections.acquire().await.map_err(classify)?;
        Ok(Self {
            borrowed: Borrowed::new(connection),
            connections: connections.clone(),
            lent_at,
            writes,
            plan: None,
            allows_autocommit: false,
            has_answered: false,
            is_spoiled: false,
        })
    }

    pub(super) async fn begin_for_handler(
        &mut self,
        idle: Duration,
        statement: Duration,
    ) -> Result<()> {
        let millis = |duration: Duration| duration.as_millis().clamp(1, i32::MAX as u128);
        // A statement must not outlast its handler for long, or it would keep its connection.
        let settings = format!(
            "SET LOCAL idle_in_transaction_session_timeout = {}; \
             SELECT set_config('statement_timeout', '{}', true) \
             WHERE current_setting('statement_timeout') = '0'",
            millis(idle),
            millis(statement),
        );
        self.call(Call::Within(&settings)).await.map(drop)
    }

    /// The statement that makes hookwell's settings for the rest of the transaction.
    ///
    /// A queue outgrows its statistics within seconds, so a scan that was cheap at the last count
    /// can't be trusted. The timeout frees the locks of a replica that has frozen. And an
    /// application may not wait for its own commits to be synced, but a 200 must.
    fn settings(&self, plan: Plan) -> String {
        let (cache, scans, sorts) = match plan {
            Plan::Kept => ("force_generic_plan", "off", "off"),
            Plan::Fresh => ("force_custom_plan", "off", "on"),
            Plan::MayScan | Plan::Bare => ("force_custom_plan", "on", "on"),
        };
        let for_writes = if self.writes {
            ", set_config('idle_in_transaction_session_timeout', '3s', true), \
             CASE WHEN current_setting('synchronous_commit') = 'off' \
             THEN set_config('synchronous_commit', 'on', true) END"
        } else {
            ""
        };
        format!(
            "SELECT set_config('plan_cache_mode', '{cache}', true), \
             set_config('enable_seqscan', '{scans}', true), \
             set_config('enable_bitmapscan', '{scans}', true), \
             set_config('enable_sort', '{sorts}', true), set_config('jit', 'off', true){for_writes}"
        )
    }

    /// Opens a transaction with the settings for `plan`, and runs `script` in the same round trip.
    async fn prepare(&mut self, plan: Plan, script: &str) -> Result<()> {
        let settings = if self.plan == Some(plan) { String::new() } else { self.settings(plan) };
        if !settings.is_empty() || !script.is_empty() {
            self.call(Call::Within(&format!("{settings}; {script}"))).await?;
        }
        self.plan = Some(plan);
        Ok(())
    }

    /// A connection that doesn't keep prepared statements may be behind a pooler, which outside a
    /// transaction could prepare in one session and run in another.
    fn keeps_statements(&self) -> bool {
        self.borrowed.get().is_some_and(|connection| connection.cached_statements_size() > 0)
    }

    /// Runs a statement with no transaction around it. `None` if it needs one.
    async fn try_autocommit(&mut self, sql: &str, params: &[Param]) -> Result<Option<Vec<PgRow>>> {
        let is_allowed = std::mem::take(&mut self.allows_autocommit);
        if !is_allowed || !self.keeps_statements() || self.connections.need_transactions() {
            return Ok(None);
        }
        match self.call(Call::Fetch(sql, params)).await {
            Err(error) if code(&error) == Some(SERIALIZATION_FAILURE) => {
                self.connections.note_strict_isolation();
                Ok(None)
            }
            rows => rows.map(Some),
        }
    }

    /// A connection may have been closed while it was idle, so a first call gets a second try.
    /// Each statement that can be a first call is safe to repeat.
    async fn call(&mut self, call: Call<'_>) -> Result<Vec<PgRow>> {
        let may_be_stale = !std::mem::replace(&mut self.has_answered, true);
        match self.call_once(&call).await {
            Err(error) if may_be_stale && is_disconnect(&error) => {
                *self = Self::open(&self.connections.clone(), self.writes).await?;
                self.has_answered = true;
                self.call_once(&call).await.map_err(classify)
            }
            answer => answer.map_err(classify),
        }
    }

    async fn call_once(&mut self, call: &Call<'_>) -> sqlx::Result<Vec<PgRow>> {
        self.is_spoiled = true;
        let answer = {
            let mut answer = pin!(send(&mut self.borrowed, call));
            match timeout(SILENCE, &mut answer).await {
                Ok(answer) => answer,
                Err(_) => {
                    self.connections.test_idle();
                    answer.await
                }
            }
        };
        match &answer {
            // The idle connections lead to the same server, while new ones may reach its successor.
            Err(error) if has_code(error, READ_ONLY) => self.connections.close_idle(),
            Err(error) if is_disconnect(error) => self.connections.test_idle(),
            // A begin or a commit that failed may have left a transaction that sqlx doesn't know of.
            Err(_) if self.borrowed.get().is_none() => {}
            _ => self.is_spoiled = false,
        }
        answer
    }
}

async fn send(borrowed: &mut Borrowed, call: &Call<'_>) -> sqlx::Result<Vec<PgRow>> {
    match *call {
        Call::Within(script) if !borrowed.is_open() => {
            borrowed.begin(format!("{BEGIN}; {script}")).await.map(|()| Vec::new())
        }
        Call::Within(script) | Call::Script(script) => {
            borrowed.get_mut()?.fetch_all(AssertSqlSafe(script)).await
        }
        Call::Fetch(sql, params) => {
            let mut query = sqlx::query(AssertSqlSafe(sql));
            for param in params {
                query = bind(query, param);
            }
            query.fetch_all(borrowed.get_mut()?).await
        }
        Call::Commit => borrowed.commit().await.map(|()| Vec::new()),
    }
}

#[async_trait]
impl Connection for PostgresSession {
    fn is_server(&self) -> bool {
        true
    }

    async fn rows(&mut self, statement: Statement<'_>, params: &[Param]) -> Result<Vec<Row>> {
        let Statement { postgres, lock, plan, .. } = statement;
        let fetch = format!("{postgres} {lock}");
        let rows = if plan == Plan::Bare {
            self.call(Call::Script(postgres)).await?
        } else if let Some(rows) = self.try_autocommit(&fetch, params).await? {
            rows
        } else {
            self.prepare(plan, "").await?;
            self.call(Call::Fetch(&fetch, params)).await?
        };
        Ok(rows.into_iter().map(|row| Row(Box::new(row))).collect())
    }

    async fn script(&mut self, script: &str) -> Result<()> {
        self.prepare(Plan::MayScan, script).await
    }

    fn allow_autocommit(&mut self) {
        self.allows_autocommit = !self.borrowed.is_open();
    }

    async fn lock_lines(&mut self, lines: Vec<Line>) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let subscribers: Vec<i64> = lines.iter().map(|line| line.subscriber).collect();
        let numbers: Vec<i64> = lines.iter().map(|line| line.line).collect();
        let lock = format!("SELECT hookwell_lock_lines(ARRAY{subscribers:?}, ARRAY{numbers:?})");
        self.prepare(self.plan.unwrap_or(Plan::Kept), &lock).await
    }

    async fn now(&mut self) -> Result<i64> {
        // A double still tells microseconds apart, until the year 2100 and beyond.
        let clock = "SELECT (date_part('epoch', statement_timestamp()) * 1000000)::bigint";
        let rows = self.call(Call::Script(clock)).await?;
        let row = rows.first().ok_or_else(|| StoreError::transient("the database gave no time"))?;
        row.try_get(0).map_err(classify)
    }

    async fn reclaim(&mut self) -> Result<()> {
        // A savepoint is an error outside a transaction, where a setting is only a warning.
        self.prepare(Plan::Kept, "SAVEPOINT hookwell; RELEASE hookwell").await
    }

    async fn settle(&mut self, patience: Duration) {
        self.is_spoiled = true;
        if let Ok(connection) = self.borrowed.get_mut() {
            self.is_spoiled = !matches!(timeout(patience, connection.ping()).await, Ok(Ok(())));
        }
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        if self.borrowed.is_open() {
            self.call(Call::Commit).await?;
        }
        Ok(())
    }
}

impl Drop for PostgresSession {
    fn drop(&mut self) {
        let is_open = self.borrowed.is_open();
        match self.borrowed.take() {
            Some(connection) if self.is_spoiled => close(connection),
            Some(connection) if is_open => test_and_return(connection),
            Some(connection) => self.connections.release(connection, self.lent_at),
            None => {}
        }
    }
}

/// Whether Postgres refused with this SQLSTATE, or with one that starts so.
fn has_code(error: &sqlx::Error, start: &str) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| code.starts_with(start))
}

/// Whether the connection is gone: it broke, or the server closed it.
fn is_disconnect(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_)) || has_code(error, "57P")
}

type PgQuery<'q> = Query<'q, Postgres, PgArguments>;

fn bind<'q>(query: PgQuery<'q>, param: &Param) -> PgQuery<'q> {
    match param {
        Param::Int(int) => query.bind(int),
        Param::Flag(flag) => query.bind(flag),
        Param::Text(text) => query.bind(text),
        Param::Blob(blob) => query.bind(blob.as_deref()),
        Param::Ints(ints) => query.bind(ints),
        Param::Table(table) => bind_columns(query, table),
        Param::Json(text) => query.bind(Json(text)),
        Param::Now => query,
    }
}

fn bind_columns<'q>(mut query: PgQuery<'q>, Table(rows): &Table) -> PgQuery<'q> {
    for (index, first) in rows.first().into_iter().flatten().enumerate() {
        let (mut ints, mut flags) = (Vec::new(), Vec::new());
        let (mut texts, mut blobs) = (Vec::new(), Vec::new());
        for row in rows {
            match &row[index] {
                Param::Int(int) => ints.push(*int),
                Param::Flag(flag) => flags.push(*flag),
                Param::Text(text) => texts.push(text.as_deref()),
                Param::Blob(blob) => blobs.push(blob.as_deref()),
                _ => {}
            }
        }
        query = match first {
            Param::Flag(_) => query.bind(flags),
            Param::Text(_) => query.bind(texts),
            Param::Blob(_) => query.bind(blobs),
            _ => query.bind(ints),
        };
    }
    query
}

/// Text that is JSON already, as a value of Postgres's type `json`.
struct Json<'a>(&'a str);

impl Type<Postgres> for Json<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(114))
    }
}

impl Encode<'_, Postgres> for Json<'_> {
    fn encode_by_ref(
        &self,
        buffer: &mut PgArgumentBuffer,
    ) -> std::result::Result<IsNull, sqlx::error::BoxDynError> {
        buffer.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }
}

impl Columns for PgRow {
    fn int(&self, name: &str) -> Result<Option<i64>> {
        self.try_get(name).map_err(classify)
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.try_get(name).map_err(classify)
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.try_get(name).map_err(classify)
    }

    fn blob(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.try_get(name).map_err(classify)
    }
}
