//! What is particular to SQLite: one file, its lock and its disk.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use hookwell::{
    Dedupe, Event, Failure, Inbox, SqliteStore,
    inbox::{Filter, State},
    providers,
};
use hookwell_testkit::run_until_idle;
use hookwell_tests::{
    database::Database,
    provider::Provider,
    wait::{PATIENCE, soon, until},
    wire::Wire,
};
use sqlx::{
    Connection, SqliteConnection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tokio::sync::mpsc;

use crate::{
    replica,
    support::{File, Runs, Site, assert_unavailable, count, event, until_done},
};

async fn on_own_pool(options: SqliteConnectOptions, file: &File) -> SqliteStore {
    let options = options.filename(file.path()).create_if_missing(true);
    SqliteStore::from_pool(SqlitePool::connect_with(options).await.unwrap()).await.unwrap()
}

/// SQLite meets this limit with the same error as a full disk.
async fn on_small_disk(file: &File) -> SqliteStore {
    on_own_pool(SqliteConnectOptions::new().pragma("max_page_count", "160"), file).await
}

/// Posts until the disk is full, and gives the ids that were answered 200.
async fn fill(site: &Site) -> Vec<String> {
    let mut accepted = Vec::new();
    loop {
        let id = format!("{:0200}", accepted.len());
        let reply = site.post(&id).await;
        if reply.status() != 200 {
            assert_unavailable(&reply);
            assert!(!accepted.is_empty());
            return accepted;
        }
        accepted.push(id);
        assert!(accepted.len() < 1000, "the disk never filled");
    }
}

#[tokio::test]
async fn a_full_disk_gives_an_inbox_503_until_there_is_room() {
    let file = File::new();
    let inbox = Inbox::builder(on_small_disk(&file).await).store_timeout(PATIENCE).build();
    let site = Site::accepting(&inbox);
    // Purging this makes room later.
    inbox.accept([Event::new("ballast", "1", vec![0; 256 << 10])]).await.unwrap();
    let accepted = fill(&site).await;
    let stored =
        inbox.admin().list(&Filter::new()).skip(1).map_ok(|copy| copy.event().id().to_owned());
    assert_eq!(stored.try_collect::<Vec<_>>().await.unwrap(), accepted);
    let error = inbox.accept([Event::new("shop", "large", vec![0; 1 << 16])]).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("full"), "{error}");
    assert!(!inbox.health().await.is_ready());

    inbox.admin().purge(&Filter::new().with_event_type("*")).await.unwrap();
    assert!(inbox.health().await.is_ready());
    assert_eq!(site.post("later").await.status(), 200);
    assert_eq!(inbox.stats(&Filter::new()).await.unwrap().count(State::Pending), 1);
}

#[tokio::test]
async fn a_full_disk_gives_inline_mode_503_and_starts_no_handler() {
    let file = File::new();
    let site = Site::inline(Dedupe::new(on_small_disk(&file).await).store_timeout(PATIENCE));
    assert_eq!(fill(&site).await, site.runs.in_order());
}

#[tokio::test]
async fn commits_are_synced_whatever_the_applications_pool_does() {
    let careless = SqliteConnectOptions::new()
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Off);
    for options in [SqliteConnectOptions::new(), careless] {
        let file = File::new();
        let store = on_own_pool(options, &file).await.transaction_timeout(PATIENCE);
        // A transactional handler is lent the connection that writes.
        let inspect = store.in_transaction(async |_: Event, mut tx| {
            let settings = sqlx::query_as("SELECT * FROM pragma_journal_mode, pragma_synchronous");
            let (mode, level): (String, i64) = settings.fetch_one(&mut *tx).await?;
            assert_eq!((&*mode, level), ("wal", 2));
            Ok::<_, Failure>(())
        });
        let inbox = Inbox::builder(store).store_timeout(PATIENCE).fallback(inspect).build();
        inbox.accept([event("a")]).await.unwrap();
        assert_eq!(run_until_idle(&inbox).await.done(), 1);
    }
}

#[tokio::test]
async fn a_write_lock_held_too_long_gives_503() {
    let file = File::new();
    let store = SqliteStore::open(&file.url()).await.unwrap();
    let site = Site::working(Inbox::builder(store.clone()).store_timeout(Duration::from_secs(1)));
    let lock = store.pool().begin_with("BEGIN IMMEDIATE").await.unwrap();
    assert_unavailable(&site.post("a").await);
    lock.commit().await.unwrap();
    site.deliver("a").await;
    site.has_run(&["a"]).await;
}

