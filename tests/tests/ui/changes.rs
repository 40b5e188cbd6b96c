//! Counting, asking, and changing exactly what was counted.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::TryStreamExt;
use hookwell::{
    Event, Inbox,
    inbox::{Backoff, Ending, Filter, RecordFilter, State, StoredEvent, Subscriber},
};
use hookwell_tests::{database::Database, on_each_url, wait::until};
use tempfile::TempDir;

use crate::{
    shop::{self, order, state, stored},
    site::{Site, encode, tick},
};

on_each_url!(
    each_action_counts_warns_changes_and_reports,
    an_event_that_goes_on_failing_after_the_count_is_still_stopped
);

async fn each_action_counts_warns_changes_and_reports(url: &str) {
    let inbox = shop::stocked_at(url).await;
    let site = Site::of(&inbox).await;

    let question = site.ask_all("redrive", "type=order.bad").await.says("Redrive 2 events?");
    assert_eq!(state(&inbox, "dead_1").await, State::Dead);
    site.agree(&question, &[("reason", " fixed ")]).await.says("Redrove 2 events.");
    assert_eq!(state(&inbox, "dead_1").await, State::Pending);
    site.get("/audit").await.says("localhost redrive 2").says("fixed");

    site.agree(&site.ask("park", "failing").await, &[]).await.says("Parked 1 event.");
    assert_eq!(state(&inbox, "failing").await, State::Dead);

    let question =
        site.ask("discard", "odd").await.says("1 unfinished event will never be handled");
    site.agree(&question, &[]).await.says("Discarded 1 event.");
    assert_eq!(stored(&inbox, "odd").await.ended_as(), Some(Ending::Discarded));

    site.ask("redrive", "paid").await.says("Nothing to change").lacks("name=\"counted\"");
    let question = site.ask("retry", "paid").await.says("repeats the work of 1 finished event");
    site.agree(&question, &[]).await.says("Restarted 1 event.");
    assert_eq!(state(&inbox, "paid").await, State::Pending);

    let question = site.ask_all("purge", "q=eve@example.com").await.says("2 unfinished events");
    site.agree(&question, &[]).await.says("Purged 2 events.");
    assert!(!stored(&inbox, "behind").await.has_body() && stored(&inbox, "paid").await.has_body());
    site.get("/audit").await.lacks("eve@");
}

#[tokio::test]
async fn ticked_events_change_and_no_others() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    let list = site.get("/events?source=shop").await;
    let (path, mut form) = list.form();
    for value in list.values(r#"name="event" value=""#) {
        if value.contains("dead_2") || value.contains("paid") {
            form = format!("{form}&{}", encode(&[("event", &value)]));
        }
    }
    let question = site.post(&path, form + "&scope=ticked&action=discard").await;
    let question = question.says("Discard 1 event?").says("The others stay as they are");
    site.agree(&question, &[]).await.says("Discarded 1 event.").says("Source shop");
    assert_eq!(state(&inbox, "dead_1").await, State::Dead);
    assert_eq!(state(&inbox, "dead_2").await, State::Done);
}

#[tokio::test]
async fn events_that_arrive_or_are_restarted_after_the_count_are_left_alone() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    let purging = site.ask_all("purge", "type=order.paid").await.says("Purge 2 events?");
    let discarding = site.ask_all("discard", "type=order.bad").await.says("Discard 2 events?");
    inbox.accept([order("late", "order.paid", "fay")]).await.unwrap();
    inbox.admin().retry(&Filter::new().with_id("paid").with_state(State::Done)).await.unwrap();
    inbox.admin().redrive(&Filter::new().with_id("dead_1")).await.unwrap();
    site.agree(&purging, &[]).await.says("Purged 1 of 2 events.");
    for (id, has_body) in [("behind", false), ("paid", true), ("late", true)] {
        assert_eq!(stored(&inbox, id).await.has_body(), has_body, "{id}");
    }
    site.agree(&discarding, &[]).await.says("Discarded 1 of 2 events.");
    assert_eq!(state(&inbox, "dead_1").await, State::Pending);
}

