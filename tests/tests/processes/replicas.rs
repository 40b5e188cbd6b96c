//! Fifty copies of one event at once, over three replicas that share a store.

use futures_util::future::join_all;
use hookwell_tests::servers;

use crate::fleet::{FRAMEWORKS, Fleet, SQLITE, slow};

const EVENTS: [&str; 3] = ["a", "b", "c"];

async fn inline(store: &str) {
    let mut fleet = Fleet::new(store, "--mode inline").with(&FRAMEWORKS).await;
    let sender = fleet.balancer();
    for id in EVENTS {
        let event = slow(id, 300);
        join_all((0..50).map(async |copy| {
            let first = sender.status(copy, &event).await;
            if first != Some(200) {
                assert_eq!(first, Some(503));
                sender.deliver(copy + 1, &event).await;
            }
            assert_eq!(fleet.records.runs(id), (1, 1), "a copy was acknowledged too soon");
        }))
        .await;
    }
    fleet.terminate().await;
}

async fn inbox(store: &str) {
    let mut fleet = Fleet::new(store, "--mode inbox").with(&FRAMEWORKS).await;
    let sender = fleet.balancer();
    for id in EVENTS {
        let event = slow(id, 300);
        join_all((0..50).map(|copy| sender.deliver(copy, &event))).await;
    }
    fleet.until_done(EVENTS.len()).await;
    fleet.terminate().await;
    assert_eq!(fleet.records.all_runs(), EVENTS.map(|id| (id.to_owned(), (1, 1))).into());
}

#[tokio::test]
async fn one_run_on_sqlite() {
    inline(SQLITE).await;
    inbox(SQLITE).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn one_run_on_postgres() {
    inline(&servers::fresh_postgres().await).await;
    inbox(&servers::fresh_postgres().await).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn one_run_on_redis() {
    inline(&servers::redis()).await;
}

#[tokio::test]
#[ignore = "needs a Redis Cluster"]
async fn one_run_on_a_redis_cluster() {
    inline(&servers::redis_cluster()).await;
}
