//! How often each step waits for Postgres, pings included. On a managed database that matters
//! more than processor time.

use std::sync::Arc;

use hookwell::{Event, inbox::Builder};
use hookwell_testkit::run_until_idle;
use hookwell_tests::{database::Database, proxy::Proxy, servers, wait::PATIENCE};
use parking_lot::Mutex;

use crate::support::{event, in_line};

const EVENTS: usize = 100;

/// The proxy's count at the start of each event.
#[derive(Clone)]
struct Marks(Arc<Proxy>, Arc<Mutex<Vec<u64>>>);

impl Marks {
    async fn start() -> (Self, Builder) {
        let proxy = Proxy::to(&servers::fresh_postgres().await).await;
        let inbox = Database::open(proxy.url()).await.unwrap().inbox().store_timeout(PATIENCE);
        (Self(proxy.into(), Arc::default()), inbox)
    }

    fn mark(&self) {
        self.1.lock().push(self.0.round_trips());
    }

    /// Connecting, preparing statements, pings after a wait and chores only ever add round trips, and
    /// do so more often on a busy machine. So the cheapest event shows what an event costs.
    #[track_caller]
    fn assert_each_takes(&self, round_trips: u64) {
        let marks = self.1.lock();
        assert_eq!(marks.len(), EVENTS);
        assert_eq!(marks.windows(2).map(|pair| pair[1] - pair[0]).min(), Some(round_trips));
    }
}

async fn handle_one_by_one(event: impl Fn(&str) -> Event) -> Marks {
    let (marks, inbox) = Marks::start().await;
    let handler = async |_: Event, marks: Marks| {
        marks.mark();
        Ok(())
    };
    let inbox = inbox.concurrency(1).on_with_state("*", marks.clone(), handler).build();
    inbox.accept((0..EVENTS).map(|id| event(&id.to_string()))).await.unwrap();
    run_until_idle(&inbox).await;
    marks
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn handling_an_ordered_event_takes_1() {
    handle_one_by_one(|id| in_line(id)).await.assert_each_takes(1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn handling_an_event_of_a_backlog_takes_1() {
    handle_one_by_one(event).await.assert_each_takes(1);
}

async fn accept_one_by_one(event: impl Fn(&str) -> Event) -> Marks {
    let (marks, inbox) = Marks::start().await;
    let inbox = inbox.build();
    for id in 0..EVENTS {
        marks.mark();
        assert_eq!(inbox.accept([event(&id.to_string())]).await.unwrap(), 1);
    }
    marks
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn accepting_an_unordered_event_takes_1() {
    accept_one_by_one(event).await.assert_each_takes(1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn accepting_an_ordered_event_takes_1() {
    accept_one_by_one(|id| in_line(id)).await.assert_each_takes(1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn handling_an_event_inline_takes_2() {
    let (marks, inbox) = Marks::start().await;
    let dedupe = inbox.build().dedupe();
    for id in 0..EVENTS {
        marks.mark();
        dedupe.run(&event(&id.to_string()), async { Ok::<_, ()>(()) }).await.unwrap().unwrap();
    }
    marks.assert_each_takes(2);
}
