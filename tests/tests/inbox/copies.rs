//! Who gets a copy of an event, and the list of subscribers.

use std::time::Duration;

use futures_util::future::join_all;
use hookwell::{
    Event, Inbox, Selector, Subscriber,
    inbox::{Action, Backoff, Ending, Filter, Order, Pause, State, Unfinished},
};

use crate::{
    obedient::{obedient, obey, told, told_in_line},
    support::{Database, Log, dry_run, event, every_event, find, idle, in_state, listed, with_id},
};

on_each_database! {
    each_subscriber_that_selects_an_event_gets_all_of_it,
    a_copy_has_its_own_attempts_error_and_state,
    a_copy_has_its_own_place_in_line,
    an_id_that_the_inbox_knows_is_new_to_no_subscriber,
    an_unhandled_event_is_copied_for_a_later_subscriber,
    a_later_subscribers_line_keeps_its_order_while_an_own_handler_fails,
    a_later_subscriber_gets_it_even_if_the_own_handlers_come_to_select_it_too,
    only_the_selected_unhandled_events_are_adopted,
    another_consumers_subscriber_gets_no_copy,
    a_subscriber_is_listed_with_its_selectors,
    a_subscriber_stays_when_a_process_starts_without_it,
    racing_registrations_list_a_subscriber_once,
    unsubscribing_can_discard_the_unfinished_copies,
    copies_that_were_kept_run_if_their_subscriber_returns,
}

async fn each_subscriber_that_selects_an_event_gets_all_of_it(database: Database) {
    let elsewhere = Subscriber::new("c").on(Selector::any().with_source("elsewhere"), obey);
    let builder = database.replica().await.subscriber(obedient("a")).subscriber(obedient("b"));
    idle(&builder.subscriber(elsewhere).build()).await;

    let operator = database.operator().await;
    let sent = told_in_line("1", "the body", 7).with_header_lines("a: b\n");
    let sent = sent.with_test(true).with_key_label("old");
    assert_eq!(operator.accept([sent.clone(), sent.clone()]).await.unwrap(), 1);
    assert_eq!(listed(&operator, Filter::new()).await, ["1/a", "1/b"]);
    let copy = find(&operator, "1/b").await;
    let copy = copy.event();
    assert_eq!((copy.body(), copy.created_at()), (sent.body(), sent.created_at()));
    assert_eq!((copy.header("a"), copy.key_label()), (Some("b"), Some("old")));
    assert!(copy.is_test());
}

async fn a_copy_has_its_own_attempts_error_and_state(database: Database) {
    let inbox = database.subscribed(&["a", "b", "c"]).await;
    inbox.accept([told("1", "fail a, reject b")]).await.unwrap();
    idle(&inbox).await;
    for (label, state, error) in [
        ("1/a", State::Pending, Some("failed on 1")),
        ("1/b", State::Dead, Some("rejected 1")),
        ("1/c", State::Done, None),
    ] {
        let copy = find(&inbox, label).await;
        assert_eq!((copy.state(), copy.last_error(), copy.event().attempt()), (state, error, 1));
    }
    let backlogs = database.operator().await.admin().backlogs().await.unwrap();
    let mut counts: Vec<_> = (backlogs.iter())
        .map(|backlog| {
            (backlog.subscriber.as_deref(), [backlog.pending, backlog.failing, backlog.dead])
        })
        .collect();
    counts.sort();
    let wanted =
        [(None, [0; 3]), (Some("a"), [1, 1, 0]), (Some("b"), [0, 0, 1]), (Some("c"), [0; 3])];
    assert_eq!(counts, wanted);
}

async fn a_copy_has_its_own_place_in_line(database: Database) {
    let inbox = (database.unhurried().await)
        .subscriber(obedient("unordered").order(Order::none()))
        .subscriber(obedient("stuck").order(Order::by_source()))
        .subscriber(obedient("free").order(Order::by_source()))
        .build();
    idle(&inbox).await;
    let events = [told_in_line("2", "", 2), told_in_line("1", "fail stuck, fail unordered", 1)];
    database.operator().await.accept(events).await.unwrap();
    idle(&inbox).await;
    assert_eq!(listed(&inbox, in_state(State::Done)).await, ["1/free", "2/free", "2/unordered"]);
    assert_eq!(find(&inbox, "2/stuck").await.behind(), Some("1"));
}

