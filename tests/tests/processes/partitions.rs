//! A replica that is cut off from its store stops its handler before another takes the event.

use hookwell::providers;
use hookwell_tests::{proxy::Proxy, servers, wait::until};
use sqlx::{Connection, SqliteConnection};

use crate::fleet::{Fleet, SQLITE, slow};

/// A fleet for a provider that delivers in order, whose one replica is behind the proxy.
async fn behind_a_proxy(store: &str, mode: &str) -> (Fleet, Proxy) {
    let flags = format!("--mode {mode} --lease-ms 2000");
    let mut fleet = Fleet::of(providers::clemta(), store, &flags);
    let proxy = Proxy::to(store).await;
    fleet.add(proxy.url(), "").await;
    (fleet, proxy)
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn only_the_successor_finishes_an_ordered_event() {
    let (fleet, proxy) = behind_a_proxy(&servers::fresh_postgres().await, "inbox").await;
    let (head, bait) = fleet.hanging("a");
    for event in [head.with_id("a"), slow("b", 0).with_id("b")] {
        fleet.balancer().deliver(0, &event).await;
    }
    fleet.records.until_started("a", 1).await;
    proxy.partition();

    let mut fleet = fleet.with(&["hyper"]).await;
    fleet.records.until_started("a", 2).await;
    bait.release();
    fleet.until_done(2).await;
    proxy.heal();
    fleet.terminate().await;
    assert_eq!(fleet.records.finished(), ["a", "b"]);
}

async fn only_the_successor_finishes_inline(store: &str) {
    let (fleet, proxy) = behind_a_proxy(store, "inline").await;
    let fleet = fleet.with(&["actix"]).await;
    let (event, bait) = fleet.hanging("a");
    let event = event.with_id("a");
    let sender = fleet.balancer();
    let (cut_off, ()) = tokio::join!(sender.status(0, &event), async {
        fleet.records.until_started("a", 1).await;
        proxy.partition();
        let takeover = until("the takeover", async || sender.status(1, &event).await == Some(200));
        tokio::join!(takeover, async {
            fleet.records.until_started("a", 2).await;
            bait.release();
        });
    });
    assert_eq!((cut_off, fleet.records.runs("a").1), (Some(503), 1));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn only_the_successor_finishes_inline_on_postgres() {
    only_the_successor_finishes_inline(&servers::fresh_postgres().await).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn only_the_successor_finishes_inline_on_redis() {
    only_the_successor_finishes_inline(&servers::redis()).await;
}

/// On SQLite a process is cut off while another keeps the write lock.
#[tokio::test]
async fn a_handler_stops_when_its_renewals_cant_get_sqlites_lock() {
    let fleet = Fleet::new(SQLITE, "--mode inbox --lease-ms 1000").with(&["axum"]).await;
    let file = fleet.records.path("events.db");
    let mut other = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
    fleet.balancer().deliver(0, &slow("a", 3_600_000)).await;
    fleet.records.until_started("a", 1).await;

    let lock = other.begin_with("BEGIN IMMEDIATE").await.unwrap();
    fleet.records.until_logged("the handler was cancelled").await;
    let (started, _) = fleet.records.runs("a");
    lock.rollback().await.unwrap();
    fleet.records.until_started("a", started + 1).await;
}
