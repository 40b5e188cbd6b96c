//! The commit that finishes an event can lease the next. That shortcut keeps every rule.

use std::time::Duration;

use hookwell::{
    Event, Inbox,
    inbox::{Filter, Order, State},
};
use hookwell_testkit::run_until_idle;
use hookwell_tests::{
    database::Database,
    on_each_url,
    wait::{PATIENCE, until},
};
use tokio_util::sync::CancellationToken;

use crate::support::{Runs, count, event, in_line, until_done};

on_each_url! {
    a_copy_that_has_crashed_twice_keeps_its_place_in_a_backlog,
    busy_keys_in_every_slot_dont_starve_other_events,
    a_pause_stops_a_running_line,
    the_settle_delay_stops_a_running_line,
    shutdown_stops_a_running_line_and_leaves_nothing_leased,
}

async fn busy_keys_in_every_slot_dont_starve_other_events(url: &str) {
    /// The default concurrency.
    const KEYS: usize = 32;

    let database = Database::open(url).await.unwrap();
    let runs = Runs::default();
    let builder = || database.inbox().store_timeout(PATIENCE);
    // Each event adds another to its line before it ends, so no line ever runs out.
    let refill = async |event: Event, (inbox, runs): (Inbox, Runs)| {
        runs.note(&event);
        let next = Event::new(event.source(), format!("{:x}", fastrand::u64(..)), "");
        inbox.accept([next.with_event_type("busy").with_in_order_delivery(true)]).await?;
        Ok(())
    };
    let inbox = (runs.handler_of(builder()))
        .on_with_state("busy", (builder().build(), runs.clone()), refill)
        .start();
    let first = |key: usize| Event::new(key.to_string(), "first", "").with_event_type("busy");
    inbox.accept((0..KEYS).map(|key| first(key).with_in_order_delivery(true))).await.unwrap();
    until("the lines to run", async || runs.in_order().len() > 2 * KEYS).await;

    inbox.accept([event("unordered"), in_line("another key")]).await.unwrap();
    runs.until_includes("unordered").await;
    runs.until_includes("another key").await;
    inbox.shutdown(PATIENCE).await;
}

const SETTLE_DELAY: Duration = Duration::from_hours(1);

/// A line whose first event runs until `go`.
struct Line {
    database: Database,
    inbox: Inbox,
    runs: Runs,
    go: CancellationToken,
}

impl Line {
    async fn start(url: &str, order: Order) -> Self {
        let database = Database::open(url).await.unwrap();
        let runs = Runs::default();
        let go = CancellationToken::new();
        let handler = async |event: Event, (runs, go): (Runs, CancellationToken)| {
            runs.note(&event);
            go.cancelled().await;
            Ok(())
        };
        let inbox = database.inbox().store_timeout(PATIENCE).lease(2 * SETTLE_DELAY).order(order);
        let inbox = inbox.on_with_state("*", (runs.clone(), go.clone()), handler).start();
        inbox.accept([in_line("first")]).await.unwrap();
        database.let_time_pass(SETTLE_DELAY).await;
        runs.until_includes("first").await;
        Self { database, inbox, runs, go }
    }

    /// Lets the first event finish, and checks that the second is left waiting, untried.
    async fn assert_stops(self) {
        self.go.cancel();
        until("the first event", async || count(&self.inbox, State::Done).await > 0).await;
        self.inbox.shutdown(PATIENCE).await;
        assert_eq!(self.runs.in_order(), ["first"]);
        let waiting = self.inbox.stats(&Filter::new().with_id("second")).await.unwrap();
        assert_eq!(waiting.count(State::Pending), 1);
        let untried = self.database.ids_of_copies("attempts = 0");
        assert_eq!(untried.await, ["second"]);
    }
}

async fn a_pause_stops_a_running_line(url: &str) {
    let line = Line::start(url, Order::by_source()).await;
    line.inbox.accept([in_line("second")]).await.unwrap();
    line.database.inbox().build().admin().pause("*").await.unwrap();
    line.assert_stops().await;
}

async fn the_settle_delay_stops_a_running_line(url: &str) {
    let line = Line::start(url, Order::by_source().with_settle_delay(SETTLE_DELAY)).await;
    line.inbox.accept([in_line("second")]).await.unwrap();
    line.assert_stops().await;
}

async fn shutdown_stops_a_running_line_and_leaves_nothing_leased(url: &str) {
    let line = Line::start(url, Order::by_source()).await;
    line.inbox.accept([in_line("second")]).await.unwrap();
    let (inbox, successor) = (line.inbox.clone(), line.database.inbox().store_timeout(PATIENCE));
    tokio::join!(biased; inbox.shutdown(PATIENCE), line.assert_stops());
    assert_eq!(run_until_idle(&Runs::default().handler_of(successor).build()).await.done(), 1);
}

async fn a_copy_that_has_crashed_twice_keeps_its_place_in_a_backlog(url: &str) {
    let database = Database::open(url).await.unwrap();
    let runs = Runs::default();
    let ids: Vec<String> = (0..40).map(|id| id.to_string()).collect();
    database
        .inbox()
        .store_timeout(PATIENCE)
        .build()
        .accept(ids.iter().map(|id| event(id)))
        .await
        .unwrap();
    database.execute("UPDATE hookwell_copies SET crashes = 2 WHERE event % 2 = 0").await;
    let inbox = runs.handler_of(database.inbox()).store_timeout(PATIENCE).concurrency(1).start();
    until_done(&inbox, 40).await;
    assert_eq!(runs.in_order(), ids);
}