async fn an_id_that_the_inbox_knows_is_new_to_no_subscriber(database: Database) {
    let before = database.worker().await;
    before.accept([told("finished", "")]).await.unwrap();
    idle(&before).await;
    before.dedupe().run(&told("inline", ""), async { Ok::<_, ()>(()) }).await.unwrap().unwrap();

    let after = database.subscribed(&["a"]).await;
    let events = ["finished", "inline", "copied"].map(|id| told(id, ""));
    assert_eq!(after.accept(events.clone()).await.unwrap(), 1);
    let later = database.subscribed(&["a", "b"]).await;
    assert_eq!(later.accept(events).await.unwrap(), 0);
    assert_eq!(listed(&later, Filter::new().with_subscriber("a")).await, ["copied/a"]);
    assert_eq!(listed(&later, Filter::new().with_subscriber("b")).await, [""; 0]);
}

async fn an_unhandled_event_is_copied_for_a_later_subscriber(database: Database) {
    let before = database.operator().await;
    before.accept([told("unhandled", ""), event("other", "other")]).await.unwrap();
    idle(&before).await;
    before.accept([told("pending", "")]).await.unwrap();

    let after = database.subscribed(&["a", "b"]).await;
    let done = ["pending/a", "pending/b", "unhandled/a", "unhandled/b"];
    assert_eq!(listed(&after, in_state(State::Done)).await, done);
    assert_eq!(listed(&after, in_state(State::Unhandled)).await, ["other"]);
}

async fn a_later_subscribers_line_keeps_its_order_while_an_own_handler_fails(database: Database) {
    let before = database.replica().await.build();
    before.accept([told_in_line("a", "", 1), told_in_line("b", "", 2)]).await.unwrap();

    let log = Log::default();
    let after = (database.replica().await)
        .backoff(Backoff::fixed(Duration::from_mins(1)))
        .on("order", Log::default().failing("", |_| true))
        .subscriber(Subscriber::new("crm").on("order", log.handler("")))
        .build();
    after.accept([told_in_line("c", "", 3)]).await.unwrap();
    idle(&after).await;
    assert_eq!(log.lines(), ["a", "b", "c"]);
}

async fn a_later_subscriber_gets_it_even_if_the_own_handlers_come_to_select_it_too(
    database: Database,
) {
    // Under a pause, the waiting copies are handed over together, and not by a worker.
    for (consumer, is_paused) in [("running", false), ("paused", true)] {
        let before = database.replica().await.consumer(consumer).build();
        before.accept([told("a", ""), told_in_line("b", "", 1)]).await.unwrap();
        assert_eq!(idle(&before).await.unhandled(), 2);
        let pending = [told("c", ""), told_in_line("d", "", 2), told_in_line("e", "", 3)];
        before.accept(pending).await.unwrap();

        let logs = [Log::default(), Log::default()];
        let after = (database.replica().await.consumer(consumer))
            .on("order", logs[0].handler(""))
            .subscriber(Subscriber::new("crm").on("order", logs[1].handler("")))
            .build();
        if is_paused {
            after.admin().pause("*").await.unwrap();
            idle(&after).await;
            after.admin().resume("*").await.unwrap();
        }
        idle(&after).await;
        for log in logs {
            assert_eq!(log.sorted(), ["a", "b", "c", "d", "e"], "{consumer}");
            let line: Vec<_> = log.lines().into_iter().filter(|id| "bde".contains(id)).collect();
            assert_eq!(line, ["b", "d", "e"], "{consumer}");
        }
        assert_eq!(find(&after, "c").await.event().attempt(), 1);
    }
}

async fn only_the_selected_unhandled_events_are_adopted(database: Database) {
    let operator = database.operator().await;
    let events = [("a", "x", "a.b"), ("b", "y", "a.b"), ("c", "x", "a.c"), ("d", "x", "")];
    let events = events.map(|(id, source, kind)| Event::new(source, id, "").with_event_type(kind));
    operator.accept(events).await.unwrap();
    assert_eq!(idle(&operator).await.unhandled(), 4);

    for (consumer, selector, wanted) in [
        ("default", Selector::from(["a", "A.*", "a_b", "%"]), &[][..]),
        ("neighbour", Selector::any(), &[]),
        ("default", Selector::from("a.b").with_source("x"), &["a"]),
        ("default", Selector::from(["a.*", "a.c"]), &["b", "c"]),
        ("default", Selector::any(), &["d"]),
    ] {
        let log = Log::default();
        let builder = database.replica().await.consumer(consumer);
        idle(&builder.on(selector.clone(), log.handler("")).build()).await;
        assert_eq!(log.sorted(), wanted, "{selector}");
    }
}