async fn an_event_that_goes_on_failing_after_the_count_is_still_stopped(url: &str) {
    let builder =
        Database::open(url).await.unwrap().inbox().backoff(Backoff::fixed(Duration::ZERO));
    let inbox = builder.on("*", |_: Event| async { Err("no".into()) }).max_attempts(2).build();
    let site = Site::of(&inbox).await;
    for (action, report) in [("discard", "Discarded 1 event."), ("purge", "Purged 1 event.")] {
        inbox.accept([order(action, "order.paid", "ada")]).await.unwrap();
        let question = site.ask_all(action, "state=pending").await;
        until("its last attempt", async || {
            inbox.run_until_idle(Duration::from_mins(1)).await.unwrap();
            state(&inbox, action).await == State::Dead
        })
        .await;
        site.agree(&question, &[]).await.says(report);
    }
    site.get("/audit").await.says("purge 1 state=pending (1 chosen: purge from shop)");

    let builder = Database::open(url).await.unwrap().inbox();
    let builder = builder.backoff(Backoff::fixed(Duration::from_hours(1)));
    let inbox = builder.on("*", |_: Event| async { Err("no".into()) }).build();
    let site = Site::of(&inbox).await;
    inbox.accept([order("park", "order.paid", "ada")]).await.unwrap();
    let question = site.ask("park", "park").await;
    inbox.run_until_idle(Duration::from_mins(1)).await.unwrap();
    assert_eq!(stored(&inbox, "park").await.event().attempt(), 1);
    site.agree(&question, &[]).await.says("Parked 1 event.");
}

#[tokio::test]
async fn an_age_means_the_same_time_when_the_change_is_made() {
    let (_folder, inbox) = shop::empty().await;
    inbox.accept([order("a", "order.paid", "ada")]).await.unwrap();
    let site = Site::of(&inbox).await;
    let question = site.ask_all("park", "since=1h").await.says("Park 1 event?").lacks("1h");
    let [filter] = &question.values(r#"name="filter" value=""#)[..] else { panic!("no filter") };
    let (_, since) = form_urlencoded::parse(filter.as_bytes()).next().unwrap();
    site.agree(&question, &[]).await.says("Parked 1 event.");
    assert_eq!(
        inbox.admin().audit(&RecordFilter::default()).await.unwrap()[0].filter,
        format!("since={since} (1 chosen: a from shop)")
    );
}

#[tokio::test]
async fn an_age_that_ends_a_span_is_written_out_too() {
    let (_folder, inbox) = shop::empty().await;
    inbox.accept([order("a", "order.paid", "ada")]).await.unwrap();
    let question = Site::of(&inbox).await.ask_all("park", "until=0s").await.says("Park 1 event?");
    let [filter] = &question.values(r#"name="filter" value=""#)[..] else { panic!("no filter") };
    assert!(filter.starts_with("until=2") && filter.ends_with('Z'), "{filter}");
}

#[tokio::test]
async fn purging_a_ticked_copy_erases_the_body_for_every_subscriber() {
    let (_folder, inbox) = handled_by_two_subscribers().await;
    let site = Site::of(&inbox).await;
    site.ask_all("purge", "id=a&subscriber=mailer&state=done").await.says("one body for all");
    let form = encode(&[("action", "purge"), ("event", "source=shop&id=a&subscriber=mailer")]);
    let question = site.post("/confirm", form).await.says("every subscriber’s copy");
    site.agree(&question, &[]).await.says("Purged 2 events.");
    site.get("/event/raw?source=shop&id=a").await.has_status(404);
}

#[tokio::test]
async fn a_confirmation_that_is_posted_twice_runs_an_event_once() {
    let ((_folder, builder), runs) = (shop::builder().await, Arc::new(AtomicU32::new(0)));
    let count = |_: Event, runs: Arc<AtomicU32>| async move {
        runs.fetch_add(1, SeqCst);
        Ok(())
    };
    let inbox = builder.on_with_state("*", runs.clone(), count).start();
    let finished = async |times| {
        let is_done =
            async || runs.load(SeqCst) == times && state(&inbox, "a").await == State::Done;
        until("the handler", is_done).await;
    };
    inbox.accept([order("a", "order.paid", "ada")]).await.unwrap();
    finished(1).await;
    let site = Site::of(&inbox).await;
    let question = site.ask("retry", "a").await;
    site.agree(&question, &[]).await.says("Restarted 1 event.");
    finished(2).await;
    site.agree(&question, &[]).await.says("Restarted 1 event.");
    assert_eq!((state(&inbox, "a").await, runs.load(SeqCst)), (State::Done, 2));
}

#[tokio::test]
async fn one_change_covers_ten_thousand_events_and_the_next_takes_only_the_rest() {
    let (_folder, builder) = shop::builder().await;
    let inbox = builder.store_timeout(Duration::from_mins(2)).build();
    inbox.accept((0..10_003).map(|n| Event::new("shop", format!("{n:05}"), ""))).await.unwrap();
    let site = Site::of(&inbox).await;
    let shop = Filter::new().with_source("shop");
    inbox.admin().discard(&shop).await.unwrap();
    let question = site.ask_all("retry", "source=shop&state=done").await;
    let question = question.says("Run 10,000 events again?").says("More match");
    let report = site.agree(&question, &[]).await.says("Restarted 10,000 events.");
    // They have finished again, so they match the filter as before.
    inbox.admin().discard(&shop).await.unwrap();
    let (path, form) = report.says("Count the rest").form();
    let rest = site.post(&path, form + "&action=retry").await.says("Run 3 events again?");
    site.agree(&rest, &[]).await.says("Restarted 3 events.").lacks("More match");
    let is_rerun = |count, stored: StoredEvent| async move {
        Ok(count + u32::from(stored.event().is_rerun()))
    };
    assert_eq!(inbox.admin().list(&Filter::new()).try_fold(0, is_rerun).await.unwrap(), 10_003);
}

#[tokio::test]
async fn a_form_that_means_nothing_or_everything_is_refused() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    for filter in ["", "q=+", "subscriber=-", "sorce=shop", "state=lost", "where=/a~2b=1"] {
        site.ask_all("purge", filter).await.has_status(400);
    }
    site.post("/confirm", "action=purge".into()).await.has_status(400).says("Tick");
    for filter in ["type=*", "state=dead", "state=done,dead"] {
        site.ask_all("retry", filter).await.has_status(400).says("redrive");
    }
    site.ask("explode", "paid").await.has_status(400);
    for counted in ["", "all"] {
        let form = encode(&[("action", "purge"), ("event", &tick("paid")), ("counted", counted)]);
        site.post("/apply", form).await.has_status(400);
    }
    assert!(inbox.admin().audit(&RecordFilter::default()).await.unwrap().is_empty());
}

async fn handled_by_two_subscribers() -> (TempDir, Inbox) {
    let (folder, builder) = shop::builder().await;
    let subscriber = |name| Subscriber::new(name).on("*", |_: Event| async { Ok(()) });
    let builder = builder.subscriber(subscriber("ledger")).subscriber(subscriber("mailer"));
    let inbox = builder.try_start().await.unwrap();
    inbox.accept([order("a", "order.paid", "ada")]).await.unwrap();
    let count = async |state| inbox.stats(&Filter::new()).await.unwrap().count(state);
    until("both", async || count(State::Pending).await + count(State::Running).await == 0).await;
    inbox.shutdown(Duration::from_mins(1)).await;
    (folder, inbox)
}

#[tokio::test]
async fn repeating_several_subscribers_work_needs_a_tick() {
    let (_folder, inbox) = handled_by_two_subscribers().await;
    let site = Site::of(&inbox).await;
    site.get("/event?source=shop&id=a").await.says("ledger Done").says("mailer Done");
    site.ask_all("retry", "id=a&subscriber=mailer&state=done").await.lacks("all_subscribers");
    let question = site.ask("retry", "a").await.says("several subscribers");
    let (path, form) = question.form();
    site.post(&path, form).await.has_status(400);
    assert_eq!(inbox.stats(&Filter::new()).await.unwrap().count(State::Pending), 0);
    site.agree(&question, &[("all_subscribers", "on")]).await.says("Restarted 2 events.");
}

#[tokio::test]
async fn a_pause_is_counted_listed_and_lifted() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    for (subscriber, name) in [("", ""), ("-", " for the inbox’s own handlers")] {
        let form = format!("action=pause&source=+shop&type=order.*&subscriber={subscriber}");
        let question = site.post("/confirm", form).await.says("Pending now 2 events");
        let paused = format!("Paused: order.* from shop{name}");
        site.agree(&question, &[]).await.says("order.* from shop").says("are paused");

        let (path, form) = site.get("/pauses").await.says(&paused).form();
        let question = site.post(&path, form + "&action=resume").await;
        site.agree(&question, &[]).await.says("Lifted 1 pause.").says("Nothing is paused");
    }
}

