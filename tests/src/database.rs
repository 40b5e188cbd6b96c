//! Either SQL store, and a ledger beside it that shows whether an effect happened exactly once.

use std::time::Duration;

use hookwell::{
    Event, Failure, Inbox, PostgresStore, SqliteStore, Store,
    inbox::{AdminError, Builder, Filter, Stats},
    store::StoreError,
};
use serde::Deserialize;
use sqlx::AssertSqlSafe;

use crate::script::{Script, Takers, subscriber_suffix};

/// `effects` has no unique key, so that an event which commits twice shows twice.
macro_rules! tables {
    () => {
        "CREATE TABLE IF NOT EXISTS effects (id TEXT NOT NULL, amount BIGINT NOT NULL);
         CREATE TABLE IF NOT EXISTS balances (account BIGINT PRIMARY KEY, total BIGINT NOT NULL)"
    };
}

const RECORD: &str = "INSERT INTO effects VALUES ($1, $2)";
const CREDIT: &str = "INSERT INTO balances VALUES ($1, $2)
    ON CONFLICT (account) DO UPDATE SET total = balances.total + excluded.total";

/// Makes two tests of each `async fn(url: &str)`: on a new SQLite file, and on a new database of
/// the shared Postgres. An `#[ignore]` before the names applies to those on SQLite too.
#[macro_export]
macro_rules! on_each_url {
    (#[$all:meta] $($scenario:ident),* $(,)?) => {$(
        $crate::on_each_url!(@one $scenario $all);
    )*};
    ($($scenario:ident),* $(,)?) => {$(
        $crate::on_each_url!(@one $scenario);
    )*};
    (@one $scenario:ident $($attribute:meta)?) => {
        mod $scenario {
            #[tokio::test]
            $(#[$attribute])?
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                super::$scenario(&format!("sqlite://{}/events.db", folder.path().display())).await;
            }

            #[tokio::test]
            #[ignore = "needs Postgres"]
            async fn postgres() {
                super::$scenario(&$crate::servers::fresh_postgres().await).await;
            }
        }
    };
}

/// A SQL store.
#[derive(Debug, Clone)]
pub enum Database {
    /// On SQLite.
    Sqlite(SqliteStore),
    /// On Postgres.
    Postgres(PostgresStore),
}

