//! Transactional handlers with state, with any error type, and in subscribers.

use std::time::Duration;

use hookwell::{
    Event, Failure, Inbox, PostgresStore, SqliteStore, Subscriber,
    inbox::{AttemptOutcome, State},
    sql::{
        SqlStore, Transaction,
        sqlx::{Database as Engine, Executor, postgres::PgPoolOptions},
    },
};
use hookwell_tests::wait::{PATIENCE, until};
use tokio::sync::watch;

use crate::support::{
    Database, Log, count, event, idle, numbered, ordered, outcomes, quick, until_count, with_id,
};

/// Runs each scenario on a store that has one slot for transactions, and a table of effects.
macro_rules! with_one_slot {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            use super::*;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                let database = Database::sqlite();
                database.execute(TABLE).await;
                let store = SqliteStore::open(&database.url).await.unwrap();
                super::$scenario(store.transaction_timeout(PATIENCE), database).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs Postgres"]
            async fn postgres() {
                let database = Database::postgres().await;
                database.execute(TABLE).await;
                let pool = PgPoolOptions::new().max_connections(3).connect(&database.url).await;
                let store = PostgresStore::from_pool(pool.unwrap()).await.unwrap();
                super::$scenario(store.transaction_timeout(PATIENCE), database).await;
            }
        }
    )*};
}

with_one_slot! {
    only_a_successful_attempts_writes_stay,
    subscribers_take_turns_at_the_slots,
}

const TABLE: &str = "CREATE TABLE effects (n integer)";

async fn effects(database: &Database) -> usize {
    database.sql().await.column("SELECT 'effect' FROM effects").await.len()
}

async fn credit<D: Engine>(event: Event, mut tx: Transaction<D>, log: Log) -> anyhow::Result<()>
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
{
    tx.execute("INSERT INTO effects VALUES (1)").await?;
    log.push(format!("{} {}", event.subscriber().unwrap_or("own"), event.id()));
    match (event.event_type(), log.lines().len()) {
        (Some("troubled"), 1) => anyhow::bail!("after the write"),
        (Some("troubled"), 2) => Err(Failure::postpone(Duration::ZERO, "later").into_error())?,
        _ => Ok(()),
    }
}

async fn only_a_successful_attempts_writes_stay<D: Engine>(store: SqlStore<D>, database: Database)
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
{
    let ledger = store.in_transaction_with_state(Log::default(), credit);
    let ledger = Subscriber::new("ledger").on("*", ledger);
    let inbox = quick(Inbox::builder(store)).subscriber(ledger).build();
    inbox.accept([event("1", "troubled")]).await.unwrap();
    idle(&inbox).await;
    assert_eq!(effects(&database).await, 1);
    let outcomes = outcomes(&inbox, "1/ledger").await;
    assert_eq!(outcomes, [AttemptOutcome::Failed, AttemptOutcome::Postponed, AttemptOutcome::Done]);
}

async fn subscribers_take_turns_at_the_slots<D: Engine>(store: SqlStore<D>, database: Database)
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
{
    const EACH: u64 = 150;

    let log = Log::default();
    // A turn lasts 100 ms. However quick the machine, only a small part of a backlog may fit in one.
    let slowly = async |event: Event, tx, log| {
        tokio::time::sleep(Duration::from_millis(5)).await;
        credit(event, tx, log).await
    };
    let handler = || store.in_transaction_with_state(log.clone(), slowly);
    let inbox = quick(Inbox::builder(store.clone()))
        .on("a", handler())
        .subscriber(Subscriber::new("plain").on("a", handler()))
        .subscriber(Subscriber::new("ordered").on("step", handler()))
        .build();
    inbox.accept(numbered(EACH).chain((1000..1000 + EACH).map(ordered))).await.unwrap();
    assert_eq!(idle(&inbox).await.done(), 3 * EACH);
    assert_eq!(effects(&database).await as u64, 3 * EACH);

    let lines = log.lines();
    let first_half = &lines[..lines.len() / 2];
    for name in ["own", "plain", "ordered"] {
        let share = first_half.iter().filter(|line| line.starts_with(name)).count();
        assert!(share >= 10, "{name} had {share} of the first {} turns", first_half.len());
    }
}

/// On SQLite the handler has the only write lock, so a change can't come between.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_rolls_back_a_handler_whose_event_is_parked() {
    let database = Database::postgres().await;
    database.execute(TABLE).await;
    let store = PostgresStore::open(&database.url).await.unwrap().transaction_timeout(PATIENCE);
    let log = Log::default();
    let (go, may_go) = watch::channel(false);
    let state = (log.clone(), may_go);
    let waits =
        store.in_transaction_with_state(state, async |event: Event, tx, (log, mut may_go)| {
            credit(event, tx, log).await?;
            may_go.wait_for(|may_go| *may_go).await?;
            anyhow::Ok(())
        });
    let inbox = quick(Inbox::builder(store)).lease(Duration::from_hours(1)).fallback(waits).start();
    inbox.accept([ordered(1), ordered(2)]).await.unwrap();
    until("the handler", async || log.lines().len() == 1).await;

    assert_eq!(inbox.admin().park(&with_id("1")).await.unwrap(), 1);
    go.send(true).unwrap();
    until_count(&inbox, State::Done, 1).await;
    inbox.shutdown(PATIENCE).await;
    assert_eq!((effects(&database).await, count(&inbox, State::Dead).await), (1, 1));
}
