//! Unhandled and paused events cost nothing to the work beside them, however many they are.
//!
//! These tests count the database's work, which unlike time is the same on a busy machine.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use futures_util::TryStreamExt;
use hookwell::{
    Event, Selector, SqliteStore,
    inbox::{Filter, State},
};
use hookwell_testkit::run_until_idle;
use hookwell_tests::{
    database::Database,
    on_each_url, servers,
    wait::{PATIENCE, until},
};
use sqlx::{Connection, PgConnection, sqlite::SqlitePoolOptions};

use crate::support::{File, Runs, event, in_line};

on_each_url!(a_paused_event_is_never_leased);

const BACKLOG: u64 = 20_000;

/// The instructions that SQLite has run on the application's connection, and on hookwell's writer.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) reading: AtomicU64,
    writing: AtomicU64,
}

pub(crate) async fn counting_sqlite(file: &File) -> (Database, Arc<Steps>) {
    let steps = Arc::<Steps>::default();
    let has_reader = AtomicBool::new(false);
    let counted = steps.clone();
    let pool = SqlitePoolOptions::new().max_connections(1).after_connect(move |connection, _| {
        let steps = counted.clone();
        let is_writer = has_reader.swap(true, SeqCst);
        Box::pin(async move {
            connection.lock_handle().await?.set_progress_handler(100, move || {
                (if is_writer { &steps.writing } else { &steps.reading }).fetch_add(100, SeqCst);
                true
            });
            Ok(())
        })
    });
    let pool = pool.connect(&format!("{}?mode=rwc", file.url())).await.unwrap();
    (Database::Sqlite(SqliteStore::from_pool(pool).await.unwrap()), steps)
}

/// Looks for unhandled events of the backlog's type, but from another source.
async fn look_for_unhandled(database: &Database) {
    let mut inbox = database.inbox().store_timeout(PATIENCE);
    for types in ["unhandled", "*"] {
        inbox = inbox.on(Selector::from(types).with_source("shop"), async |_: Event| Ok(()));
    }
    assert_eq!(run_until_idle(&inbox.build()).await.done(), 0);
}

/// A backlog that no process selects, beside one that has run before.
async fn add_unhandled(database: &Database) {
    look_for_unhandled(database).await;
    database.add_backlog("unhandled", BACKLOG).await;
}

#[tokio::test]
async fn another_sources_unhandled_events_are_not_read_on_sqlite() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    add_unhandled(&database).await;
    let total = || steps.reading.load(SeqCst) + steps.writing.load(SeqCst);
    let before = total();
    look_for_unhandled(&database).await;
    assert!(total() - before < BACKLOG / 2, "{} steps", total() - before);
}

#[tokio::test]
async fn many_old_dead_letters_are_listed_without_reading_the_newer_events() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    look_for_unhandled(&database).await;
    database.add_backlog("dead", BACKLOG).await;
    let admin = database.inbox().build().admin();
    let cost = async || {
        let before = steps.reading.load(SeqCst);
        let newest = Filter::new().with_state(State::Dead).with_newest_first().with_limit(1);
        let newest = admin.list(&newest).try_next().await.unwrap().unwrap();
        assert_eq!(newest.event().id(), format!("dead {BACKLOG}"));
        steps.reading.load(SeqCst) - before
    };
    database.add_backlog("handled", 4 * BACKLOG).await;
    let arrive_at = |time| {
        format!("UPDATE hookwell_events SET received_at = {time} WHERE event_type = 'handled'")
    };
    database.execute(&arrive_at("CASE WHEN seq % 8 = 0 THEN seq ELSE 0 END")).await;
    let behind_some = cost().await;
    database.execute(&arrive_at("seq")).await;
    let behind_all = cost().await;
    assert!(behind_all < behind_some + BACKLOG, "{behind_all} steps against {behind_some}");
}

#[tokio::test]
async fn statistics_of_a_small_table_lead_to_no_scan_on_sqlite() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    let inbox = Runs::default().handler_of(database.inbox()).store_timeout(PATIENCE).build();
    inbox.accept((0..5).map(in_line)).await.unwrap();
    database.execute("ANALYZE").await;
    database.add_backlog("handled", BACKLOG).await;
    inbox.accept([in_line("last"), event("other")]).await.unwrap();
    let before = steps.writing.load(SeqCst);
    assert_eq!(run_until_idle(&inbox).await.done(), 7);
    let steps = steps.writing.load(SeqCst) - before;
    assert!(steps < BACKLOG, "{steps} steps");
}