async fn another_consumers_subscriber_gets_no_copy(database: Database) {
    let ours = database.subscribed(&["a"]).await;
    let theirs = database.replica().await.consumer("other").subscriber(obedient("a")).build();
    idle(&theirs).await;
    ours.accept([told("1", "")]).await.unwrap();
    assert_eq!(idle(&theirs).await.done(), 0);
    assert_eq!(theirs.admin().purge(&every_event()).await.unwrap(), 0);
    assert_eq!(idle(&ours).await.done(), 1);
    assert!(theirs.admin().consumers().await.unwrap().contains(&"default".to_owned()));
}

async fn active(inbox: &Inbox) -> Vec<String> {
    let subscribers = inbox.admin().subscribers().await.unwrap().into_iter();
    subscribers.filter(|stored| stored.is_active).map(|stored| stored.name).collect()
}

async fn a_subscriber_is_listed_with_its_selectors(database: Database) {
    let operator = database.operator().await;
    assert_eq!(active(&operator).await, [""; 0]);
    let odd = Selector::from(["a,b", "'\"\n*"]).with_source("x\ty");
    idle(&database.replica().await.subscriber(Subscriber::new("a").on(odd, obey)).build()).await;

    let subscribers = operator.admin().subscribers().await.unwrap();
    let one_type_each = ["'\"\n*", "a,b"].map(|kind| Selector::from(kind).with_source("x\ty"));
    assert_eq!(subscribers[0].selectors, one_type_each);
    let selected = Event::new("x\ty", "selected", "").with_event_type("a,b");
    operator.accept([selected, event("other", "a,b")]).await.unwrap();
    assert_eq!(listed(&operator, Filter::new().with_subscriber("a")).await, ["selected/a"]);
}

async fn a_subscriber_stays_when_a_process_starts_without_it(database: Database) {
    let both = database.subscribed(&["a", "b"]).await;
    let only_a = database.subscribed(&["a"]).await;
    only_a.accept([told("1", "")]).await.unwrap();
    idle(&only_a).await;
    assert_eq!(listed(&only_a, in_state(State::Pending)).await, ["1/b"]);
    assert_eq!(idle(&both).await.done(), 1);
}

async fn racing_registrations_list_a_subscriber_once(database: Database) {
    let operator = database.operator().await;
    let orders = [["a", "b"], ["b", "a"]];
    join_all(orders.iter().cycle().take(6).map(|names| database.subscribed(names))).await;
    assert_eq!(active(&operator).await, ["a", "b"]);
}

/// Leaves `a` with a finished, a dead, a failing and a new copy, and gives an operator.
async fn with_copies(database: &Database) -> Inbox {
    let inbox = database.subscribed(&["a", "b"]).await;
    let events = [told("done", ""), told("dead", "reject a"), told("failing", "fail a")];
    inbox.accept(events).await.unwrap();
    idle(&inbox).await;
    inbox.accept([told("new", "")]).await.unwrap();
    database.operator().await
}

async fn unsubscribing_can_discard_the_unfinished_copies(database: Database) {
    let operator = with_copies(&database).await;
    operator.admin().pause(Pause::default().with_subscriber("a")).await.unwrap();
    assert_eq!(operator.unsubscribe("a", Unfinished::Discard).await.unwrap(), 3);
    assert_eq!(operator.admin().pauses().await.unwrap(), []);
    assert_eq!(active(&operator).await, ["b"]);
    for (label, ending) in [("done/a", Ending::Handled), ("new/a", Ending::Discarded)] {
        assert_eq!(find(&operator, label).await.ended_as(), Some(ending));
    }
    assert_eq!(listed(&operator, in_state(State::Pending)).await, ["new/b"]);
    operator.accept([told("later", "")]).await.unwrap();
    assert_eq!(listed(&operator, with_id("later")).await, ["later/b"]);
}

async fn copies_that_were_kept_run_if_their_subscriber_returns(database: Database) {
    let operator = with_copies(&database).await;
    assert_eq!(operator.unsubscribe("a", Unfinished::Keep).await.unwrap(), 3);
    assert_eq!(operator.admin().purge(&with_id("dead")).await.unwrap(), 2);
    assert_eq!(dry_run(&operator, Action::Purge, &every_event()).await, 6);

    database.subscribed(&["a"]).await;
    assert_eq!(active(&operator).await, ["a", "b"]);
    assert_eq!(find(&operator, "new/a").await.ended_as(), Some(Ending::Handled));
}
