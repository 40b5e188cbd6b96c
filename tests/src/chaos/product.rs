//! What the run needs to know of the program under test.

use std::{path::PathBuf, time::Duration};

use hookwell::providers;
use tempfile::TempDir;

use super::{gateway::Gateway, lease::lease};
use crate::{feed::Feed, provider::Provider};

/// So many that no event runs out of them.
pub(super) const ATTEMPTS: u32 = 10_000;
/// Every release selects it.
pub(super) const OLDEST_TYPE: &str = "credit";
/// The one that `test-receiver` polls with.
pub(super) const API_KEY: &str = "test";

/// What the provider and the replicas share.
pub(super) struct Setup {
    pub(super) program: String,
    /// The provider with its old key and with its new one. The replicas accept both.
    pub(super) providers: [Provider; 2],
    pub(super) feed: Feed,
    pub(super) started_at: jiff::Timestamp,
    folder: TempDir,
}

impl Setup {
    pub(super) fn new(program: &str) -> Self {
        Self {
            program: program.to_owned(),
            providers: [(); 2].map(|()| Provider::new(providers::stripe())),
            feed: Feed::start(API_KEY),
            started_at: jiff::Timestamp::now(),
            folder: TempDir::new().unwrap(),
        }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// A version of the application. Each handles one more type than the last, and has other settings.
#[derive(Debug, Clone, Copy)]
pub(super) struct Release {
    number: usize,
    is_canary: bool,
}

impl Release {
    pub(super) const FIRST: Self = Self { number: 0, is_canary: false };

    pub(super) fn next(self) -> Self {
        Self { number: self.number + 1, ..self }
    }

    /// The release as its first replica runs it, with a long lease. A short one would let a busy
    /// machine make that replica count as dead. Nobody would then select the new type, and its
    /// events would rightly leave their lines.
    pub(super) fn canary(self) -> Self {
        Self { is_canary: true, ..self }
    }

    /// The type that no earlier release selects.
    pub(super) fn new_type(self) -> String {
        format!("credit.v{}", self.number)
    }

    pub(super) fn types(self) -> Vec<String> {
        let added = (0..=self.number).map(|number| Self { number, ..self }.new_type());
        added.chain([OLDEST_TYPE.to_owned()]).collect()
    }

    /// Both keys group the events alike, but under other values. So every waiting event must move.
    pub(super) fn order(self) -> &'static str {
        ["/line", "/key"][self.number % 2]
    }

    pub(super) fn lease(self) -> Duration {
        if self.is_canary {
            return 4 * lease();
        }
        lease() + Duration::from_millis([0, 300, 100][self.number % 3])
    }

    pub(super) fn concurrency(self) -> usize {
        [16, 8][self.number % 2]
    }

    pub(super) fn retry(self) -> Duration {
        Duration::from_millis([100, 200][self.number % 2])
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Subscriber {
    pub(super) name: &'static str,
    /// Whether its effects are in the table `effects`, where each must be exactly once.
    pub(super) is_transactional: bool,
}

/// One run of a handler that has had its effect.
#[derive(Debug, Clone)]
pub(super) struct Effect {
    pub(super) id: String,
    /// What the body said, where that is noted.
    pub(super) amount: Option<i64>,
}

pub(super) trait Product {
    fn consumer(&self) -> &'static str;

    /// The first one takes the baits.
    fn subscribers(&self) -> &[Subscriber];

    /// The arguments that start a replica, which reaches its database at `url`.
    fn arguments(&self, replica: usize, url: &str, release: Release) -> Vec<String>;

    /// The effects of a subscriber that isn't transactional, oldest first.
    fn effects(&self, subscriber: &str) -> Vec<Effect>;

    fn gateway(&self) -> Option<&Gateway<'_>> {
        None
    }
}
