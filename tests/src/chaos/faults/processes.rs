//! A replica dies, stalls or is cut off while it holds a lease.

use rustix::process::Signal;

use super::{Hanging, Stage, seen};
use crate::chaos::audit;

const REFUSED: &str = "the lease was lost before a result was recorded";

impl Stage<'_, '_> {
    /// It bites if the event that was running runs again.
    pub(super) async fn kill(&mut self) -> bool {
        let hanging = self.hang_a_handler().await;
        self.site.kill(hanging.replica).await;
        self.site.replace(hanging.replica).await;
        let has_bitten = seen(async || hanging.has_run_again()).await;
        hanging.bait.release();
        has_bitten
    }

    /// It bites if another replica takes over, and the frozen one's late result is refused.
    pub(super) async fn freeze(&mut self) -> bool {
        let hanging = self.hang_a_handler().await;
        let victim = &self.site.replicas[hanging.replica];
        // If it froze with SQLite's write lock, nobody could take over.
        let lock = self.lock_sqlite().await;
        victim.freeze().await;
        drop(lock);
        let is_taken_over = hanging.is_taken_over().await;
        self.site.log.forget_recent();
        victim.signal(Signal::CONT);
        self.is_fenced(hanging, is_taken_over).await
    }

    /// It bites as a freeze does.
    pub(super) async fn partition(&mut self) -> bool {
        let hanging = self.hang_a_handler().await;
        let proxy = &self.site.storage.proxies()[hanging.replica];
        proxy.partition();
        let is_taken_over = hanging.is_taken_over().await;
        self.site.log.forget_recent();
        proxy.heal();
        self.is_fenced(hanging, is_taken_over).await
    }

    /// The successor keeps running meanwhile, so that only its token tells the two attempts apart.
    async fn is_fenced(&self, hanging: Hanging, is_taken_over: bool) -> bool {
        let is_refused = async || {
            audit::assert_fenced(&self.site.database, 1000).await;
            self.site.log.count_from(hanging.replica, REFUSED) > 0
        };
        let has_bitten = is_taken_over && seen(is_refused).await;
        hanging.bait.release();
        has_bitten
    }
}
