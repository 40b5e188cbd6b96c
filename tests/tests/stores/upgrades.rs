//! Migrating a database that is large, published, or used by other roles, and dying in the midst.

use std::process::Stdio;

use hookwell::{
    Event, Store,
    inbox::{Filter, State},
};
use hookwell_testkit::run_until_idle;
use hookwell_tests::{
    database::Database,
    logs, on_each_url, servers, setting,
    wait::{PATIENCE, until},
};
use sqlx::{Connection, PgConnection};

use crate::{
    fixtures::{self, RELEASED},
    formats, incident,
    replica::command,
    support::{Runs, assert_works},
};

on_each_url! {
    only_open_migrates,
    a_large_database_is_migrated_whole,
    a_kill_halfway_leaves_the_old_format_whole,
}

async fn format_of(url: &str) -> String {
    fixtures::column(url, "SELECT CAST(version AS text) FROM hookwell_schema").await.concat()
}

async fn only_open_migrates(url: &str) {
    logs::capture("hookwell_inbox=info");
    fixtures::restore(url, "format-2").await;
    let refusal = Store::open_existing(url).await.unwrap_err();
    assert!(refusal.to_string().contains("hookwell inbox migrate"), "{refusal}");
    assert!(!refusal.is_transient());
    assert_eq!(format_of(url).await, "2");

    Store::open(url).await.unwrap();
    Store::open_existing(url).await.unwrap();
    assert!(logs::count(&["INFO", "hookwell_inbox", "disk"]) > 0, "{}", logs::text());
    // This is what makes an older release refuse to start.
    let oldest = "SELECT CAST(min_compatible AS text) FROM hookwell_schema";
    assert_eq!(fixtures::column(url, oldest).await, ["3"]);
}

/// Adds events of the consumer `bulk` in format 2. Of each 50, one is dead and one is in a line.
/// The lines' order is the reverse of their arrival.
async fn add_bulk(url: &str, events: usize) {
    let body = if url.starts_with("sqlite:") { "randomblob(200)" } else { "sha512(int8send(i))" };
    let insert = format!(
        "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {events})
         INSERT INTO hookwell_events (id, source, consumer, state, event_type, attempts, due_at,
             expires_at, received_at, order_key, order_at, body)
         SELECT CAST({events} - i AS text), 'shop', 'bulk',
             CASE WHEN i % 50 = 1 THEN 'dead' WHEN i % 50 > 1 THEN 'done'
                  WHEN i >= {events} - 500 THEN 'pending' ELSE 'blocked' END,
             'paid', CASE WHEN i % 50 = 0 THEN 0 ELSE 1 END,
             CASE WHEN i % 50 > 1 THEN 9000000000000000 ELSE i END, 9000000000000000, i + 1,
             CASE WHEN i % 50 = 0 THEN i % 500 END, {events} - i, {body}
         FROM n"
    );
    fixtures::execute(url, &insert).await;
}

/// `HOOKWELL_MIGRATION_EVENTS=1000000` gives it its full size.
async fn a_large_database_is_migrated_whole(url: &str) {
    let events = setting("HOOKWELL_MIGRATION_EVENTS", 10_000).next_multiple_of(500);
    incident::restore(url).await;
    add_bulk(url, events).await;
    let started = std::time::Instant::now();
    let database = Database::open(url).await.unwrap();
    println!("{events} events were migrated in {:.1?}", started.elapsed());
    incident::carry_on(&database).await;

    let runs = Runs::default();
    let inbox = runs.handler_of(database.inbox().consumer("bulk").store_timeout(PATIENCE)).build();
    let stats = inbox.stats(&Filter::new()).await.unwrap();
    let counts =
        [State::Pending, State::Dead, State::Done].map(|state| stats.count(state) as usize);
    assert_eq!(counts, [1, 1, 48].map(|share| share * events / 50));
    let bodies = "SELECT CAST(count(*) AS text) FROM hookwell_bodies b
        JOIN hookwell_events e ON e.seq = b.event WHERE e.consumer = 'bulk' AND length(b.body) >= 64";
    assert_eq!(database.column(bodies).await, [events.to_string()]);
    let ends = [1, events].map(|id| Event::new("shop", id.to_string(), "").with_event_type("paid"));
    assert_eq!(inbox.accept(ends).await.unwrap(), 0);

    assert_eq!(inbox.run_until_idle(10 * PATIENCE).await.unwrap().done() as usize, events / 50);
    let ids: Vec<usize> = runs.take().iter().map(|id| id.parse().unwrap()).collect();
    for line in (0..500).step_by(50) {
        assert!(ids.iter().filter(|id| *id % 500 == line).is_sorted(), "line {line}");
    }
}

