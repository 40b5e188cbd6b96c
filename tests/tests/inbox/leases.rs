//! Slow handlers, dead processes and shutdown.

use std::{sync::Arc, time::Duration};

use hookwell::{
    Event, Failure, Inbox,
    inbox::{Filter, State},
};
use hookwell_tests::{
    dying::{PAST_A_LEASE, start_and_die},
    tickets::Tickets,
    wait::{PATIENCE, soon, until},
};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc};

use crate::support::{Database, HOUR, Log, event, idle, listed, numbered, stored, until_count};

on_each_database! {
    a_slow_handler_keeps_its_lease,
    a_stalled_process_loses_its_lease_and_records_nothing,
    an_event_that_kills_its_process_ends_as_a_dead_letter,
    an_event_that_kills_its_process_is_failing_for_that_cause,
    events_that_died_together_are_tried_apart,
    a_handler_that_blocks_past_its_timeout_keeps_its_lease,
    a_handler_whose_lease_is_lost_is_cancelled,
    shutdown_lets_handlers_finish,
    shutdown_releases_what_outlasts_it,
    running_until_idle_stops_at_its_limit,
}

/// Short enough to wait out, and long enough for a renewal on a busy machine.
const LEASE: Duration = Duration::from_secs(2);

/// Waits until the one running event's first lease must have ended, by the store's own clock.
async fn until_renewed_past_its_first_lease(database: &Database) {
    let sql = database.sql().await;
    let renewed = format!("lease_until > started_at + {}", 2 * LEASE.as_micros());
    until("the renewals", async || !sql.ids_of_copies(&renewed).await.is_empty()).await;
}

async fn a_slow_handler_keeps_its_lease(database: Database) {
    let log = Log::default();
    let go = Arc::new(Notify::new());
    let slow = async |event: Event, (log, go): (Log, Arc<Notify>)| {
        log.push(event.id());
        go.notified().await;
        Ok(())
    };
    let mut inboxes = Vec::new();
    for _ in 0..2 {
        let builder = database.replica().await.lease(LEASE);
        inboxes.push(builder.on_with_state("*", (log.clone(), go.clone()), slow).start());
    }
    inboxes[0].accept([event("1", "a")]).await.unwrap();
    until_renewed_past_its_first_lease(&database).await;
    go.notify_one();
    until_count(&inboxes[0], State::Done, 1).await;
    assert_eq!(log.lines(), ["1"]);
}

async fn a_stalled_process_loses_its_lease_and_records_nothing(database: Database) {
    let successor = database.replica().await.fallback(Log::default().handler("")).build();
    successor.accept([event("1", "a")]).await.unwrap();
    let database = Arc::new(database);
    // No renewal comes within the hour to cancel it, so only the fence can stop its result.
    let stalls = async |_: Event, (database, successor): (Arc<Database>, Inbox)| {
        assert_eq!(idle(&successor).await.done(), 0);
        database.let_time_pass(2 * HOUR).await;
        assert_eq!(idle(&successor).await.done(), 1);
        Err(Failure::permanent("too late"))
    };
    let stalled = database.replica().await.lease(HOUR).gate(Tickets::new(1));
    let stalled = stalled.on_with_state("*", (database.clone(), successor), stalls).build();
    assert_eq!(idle(&stalled).await.interrupted(), 1);

    let seen = stored(&stalled, "1").await;
    assert_eq!((seen.state(), seen.event().attempt()), (State::Done, 2));
    assert!(!database.dump().await.contains("too late"));
}

async fn an_event_that_kills_its_process_ends_as_a_dead_letter(database: Database) {
    let log = Log::default();
    let inbox = database.replica().await.fallback(log.handler("")).max_attempts(2).build();
    inbox.accept([event("1", "a")]).await.unwrap();
    database.crash(1).await;
    database.crash(1).await;

    assert_eq!(idle(&inbox).await.dead(), 1);
    assert!(log.lines().is_empty());
    let seen = stored(&inbox, "1").await;
    assert_eq!(seen.event().attempt(), 2);
    assert!(seen.last_error().unwrap().contains("its process died"));
}

async fn events_that_died_together_are_tried_apart(database: Database) {
    let handler = |event: Event, alone: Arc<Semaphore>| async move {
        let _alone = alone.try_acquire()?;
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert_eq!(event.attempt(), 3);
        Ok(())
    };
    let alone = Arc::new(Semaphore::new(1));
    let inbox = database.replica().await.max_attempts(3).on_with_state("*", alone, handler).build();
    inbox.accept(numbered(5)).await.unwrap();
    database.crash(5).await;
    database.crash(5).await;
    let report = idle(&inbox).await;
    assert_eq!((report.done(), report.dead()), (5, 0));
}

