//! Subscribers in real processes: each has its own copy of every event, and its own fate.

use hookwell_tests::{dying::PAST_A_LEASE, on_each_url, wait::until};
use serde_json::json;

use crate::fleet::{Fleet, credit, message, slow};

on_each_url! {
    one_subscribers_failures_repeat_no_other,
    a_crash_repeats_only_the_subscriber_that_was_running,
    subscribers_take_over_from_one_handler_and_repeat_none_of_its_work,
}

async fn until_finished(fleet: &Fleet, run: &str) {
    until(&format!("{run} to finish"), async || fleet.records.runs(run).1 > 0).await;
}

async fn one_subscribers_failures_repeat_no_other(url: &str) {
    let mut fleet =
        Fleet::new(url, "--mode inbox --subscribers a,b --retry-ms 10").with(&["axum"]).await;
    let asks = [("x", json!({"only": "a", "fail_first": 2})), ("y", json!({"panic_first": 1}))];
    for (id, asks) in asks.iter().chain(&asks) {
        fleet.balancer().deliver(0, &message(&credit(id, 1, asks.clone()))).await;
    }
    let expected = [("x a", (3, 1)), ("x b", (1, 1)), ("y a", (2, 1)), ("y b", (2, 1))];
    for (run, _) in expected {
        until_finished(&fleet, run).await;
    }
    fleet.terminate().await;
    assert_eq!(fleet.records.all_runs(), expected.map(|(run, counts)| (run.into(), counts)).into());
}

async fn a_crash_repeats_only_the_subscriber_that_was_running(url: &str) {
    let mut fleet = Fleet::new(url, "--mode inbox --subscribers a,b").with(&["actix"]).await;
    let asks = json!({"only": "a", "sleep_ms": 3_600_000});
    fleet.balancer().deliver(0, &message(&credit("x", 1, asks))).await;
    fleet.records.until_started("x a", 1).await;
    fleet.until_done(1).await;

    fleet.crash(0).await;
    fleet.database().await.let_time_pass(PAST_A_LEASE).await;
    fleet.records.until_started("x a", 2).await;
    assert_eq!(fleet.records.runs("x b"), (1, 1));
}

async fn subscribers_take_over_from_one_handler_and_repeat_none_of_its_work(url: &str) {
    let mut fleet = Fleet::new(url, "--mode inbox --grace-ms 0");
    fleet.add(url, "").await;
    let finished = slow("finished", 0);
    let (unfinished, bait) = fleet.hanging("unfinished");
    fleet.balancer().deliver(0, &finished).await;
    fleet.until_done(1).await;
    fleet.balancer().deliver(0, &unfinished).await;
    fleet.stop(0).await;

    fleet.add(url, "--subscribers a,b").await;
    for event in [&finished, &unfinished, &slow("new", 0)] {
        fleet.balancer().deliver(1, event).await;
    }
    // The old replica comes back, and must take no copy and no event that has copies.
    fleet.records.until_started("unfinished a", 1).await;
    fleet.replace(0).await;
    fleet.balancer().deliver(0, &slow("new", 0)).await;
    bait.release();
    let expected = ["finished", "new a", "new b", "unfinished a", "unfinished b"];
    for run in expected {
        until_finished(&fleet, run).await;
    }
    fleet.terminate().await;
    let mut runs = fleet.records.finished();
    runs.sort();
    assert_eq!(runs, expected);
}
