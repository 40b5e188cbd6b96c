//! Order outlasts a time in which no replica runs.

use std::time::Duration;

use hookwell::providers;
use hookwell_tests::on_each_url;

use crate::fleet::{Fleet, slow};

on_each_url!(a_line_is_still_in_order_after_a_crash_and_an_hour);

async fn a_line_is_still_in_order_after_a_crash_and_an_hour(url: &str) {
    let ids = ["0", "1", "2", "3", "4", "5"];
    let mut fleet = Fleet::of(providers::clemta(), url, "--mode inbox").with(&["axum"]).await;
    let (head, bait) = fleet.hanging("0");
    fleet.balancer().deliver(0, &head.with_id("0")).await;
    fleet.records.until_started("0", 1).await;
    fleet.replicas[0].kill().await;
    fleet.database().await.let_time_pass(Duration::from_hours(1)).await;

    fleet.replace(0).await;
    for id in &ids[1..] {
        fleet.balancer().deliver(0, &slow(id, 0).with_id(*id)).await;
    }
    bait.release();
    fleet.until_done(ids.len()).await;
    assert_eq!(fleet.records.finished(), ids);
}
