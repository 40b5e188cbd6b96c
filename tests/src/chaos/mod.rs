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

/// Whether a process that has lost its lease is kept from recording a result.
#[derive(PartialEq)]
enum Fence {
    Whole,
    Broken,
}

/// Runs replicas of `test-receiver`, which is at `program`.
pub async fn library(program: &str, engine: Engine) {
    let setup = Setup::new(program);
    let library = Library::new(&setup, engine);
    run(&setup, &library, engine, Fence::Whole).await;
}

/// Runs replicas of `hookwell serve`, where `hookwell` is at `program`.
pub async fn gateway(program: &str, engine: Engine) {
    let setup = Setup::new(program);
    let gateway = Gateway::start(&setup).await;
    run(&setup, &gateway, engine, Fence::Whole).await;
}

/// Like [`library`] on Postgres, but with the fence taken out of the database. It must fail.
pub async fn library_without_its_fence(program: &str) {
    let setup = Setup::new(program);
    let library = Library::new(&setup, Engine::Postgres);
    run(&setup, &library, Engine::Postgres, Fence::Broken).await;
}

async fn run(setup: &Setup, product: &dyn Product, engine: Engine, fence: Fence) {
    let events = setting("HOOKWELL_CHAOS_EVENTS", 400);
    let seed = setting("HOOKWELL_CHAOS_SEED", 1);
    println!("seed {seed}, lease {:?}", lease::lease());
    let mut rng = Rng::with_seed(seed as u64);
    let site = Site::start(setup, product, engine).await;
    let traffic = Traffic::new(setup, &site, events, rng.fork());
    let deck = if fence == Fence::Broken {
        storage::break_fence(&site.database).await;
        vec![Fault::Partition]
    } else {
        Fault::deck(engine, product.gateway().is_some())
    };
    let addresses = site.addresses();
    let mut stage = Stage { site, traffic: &traffic, rng, tally: BTreeMap::new() };
    let under_faults = tokio::select! {
        effects = play(&mut stage, deck) => effects,
        never = traffic.flow() => match never {},
        never = gateway::pull(product.gateway(), addresses) => match never {},
    };

    let Stage { mut site, tally, .. } = stage;
    site.stop().await;
    let world = traffic.into_world();
    println!("{} events: {:?}", world.len(), world.tally);
    for (fault, record) in tally {
        println!("{fault:?}: {record}");
    }
    audit::check(&site, &world, &under_faults).await;
}

/// Deals the faults, and waits until all is done. Returns the effects as of the last fault's end.
async fn play(stage: &mut Stage<'_, '_>, mut deck: Vec<Fault>) -> Effects {
    let started = Instant::now();
    'dealing: for round in 0.. {
        stage.rng.shuffle(&mut deck);
        for &fault in &deck {
            if round > 0 && stage.traffic.has_enough() {
                break 'dealing;
            }
            stage.deal(fault).await;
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
