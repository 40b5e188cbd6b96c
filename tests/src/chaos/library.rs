//! An application built on the library: `test-receiver`, in each of its frameworks.

use std::fs;

use super::{
    product::{ATTEMPTS, Effect, Product, Release, Setup, Subscriber},
    storage::Engine,
};

const FRAMEWORKS: [&str; 3] = ["axum", "actix", "hyper"];
const CREDIT: Subscriber = Subscriber { name: "credit", is_transactional: true };
const POINTS: Subscriber = Subscriber { name: "points", is_transactional: true };
const OWN: Subscriber = Subscriber { name: hookwell::Subscriber::OWN, is_transactional: true };
const RECEIPT: Subscriber = Subscriber { name: "receipt", is_transactional: false };

pub(super) struct Library<'a> {
    setup: &'a Setup,
    engine: Engine,
}

impl<'a> Library<'a> {
    pub(super) fn new(setup: &'a Setup, engine: Engine) -> Self {
        Self { setup, engine }
    }
}

impl Product for Library<'_> {
    fn consumer(&self) -> &'static str {
        "default"
    }

    fn subscribers(&self) -> &[Subscriber] {
        match self.engine {
            Engine::Postgres => &[CREDIT, POINTS, RECEIPT],
            // A transaction that hung here would keep the only write lock, and nobody could take over.
            Engine::Sqlite => &[RECEIPT, OWN],
        }
    }

    fn arguments(&self, replica: usize, url: &str, release: Release) -> Vec<String> {
        let Setup { providers: [old, new], feed, started_at, .. } = self.setup;
        let mut flags = format!(
            "--mode inbox --framework {} --provider stripe --secret {} --secret {} \
             --transactional --plain-subscriber {} --max-attempts {ATTEMPTS} \
             --types {} --order-by {} --lease-ms {} --retry-ms {} \
             --poll-url {} --poll-ms 1000 --poll-overlap-ms 2000 --poll-since {}",
            FRAMEWORKS[replica % FRAMEWORKS.len()],
            old.secret(),
            new.secret(),
            RECEIPT.name,
            release.types().join(","),
            release.order(),
            release.lease().as_millis(),
            release.retry().as_millis(),
            feed.url(),
            started_at.as_second(),
        );
        for &Subscriber { name, is_transactional } in self.subscribers() {
            if is_transactional && name != hookwell::Subscriber::OWN {
                flags += &format!(" --subscribers {name}");
            }
        }
        let effects = self.setup.path("effects").display().to_string();
        flags.split(' ').chain(["--store", url, "--effects", &effects]).map(String::from).collect()
    }

    fn effects(&self, subscriber: &str) -> Vec<Effect> {
        let suffix = format!(" {subscriber}");
        let lines = fs::read_to_string(self.setup.path("effects")).unwrap();
        (lines.lines().filter_map(|line| line.strip_prefix("done ")?.strip_suffix(&suffix)))
            .map(|id| Effect { id: id.to_owned(), amount: None })
            .collect()
    }
}
