//! A shutdown or a deploy that comes just as a worker takes events.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use hookwell::inbox::{Gate, State};
use hookwell_tests::wait::PATIENCE;
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::oneshot, task::block_in_place};

use crate::{
    obedient::{obey, told},
    support::{Database, Log, event, idle, ordered, stored, until_count},
};

on_each_database! {
    an_event_that_is_taken_as_a_shutdown_begins_does_not_start,
    an_event_is_not_left_unhandled_as_its_handler_is_deployed,
    a_waiting_event_does_not_overtake_those_that_a_deploy_adopts,
}

/// An open gate that does something once between a take and its attempts, which is when a worker
/// gives back what it didn't use.
#[derive(Default)]
struct AfterTake(Mutex<Option<BoxFuture<'static, ()>>>);

impl AfterTake {
    fn run(&self, work: impl Future<Output = ()> + Send + 'static) {
        *self.0.lock() = Some(work.boxed());
    }
}

impl Gate for AfterTake {
    fn reserve(&self, wanted: usize) -> usize {
        wanted
    }

    fn give_back(&self, _: usize) {
        let work = self.0.lock().take();
        if let Some(work) = work {
            block_in_place(|| Handle::current().block_on(work));
        }
    }
}

async fn an_event_that_is_taken_as_a_shutdown_begins_does_not_start(database: Database) {
    let (log, gate) = (Log::default(), Arc::new(AfterTake::default()));
    let inbox = database.replica().await.gate(gate.clone()).fallback(log.handler("")).build();
    inbox.accept([event("1", "a")]).await.unwrap();
    let stopping = inbox.clone();
    gate.run(async move {
        assert_eq!(stored(&stopping, "1").await.state(), State::Running);
        // It can only begin here, since it waits for this worker.
        stopping.shutdown(PATIENCE).now_or_never();
    });
    inbox.run_until_idle(PATIENCE).await.unwrap();

    let seen = stored(&inbox, "1").await;
    assert_eq!((seen.state(), seen.event().attempt()), (State::Pending, 0));
    assert!(log.lines().is_empty());
}

/// The new process looks for unhandled events as it starts, and this one is not yet among them.
async fn an_event_is_not_left_unhandled_as_its_handler_is_deployed(database: Database) {
    let gate = Arc::new(AfterTake::default());
    let old = database.replica().await.gate(gate.clone()).on("other", obey).build();
    old.accept([told("1", "")]).await.unwrap();
    let new = database.replica().await.on("order", obey);
    let (started, running) = oneshot::channel();
    gate.run(async move { started.send(new.try_start().await.unwrap()).unwrap() });

    assert_eq!(idle(&old).await.unhandled(), 0);
    until_count(&running.await.unwrap(), State::Done, 1).await;
}

async fn a_waiting_event_does_not_overtake_those_that_a_deploy_adopts(database: Database) {
    let old = database.operator().await;
    old.accept((0..20).map(ordered)).await.unwrap();
    assert_eq!(idle(&old).await.unhandled(), 20);
    old.accept([ordered(20)]).await.unwrap();

    let log = Log::default();
    let new = database.replica().await.fallback(log.handler("")).start();
    until_count(&new, State::Done, 21).await;
    assert_eq!(log.lines(), (0..=20).map(|n| n.to_string()).collect::<Vec<_>>());
}
