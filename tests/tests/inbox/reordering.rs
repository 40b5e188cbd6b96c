//! Waiting events, when their order or their subscriber changes.

use std::{sync::Arc, time::Duration};

use hookwell::{
    Event, Failure, Inbox, Selector, Subscriber,
    inbox::{Action, Backoff, Change, Filter, Order, State},
};
use hookwell_tests::{
    dying::start_and_die,
    tickets::Tickets,
    wait::{soon, until},
};
use tokio::sync::Semaphore;

use crate::support::{Database, HOUR, Log, event, idle, in_state, listed, stored, until_count};

on_each_database! {
    waiting_events_move_to_the_lines_of_a_new_order,
    types_that_only_some_replicas_select_stay_in_their_line,
    waiting_events_move_when_the_last_process_with_both_types_stops,
    processes_with_no_type_in_common_keep_their_own_orders,
    a_rollback_moves_back_what_the_new_order_had_moved,
    a_line_is_released_when_its_order_is_removed,
    a_new_order_or_subscriber_waits_for_what_is_running,
    ending_a_whole_line_lets_none_of_it_run,
    a_backlog_is_handed_over_in_order,
    a_type_that_was_dropped_reaches_a_later_subscriber,
}

/// Its id is the customer and the number.
fn step(customer: &str, number: u32) -> Event {
    let body = format!(r#"{{"customer":"{customer}"}}"#);
    Event::new("shop", format!("{customer}{number:03}"), body).with_event_type("step")
}

async fn waiting_events_move_to_the_lines_of_a_new_order(database: Database) {
    let by_customer = || Order::by_pointer("/customer");
    for (consumer, before, after) in [
        ("finer", Order::by_source(), by_customer()),
        ("coarser", by_customer(), Order::by_source()),
        ("first", Order::none(), by_customer()),
    ] {
        let log = Log::default();
        let deploy = async |order, fails| {
            let builder = database.replica().await.consumer(consumer).backoff(Backoff::fixed(HOUR));
            builder.order(order).on("step", log.failing("", fails)).build()
        };
        let old = deploy(before, |_| true).await;
        old.accept((0..3).flat_map(|number| [step("a", number), step("b", number)])).await.unwrap();
        idle(&old).await;
        let failed = log.lines().len();

        let new = deploy(after, |_| false).await;
        new.accept([step("a", 3), step("a", 4)]).await.unwrap();
        idle(&new).await;
        assert_eq!(stored(&new, "a003").await.behind(), Some("a000"), "{consumer}");
        new.admin().redrive(&Filter::new().with_failing()).await.unwrap();
        idle(&new).await;
        let mut handled = log.lines().split_off(failed);
        assert_eq!(handled.len(), 8, "{consumer}: {handled:?}");
        handled.retain(|id| id.starts_with('a'));
        assert_eq!(handled, ["a000", "a001", "a002", "a003", "a004"], "{consumer}");
    }
}

/// A running process that starts nothing.
async fn running(database: &Database, order: Order, types: &[&str]) -> Inbox {
    let inbox = database.replica().await.order(order).gate(Tickets::new(0));
    inbox
        .on(types.iter().collect::<Selector>(), Log::default().handler(""))
        .try_start()
        .await
        .unwrap()
}

async fn types_that_only_some_replicas_select_stay_in_their_line(database: Database) {
    let _oldest = running(&database, Order::by_source(), &["dropped", "kept"]).await;
    let _older = running(&database, Order::by_source(), &["kept", "added.*"]).await;
    let newest = running(&database, Order::by_pointer("/customer"), &["added.one", "late"]).await;
    let types = ["late", "dropped", "kept", "added.two"];
    for customer in ["a", "b"] {
        let events =
            (0..).zip(types).map(|(number, name)| step(customer, number).with_event_type(name));
        newest.accept(events).await.unwrap();
        let head = format!("{customer}000");
        assert_eq!(stored(&newest, &head).await.behind(), None);
        for number in 1..types.len() {
            let copy = stored(&newest, &format!("{customer}00{number}")).await;
            assert_eq!(copy.behind(), Some(&*head), "{:?}", copy.event().event_type());
        }
    }
}

async fn waiting_events_move_when_the_last_process_with_both_types_stops(database: Database) {
    let by_customer = || Order::by_pointer("/customer");
    let _parcels = running(&database, Order::by_source(), &["parcel"]).await;
    let both = running(&database, by_customer(), &["step", "parcel"]).await;
    let steps = running(&database, by_customer(), &["step"]).await;
    steps
        .accept(["c", "d"].map(|customer| step(customer, 0).with_event_type("parcel")))
        .await
        .unwrap();
    assert_eq!(stored(&steps, "d000").await.behind(), None);
    both.shutdown(HOUR).await;
    until("the move", async || stored(&steps, "d000").await.behind() == Some("c000")).await;
}

async fn processes_with_no_type_in_common_keep_their_own_orders(database: Database) {
    let _parcels = running(&database, Order::by_source(), &["parcel"]).await;
    let steps = running(&database, Order::by_pointer("/customer"), &["step"]).await;
    let parcels = ["c", "d"].map(|customer| step(customer, 0).with_event_type("parcel"));
    steps.accept([step("a", 0), step("b", 0)].into_iter().chain(parcels)).await.unwrap();
    assert_eq!(stored(&steps, "b000").await.behind(), None);
    assert_eq!(stored(&steps, "d000").await.behind(), Some("c000"));
}

async fn a_rollback_moves_back_what_the_new_order_had_moved(database: Database) {
    // An earlier change, after which the order is stored.
    running(&database, Order::none(), &["step"]).await.shutdown(HOUR).await;
    let old = running(&database, Order::by_source(), &["step"]).await;
    let sql = database.sql().await;
    let settled = "SELECT name FROM hookwell_subscribers WHERE lined_by IS NOT NULL";
    until("the stored order", async || !sql.column(settled).await.is_empty()).await;
    old.accept([step("a", 0), step("a", 1)]).await.unwrap();
    // A running event can't move, so the next change is never complete.
    start_and_die(database.unhurried().await.order(Order::by_source()), "step", 1).await;

    let new = running(&database, Order::by_pointer("/customer"), &["step"]).await;
    until("the move", async || stored(&old, "a001").await.behind().is_none()).await;
    new.shutdown(HOUR).await;
    until("the move back", async || stored(&old, "a001").await.behind() == Some("a000")).await;
}

async fn a_line_is_released_when_its_order_is_removed(database: Database) {
    let log = Log::default();
    let deploy = async |order| {
        let handler = log.failing("", |event| event.id() == "a000");
        database.unhurried().await.order(order).on("step", handler).build()
    };
    let ordered = deploy(Order::by_source()).await;
    ordered.accept((0..600).map(|number| step("a", number))).await.unwrap();
    assert_eq!(idle(&ordered).await.done(), 0);
    assert_eq!(idle(&deploy(Order::none()).await).await.done(), 599);
}

async fn a_new_order_or_subscriber_waits_for_what_is_running(database: Database) {
    for consumer in ["new order", "new subscriber"] {
        let log = Log::default();
        let [started, may_end] = [(); 2].map(|()| Arc::new(Semaphore::new(0)));
        let state = (log.clone(), started.clone(), may_end.clone());
        let old = database.replica().await.consumer(consumer).order(Order::by_source());
        let old =
            old.on_with_state("step", state, async |event: Event, (log, started, may_end)| {
                if event.id() == "a000" {
                    started.add_permits(1);
                    drop(may_end.acquire().await);
                }
                log.push(event.id());
                Ok::<_, Failure>(())
            });
        let old = old.try_start().await.unwrap();
        old.accept([step("a", 0), step("a", 1)]).await.unwrap();
        drop(soon("the first to start", started.acquire()).await);

        let new = database.replica().await.consumer(consumer);
        let new = if consumer == "new order" {
            new.order(Order::by_pointer("/customer")).on("step", log.handler(""))
        } else {
            let crm = Subscriber::new("crm").order(Order::by_source()).takes_over();
            new.subscriber(crm.on("step", log.handler("")))
        };
        let new = new.build();
        new.accept([step("a", 2)]).await.unwrap();
        let release = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            assert_eq!(log.lines(), [""; 0], "{consumer}");
            may_end.add_permits(1);
        };
        tokio::join!(idle(&new), release);
        until("all three", async || {
            idle(&new).await;
            log.lines().len() == 3
        })
        .await;
        assert_eq!(log.lines(), ["a000", "a001", "a002"], "{consumer}");
    }
}