/// The same code for two types that share no trait with `in_transaction` or `pool`.
macro_rules! either {
    ($database:expr, $store:ident => $code:expr) => {
        match $database {
            Database::Sqlite($store) => $code,
            Database::Postgres($store) => $code,
        }
    };
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Credit {
    account: i64,
    amount: i64,
}

/// What the ledger's handler has committed.
#[derive(Debug)]
pub struct Ledger {
    /// An event's id and amount, for each commit.
    pub effects: Vec<(String, i64)>,
    /// The sum of all accounts.
    pub balance: i64,
}

impl Database {
    /// Opens a `sqlite:` or Postgres URL.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        if url.starts_with("sqlite:") {
            SqliteStore::open(url).await.map(Self::Sqlite)
        } else {
            PostgresStore::open(url).await.map(Self::Postgres)
        }
    }

    /// The store, whichever it is.
    pub fn store(&self) -> Store {
        either!(self, store => store.clone().into())
    }

    /// An inbox with no handlers yet.
    pub fn inbox(&self) -> Builder {
        Inbox::builder(self.store())
    }

    /// An inbox whose one transactional handler records each event in `effects`, runs `script`,
    /// and adds the body's `amount` to its `account` in `balances`.
    pub async fn inbox_with_ledger(&self, script: Script) -> sqlx::Result<Builder> {
        self.takers_with_ledger(script, &Takers::default()).await
    }

    /// The same, with that handler for each of `takers`. A subscriber's effect is recorded under
    /// the event's id, a space and its name.
    pub async fn takers_with_ledger(
        &self,
        script: Script,
        takers: &Takers,
    ) -> sqlx::Result<Builder> {
        let create = match self {
            Self::Sqlite(_) => tables!(),
            // `IF NOT EXISTS` alone fails when replicas race.
            Self::Postgres(_) => concat!("SELECT pg_advisory_xact_lock(1);", tables!()),
        };
        either!(self, store => {
            sqlx::raw_sql(create).execute(store.pool()).await?;
            let handler = || {
                store.in_transaction_with_state(script.clone(), async |event: Event, mut tx, script| {
                    let credit = event.decode().map(Event::into_payload);
                    let Credit { account, amount } = credit.unwrap_or_default();
                    let effect = format!("{}{}", event.id(), subscriber_suffix(&event));
                    sqlx::query(RECORD).bind(effect).bind(amount).execute(&mut *tx).await?;
                    script.run(event).await?;
                    sqlx::query(CREDIT).bind(account).bind(amount).execute(&mut *tx).await?;
                    Ok::<_, Failure>(())
                })
            };
            Ok(takers.register(self.inbox(), handler))
        })
    }

    /// Runs statements, or fails the test.
    pub async fn execute(&self, sql: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql));
        either!(self, store => _ = statements.execute(store.pool()).await.expect(sql));
    }

    /// Reads one column of text, or fails the test.
    pub async fn column(&self, sql: &str) -> Vec<String> {
        let query = AssertSqlSafe(sql);
        either!(self, store => sqlx::query_scalar(query).fetch_all(store.pool()).await.expect(sql))
    }

    /// Whether any value in any table includes `text`.
    pub async fn contains(&self, text: &str) -> bool {
        let columns = match self {
            Self::Sqlite(_) => {
                "SELECT 'SELECT CAST(\"' || c.name || '\" AS text) AS value FROM ' || t.name
                 FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            }
            Self::Postgres(_) => {
                "SELECT 'SELECT t::text AS value FROM ' || tablename || ' t'
                 FROM pg_tables WHERE schemaname = 'public'"
            }
        };
        let values = self.column(columns).await.join(" UNION ALL ");
        // Postgres writes bytes in hex.
        let hex = const_hex::encode(text);
        let search = format!(
            "SELECT 'found' FROM ({values}) v WHERE value LIKE '%{text}%' OR value LIKE '%{hex}%'"
        );
        !self.column(&search).await.is_empty()
    }

    /// Moves the stored times into the past, as if `time` had gone by with no process running.
    pub async fn let_time_pass(&self, time: Duration) {
        let micros = time.as_micros();
        for (table, columns) in [
            ("processes", "started_at renewed_at live_until"),
            ("events", "received_at check_at keep_until claim_until"),
            ("copies", "received_at due_at lease_until started_at postponed_since finished_at"),
            ("attempts", "started_at"),
            ("episodes", "started_at clear_since"),
        ] {
            let earlier = |column| {
                format!(
                    "{column} = CASE WHEN {column} > {micros} THEN {column} - {micros} ELSE {column} END"
                )
            };
            let changes: Vec<_> = columns.split(' ').map(earlier).collect();
            self.execute(&format!("UPDATE hookwell_{table} SET {}", changes.join(", "))).await;
        }
        // Processes remember when the others were last heard of.
        self.execute("UPDATE hookwell_consumers SET revision = revision + 1").await;
    }

    /// The ids of the copies that meet a condition on the table of copies, oldest first.
    pub async fn ids_of_copies(&self, condition: &str) -> Vec<String> {
        let query = format!(
            "SELECT (SELECT id FROM hookwell_events WHERE seq = event) FROM hookwell_copies
             WHERE {condition} ORDER BY event"
        );
        self.column(&query).await
    }

    /// Stores a backlog quickly, for the own handlers of the consumer `default`, which must exist.
    ///
    /// Its events have the source `other`, and the stored state of their copies as their type.
    /// `blocked` ones make one line, whose first is ready.
    pub async fn add_backlog(&self, state: &str, events: u64) {
        let never = "9000000000000000";
        let backlog = format!(
            "FROM hookwell_events e, hookwell_subscribers s JOIN hookwell_consumers c ON c.id = s.consumer
             WHERE c.name = 'default' AND s.name = '-' AND e.event_type = '{state}'"
        );
        let line = if state == "blocked" { "1" } else { "NULL" };
        let finished_at = if state == "handled" { "1" } else { "NULL" };
        let error = if state == "dead" { "'it broke'" } else { "NULL" };
        let mut statements = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {events})
             INSERT INTO hookwell_events
                 (id, source, consumer, kind, event_type, received_at, check_at, keep_until)
             SELECT '{state} ' || i, 'other', 'default', 'stored', '{state}', i, {never}, {never} FROM n;
             INSERT INTO hookwell_bodies (event, headers, body)
             SELECT seq, {empty}, {empty} FROM hookwell_events WHERE event_type = '{state}';
             INSERT INTO hookwell_copies (event, subscriber, state, received_at, due_at, order_at,
                 line, finished_at, last_error, is_selected, category)
             SELECT seq, s.id, '{state}', received_at, received_at, received_at,
                 {line}, {finished_at}, {error}, {is_selected}, 0 {backlog};",
            empty = if matches!(self, Self::Sqlite(_)) { "x''" } else { "''::bytea" },
            is_selected = state != "unhandled",
        );
        if state == "blocked" {
            statements += &format!(
                "INSERT INTO hookwell_lines (subscriber, line, head)
                 SELECT s.id, 1, seq {backlog} AND e.id = 'blocked 1';
                 UPDATE hookwell_copies SET state = 'ready'
                 WHERE event = (SELECT head FROM hookwell_lines WHERE line = 1);"
            );
            if matches!(self, Self::Postgres(_)) {
                statements += "UPDATE hookwell_lines SET next_from = 0 WHERE line = 1";
            }
        }
        self.execute(&statements).await;
    }

    /// The bytes that the tables and their indexes take.
    pub async fn size(&self) -> u64 {
        let bytes = match self {
            Self::Sqlite(_) => {
                "SELECT CAST(page_count * page_size AS text) FROM pragma_page_count, pragma_page_size"
            }
            Self::Postgres(_) => {
                // When writers meet at a table's end, Postgres adds 20 empty pages for each of them.
                let tables = self.column("SELECT relname::text FROM pg_stat_user_tables").await;
                self.execute(&format!("VACUUM FULL {}", tables.join(", "))).await;
                "SELECT sum(pg_total_relation_size(relid))::text FROM pg_stat_user_tables"
            }
        };
        self.column(bytes).await[0].parse().expect("a number")
    }

    /// Reads the ledger.
    pub async fn ledger(&self) -> sqlx::Result<Ledger> {
        let sum = "SELECT CAST(coalesce(sum(total), 0) AS BIGINT) FROM balances";
        either!(self, store => Ok(Ledger {
            effects: sqlx::query_as("SELECT id, amount FROM effects").fetch_all(store.pool()).await?,
            balance: sqlx::query_scalar(sum).fetch_one(store.pool()).await?,
        }))
    }

    /// Counts the inbox's events.
    pub async fn stats(&self) -> Result<Stats, AdminError> {
        self.inbox().build().stats(&Filter::new()).await
    }
}
