//! A receiver built only from hookwell's public API, for end-to-end, crash and load tests.

mod options;

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use hookwell::{
    Dedupe, MemoryStore, Receiver, RedisStore, Shutdown,
    inbox::{Backoff, Builder, Order},
    reconcile::{ListApi, Reconciler},
    store::{CheckpointStore, DedupeStore},
};
use hookwell_tests::{
    database::Database,
    script::{Script, Takers},
    serve::{Endpoint, Server},
};
use tracing_subscriber::EnvFilter;

use crate::options::{Given, Mode, Options, StoreKind};

type Parts = (Endpoint<Script>, Option<Reconciler>);

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::read();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_default_env())
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .init();

    let (endpoint, reconciler) = assemble(&options).await?;
    let server = Server::start(options.framework, options.listen, "/hook", endpoint.clone())
        .with_context(|| format!("can't listen on {}", options.listen))?;
    let sweeps = reconciler.map(|reconciler| {
        (reconciler.poll_only().rerun_forgotten())
            .given(options.poll_interval, Reconciler::interval)
            .given(options.poll_overlap, Reconciler::overlap)
            .given(options.poll_since, Reconciler::since)
            .given(options.lease, Reconciler::lease)
            .start()
    });
    let shutdown = match (&endpoint, &sweeps) {
        (Endpoint::Bare, _) => Shutdown::default(),
        (Endpoint::Guarded(receiver, _), None) => Shutdown::of(receiver),
        (Endpoint::Guarded(receiver, _), Some(sweeps)) => Shutdown::of(receiver).and(sweeps),
        (Endpoint::Inbox(_, inbox), _) => Shutdown::of(inbox),
    };
    let shutdown = shutdown.grace(options.grace).on_signal()?;
    println!("listening on {}", server.address());

    shutdown.await;
    Ok(server.stop().await?)
}

async fn assemble(options: &Options) -> Result<Parts> {
    if options.mode == Mode::Bare {
        return Ok((Endpoint::Bare, None));
    }
    let receiver = Receiver::new(options.verifier());
    let feed = options.feed();
    let script = options.effects.as_deref().map(Script::new).transpose();
    let script = script.context("can't open the effects file")?.unwrap_or_default();
    let application = Application { options, receiver, feed, script };

    const NO_STORE: &str = "can't open the store";
    Ok(match (options.mode, options.store_kind()) {
        (Mode::Verify, _) => (Endpoint::Guarded(application.receiver, application.script), None),
        (_, StoreKind::Memory) => application.inline(MemoryStore::new()),
        (_, StoreKind::Redis) => {
            application.inline(RedisStore::open(&options.store).await.context(NO_STORE)?)
        }
        (mode, StoreKind::Sql) => match Database::open(&options.store).await.context(NO_STORE)? {
            database if mode == Mode::Inbox => application.inbox(&database).await?,
            database => application.inline(database.store()),
        },
    })
}

/// All that doesn't depend on the store.
struct Application<'a> {
    options: &'a Options,
    receiver: Receiver,
    feed: Option<ListApi>,
    script: Script,
}

impl Application<'_> {
    fn inline(self, store: impl DedupeStore + CheckpointStore + Clone) -> Parts {
        let Self { options, receiver, feed, script } = self;
        let dedupe = Dedupe::new(store.clone())
            .given(options.consumer.as_deref(), Dedupe::consumer)
            .given(options.lease, Dedupe::lease);
        let endpoint = Endpoint::Guarded(receiver.dedupe(dedupe.clone()), script.clone());
        let handler = move |event| script.clone().run(event);
        (endpoint, feed.map(|feed| Reconciler::inline_with(feed, dedupe, store, handler)))
    }

    async fn inbox(self, database: &Database) -> Result<Parts> {
        let Self { options, receiver, feed, script } = self;
        let takers =
            Takers { subscribers: options.subscribers.clone(), types: options.types.clone() };
        let plain = || {
            let script = script.clone();
            move |event| script.clone().run(event)
        };
        let mut inbox = if options.transactional {
            let inbox = database.takers_with_ledger(script.clone(), &takers).await;
            inbox.context("can't create the ledger")?
        } else {
            takers.register(database.inbox(), plain)
        };
        if let Some(name) = &options.plain_subscriber {
            inbox = inbox.subscriber(takers.subscriber(name, plain));
        }
        let inbox = inbox
            .given(options.consumer.as_deref(), Builder::consumer)
            .given(options.lease, Builder::lease)
            .given(options.retry.map(Backoff::fixed), Builder::backoff)
            .given(options.max_attempts, Builder::max_attempts)
            .given(options.order_by.as_deref().map(Order::by_pointer), Builder::order)
            .try_start()
            .await?;
        let reconciler = feed.map(|feed| Reconciler::new(feed, &inbox));
        Ok((Endpoint::Inbox(receiver, inbox), reconciler))
    }
}