#[tokio::test]
async fn a_link_cannot_report_a_change_that_was_not_made() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    site.get("/?did=purge&changed=1&counted=1").await.has_status(200).lacks("Purged");
    site.agree(&site.ask("purge", "paid").await, &[]).await.says("Purged 1 event.");
    site.get("/?did=purge&changed=120&counted=120").await.lacks("Purged");
    site.get("/?did=purge&changed=1&counted=120").await.lacks("Purged");
}

#[tokio::test]
async fn a_question_names_the_pauses_that_it_meets() {
    let (_folder, inbox) = shop::stocked().await;
    inbox.admin().pause("order.bad").await.unwrap();
    let site = Site::of(&inbox).await;
    site.ask("redrive", "failing").await.lacks("Paused");
    let question = site.ask("redrive", "dead_1").await.says("Paused: order.bad.");
    site.agree(&question, &[]).await.says("Redrove 1 event.").says("won’t run until you resume");
    for (form, cause) in
        [("type=*.paid", "its end"), ("type=a,+b", "one type"), ("source=x", "shop")]
    {
        for path in ["/confirm", "/apply"] {
            site.post(path, format!("action=pause&{form}")).await.has_status(400).says(cause);
        }
    }
    site.post("/confirm", "action=resume&type=order.*".into()).await.says("Also lifts order.bad");
}