/// The schema and the events, in format 2.
async fn picture(url: &str) -> [Vec<String>; 2] {
    let events = "SELECT seq || consumer || id || state || due_at || coalesce(length(body), 0)
        FROM hookwell_events ORDER BY seq";
    [fixtures::schema(url).await, fixtures::column(url, events).await]
}

/// The bindings come late in the migration, so holding it up there leaves most of its work done.
async fn a_kill_halfway_leaves_the_old_format_whole(url: &str) {
    incident::restore(url).await;
    add_bulk(url, 20_000).await;
    if url.starts_with("sqlite:") {
        // More than SQLite's page cache holds, so that a part of the migration reaches the disk.
        let grow = "UPDATE hookwell_events SET body = randomblob(2000) WHERE consumer = 'bulk'";
        fixtures::execute(url, grow).await;
    }
    let before = picture(url).await;
    let migrate = || {
        let flags = ["--mode", "inbox", "--provider", "github", "--secret", "s", "--store", url];
        command().args(flags).stdout(Stdio::null()).spawn().unwrap()
    };

    if let Some(file) = url.strip_prefix("sqlite://") {
        let endless = "PRAGMA journal_mode = wal;
            CREATE TABLE many AS SELECT seq FROM hookwell_events;
            CREATE TRIGGER endless BEFORE DELETE ON hookwell_bindings
            BEGIN SELECT sum(a.seq * b.seq % c.seq) FROM many a, many b, many c; END";
        fixtures::execute(url, endless).await;
        let mut process = migrate();
        let written = || std::fs::metadata(format!("{file}-wal")).map_or(0, |log| log.len());
        until("the migration to write", async || written() > 1 << 20).await;
        assert_eq!(process.try_wait().unwrap(), None);
        process.kill().await.unwrap();
        fixtures::execute(url, "DROP TRIGGER endless; DROP TABLE many").await;
    } else {
        let mut holder = PgConnection::connect(url).await.unwrap();
        let hold = sqlx::raw_sql("BEGIN; SELECT FROM hookwell_bindings FOR UPDATE");
        hold.execute(&mut holder).await.unwrap();
        let mut process = migrate();
        let waiting = "SELECT query FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'transactionid'";
        until("the migration to wait", async || !fixtures::column(url, waiting).await.is_empty())
            .await;
        process.kill().await.unwrap();
        holder.close().await.unwrap();
    }

    assert_eq!(format_of(url).await, "2");
    assert!(picture(url).await == before, "the old tables have changed");
    incident::carry_on(&Database::open(url).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn all_tables_may_be_published() {
    for format in [None, Some(1), Some(2)] {
        let url = servers::fresh_postgres().await;
        if let Some(format) = format {
            fixtures::restore(&url, &format!("format-{format}")).await;
        }
        fixtures::execute(&url, "CREATE PUBLICATION everything FOR ALL TABLES").await;
        let database = Database::open(&url).await.unwrap();
        match format {
            Some(format) => formats::carry_on(&database, format).await,
            None => assert_works(database.inbox(), "a").await,
        }
        let without_a_key = "SELECT relname::text FROM pg_class c
            WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
                AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
        assert_eq!(database.column(without_a_key).await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_role_that_cant_migrate_is_refused_and_keeps_its_grants_when_the_owner_does() {
    for format in RELEASED {
        let url = servers::fresh_postgres().await;
        let role = format!("role{:x}", fastrand::u64(..));
        fixtures::restore(&url, &format!("format-{format}")).await;
        let grant = format!(
            "CREATE ROLE {role} LOGIN;
             ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
             GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
        );
        fixtures::execute(&url, &grant).await;
        let as_the_role = format!("{url}?user={role}");

        let refusal = Store::open(&as_the_role).await.unwrap_err();
        assert!(refusal.to_string().contains("hookwell inbox migrate"), "{refusal}");
        assert_eq!(format_of(&url).await, format.to_string());

        Store::open(&url).await.unwrap();
        let database = Database::open(&as_the_role).await.unwrap();
        assert_eq!(database.column("SELECT current_user::text").await, [role]);
        formats::carry_on(&database, format).await;
        database.let_time_pass(std::time::Duration::from_hours(24 * 40)).await;
        run_until_idle(&database.inbox().store_timeout(PATIENCE).build()).await;
    }
}
