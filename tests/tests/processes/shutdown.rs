//! SIGTERM and Ctrl-C: what is running finishes, is recorded, and is not run again.

use futures_util::future::join_all;
use hookwell::Message;
use hookwell_tests::{
    wait::until,
    wire::{self, Wire},
};
use rustix::process::Signal;

use crate::fleet::{FRAMEWORKS, Fleet, SQLITE, slow};

/// Sends the signal, and waits until the replica has acted on it.
async fn begin_to_stop(fleet: &Fleet, signal: Signal, probe: &Message) {
    fleet.replicas[0].signal(signal);
    until("a refusal", async || fleet.balancer().status(0, probe).await == Some(503)).await;
}

#[tokio::test]
async fn inline_handlers_finish_whether_or_not_their_senders_wait() {
    join_all(FRAMEWORKS.map(async |framework| {
        let mut fleet = Fleet::new(SQLITE, "--mode inline").with(&[framework]).await;
        let (awaited, awaited_bait) = fleet.hanging("awaited");
        let (abandoned, abandoned_bait) = fleet.hanging("abandoned");
        let events = [awaited, abandoned];
        let mut wires = Vec::new();
        for (id, event) in ["awaited", "abandoned"].iter().zip(&events) {
            let mut wire = Wire::open(fleet.replicas[0].address).await;
            wire.write(&wire::whole(&fleet.provider.sign(event))).await;
            fleet.records.until_started(id, 1).await;
            wires.push(wire);
        }
        wires.remove(1).reset();
        let probe = slow("probe", 0);
        begin_to_stop(&fleet, Signal::TERM, &probe).await;
        awaited_bait.release();
        assert_eq!(wires.remove(0).reply().await.unwrap().status(), 200);
        // Now only the abandoned one keeps the server up.
        assert_eq!(fleet.balancer().status(0, &probe).await, Some(503));
        abandoned_bait.release();
        fleet.replicas[0].exits_cleanly().await;

        fleet.replace(0).await;
        for event in &events {
            assert_eq!(fleet.balancer().status(0, event).await, Some(200));
        }
        assert_eq!([fleet.records.runs("awaited"), fleet.records.runs("abandoned")], [(1, 1); 2]);
    }))
    .await;
}

async fn an_inbox_handler_finishes(framework: &str, signal: Signal) {
    let mut fleet = Fleet::new(SQLITE, "--mode inbox").with(&[framework]).await;
    let (event, bait) = fleet.hanging("a");
    fleet.balancer().deliver(0, &event).await;
    fleet.records.until_started("a", 1).await;
    begin_to_stop(&fleet, signal, &event).await;
    bait.release();
    fleet.replicas[0].exits_cleanly().await;
    assert_eq!(fleet.records.runs("a"), (1, 1));
    fleet.until_done(1).await;
}

#[tokio::test]
async fn inbox_handlers_finish() {
    join_all(FRAMEWORKS.map(|framework| an_inbox_handler_finishes(framework, Signal::TERM))).await;
}

#[tokio::test]
async fn an_inbox_handler_that_outlasts_the_grace_is_released_at_no_cost() {
    // Only a release that refunds the attempt lets the event start again within this test.
    let flags = "--mode inbox --grace-ms 50 --lease-ms 3600000 --max-attempts 1";
    let mut fleet = Fleet::new(SQLITE, flags).with(&["axum"]).await;
    fleet.balancer().deliver(0, &slow("a", 3_600_000)).await;
    fleet.records.until_started("a", 1).await;
    fleet.terminate().await;
    fleet.replace(0).await;
    fleet.records.until_started("a", 2).await;
}

#[tokio::test]
async fn ctrl_c_lets_an_inbox_handler_finish() {
    an_inbox_handler_finishes("axum", Signal::INT).await;
}

#[tokio::test]
async fn senders_get_503_during_the_grace_and_a_further_ctrl_c_ends_it() {
    let flags = "--mode inbox --grace-ms 3600000 --lease-ms 3600000 --max-attempts 1";
    let mut fleet = Fleet::new(SQLITE, flags).with(&["axum"]).await;
    let event = slow("a", 3_600_000);
    fleet.balancer().deliver(0, &event).await;
    fleet.records.until_started("a", 1).await;
    begin_to_stop(&fleet, Signal::TERM, &event).await;

    fleet.replicas[0].signal(Signal::INT);
    fleet.replicas[0].exits_cleanly().await;
    fleet.replace(0).await;
    fleet.records.until_started("a", 2).await;
}
