//! An application that records its events, and behaves as a test tells it to.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use hookwell::Event;
use hookwell_tests::{serve::Route, wait::until};
use http::StatusCode;
use tokio::sync::Semaphore;

/// What one run does. A run that has no plan succeeds.
#[derive(Clone, Copy)]
pub(crate) enum Plan {
    Answer(u16),
    Panic,
    /// Waits for [`App::let_go`], and succeeds.
    Hold,
}

#[derive(Clone)]
pub(crate) struct App {
    record: Arc<Mutex<Record>>,
    gate: Arc<Semaphore>,
}

#[derive(Default)]
pub(crate) struct Record {
    plans: VecDeque<Plan>,
    holder: Weak<()>,
    pub(crate) started: Vec<Event>,
    finished: usize,
}

impl App {
    pub(crate) fn new() -> Self {
        Self { record: Arc::default(), gate: Arc::new(Semaphore::new(0)) }
    }

    pub(crate) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub(crate) fn plan(&self, plans: impl IntoIterator<Item = Plan>) {
        self.record().plans.extend(plans);
    }

    pub(crate) fn let_go(&self) {
        self.gate.add_permits(1);
    }

    /// How many runs have started, and how many have reached their end.
    pub(crate) fn runs(&self) -> (usize, usize) {
        let record = self.record();
        (record.started.len(), record.finished)
    }

    pub(crate) async fn until_runs(&self, started: usize, finished: usize) {
        until("the handler", async || self.runs() == (started, finished)).await;
    }

    /// Whether a held run is still alive. Unlike `runs`, this tells it from a cancelled one.
    pub(crate) fn is_holding(&self) -> bool {
        self.record().holder.strong_count() > 0
    }
}

impl Route for App {
    async fn handle(self, event: Event) -> StatusCode {
        let plan = {
            let mut record = self.record();
            record.started.push(event);
            record.plans.pop_front()
        };
        let status = match plan {
            None => 200,
            Some(Plan::Answer(status)) => status,
            Some(Plan::Panic) => panic!("a planned panic"),
            Some(Plan::Hold) => {
                let alive = Arc::new(());
                self.record().holder = Arc::downgrade(&alive);
                self.gate.acquire().await.unwrap().forget();
                200
            }
        };
        self.record().finished += 1;
        StatusCode::from_u16(status).unwrap()
    }
}
