//! Transactions that are shared, refused or abandoned.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use bytes::Bytes;
use futures_util::future::{join_all, select_all};
use hookwell::{Event, Failure, Inbox, PostgresStore, SqliteStore};
use hookwell_tests::{
    database::Database,
    servers,
    wait::{PATIENCE, soon},
};
use parking_lot::Mutex;
use sqlx::{
    Connection, PgPool, Row, SqliteConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::support::{File, Runs, assert_works, event, in_line, until_done};

/// On one thread, all are waiting before the first commit begins, so they share it.
async fn accept_together(database: &Database, events: Vec<Event>) -> Vec<Result<u64, String>> {
    let inbox = database.inbox().store_timeout(PATIENCE).build();
    let accept =
        async |event| inbox.accept([event]).await.map_err(|error| format!("{error} {error:?}"));
    join_all(events.into_iter().map(accept)).await
}

async fn a_refused_row_fails_alone(database: &Database, refused: Event) {
    let odd = Event::new("sh\0p", "a\0b", &b"\0\xFF"[..]).with_event_type("\0");
    let events = vec![event("z"), refused, odd, event("z"), event("a")];
    let mut results = accept_together(database, events).await;
    let error = results.remove(1).unwrap_err();
    // Postgres shows the bytes of a row in hex.
    assert!(
        !error.contains("body of") && !error.contains(&const_hex::encode("body of")),
        "{error}"
    );
    assert_eq!(results, [Ok(1), Ok(1), Ok(0), Ok(1)]);
    for table in ["events", "bodies", "copies"] {
        let deleted =
            database.column(&format!("DELETE FROM hookwell_{table} RETURNING 'row'")).await;
        assert_eq!(deleted.len(), 3, "{table}");
    }
}

#[tokio::test]
async fn a_refused_row_fails_alone_on_sqlite() {
    let file = File::new();
    let database = Database::open(&file.url()).await.unwrap();
    // The first undoes a statement, and the second the whole transaction.
    for action in ["ABORT", "ROLLBACK"] {
        let trigger = format!(
            "CREATE TRIGGER refuse_{action} BEFORE INSERT ON hookwell_events WHEN new.id = '{action}'
             BEGIN SELECT RAISE({action}, 'refused'); END"
        );
        database.execute(&trigger).await;
        a_refused_row_fails_alone(&database, event(action)).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_refused_row_fails_alone_on_postgres() {
    let database = Database::open(&servers::fresh_postgres().await).await.unwrap();
    database.execute("ALTER TABLE hookwell_events ADD CHECK (id <> 'refused')").await;
    a_refused_row_fails_alone(&database, event("refused")).await;

    let mut rng = fastrand::Rng::with_seed(1);
    let too_long_to_index = (0..20_000).map(|_| rng.alphanumeric()).collect::<String>();
    a_refused_row_fails_alone(&database, event(&too_long_to_index)).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn concurrent_accepts_share_one_commit() {
    let database = Database::open(&servers::fresh_postgres().await).await.unwrap();
    let events: Vec<_> = (0..50).map(|id| event(&id.to_string())).collect();
    assert_eq!(accept_together(&database, events).await, vec![Ok(1); 50]);
    assert_eq!(database.column("SELECT DISTINCT xmin::text FROM hookwell_events").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn under_a_backlog_one_commit_ends_a_copy_and_takes_the_next() {
    let database = Database::open(&servers::fresh_postgres().await).await.unwrap();
    // A handler sees which copies the transaction that leased its own has written.
    let handler = async |_: Event, (database, seen): (Database, Arc<Mutex<Vec<String>>>)| {
        let states = "SELECT string_agg(state, ' ' ORDER BY event) FROM hookwell_copies
            WHERE xmin = (SELECT xmin FROM hookwell_copies WHERE state = 'running')";
        let states = database.column(states).await;
        seen.lock().extend(states);
        Ok(())
    };
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let inbox = database.inbox().store_timeout(PATIENCE).concurrency(1);
    let inbox = inbox.on_with_state("*", (database.clone(), seen.clone()), handler).build();
    inbox.accept((0..50).map(|id| event(&id.to_string()))).await.unwrap();
    assert_eq!(hookwell_testkit::run_until_idle(&inbox).await.done(), 50);
    // A slot starts afresh every 100 ms, which on a busy machine is often.
    assert!(seen.lock().iter().any(|states| states == "handled running"), "{:?}", seen.lock());
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn lines_keep_their_order_whatever_the_default_isolation_level() {
    let options: PgConnectOptions = servers::fresh_postgres().await.parse().unwrap();
    let options = options.options([("default_transaction_isolation", "serializable")]);
    let store = PostgresStore::from_pool(PgPool::connect_with(options).await.unwrap()).await;
    let runs = Runs::default();
    let inbox = runs.handler_of(Inbox::builder(store.unwrap())).store_timeout(PATIENCE).start();
    let ids: Vec<String> = (0..50).map(|id| id.to_string()).collect();
    for id in &ids {
        assert_eq!(inbox.accept([in_line(id)]).await.unwrap(), 1);
    }
    until_done(&inbox, 50).await;
    assert_eq!(runs.in_order(), ids);
}

/// A store whose commits wait for as long as the connection lives.
async fn stalled(file: &File) -> (SqliteStore, SqliteConnection) {
    let store = SqliteStore::open(&file.url()).await.unwrap();
    let mut other = SqliteConnection::connect(&file.url()).await.unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut other).await.unwrap();
    (store, other)
}

#[tokio::test]
async fn the_queue_before_the_commit_holds_256_mib() {
    let file = File::new();
    let store = SqliteStore::open(&file.url()).await.unwrap();
    let inbox = Inbox::builder(store).store_timeout(PATIENCE).build();
    // An inbox's first accept registers it, which would wait for the lock too.
    inbox.accept([event("first")]).await.unwrap();
    let _lock = stalled(&file).await;
    let body = Bytes::from(vec![b'x'; 10 << 20]);
    let accepts = (0..30)
        .map(|id| Box::pin(inbox.accept([Event::new("shop", id.to_string(), body.clone())])));
    let (refused, place, _waiting) = select_all(accepts).await;
    let error = refused.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("is full"), "{error}");
    // The first may have left the queue, for a commit that waits for the lock.
    assert!(place == 25 || place == 26, "{place}");
}

#[tokio::test]
async fn a_commit_is_given_up_on_within_a_senders_patience() {
    let file = File::new();
    let (store, _lock) = stalled(&file).await;
    let error = Inbox::builder(store).build().accept([event("a")]).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("no answer in 5s"), "{error}");
}

/// Drops a call at its first wait, then one at its second, and so on until one ends.
async fn cancel_at_every_step(call: impl AsyncFn(), mut check: impl AsyncFnMut()) {
    for steps in 1.. {
        let has_ended = {
            let mut call = pin!(call());
            let mut left = steps;
            let cut_short = poll_fn(|context| {
                left -= 1;
                match call.as_mut().poll(context) {
                    Poll::Ready(()) => Poll::Ready(true),
                    Poll::Pending if left == 0 => Poll::Ready(false),
                    Poll::Pending => Poll::Pending,
                }
            });
            soon("the next step", cut_short).await
        };
        check().await;
        if has_ended {
            return;
        }
    }
}

/// It writes in a transaction of several statements, in its caller's own task.
async fn pause(inbox: &Inbox) {
    inbox.admin().pause("other").await.unwrap();
}

async fn assert_unlocked(connection: &mut SqliteConnection) {
    let write = sqlx::raw_sql("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE; COMMIT");
    write.execute(connection).await.unwrap();
}

#[tokio::test]
async fn a_cancelled_call_never_keeps_sqlites_write_lock() {
    let file = File::new();
    let store = SqliteStore::open(&file.url()).await.unwrap();
    let inbox = Inbox::builder(store.clone()).store_timeout(PATIENCE).build();
    let mut other = SqliteConnection::connect(&file.url()).await.unwrap();
    for _ in 0..20 {
        cancel_at_every_step(
            async || pause(&inbox).await,
            async || assert_unlocked(&mut other).await,
        )
        .await;
    }
    assert_works(Inbox::builder(store), "a").await;
}

/// A take begins and commits in one script, which sqlx abandons halfway if its caller leaves.
#[tokio::test]
async fn a_cancelled_take_never_keeps_sqlites_write_lock() {
    let file = File::new();
    let store = SqliteStore::open(&file.url()).await.unwrap();
    let inbox = Runs::default().handler_of(Inbox::builder(store.clone()));
    let inbox = inbox.store_timeout(PATIENCE).build();
    let mut other = SqliteConnection::connect(&file.url()).await.unwrap();
    let run = async || _ = inbox.run_until_idle(PATIENCE).await.unwrap();
    cancel_at_every_step(run, async || assert_unlocked(&mut other).await).await;
    assert_works(Inbox::builder(store), "a").await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_cancelled_call_never_returns_a_connection_inside_a_transaction() {
    let url = servers::fresh_postgres().await;
    let pool = PgPoolOptions::new().max_connections(2).connect(&url).await.unwrap();
    let store = PostgresStore::from_pool(pool.clone()).await.unwrap();
    let inbox = Inbox::builder(store.clone()).store_timeout(PATIENCE).build();
    for _ in 0..5 {
        cancel_at_every_step(
            async || pause(&inbox).await,
            async || {
                for mut connection in [pool.acquire().await.unwrap(), pool.acquire().await.unwrap()]
                {
                    let is_outside =
                        sqlx::raw_sql("SELECT transaction_timestamp() = statement_timestamp()");
                    assert!(
                        is_outside.fetch_one(&mut *connection).await.unwrap().get::<bool, _>(0)
                    );
                }
            },
        )
        .await;
    }
    assert_works(Inbox::builder(store), "a").await;
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn transactional_handlers_work_behind_pgbouncer() {
    let store = PostgresStore::open(&servers::fresh_pgbouncer().await).await.unwrap();
    sqlx::raw_sql("CREATE TABLE effects (id text)").execute(store.pool()).await.unwrap();
    let record = store.in_transaction(async |event: Event, mut tx| {
        sqlx::query("INSERT INTO effects VALUES ($1)").bind(event.id()).execute(&mut *tx).await?;
        Ok::<_, Failure>(())
    });
    let inbox = Inbox::builder(store.clone()).store_timeout(PATIENCE).fallback(record).build();
    inbox.accept((0..100).map(|id| event(&id.to_string()))).await.unwrap();
    assert_eq!(hookwell_testkit::run_until_idle(&inbox).await.done(), 100);
    let effects = sqlx::raw_sql("SELECT count(*), count(DISTINCT id) FROM effects");
    let effects = effects.fetch_one(store.pool()).await.unwrap();
    assert_eq!([effects.get::<i64, _>(0), effects.get(1)], [100, 100]);
}
