//! The database, or the way to it, fails for all.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use sqlx::{Sqlite, Transaction};
use tokio::time::sleep;

use super::{Stage, seen};
use crate::{
    chaos::{lease::lease, site::REPLICAS, storage::lose_a_reply_now_and_then},
    database::Database,
    proxy::{Fate, Proxy, mentions},
    wait::until,
};

const CANCELLED: &str = "the handler was cancelled";

impl Stage<'_, '_> {
    /// It bites if senders get 503 for that reason.
    pub(super) async fn full_disk(&mut self) -> bool {
        self.stir().await;
        let put_off = self.traffic.put_off();
        let error = self.fill_disk(true).await;
        self.traffic.burst();
        let has_bitten =
            seen(async || self.traffic.put_off() > put_off && self.site.log.has(error)).await;
        sleep(lease()).await;
        self.fill_disk(false).await;
        has_bitten
    }

    /// Returns the error that this gives.
    async fn fill_disk(&self, is_full: bool) -> &'static str {
        if let Database::Sqlite(_) = self.site.database {
            let limit = is_full.then_some(0);
            self.site.replicas.iter().for_each(|replica| replica.limit_files_to(limit));
            return "disk I/O error";
        }
        let switch = format!("SELECT setval('disk_is_full', {})", u8::from(is_full));
        self.site.database.execute(&switch).await;
        "No space left on device"
    }

    /// Another program keeps SQLite's write lock. It bites if a handler loses its lease to that.
    pub(super) async fn locked_database(&mut self) -> bool {
        let hanging = self.hang_a_handler().await;
        let lock = self.lock_sqlite().await;
        let has_bitten = seen(async || self.site.log.has(CANCELLED)).await;
        drop(lock);
        hanging.bait.release();
        has_bitten
    }

    /// `None` on Postgres.
    pub(super) async fn lock_sqlite(&self) -> Option<Transaction<'static, Sqlite>> {
        let Database::Sqlite(store) = &self.site.database else { return None };
        let mut lock = None;
        until("SQLite's write lock", async || {
            lock = store.pool().begin_with("BEGIN IMMEDIATE").await.ok();
            lock.is_some()
        })
        .await;
        lock
    }

    /// Connections break just as the server answers, and then all at once. It bites if that leaves
    /// replicas in doubt about many transactions that have ended.
    pub(super) async fn lost_replies(&mut self) -> bool {
        const IN_DOUBT: usize = 20;
        /// Postgres says that it is ready, and in no transaction.
        const IDLE: &str = "Z\0\0\0\x05I";

        let in_doubt = Arc::new(AtomicUsize::new(0));
        for proxy in self.site.storage.proxies() {
            let (in_doubt, mut rng) = (in_doubt.clone(), self.rng.fork());
            proxy.on_reply(move |_, reply| {
                // A statement on its own commits with no word of it.
                let has_ended = mentions(reply, IDLE)
                    && (mentions(reply, "COMMIT") || mentions(reply, "SELECT"));
                let odds = if has_ended { 4 } else { 50 };
                if in_doubt.load(SeqCst) >= IN_DOUBT || rng.u32(..odds) > 0 {
                    return Fate::Deliver;
                }
                in_doubt.fetch_add(has_ended.into(), SeqCst);
                Fate::Cut
            });
        }
        self.stir().await;
        let has_bitten = seen(async || in_doubt.load(SeqCst) >= IN_DOUBT).await;
        for proxy in self.site.storage.proxies() {
            lose_a_reply_now_and_then(proxy);
            proxy.cut();
        }
        has_bitten
    }

    /// It bites if the replica has to open other connections.
    pub(super) async fn silent_connections(&mut self) -> bool {
        self.stir().await;
        let proxy = &self.site.storage.proxies()[self.rng.usize(..REPLICAS)];
        proxy.freeze();
        let silent = proxy.connections();
        let has_bitten = seen(async || proxy.connections() > silent).await;
        self.traffic.until_recovered().await;
        // The system closes them at last, or a long run would use up the server's connections.
        proxy.cut();
        has_bitten
    }

    /// The database's address leads to a standby for a while. It bites if that refuses a write.
    pub(super) async fn read_only_failover(&mut self) -> bool {
        let cluster = self.site.storage.cluster();
        if cluster.standby.is_none() {
            cluster.standby = Some(cluster.primary.standby().await);
        }
        self.stir().await;
        let cluster = self.site.storage.cluster();
        for proxy in &cluster.proxies {
            proxy.redirect(cluster.standby.as_ref().unwrap().url());
        }
        cluster.proxies.iter().for_each(Proxy::cut);
        let has_bitten = seen(async || self.site.log.has("read-only transaction")).await;
        sleep(lease()).await;
        // The connections to the standby stay open.
        cluster.proxies.iter().for_each(|proxy| proxy.redirect(cluster.primary.url()));
        has_bitten
    }

    /// It bites if a handler loses its lease to that.
    pub(super) async fn database_crash(&mut self) -> bool {
        let hanging = self.hang_a_handler().await;
        self.site.storage.cluster().primary.stop().await;
        let has_bitten = seen(async || self.site.log.has(CANCELLED)).await;
        self.site.storage.cluster().primary.start().await;
        self.site.database = self.site.storage.open().await;
        hanging.bait.release();
        has_bitten
    }
}
