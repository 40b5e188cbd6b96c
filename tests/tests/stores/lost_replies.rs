//! Postgres has done what it was asked, and its reply never arrives.

use std::{sync::Arc, time::Duration};

use hookwell::{Event, Inbox, inbox::Builder};
use hookwell_tests::{
    database::Database,
    proxy::{Fate, Proxy, mentions},
    script::Script,
    servers,
    wait::PATIENCE,
};
use tokio_util::sync::CancellationToken;

use crate::support::{Runs, event, in_line, until_done};

/// The message that ends a reply when no transaction is left open.
const IDLE: &[u8] = b"Z\0\0\0\x05I";

struct Scene {
    proxy: Arc<Proxy>,
    proxied: Database,
    direct: Database,
    observer: Inbox,
    ids: Vec<String>,
}

impl Scene {
    /// A stored line of events.
    async fn new(events: usize) -> Self {
        Self::of(events, |id| in_line(id)).await
    }

    async fn of(events: usize, event: fn(&str) -> Event) -> Self {
        let url = servers::fresh_postgres().await;
        let proxy = Arc::new(Proxy::to(&url).await);
        let direct = Database::open(&url).await.unwrap();
        let proxied = Database::open(proxy.url()).await.unwrap();
        let observer = direct.inbox().store_timeout(PATIENCE).build();
        let ids: Vec<_> = (0..events).map(|id| id.to_string()).collect();
        observer.accept(ids.iter().map(|id| event(id))).await.unwrap();
        Self { proxy, proxied, direct, observer, ids }
    }

    /// Works off the events, and loses the reply to the commit that leases event 2.
    ///
    /// The lease outlasts the test, so event 2 runs only if the worker gets that lease again.
    async fn lose_a_step(&self, inbox: Builder, fate: Fate) {
        let lost = CancellationToken::new();
        let mut leasing = None;
        let was_lost = lost.clone();
        self.proxy.on_reply(move |connection, reply| {
            if mentions(reply, "body of 2") {
                leasing = Some(connection);
            }
            if was_lost.is_cancelled() || leasing != Some(connection) || !reply.ends_with(IDLE) {
                return Fate::Deliver;
            }
            was_lost.cancel();
            fate
        });
        let inbox = inbox.lease(Duration::from_hours(1)).start();
        until_done(&self.observer, self.ids.len() as u64).await;
        inbox.shutdown(PATIENCE).await;
        assert!(lost.is_cancelled());
        let repeated = self.direct.ids_of_copies("attempts <> 1");
        assert_eq!(repeated.await, [""; 0]);
    }
}

async fn a_step_is_sent_again(fate: Fate) {
    let scene = Scene::new(5).await;
    let runs = Runs::default();
    scene.lose_a_step(runs.handler_of(scene.proxied.inbox()), fate).await;
    assert_eq!(runs.in_order(), scene.ids);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_step_is_sent_again_when_its_connection_closes() {
    a_step_is_sent_again(Fate::Cut).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_step_is_sent_again_when_its_connection_goes_silent() {
    a_step_is_sent_again(Fate::Freeze).await;
}

/// Under a backlog, the commit that ends one unordered event leases the next.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_backlogs_next_event_is_found_again() {
    for fate in [Fate::Cut, Fate::Freeze] {
        let scene = Scene::of(5, event).await;
        let runs = Runs::default();
        scene.lose_a_step(runs.handler_of(scene.proxied.inbox().concurrency(1)), fate).await;
        assert_eq!(runs.in_order(), scene.ids);
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_transactional_step_commits_once() {
    let scene = Scene::new(5).await;
    let inbox = scene.proxied.inbox_with_ledger(Script::default()).await.unwrap();
    scene.lose_a_step(inbox, Fate::Cut).await;
    assert_eq!(scene.direct.column("SELECT id FROM effects ORDER BY ctid").await, scene.ids);
}

/// Event `n` has the `n`th reply after its start lost, whichever statement that answers.
#[tokio::test]
#[ignore = "needs Postgres"]
async fn any_lost_reply_loses_and_doubles_nothing() {
    let scene = Scene::new(12).await;
    let runs = Runs::default();
    let handler = async |event: Event, (proxy, runs): (Arc<Proxy>, Runs)| {
        runs.note(&event);
        let mut replies = 0..;
        let lost = event.id().parse::<u32>()? % 6;
        proxy.on_reply(
            move |_, _| if replies.next() == Some(lost) { Fate::Cut } else { Fate::Deliver },
        );
        Ok(())
    };
    let state = (scene.proxy.clone(), runs.clone());
    let inbox = scene.proxied.inbox().lease(Duration::from_secs(3));
    let _inbox = inbox.on_with_state("*", state, handler).start();
    until_done(&scene.observer, 12).await;
    assert_eq!(runs.in_order(), scene.ids);
}
