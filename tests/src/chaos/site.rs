//! The replicas, and what they run on.

use std::process::Stdio;

use futures_util::TryStreamExt;
use hookwell::inbox::{Admin, AdminError, Filter, StoredEvent};
use rustix::process::Signal;
use tokio::process::Command;

use super::{
    log::Log,
    product::{Product, Release, Setup},
    storage::{Engine, Storage},
};
use crate::{bait, balancer::Addresses, database::Database, replica::Replica, wait::until};

pub(super) const REPLICAS: usize = 3;

pub(super) struct Site<'a> {
    pub(super) setup: &'a Setup,
    pub(super) product: &'a dyn Product,
    pub(super) replicas: Vec<Replica>,
    /// What each replica runs from its next start on.
    pub(super) releases: [Release; REPLICAS],
    addresses: Addresses,
    pub(super) database: Database,
    pub(super) admin: Admin,
    pub(super) storage: Storage,
    pub(super) log: Log,
}

impl<'a> Site<'a> {
    pub(super) async fn start(setup: &'a Setup, product: &'a dyn Product, engine: Engine) -> Self {
        let storage = Storage::start(setup, engine, REPLICAS).await;
        let database = storage.open().await;
        let mut site = Self {
            setup,
            product,
            replicas: Vec::new(),
            releases: [Release::FIRST; REPLICAS],
            addresses: Addresses::default(),
            admin: database.inbox().consumer(product.consumer()).build().admin(),
            database,
            storage,
            log: Log::default(),
        };
        for index in 0..REPLICAS {
            let replica = site.launch(index).await;
            site.addresses.borrow_mut().push(replica.address);
            site.replicas.push(replica);
        }
        site
    }

    /// It tries again as a supervisor would, since a start fails while another's locks hold it up.
    async fn launch(&self, index: usize) -> Replica {
        let mut replica = None;
        until(&format!("replica {index} to start"), async || {
            let mut command = Command::new("sh");
            // A write beyond a limit on a file's size must fail, and not kill the process.
            command.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh", &self.setup.program]);
            let url = self.storage.url_for(index);
            command.args(self.product.arguments(index, url, self.releases[index]));
            command.env("RUST_LOG", "warn,hookwell_gateway=info");
            command.env(bait::REPLICA, index.to_string());
            command.stdin(Stdio::null()).stderr(self.log.pipe(index));
            replica = Replica::start(&mut command).await;
            replica.is_some()
        })
        .await;
        replica.unwrap()
    }

    pub(super) fn addresses(&self) -> Addresses {
        self.addresses.clone()
    }

    pub(super) async fn kill(&mut self, index: usize) {
        self.withdraw(index);
        self.replicas[index].kill().await;
    }

    pub(super) async fn terminate(&mut self, index: usize) {
        self.withdraw(index);
        self.replicas[index].signal(Signal::TERM);
        self.replicas[index].exits_cleanly().await;
    }

    /// Once a port is free, another test's server could take it and answer in the replica's place.
    fn withdraw(&self, index: usize) {
        self.addresses.borrow_mut()[index].set_port(0);
    }

    /// Starts another process in place of one that has ended.
    pub(super) async fn replace(&mut self, index: usize) {
        self.replicas[index] = self.launch(index).await;
        self.addresses.borrow_mut()[index] = self.replicas[index].address;
    }

    pub(super) async fn stop(&mut self) {
        for index in 0..REPLICAS {
            self.terminate(index).await;
        }
    }

    pub(super) async fn copies(&self, filter: &Filter) -> Vec<StoredEvent> {
        insist("a listing", async || self.admin.list(filter).try_collect().await).await
    }
}

/// Repeats an operator's call until it succeeds.
pub(super) async fn insist<T>(what: &str, call: impl AsyncFn() -> Result<T, AdminError>) -> T {
    let mut reply = None;
    until(what, async || {
        reply = call().await.inspect_err(|error| println!("{what} failed: {error}")).ok();
        reply.is_some()
    })
    .await;
    reply.unwrap()
}
