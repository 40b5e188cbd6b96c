//! Either SQL store, and a ledger beside it that shows whether an effect happened exactly once.

use hookwell::{
    Event, Inbox, PostgresStore, SqliteStore,
    inbox::{Builder, Filter, Stats},
    store::StoreError,
};
use serde::Deserialize;

use crate::script::Script;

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

/// A SQL store.
#[derive(Debug, Clone)]
pub enum Database {
    /// On SQLite.
    Sqlite(SqliteStore),
    /// On Postgres.
    Postgres(PostgresStore),
}

/// The same code for two types that share no trait with `transactional` or `pool`.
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
        match url.starts_with("sqlite:") {
            true => SqliteStore::open(url).await.map(Self::Sqlite),
            false => PostgresStore::open(url).await.map(Self::Postgres),
        }
    }

    /// An inbox with no handlers yet.
    pub fn inbox(&self) -> Builder {
        either!(self, store => Inbox::builder(store.clone()))
    }

    /// An inbox whose one transactional handler records each event in `effects`, runs `script`,
    /// and adds the body's `amount` to its `account` in `balances`.
    pub async fn inbox_with_ledger(&self, script: Script) -> sqlx::Result<Builder> {
        let create = match self {
            Self::Sqlite(_) => tables!(),
            // `IF NOT EXISTS` alone fails when replicas race.
            Self::Postgres(_) => concat!("SELECT pg_advisory_xact_lock(1);", tables!()),
        };
        either!(self, store => {
            sqlx::raw_sql(create).execute(store.pool()).await?;
            Ok(self.inbox().fallback(store.transactional(move |event: Event, mut tx| {
                let script = script.clone();
                async move {
                    let credit = event.decode().map(Event::into_payload);
                    let Credit { account, amount } = credit.unwrap_or_default();
                    sqlx::query(RECORD).bind(event.id()).bind(amount).execute(&mut *tx).await?;
                    script.run(event).await?;
                    sqlx::query(CREDIT).bind(account).bind(amount).execute(&mut *tx).await?;
                    Ok(())
                }
            })))
        })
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
    pub async fn stats(&self) -> Result<Stats, StoreError> {
        self.inbox().build().stats(&Filter::new()).await
    }
}
