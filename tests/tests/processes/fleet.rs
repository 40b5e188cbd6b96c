//! Replicas that share a store and an effects file.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use hookwell::{Message, Scheme, inbox::State, providers};
use hookwell_testkit::Sender;
use hookwell_tests::{
    bait::{Bait, Effect},
    balancer::{Addresses, Balancer},
    database::Database,
    provider::Provider,
    replica::Replica,
    wait::{PATIENCE, until},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{records::Records, replica};

pub(crate) const FRAMEWORKS: [&str; 3] = ["axum", "actix", "hyper"];
/// Stands for a new SQLite file.
pub(crate) const SQLITE: &str = "sqlite";

/// An event for Stripe's preset that credits `amount`, and asks the handler for `test`.
pub(crate) fn credit(id: &str, amount: i64, test: Value) -> Value {
    json!({"id": id, "type": "credit", "account": amount % 1000, "amount": amount, "test": test})
}

pub(crate) fn message(event: &Value) -> Message {
    Message::new(event.to_string())
}

/// An event whose handler takes a while.
pub(crate) fn slow(id: &str, sleep_ms: u64) -> Message {
    message(&credit(id, 1, json!({ "sleep_ms": sleep_ms })))
}

pub(crate) struct Fleet {
    pub(crate) provider: Provider,
    pub(crate) replicas: Vec<Replica>,
    pub(crate) records: Records,
    store: String,
    /// What every replica is started with.
    arguments: Vec<String>,
    /// Each replica's whole command line.
    commands: Vec<Vec<String>>,
    addresses: Addresses,
}

impl Fleet {
    /// A fleet for Stripe, with no replicas yet. `flags` are split at spaces.
    pub(crate) fn new(store: &str, flags: &str) -> Self {
        Self::of(providers::stripe(), store, flags)
    }

    pub(crate) fn of(preset: Scheme, store: &str, flags: &str) -> Self {
        let records = Records::new();
        let store = match store {
            SQLITE => format!("sqlite://{}", records.path("events.db").display()),
            url => url.to_owned(),
        };
        let effects = records.path("effects").display().to_string();
        let provider = Provider::new(preset.clone());
        let common =
            ["--provider", preset.name(), "--secret", provider.secret(), "--effects", &effects];
        let mut arguments: Vec<_> =
            common.into_iter().chain(flags.split_whitespace()).map(String::from).collect();
        if store.starts_with("redis") {
            // Unlike a database, Redis is shared with the other tests.
            arguments.push(format!("--consumer={:016x}", fastrand::u64(..)));
        }
        Self {
            provider,
            replicas: Vec::new(),
            records,
            store,
            arguments,
            commands: Vec::new(),
            addresses: Addresses::default(),
        }
    }

    pub(crate) async fn with(mut self, frameworks: &[&str]) -> Self {
        for framework in frameworks {
            self.add(&self.store.clone(), &format!("--framework {framework}")).await;
        }
        self
    }

    /// Starts a replica that reaches the store at `url`, and has `flags` beside the fleet's.
    pub(crate) async fn add(&mut self, url: &str, flags: &str) {
        let own = ["--store", url].into_iter().chain(flags.split_whitespace()).map(String::from);
        self.commands.push(self.arguments.iter().cloned().chain(own).collect());
        let replica = self.launch(self.replicas.len()).await;
        self.addresses.borrow_mut().push(replica.address);
        self.replicas.push(replica);
    }

    async fn launch(&self, index: usize) -> Replica {
        replica::start(&self.commands[index], &self.records.path("log")).await
    }

    /// Starts another process in place of one that has ended.
    pub(crate) async fn replace(&mut self, index: usize) {
        self.replicas[index] = self.launch(index).await;
        self.addresses.borrow_mut()[index] = self.replicas[index].address;
    }

    pub(crate) async fn crash(&mut self, index: usize) {
        // Once the port is free, another test's server could take it and answer in its place.
        self.addresses.borrow_mut()[index].set_port(0);
        self.replicas[index].kill().await;
        self.replace(index).await;
    }

    pub(crate) async fn stop(&mut self, index: usize) {
        self.addresses.borrow_mut()[index].set_port(0);
        self.replicas[index].signal(Signal::TERM);
        self.replicas[index].exits_cleanly().await;
    }

    pub(crate) async fn terminate(&mut self) {
        for index in 0..self.replicas.len() {
            self.stop(index).await;
        }
    }

    pub(crate) fn balancer(&self) -> Balancer {
        let sender =
            Sender::new(self.provider.scheme(), self.provider.keys(), "http://127.0.0.1/hook");
        Balancer::new(sender.unwrap().retries(0).timeout(PATIENCE), self.addresses.clone())
    }

    /// An event whose handlers hang until the bait is released.
    pub(crate) fn hanging(&self, id: &str) -> (Message, Bait) {
        let bait = Bait::lay(&self.records.path(&format!("bait-{id}")), Effect::Hangs);
        (message(&credit(id, 1, json!({ "bait": bait }))), bait)
    }

    pub(crate) async fn database(&self) -> Database {
        Database::open(&self.store).await.unwrap()
    }

    /// Waits, for as long as there is progress, until the inbox has `events` and all are done.
    pub(crate) async fn until_done(&self, events: usize) {
        let database = self.database().await;
        let mut done = 0;
        while done < events as u64 {
            let before = done;
            until(&format!("event {} of {events} to be done", done + 1), async || {
                done = database.stats().await.unwrap().count(State::Done);
                done > before
            })
            .await;
            tokio::time::sleep(Duration::from_millis(
                (events as u64).saturating_sub(done).min(2000),
            ))
            .await;
        }
    }

    /// Checks that each event's effect, and no other, has committed exactly once.
    pub(crate) async fn assert_ledger(&self, amounts: &HashMap<String, i64>) {
        let ledger = self.database().await.ledger().await.unwrap();
        let mut commits: BTreeMap<_, _> = amounts.keys().map(|id| (id.as_str(), 0)).collect();
        for (id, amount) in &ledger.effects {
            assert_eq!(amounts.get(id), Some(amount), "the effect of {id} is forged");
            commits.entry(id).and_modify(|count| *count += 1);
        }
        commits.retain(|_, count| *count != 1);
        assert!(
            commits.is_empty(),
            "{} effects didn't commit exactly once: {commits:?}",
            commits.len()
        );
        assert_eq!(ledger.balance, amounts.values().sum::<i64>());
    }
}