async fn ending_a_whole_line_lets_none_of_it_run(database: Database) {
    for action in [Action::Discard, Action::Park, Action::Purge] {
        let log = Log::default();
        let builder = database.unhurried().await.consumer(action.to_string());
        let handler = log.failing("", |event| event.id() == "a000");
        let inbox =
            builder.order(Order::by_source()).on("step", handler).try_start().await.unwrap();
        inbox.accept((0..1100).map(|number| step("a", number))).await.unwrap();
        until("the head to fail", async || stored(&inbox, "a000").await.last_error().is_some())
            .await;
        let all = Change::new(&Filter::new().with_source("shop"));
        assert_eq!(inbox.admin().change(action, &all).await.unwrap().count, 1100, "{action}");
        inbox.shutdown(HOUR).await;
        assert_eq!(log.lines(), ["a000"], "{action}");
    }
}

async fn a_backlog_is_handed_over_in_order(database: Database) {
    for (consumer, own_type) in [("paused", "other"), ("taken over", "step")] {
        let log = Log::default();
        let builder =
            async || database.replica().await.consumer(consumer).order(Order::by_source());
        let old = builder().await.on(own_type, log.handler("own ")).build();
        old.admin().pause("*").await.unwrap();
        old.accept((0..10).map(|number| step("a", number))).await.unwrap();
        idle(&old).await;

        let mut crm = Subscriber::new("crm").order(Order::by_source()).on("step", log.handler(""));
        if own_type == "step" {
            crm = crm.takes_over();
        }
        let new = builder().await.on("other", log.handler("own ")).subscriber(crm);
        let new = new.try_start().await.unwrap();
        new.accept((10..20).map(|number| step("a", number))).await.unwrap();
        idle(&new).await;
        new.admin().resume("*").await.unwrap();
        until_count(&new, State::Done, 20).await;
        let wanted: Vec<_> = (0..20).map(|number| format!("a{number:03}")).collect();
        assert_eq!(log.lines(), wanted, "{consumer}");
    }
}

async fn a_type_that_was_dropped_reaches_a_later_subscriber(database: Database) {
    let log = Log::default();
    let x = |types: Selector| Subscriber::new("x").on(types, log.handler("x "));
    idle(&database.replica().await.subscriber(x(["a", "b"].into())).build()).await;
    let narrowed = database.replica().await.subscriber(x("a".into())).build();
    narrowed.accept([event("1", "b")]).await.unwrap();
    idle(&narrowed).await;
    assert_eq!(listed(&narrowed, in_state(State::Unhandled)).await, ["1"]);

    let y = Subscriber::new("y").on("b", log.handler("y "));
    idle(&database.replica().await.subscriber(x("a".into())).subscriber(y).build()).await;
    assert_eq!(log.lines(), ["y 1"]);
}