/// The pages of the copies, the events and their indexes that have been read. A session reports its own
/// for certain only as it ends, so this ends all others.
async fn pages_read(url: &str) -> i64 {
    let mut observer = PgConnection::connect(url).await.unwrap();
    let end_others = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    until("the other sessions to end", async || {
        sqlx::query(end_others).fetch_all(&mut observer).await.unwrap().is_empty()
    })
    .await;
    // An empty index has one page, which the planner reads for every statement.
    let pages = "SELECT sum(pages)::bigint FROM (
            SELECT relname, heap_blks_read + heap_blks_hit AS pages FROM pg_statio_user_tables
            UNION ALL
            SELECT relname, idx_blks_read + idx_blks_hit FROM pg_statio_user_indexes
            WHERE pg_relation_size(indexrelid) > 8192) AS read
        WHERE relname IN ('hookwell_events', 'hookwell_copies')";
    sqlx::query_scalar(pages).fetch_one(&mut observer).await.unwrap()
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn another_sources_unhandled_events_are_not_read_on_postgres() {
    let url = servers::fresh_postgres().await;
    let database = Database::open(&url).await.unwrap();
    for table in ["hookwell_events", "hookwell_copies"] {
        database.execute(&format!("ALTER TABLE {table} SET (autovacuum_enabled = off)")).await;
    }
    add_unhandled(&database).await;
    let before = pages_read(&url).await;
    look_for_unhandled(&Database::open(&url).await.unwrap()).await;
    let pages = pages_read(&url).await - before;
    assert!((1..100).contains(&pages), "{pages} pages");
}

#[tokio::test]
async fn a_resume_doesnt_search_other_paused_events_under_sqlites_write_lock() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    let inbox = Runs::default().handler_of(database.inbox().store_timeout(PATIENCE)).build();
    inbox.admin().pause("paused").await.unwrap();
    inbox.admin().pause("new").await.unwrap();
    inbox.accept([event("a").with_event_type("new")]).await.unwrap();
    assert_eq!(run_until_idle(&inbox).await.done(), 0);
    database.add_backlog("paused", BACKLOG).await;

    let before = steps.writing.load(SeqCst);
    assert_eq!(inbox.admin().resume("new").await.unwrap(), 1);
    let under_the_lock = steps.writing.load(SeqCst) - before;
    assert!(under_the_lock < BACKLOG / 2, "{under_the_lock} steps");
    assert_eq!(run_until_idle(&inbox).await.done(), 1);
}

async fn a_paused_event_is_never_leased(url: &str) {
    let database = Database::open(url).await.unwrap();
    let runs = Runs::default();
    let note = "BEGIN INSERT INTO leased SELECT id FROM hookwell_events WHERE seq = new.event;";
    let trigger = "CREATE TRIGGER note AFTER UPDATE ON hookwell_copies
        FOR EACH ROW WHEN (new.token IS NOT NULL)";
    let trigger = match database {
        Database::Sqlite(_) => format!("{trigger} {note} END"),
        Database::Postgres(_) => format!(
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ {note} RETURN NULL; END $$;
             {trigger} EXECUTE FUNCTION note()"
        ),
    };
    database.execute(&format!("CREATE TABLE leased (id text); {trigger}")).await;

    let inbox = runs.handler_of(database.inbox().store_timeout(PATIENCE)).build();
    let old =
        |id: u32| event(&id.to_string()).with_event_type("old").with_in_order_delivery(id % 2 == 1);
    inbox.accept((0..20).map(old)).await.unwrap();
    inbox.admin().pause("old").await.unwrap();
    inbox.accept((20..40).map(old).chain([event("new")])).await.unwrap();
    run_until_idle(&inbox).await;
    assert_eq!(runs.in_order(), ["new"]);
    assert_eq!(database.column("SELECT DISTINCT id FROM leased").await, ["new"]);

    inbox.admin().resume("old").await.unwrap();
    assert_eq!(run_until_idle(&inbox).await.done(), 40);
}
