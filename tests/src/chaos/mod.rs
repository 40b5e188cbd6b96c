//! One fault follows another while a provider keeps sending. Every event still takes effect at every
//! subscriber: exactly once in a transaction, and in order where it has an ordering key.
//!
//! `HOOKWELL_CHAOS_EVENTS` is the least number of events. Faults go on until those are sent and each
//! kind has bitten. `HOOKWELL_CHAOS_SEED` seeds the events and the faults; the scheduler does the rest.

mod audit;
mod faults;
mod gateway;
mod lease;
mod library;
mod log;
mod product;
mod site;
mod storage;
mod traffic;
mod world;

use std::{collections::BTreeMap, time::Instant};

use fastrand::Rng;

pub use self::storage::Engine;
use self::{
    audit::Effects,
    faults::{Fault, Stage},
    gateway::Gateway,
    library::Library,
    product::{Product, Setup},
    site::Site,
    traffic::Traffic,
};
use crate::setting;

/// What keeps a process that has lost its lease from recording a result, in the Postgres statement
/// that ends an attempt.
const FENCE: &str = "AND c.token = input.token";

/// Runs replicas of `test-receiver`, which is at `program`.
pub async fn library(program: &str, engine: Engine) {
    let setup = Setup::new(program);
    let library = Library::new(&setup, engine);
    run(&setup, &library, engine, None).await;
}

/// Runs replicas of `hookwell serve`, where `hookwell` is at `program`.
pub async fn gateway(program: &str, engine: Engine) {
    let setup = Setup::new(program);
    let gateway = Gateway::start(&setup).await;
    run(&setup, &gateway, engine, None).await;
}

/// Like [`library`] on Postgres, but the network takes the fence out of the statements. It must fail.
pub async fn library_without_its_fence(program: &str) {
    let setup = Setup::new(program);
    let library = Library::new(&setup, Engine::Postgres);
    run(&setup, &library, Engine::Postgres, Some(FENCE)).await;
}

async fn run(setup: &Setup, product: &dyn Product, engine: Engine, blanked: Option<&'static str>) {
    let events = setting("HOOKWELL_CHAOS_EVENTS", 400);
    let seed = setting("HOOKWELL_CHAOS_SEED", 1);
    let mut rng = Rng::with_seed(seed as u64);
    let site = Site::start(setup, product, engine, blanked).await;
    let traffic = Traffic::new(setup, &site, events, rng.fork());
    let deck = match blanked {
        Some(_) => vec![Fault::Partition],
        None => Fault::deck(engine, product.gateway().is_some()),
    };
    let addresses = site.addresses();
    let mut stage = Stage { site, traffic: &traffic, rng, tally: BTreeMap::new() };
    let under_faults = tokio::select! {
        effects = play(&mut stage, deck, blanked) => effects,
        never = traffic.flow() => match never {},
        never = gateway::pull(product.gateway(), addresses) => match never {},
    };

    let Stage { mut site, tally, .. } = stage;
    site.stop().await;
    let world = traffic.into_world();
    println!("seed {seed}, lease {:?}: {} events, {:?}", lease::lease(), world.len(), world.tally);
    for (fault, record) in tally {
        println!("{fault:?}: {record}");
    }
    audit::check(&site, &world, &under_faults).await;
}

/// Deals the faults, and waits until all is done. Returns the effects as of the last fault's end.
async fn play(stage: &mut Stage<'_, '_>, mut deck: Vec<Fault>, blanked: Option<&str>) -> Effects {
    let started = Instant::now();
    'dealing: for round in 0.. {
        stage.rng.shuffle(&mut deck);
        for &fault in &deck {
            if round > 0 && stage.traffic.has_enough() {
                break 'dealing;
            }
            stage.deal(fault).await;
            if let Some(text) = blanked {
                assert!(stage.site.storage.blanks() > 0, "no statement has {text:?} any more");
            }
        }
    }
    // The last events meet faults too.
    stage.traffic.stop();
    stage.deal(Fault::Kill).await;
    stage.deal(Fault::Freeze).await;
    let under_faults = Effects::read(&stage.site).await;
    let stormy = started.elapsed();
    audit::until_drained(&stage.site, stage.traffic).await;
    println!("faults for {stormy:.1?}, and all done {:.1?} later", started.elapsed() - stormy);
    under_faults
}
