//! SIGSTOP: a process that wakes to find that its lease has been taken over.

use std::collections::HashMap;

use hookwell_tests::{servers, wait::until};
use rustix::process::Signal;
use sqlx::{Connection, SqliteConnection};

use crate::fleet::{Fleet, SQLITE};

/// Freezes the first replica, but not with SQLite's write lock, which would only block the rest.
async fn freeze(fleet: &Fleet) {
    let file = fleet.records.path("events.db");
    if !file.exists() {
        return fleet.replicas[0].freeze().await;
    }
    let mut other = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
    let lock = other.begin_with("BEGIN IMMEDIATE").await.unwrap();
    fleet.replicas[0].freeze().await;
    lock.rollback().await.unwrap();
}

async fn a_late_completion_is_refused(store: &str) {
    let fleet = Fleet::new(store, "--mode inline --lease-ms 1000");
    let mut fleet = fleet.with(&["axum", "actix"]).await;
    let sender = fleet.balancer();
    let records = fleet.records.clone();
    let (event, bait) = fleet.hanging("a");
    let (frozen, ()) = tokio::join!(sender.status(0, &event), async {
        records.until_started("a", 1).await;
        freeze(&fleet).await;
        // The successor dies too, so only the refused completion could have finished the event.
        tokio::select! {
            () = until("the takeover", async || sender.status(1, &event).await == Some(200)) => {}
            () = records.until_started("a", 2) => fleet.replicas[1].kill().await,
        }
        bait.release();
        fleet.replicas[0].signal(Signal::CONT);
    });
    // On waking, the handler's end races the timer that cancels it.
    let finished = u32::from(frozen != Some(503));
    assert_eq!(records.runs("a"), (2, finished));
    if finished == 1 {
        assert_eq!(frozen, Some(200));
        records.until_logged("the handler finished after its lease had ended").await;
    }

    until("the retry", async || sender.status(0, &event).await == Some(200)).await;
    assert_eq!(records.runs("a"), (3, finished + 1));
}

#[tokio::test]
async fn a_late_completion_is_refused_on_sqlite() {
    a_late_completion_is_refused(SQLITE).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_late_completion_is_refused_on_postgres() {
    a_late_completion_is_refused(&servers::fresh_postgres().await).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_late_completion_is_refused_on_redis() {
    a_late_completion_is_refused(&servers::redis()).await;
}

/// On SQLite nobody can take over, since the frozen transaction holds the only write lock.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_late_transaction_rolls_back() {
    let flags = "--mode inbox --transactional --lease-ms 1000";
    let fleet = Fleet::new(&servers::fresh_postgres().await, flags).with(&["axum"]).await;
    let (event, bait) = fleet.hanging("a");
    fleet.balancer().deliver(0, &event).await;
    fleet.records.until_started("a", 1).await;
    freeze(&fleet).await;
    bait.release();

    let mut fleet = fleet.with(&["hyper"]).await;
    fleet.until_done(1).await;
    assert_eq!(fleet.records.runs("a"), (2, 1));

    fleet.replicas[0].signal(Signal::CONT);
    fleet.records.until_logged("the lease was lost").await;
    fleet.terminate().await;
    fleet.assert_ledger(&HashMap::from([("a".into(), 1)])).await;
}
