//! What it costs to count, list and group many events, in the instructions that SQLite runs.

use std::sync::atomic::Ordering::SeqCst;

use futures_util::TryStreamExt;
use hookwell::inbox::{Filter, State};

use crate::{
    backlogs::{Steps, counting_sqlite},
    support::File,
};

const EVENTS: u64 = 40_000;

async fn cost<T>(steps: &Steps, work: impl Future<Output = T>) -> (T, u64) {
    let before = steps.reading.load(SeqCst);
    (work.await, steps.reading.load(SeqCst) - before)
}

#[tokio::test]
async fn counts_and_rare_events_take_a_fraction_of_a_walk() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    let inbox = database.inbox().build();
    inbox.retention().await.unwrap();
    database.add_backlog("handled", EVENTS).await;
    let rare = "UPDATE hookwell_events SET source = 'rare', event_type = 'refund' WHERE seq = 1;
        INSERT INTO hookwell_subscribers (id, consumer, name) VALUES (9, 1, 'audit');
        UPDATE hookwell_copies SET subscriber = 9, last_error = 'it broke' WHERE event = 1;
        UPDATE hookwell_bodies SET body = CAST('{\"to\":\"carol\"}' AS blob) WHERE event = 1";
    database.execute(rare).await;
    let newest = async |filter: Filter| {
        let page = inbox.admin().list(&filter.clone().with_newest_first().with_limit(50));
        let (page, steps) = cost(&steps, page.try_collect::<Vec<_>>()).await;
        assert_eq!(page.unwrap().len(), 1, "{filter:?}");
        steps
    };

    // Only a walk can find a text.
    let walk = newest(Filter::new().with_contains("carol")).await;
    let by_value = newest(Filter::new().with_value("/to", "carol")).await;
    assert!(by_value < walk, "{by_value} steps against {walk}");
    for filter in [
        Filter::new().with_source("rare"),
        Filter::new().with_event_type("refund"),
        Filter::new().with_subscriber("audit"),
        Filter::new().with_error("broke"),
    ] {
        let steps = newest(filter.clone()).await;
        assert!(steps < 15 * EVENTS, "{steps} steps for {filter:?}");
    }
    let (stats, steps) = cost(&steps, inbox.stats(&Filter::new())).await;
    assert_eq!(stats.unwrap().count(State::Done), EVENTS);
    assert!(steps < 20 * EVENTS, "{steps} steps");
}

#[tokio::test]
async fn grouping_errors_takes_less_than_listing_them() {
    let file = File::new();
    let (database, steps) = counting_sqlite(&file).await;
    let inbox = database.inbox().build();
    inbox.retention().await.unwrap();
    database.add_backlog("dead", 10_000).await;
    let dead = Filter::new().with_state(State::Dead);
    let (_, listing) = cost(&steps, inbox.admin().list(&dead).try_collect::<Vec<_>>()).await;
    let (groups, grouping) = cost(&steps, inbox.admin().errors(&dead)).await;
    assert_eq!(groups.unwrap()[0].count, 10_000);
    assert!(3 * grouping < 2 * listing, "{grouping} steps against {listing}");
}