#[tokio::test]
async fn two_processes_write_one_file() {
    const EVENTS: usize = 300;
    let file = File::new();
    let stripe = Provider::new(providers::stripe());
    let (url, log) = (file.url(), file.path().with_extension("log"));
    let flags = ["--mode", "inbox", "--transactional", "--provider", "stripe", "--store", &url];
    let flags: Vec<_> =
        flags.into_iter().chain(["--secret", stripe.secret()]).map(String::from).collect();
    let (one, other) = tokio::join!(replica::start(&flags, &log), replica::start(&flags, &log));

    // Both get every event, at about the same time.
    let deliveries = (0..EVENTS).flat_map(|id| [(id, one.address), (id, other.address)]);
    let deliver = async |(id, address)| {
        let request = stripe.deliver("", format!(r#"{{"id":"{id}","amount":1}}"#));
        until("a 200", async || Wire::exchange(address, &request).await.status() == 200).await;
    };
    stream::iter(deliveries).for_each_concurrent(16, deliver).await;
    let database = Database::open(&url).await.unwrap();
    until("the work", async || database.stats().await.unwrap().count(State::Done) == EVENTS as u64)
        .await;

    let ledger = database.ledger().await.unwrap();
    assert_eq!((ledger.effects.len(), ledger.balance), (EVENTS, EVENTS as i64));
    let log = std::fs::read_to_string(log).unwrap();
    assert!(!log.contains("locked"), "{log}");
}

#[tokio::test]
async fn a_dead_letter_is_announced_though_its_commit_outlasts_the_deadline() {
    let file = File::new();
    let store = SqliteStore::open(file.path()).await.unwrap();
    let (locks, mut lock) = mpsc::unbounded_channel();
    let locks_and_fails = async |_: Event, (url, locks): (String, mpsc::UnboundedSender<_>)| {
        let mut holder = SqliteConnection::connect(&url).await?;
        sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut holder).await?;
        locks.send(holder).unwrap();
        Err(Failure::permanent("no"))
    };
    let patient = Inbox::builder(store.clone()).store_timeout(PATIENCE);
    patient.build().accept([event("a")]).await.unwrap();
    let (dead, mut announced) = mpsc::unbounded_channel();
    let inbox = Inbox::builder(store)
        .on_with_state("*", (file.url(), locks), locks_and_fails)
        .on_dead_letter(move |copy| _ = dead.send(copy.event().id().to_owned()))
        .store_timeout(Duration::from_millis(500))
        .start();

    // The result was sent before these, so its own deadline has passed when theirs have.
    let holder = soon("the handler", lock.recv()).await.unwrap();
    for _ in 0..2 {
        inbox.accept([event("a")]).await.unwrap_err();
    }
    assert!(announced.is_empty());
    holder.close().await.unwrap();
    assert_eq!(soon("the callback", announced.recv()).await.unwrap(), "a");
}

/// Whether the database's file or its log holds this text.
fn is_on_disk(file: &File, text: &str) -> bool {
    ["db", "db-wal"].iter().any(|extension| {
        let bytes = std::fs::read(file.path().with_extension(extension)).unwrap_or_default();
        bytes.windows(text.len()).any(|window| window == text.as_bytes())
    })
}

#[tokio::test]
async fn a_purged_body_is_gone_from_both_files() {
    let file = File::new();
    let store = SqliteStore::open(file.path()).await.unwrap();
    let quotes = async |event: Event| {
        Err(Failure::permanent(format!("no {}", event.header("x-user").unwrap())))
    };
    let inbox = Inbox::builder(store).store_timeout(PATIENCE).fallback(quotes).start();
    // A small body shares its page with others, and a large one has pages of its own.
    let personal = [1, 2000].map(|times| {
        Event::new("shop", times.to_string(), "rosalind ".repeat(times))
            .with_header_lines("x-user: rosalind\n")
    });
    let other = event("other").with_header_lines("x-user: beatrice\n");
    inbox.accept(personal.into_iter().chain([other])).await.unwrap();
    until("the failures", async || count(&inbox, State::Dead).await == 3).await;
    assert!(is_on_disk(&file, "rosalind"));

    // As from the command line, while the application runs.
    let operator =
        Database::open(&file.url()).await.unwrap().inbox().store_timeout(PATIENCE).build();
    assert_eq!(operator.admin().purge(&Filter::new().with_contains("rosalind")).await.unwrap(), 2);
    assert!(!is_on_disk(&file, "rosalind"));
    assert!(is_on_disk(&file, "beatrice"));
}

/// Opens a copy of the `.db` file alone.
async fn backup_of(file: &File) -> (File, Inbox) {
    let backup = File::new();
    std::fs::copy(file.path(), backup.path()).unwrap();
    let store = SqliteStore::open_existing(backup.path()).await.unwrap();
    (backup, Inbox::builder(store).store_timeout(PATIENCE).build())
}

#[tokio::test]
async fn after_a_clean_stop_the_db_file_alone_has_everything() {
    let file = File::new();
    let store = SqliteStore::open(file.path()).await.unwrap();
    let inbox = Runs::default().handler_of(Inbox::builder(store).store_timeout(PATIENCE)).start();
    inbox.accept(["a", "b"].map(event)).await.unwrap();
    until_done(&inbox, 2).await;
    inbox.shutdown(PATIENCE).await;
    let (_backup, restored) = backup_of(&file).await;
    assert_eq!(count(&restored, State::Done).await, 2);

    let dedupe = Dedupe::new(SqliteStore::open(file.path()).await.unwrap()).store_timeout(PATIENCE);
    dedupe.run(&event("inline"), async { Ok::<_, ()>(()) }).await.unwrap().unwrap();
    dedupe.drain().await;
    let (_backup, restored) = backup_of(&file).await;
    assert_eq!(count(&restored, State::Done).await, 3);
}
