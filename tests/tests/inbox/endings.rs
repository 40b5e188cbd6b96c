//! What is recorded and announced when an attempt ends.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use hookwell::{
    Event, Failure,
    inbox::{ActivityKind, AttemptOutcome, Backoff, Order, State, StoredEvent},
};
use hookwell_tests::wait::PATIENCE;
use parking_lot::Mutex;

use crate::{
    obedient::{obey, told, told_in_line},
    support::{DAY, Database, Log, event, idle, in_state, list, outcomes, stored, with_id},
};

on_each_database! {
    a_dead_letter_is_announced_as_it_is_stored,
    a_success_is_in_the_history_only_if_the_event_has_a_past,
    failures_and_postponements_are_counted_apart,
    an_event_that_just_misses_a_handler_says_so,
    even_a_hold_of_years_comes_to_an_end,
}

async fn a_dead_letter_is_announced_as_it_is_stored(database: Database) {
    let announced = Arc::new(Mutex::new(Vec::new()));
    let announce = announced.clone();
    let inbox = (database.replica().await.max_attempts(2).on("*", obey))
        .on_dead_letter(move |dead| announce.lock().push(dead.clone()))
        .build();
    inbox.accept([told("kills", "")]).await.unwrap();
    database.crash(1).await;
    database.crash(1).await;
    inbox.accept([told("fails", "fail -"), told("twin", "")]).await.unwrap();
    inbox.accept([event("twin", "look-alike")]).await.unwrap();
    idle(&inbox).await;

    // A callback that redrives or discards its dead letter goes by the snapshot.
    let summary = |all: &[StoredEvent]| {
        let of = |dead: &StoredEvent| {
            let event = dead.event();
            (
                event.id().to_owned(),
                event.attempt(),
                event.received_at(),
                dead.snapshot().to_string(),
            )
        };
        let mut all: Vec<_> = all.iter().map(of).collect();
        all.sort();
        all
    };
    let dead = list(&inbox, &in_state(State::Dead)).await;
    assert_eq!(dead.len(), 3);
    assert_eq!(summary(&announced.lock()), summary(&dead));
}

async fn a_success_is_in_the_history_only_if_the_event_has_a_past(database: Database) {
    let handler = async |event: Event, log: Log| {
        log.push(event.id());
        if log.lines() == ["waits"] {
            return Err(Failure::postpone(Duration::ZERO, "busy"));
        }
        Ok(())
    };
    let inbox = database.replica().await.on_with_state("*", Log::default(), handler).build();
    for id in ["waits", "plain"] {
        inbox.accept([event(id, "a")]).await.unwrap();
        idle(&inbox).await;
    }
    assert_eq!(outcomes(&inbox, "waits").await, [AttemptOutcome::Postponed, AttemptOutcome::Done]);
    assert_eq!(outcomes(&inbox, "plain").await, []);

    inbox.admin().retry(&with_id("plain").with_state(State::Done)).await.unwrap();
    idle(&inbox).await;
    assert_eq!(outcomes(&inbox, "plain").await, [AttemptOutcome::Done]);
}

async fn failures_and_postponements_are_counted_apart(database: Database) {
    let inbox = database.worker().await;
    let bodies = ["", "fail -", "reject -", "postpone -"];
    inbox.accept(bodies.map(|body| told(&format!("told to {body}"), body))).await.unwrap();
    idle(&inbox).await;
    inbox.shutdown(PATIENCE).await;

    let totals = inbox.admin().activity(UNIX_EPOCH, Duration::MAX).await.unwrap();
    let failed = totals.iter().filter(|total| total.kind == ActivityKind::Failed);
    let mut failed: Vec<_> = failed.map(|total| (total.code == "postponed", total.count)).collect();
    failed.sort();
    assert_eq!(failed, [(false, 2), (true, 1)]);
}

async fn an_event_that_just_misses_a_handler_says_so(database: Database) {
    let inbox = database.worker().await;
    inbox.accept([event("near", "order.paid"), event("far", "refund.made")]).await.unwrap();
    assert_eq!(idle(&inbox).await.unhandled(), 2);
    assert!(stored(&inbox, "near").await.last_error().unwrap().contains("register `order.*`"));
    assert_eq!(stored(&inbox, "far").await.last_error(), None);
}

async fn even_a_hold_of_years_comes_to_an_end(database: Database) {
    let order = Order::by_source().with_hold(u32::MAX, 1000 * DAY);
    let builder = database.replica().await.order(order).backoff(Backoff::fixed(1001 * DAY));
    let inbox = builder.on("order", obey).build();
    inbox.accept([told_in_line("1", "fail -", 1), told_in_line("2", "", 2)]).await.unwrap();
    let report = idle(&inbox).await;
    assert_eq!((report.failed(), report.done()), (1, 1));
}

#[tokio::test]
async fn a_result_is_committed_only_together_with_its_history() {
    let database = Database::sqlite();
    let log = Log::default();
    let builder = database.unhurried().await.max_attempts(1);
    let inbox = builder.fallback(log.failing("", |_| true)).build();
    inbox.accept([event("1", "a")]).await.unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON hookwell_attempts
        BEGIN SELECT raise(ABORT, 'refused'); END";
    database.execute(refuse).await;

    assert_eq!(idle(&inbox).await.interrupted(), 1);
    assert_eq!(log.lines(), ["1"]);
    assert_eq!(stored(&inbox, "1").await.state(), State::Running);
}