async fn a_handler_that_blocks_past_its_timeout_keeps_its_lease(database: Database) {
    let blocks = async |event: Event, (log, go): (Log, Arc<Notify>)| {
        log.push(event.id());
        let runtime = tokio::runtime::Handle::current();
        tokio::task::block_in_place(|| runtime.block_on(soon("the test", go.notified())));
        Ok(())
    };
    let log = Log::default();
    let go = Arc::new(Notify::new());
    let builder = database.replica().await.lease(LEASE).handler_timeout(LEASE / 10);
    let inbox = builder.on_with_state("*", (log.clone(), go.clone()), blocks).start();
    inbox.accept([event("1", "a")]).await.unwrap();
    until_renewed_past_its_first_lease(&database).await;
    go.notify_one();
    until_count(&inbox, State::Done, 1).await;
    assert_eq!(log.lines(), ["1"]);
}

/// Starts a handler that never ends. The channel closes when it is cancelled.
async fn stuck(database: &Database, lease: Duration) -> (Inbox, mpsc::Receiver<()>) {
    let (started, mut running) = mpsc::channel(1);
    let started = Mutex::new(Some(started));
    let handler = move |_: Event| {
        let started = started.lock().take().unwrap();
        async move {
            started.send(()).await?;
            std::future::pending().await
        }
    };
    let inbox = database.replica().await.lease(lease).concurrency(1).fallback(handler).start();
    inbox.accept([event("1", "a")]).await.unwrap();
    soon("the handler", running.recv()).await.unwrap();
    (inbox, running)
}

async fn a_handler_whose_lease_is_lost_is_cancelled(database: Database) {
    let (inbox, mut running) = stuck(&database, LEASE).await;
    assert_eq!(inbox.admin().purge(&Filter::new().with_id("1")).await.unwrap(), 1);
    assert_eq!(soon("the cancellation", running.recv()).await, None);
}

async fn shutdown_lets_handlers_finish(database: Database) {
    let log = Log::default();
    let go = Arc::new(Notify::new());
    let handler = |_: Event, (log, go): (Log, Arc<Notify>)| async move {
        log.push("started");
        go.notified().await;
        Ok(())
    };
    let inbox =
        database.replica().await.on_with_state("*", (log.clone(), go.clone()), handler).start();
    inbox.accept([event("1", "a")]).await.unwrap();
    until("the handler", async || !log.lines().is_empty()).await;

    let ((), refused) = tokio::join!(biased; inbox.shutdown(PATIENCE), async {
        let refused = inbox.accept([event("2", "a")]).await;
        go.notify_one();
        refused
    });
    assert!(refused.unwrap_err().is_transient());
    assert_eq!(stored(&inbox, "1").await.state(), State::Done);
}

async fn shutdown_releases_what_outlasts_it(database: Database) {
    let (inbox, mut running) = stuck(&database, Duration::MAX).await;
    inbox.shutdown(Duration::from_millis(10)).await;
    assert_eq!(running.try_recv(), Err(mpsc::error::TryRecvError::Disconnected));
    let seen = stored(&inbox, "1").await;
    assert_eq!((seen.state(), seen.event().attempt()), (State::Pending, 0));
}

async fn running_until_idle_stops_at_its_limit(database: Database) {
    let inbox = database.replica().await.fallback(|_: Event| std::future::pending()).build();
    inbox.accept([event("1", "a")]).await.unwrap();
    let report = inbox.run_until_idle(Duration::from_millis(200)).await.unwrap();
    assert_eq!((report.is_idle(), report.done()), (false, 0));
    let seen = stored(&inbox, "1").await;
    assert_eq!((seen.state(), seen.event().attempt()), (State::Pending, 0));
}

async fn an_event_that_kills_its_process_is_failing_for_that_cause(database: Database) {
    let operator = database.operator().await;
    operator.accept([event("1", "a")]).await.unwrap();
    // It is seen both while it kills its next process, and when that one's lease has run out.
    database.crash(1).await;
    start_and_die(database.replica().await, "*", 1).await;
    for _ in 0..2 {
        assert_eq!(listed(&operator, Filter::new().with_failing()).await, ["1"]);
        let groups = operator.admin().errors(&Filter::new()).await.unwrap();
        assert!(groups.len() == 1 && groups[0].error.contains("its process died"), "{groups:?}");
        database.let_time_pass(PAST_A_LEASE).await;
    }
}
