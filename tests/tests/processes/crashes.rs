//! SIGKILL, again and again: while events are being accepted, and while one is being handled.

use std::{cell::Cell, collections::HashMap};

use futures_util::{StreamExt, stream};
use hookwell_tests::{servers, wait::until};
use serde_json::json;
use tokio::sync::Notify;

use crate::fleet::{FRAMEWORKS, Fleet, SQLITE, credit, message};

const ROUNDS: usize = 4;
const EVENTS_A_ROUND: usize = 100;

/// Gets every event acknowledged once, and returns their amounts.
async fn kill_under_load(fleet: &mut Fleet) -> HashMap<String, i64> {
    let (sender, records) = (fleet.balancer(), fleet.records.clone());
    let mut amounts = HashMap::new();
    for round in 0..ROUNDS {
        let numbers = round * EVENTS_A_ROUND..(round + 1) * EVENTS_A_ROUND;
        let events: Vec<_> =
            numbers.map(|number| (format!("evt_{number}"), number as i64)).collect();
        let acknowledged = Cell::new(0);
        let halfway = Notify::new();
        let load = stream::iter(&events).for_each_concurrent(16, async |(id, amount)| {
            sender.deliver(0, &message(&credit(id, *amount, json!({"sleep_ms": 1})))).await;
            if acknowledged.replace(acknowledged.get() + 1) == EVENTS_A_ROUND / 2 {
                halfway.notify_one();
            }
        });
        tokio::join!(load, async {
            halfway.notified().await;
            fleet.crash(0).await;
        });
        amounts.extend(events);

        let id = format!("hanging_{round}");
        let (event, bait) = fleet.hanging(&id);
        tokio::join!(sender.deliver(0, &event), async {
            records.until_started(&id, 1).await;
            fleet.crash(0).await;
            bait.release();
        });
        amounts.insert(id, 1);
    }
    amounts
}

fn assert_a_run_was_cut_short(fleet: &Fleet) {
    assert!(fleet.records.all_runs().values().any(|(started, done)| started > done));
}

async fn every_acknowledged_event_is_handled(store: &str, mode: &str, framework: &'static str) {
    let flags = format!("--mode {mode} --lease-ms 1000");
    let mut fleet = Fleet::new(store, &flags).with(&[framework]).await;
    let events = kill_under_load(&mut fleet).await;
    let all_handled = || {
        let runs = fleet.records.all_runs();
        events.keys().all(|id| runs.get(id).is_some_and(|(_, done)| *done > 0))
    };
    // Inline, the acknowledgement itself says that the handler has finished.
    assert!(mode == "inbox" || all_handled());
    until("every event to be handled", async || all_handled()).await;
    assert_a_run_was_cut_short(&fleet);
    fleet.terminate().await;
}

async fn the_balance_is_exact(store: &str) {
    let flags = "--mode inbox --transactional --lease-ms 1000 --retry-ms 50";
    let mut fleet = Fleet::new(store, flags).with(&["axum"]).await;
    let amounts = kill_under_load(&mut fleet).await;
    fleet.until_done(amounts.len()).await;
    fleet.terminate().await;
    assert_a_run_was_cut_short(&fleet);
    fleet.assert_ledger(&amounts).await;
}

#[tokio::test]
async fn the_inbox_loses_nothing_on_sqlite() {
    for framework in FRAMEWORKS {
        every_acknowledged_event_is_handled(SQLITE, "inbox", framework).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_inbox_loses_nothing_on_postgres() {
    every_acknowledged_event_is_handled(&servers::fresh_postgres().await, "inbox", "actix").await;
}

#[tokio::test]
async fn inline_mode_loses_nothing_on_sqlite() {
    every_acknowledged_event_is_handled(SQLITE, "inline", "axum").await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn inline_mode_loses_nothing_on_postgres() {
    every_acknowledged_event_is_handled(&servers::fresh_postgres().await, "inline", "hyper").await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn inline_mode_loses_nothing_on_redis() {
    every_acknowledged_event_is_handled(&servers::redis(), "inline", "actix").await;
}

#[tokio::test]
async fn the_balance_is_exact_on_sqlite() {
    the_balance_is_exact(SQLITE).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_balance_is_exact_on_postgres() {
    the_balance_is_exact(&servers::fresh_postgres().await).await;
}
