//! Empty inboxes in memory.

use std::cell::RefCell;

use hookwell::{Inbox, SqliteStore};
use tokio::runtime::{Builder, Runtime};

/// Making the tables costs more than an input does, so this many share them, as separate consumers.
const INPUTS_PER_STORE: usize = 50;

struct Scratch {
    store: SqliteStore,
    uses: usize,
    /// It has no driver for I/O, so opening a socket would panic.
    runtime: Runtime,
}

impl Scratch {
    fn new() -> Self {
        // On a runtime with one thread, the store would start another that has I/O.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
        let store = runtime.block_on(SqliteStore::open("sqlite::memory:")).unwrap();
        Self { store, uses: 0, runtime }
    }
}

/// Runs `work` on an inbox that has no events and no workers.
pub(crate) fn with_inbox(work: impl AsyncFnOnce(&Inbox)) {
    thread_local!(static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) });

    SCRATCH.with_borrow_mut(|slot| {
        let scratch = slot.get_or_insert_with(Scratch::new);
        scratch.uses += 1;
        scratch.runtime.block_on(async {
            let consumer = format!("app{}", scratch.uses);
            work(&Inbox::builder(scratch.store.clone()).consumer(consumer.as_str()).build()).await;
        });
        if let Some(Scratch { store, runtime, .. }) =
            slot.take_if(|scratch| scratch.uses == INPUTS_PER_STORE)
        {
            runtime.block_on(async { drop(store) });
        }
    });
}
