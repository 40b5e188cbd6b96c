//! What goes wrong. Each fault looks for a sign that it has bitten, and is dealt again without one.

mod changes;
mod database;
mod destinations;
mod processes;

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    lease::lease,
    product::OLDEST_TYPE,
    site::{REPLICAS, Site},
    storage::Engine,
    traffic::Traffic,
};
use crate::{
    bait::{Bait, Effect},
    wait::until,
};

/// For how many leases a fault waits for its sign.
const LONGEST_WAIT: u32 = 15;
/// A busy machine can spoil one try, as when a lease runs out just before its holder is killed.
const TRIES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Kill,
    Freeze,
    RollingDeploy,
    PausedSubscriber,
    PausedType,
    BulkRepair,
    FullDisk,
    LockedDatabase,
    Partition,
    LostReplies,
    SilentConnections,
    ReadOnlyFailover,
    DatabaseCrash,
    Reload,
    RateLimit,
    DestinationDown,
    VanishingPuller,
}

impl Fault {
    /// The faults that can happen to this kind of site. They are dealt like cards, so that even a
    /// short run has all.
    pub(super) fn deck(engine: Engine, is_gateway: bool) -> Vec<Self> {
        use Fault::*;

        let mut deck =
            vec![Kill, Freeze, RollingDeploy, PausedSubscriber, PausedType, BulkRepair, FullDisk];
        deck.extend_from_slice(match engine {
            Engine::Sqlite => &[LockedDatabase],
            Engine::Postgres => {
                &[Partition, LostReplies, SilentConnections, ReadOnlyFailover, DatabaseCrash]
            }
        });
        if is_gateway {
            deck.extend([Reload, RateLimit, DestinationDown, VanishingPuller]);
        }
        deck
    }
}

/// How one kind of fault has fared.
#[derive(Default)]
pub(super) struct Record {
    bites: usize,
    misses: usize,
    /// With the recoveries.
    time: Duration,
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bit and {} missed, in {:.1?}", self.bites, self.misses, self.time)
    }
}

/// All that a fault can reach.
pub(super) struct Stage<'a, 'b> {
    pub(super) site: Site<'a>,
    pub(super) traffic: &'b Traffic<'a>,
    pub(super) rng: Rng,
    pub(super) tally: BTreeMap<Fault, Record>,
}

impl Stage<'_, '_> {
    /// Returns once the fault has bitten, and the site has recovered.
    pub(super) async fn deal(&mut self, fault: Fault) {
        for _ in 0..TRIES {
            let started = Instant::now();
            println!("{fault:?}, after {} events", self.traffic.with_world(|world| world.len()));
            self.site.log.forget_recent();
            self.traffic.rotate_keys();
            let has_bitten = self.inflict(fault).await;
            self.traffic.until_recovered().await;

            let record = self.tally.entry(fault).or_default();
            record.time += started.elapsed();
            if has_bitten {
                record.bites += 1;
                return;
            }
            record.misses += 1;
        }
        panic!("{fault:?} didn't bite in {TRIES} tries");
    }

    async fn inflict(&mut self, fault: Fault) -> bool {
        match fault {
            Fault::Kill => self.kill().await,
            Fault::Freeze => self.freeze().await,
            Fault::RollingDeploy => self.rolling_deploy().await,
            Fault::PausedSubscriber => self.paused_subscriber().await,
            Fault::PausedType => self.paused_type().await,
            Fault::BulkRepair => self.bulk_repair().await,
            Fault::FullDisk => self.full_disk().await,
            Fault::LockedDatabase => self.locked_database().await,
            Fault::Partition => self.partition().await,
            Fault::LostReplies => self.lost_replies().await,
            Fault::SilentConnections => self.silent_connections().await,
            Fault::ReadOnlyFailover => self.read_only_failover().await,
            Fault::DatabaseCrash => self.database_crash().await,
            Fault::Reload => self.reload().await,
            Fault::RateLimit => self.rate_limit().await,
            Fault::DestinationDown => self.destination_down().await,
            Fault::VanishingPuller => self.vanishing_puller().await,
        }
    }

    /// Sends a burst, and returns somewhere in its midst.
    async fn stir(&mut self) {
        self.traffic.burst();
        sleep(Duration::from_millis(self.rng.u64(20..150))).await;
    }

    /// Faults come together too, so a replica dies in the midst of another.
    async fn lose_a_replica(&mut self) {
        let victim = self.rng.usize(..REPLICAS);
        self.site.kill(victim).await;
        self.site.replace(victim).await;
    }

    fn baited_subscriber(&self) -> &'static str {
        self.site.product.subscribers()[0].name
    }

    /// A bait, and what an event must ask of its handler to carry it.
    fn lay(&mut self, effect: Effect) -> (Bait, Value) {
        let file = self.site.setup.path(&format!("bait-{:x}", self.rng.u64(..)));
        let bait = Bait::lay(&file, effect);
        let asks = json!({"only": self.baited_subscriber(), "bait": bait});
        (bait, asks)
    }

    /// Sends a bait in no line, and gives its id too.
    fn send_bait(&mut self, event_type: &str, effect: Effect) -> (Bait, String) {
        let (bait, asks) = self.lay(effect);
        (bait, self.traffic.with_world(|world| world.promptly(event_type, asks)))
    }

    /// Waits until a handler hangs on a new event, and other work is under way.
    async fn hang_a_handler(&mut self) -> Hanging {
        let (bait, _) = self.send_bait(OLDEST_TYPE, Effect::Hangs);
        until_taken(&bait).await;
        self.stir().await;
        let takers = bait.takers();
        Hanging { bait, replica: takers[takers.len() - 1], runs: takers.len() }
    }
}

/// A handler that keeps its lease until a fault takes it away.
struct Hanging {
    bait: Bait,
    replica: usize,
    runs: usize,
}

impl Hanging {
    fn has_run_again(&self) -> bool {
        self.bait.takers().len() > self.runs
    }

    /// Whether another replica starts the event.
    async fn is_taken_over(&self) -> bool {
        seen(async || self.bait.takers()[self.runs..].iter().any(|taker| *taker != self.replica))
            .await
    }
}

async fn until_taken(bait: &Bait) {
    until("a handler to take the bait", async || !bait.takers().is_empty()).await;
}

/// Whether a sign comes in time.
async fn seen(mut sign: impl AsyncFnMut() -> bool) -> bool {
    let started = Instant::now();
    while !sign().await {
        if started.elapsed() > LONGEST_WAIT * lease() {
            return false;
        }
        sleep(Duration::from_millis(50)).await;
    }
    true
}
