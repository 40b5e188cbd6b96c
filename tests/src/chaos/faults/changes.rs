//! What operators do to a running site.

use std::time::Duration;

use hookwell::inbox::{AdminError, Filter, Pause, State};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Stage, seen, until_taken};
use crate::{
    bait::{Bait, Effect},
    chaos::{
        lease::lease,
        product::{OLDEST_TYPE, Release},
        site::{REPLICAS, insist},
        world::LINES,
    },
    wait::until,
};

/// A release, and the events that wait for its first replica.
struct Rollout {
    release: Release,
    /// Of a type that only the new release selects.
    early: Bait,
    was_unhandled: bool,
    /// It holds up a line, whose events must all move to their new one.
    blocker: Bait,
    line: usize,
}

impl Rollout {
    fn finish(self) -> bool {
        self.blocker.release();
        self.was_unhandled
    }
}

impl Stage<'_, '_> {
    /// It bites if the new release runs an event that the old one has left unhandled.
    pub(super) async fn rolling_deploy(&mut self) -> bool {
        let rollout = self.prepare_release().await;
        let release = rollout.release;
        self.redeploy(0, release.canary()).await;
        self.use_release(&rollout).await;
        // An old replica that restarts is the latest to have started, so its order holds again.
        self.site.kill(REPLICAS - 1).await;
        self.site.replace(REPLICAS - 1).await;
        self.follow(rollout.line).await;
        let has_bitten = rollout.finish();
        for replica in (0..REPLICAS).rev() {
            self.redeploy(replica, release).await;
        }
        has_bitten
    }

    async fn redeploy(&mut self, replica: usize, release: Release) {
        self.stir().await;
        self.site.terminate(replica).await;
        self.site.releases[replica] = release;
        self.site.replace(replica).await;
    }

    /// The same change without a restart, and with a mistake first. It bites as a deploy does.
    pub(super) async fn reload(&mut self) -> bool {
        let rollout = self.prepare_release().await;
        let release = rollout.release;
        let hanging = self.hang_a_handler().await;
        self.reconfigure(0, release.canary()).await;
        self.use_release(&rollout).await;
        let has_bitten = rollout.finish();
        for replica in (0..REPLICAS).rev() {
            self.reconfigure(replica, release).await;
        }
        hanging.bait.release();
        has_bitten
    }

    async fn reconfigure(&mut self, replica: usize, release: Release) {
        self.stir().await;
        let gateway = self.site.product.gateway().expect("only a gateway reloads");
        gateway.misconfigure(replica);
        assert!(!self.hang_up(replica).await, "a broken file was reloaded");
        self.site.releases[replica] = release;
        gateway.configure(replica, self.site.storage.url_for(replica), release);
        // A reload is refused too if the database fails just then.
        until("a reload", async || self.hang_up(replica).await).await;
    }

    /// Returns whether the gateway has taken its file.
    async fn hang_up(&self, replica: usize) -> bool {
        let verdicts = || {
            ["were reloaded", "can't reload"].map(|text| self.site.log.count_from(replica, text))
        };
        let before = verdicts();
        self.site.replicas[replica].signal(Signal::HUP);
        until("a reload's verdict", async || verdicts() != before).await;
        verdicts()[0] > before[0]
    }

    async fn prepare_release(&mut self) -> Rollout {
        let line = self.rng.usize(..LINES);
        let blocker = self.block(line).await;
        let release = self.site.releases[0].next();
        let (early, id) = self.send_bait(&release.new_type(), Effect::Fails);
        let unhandled = Filter::new().with_id(id).with_state(State::Unhandled);
        let was_unhandled = seen(async || !self.site.copies(&unhandled).await.is_empty()).await;
        Rollout { release, early, was_unhandled, blocker, line }
    }

    /// From now on the new type comes in lines too, and old replicas must leave it in its place.
    async fn use_release(&mut self, rollout: &Rollout) {
        until_taken(&rollout.early).await;
        rollout.early.release();
        self.traffic.with_world(|world| world.release = rollout.release);
        self.follow(rollout.line).await;
    }

    /// Holds up a line with a failing event, and has others wait behind it.
    async fn block(&mut self, line: usize) -> Bait {
        let (bait, asks) = self.lay(Effect::Fails);
        self.traffic.with_world(|world| world.in_line(line, OLDEST_TYPE, asks));
        until_taken(&bait).await;
        self.follow(line).await;
        bait
    }

    /// Adds events of the oldest and the newest type to a line, and waits until they are stored.
    async fn follow(&self, line: usize) {
        let mut last = String::new();
        self.traffic.with_world(|world| {
            let newest = world.release.new_type();
            for event_type in [&newest, OLDEST_TYPE, &newest] {
                last = world.in_line(line, event_type, json!({}));
            }
        });
        self.until_stored(&last).await;
    }

    async fn until_stored(&self, id: &str) {
        let filter = Filter::new().with_id(id);
        until("an event to be stored", async || !self.site.copies(&filter).await.is_empty()).await;
    }

    pub(super) async fn paused_subscriber(&mut self) -> bool {
        self.pause_and_resume(Pause::new("*").with_subscriber(self.baited_subscriber())).await
    }

    /// Events of other types wait in their lines behind the paused ones.
    pub(super) async fn paused_type(&mut self) -> bool {
        self.pause_and_resume(Pause::new(OLDEST_TYPE)).await
    }

    /// It bites if an event waits out the pause, and runs after it.
    async fn pause_and_resume(&mut self, pause: Pause) -> bool {
        self.stir().await;
        self.pause(&pause).await;
        let (bait, id) = self.send_bait(OLDEST_TYPE, Effect::Fails);
        self.until_stored(&id).await;
        tokio::join!(sleep(lease()), self.lose_a_replica());
        assert_eq!(bait.takers(), [0; 0], "{id} has run in spite of the pause {pause}");
        self.stir().await;
        self.resume(&pause).await;
        let has_bitten = seen(async || !bait.takers().is_empty()).await;
        bait.release();
        has_bitten
    }

    /// It parks and redrives all that is unfinished in no line, and under a pause all that one
    /// subscriber has in lines. It bites if both take a running or failing event, which runs again.
    pub(super) async fn bulk_repair(&mut self) -> bool {
        let line = self.rng.usize(..LINES);
        let blocker = self.block(line).await;
        let hanging = self.hang_a_handler().await;
        let everything = Filter::new().with_event_type("*");
        let unordered = everything.clone().with_value("/is_ordered", "false");
        let mut has_bitten = self.park_and_redrive(&unordered).await > 0;
        has_bitten &= seen(async || hanging.has_run_again()).await;
        hanging.bait.release();

        // Without the pause, later events would rightly pass the parked ones.
        let pause = Pause::new("*").with_subscriber(self.baited_subscriber());
        self.stir().await;
        self.pause(&pause).await;
        let theirs = everything.with_subscriber(self.baited_subscriber());
        has_bitten &= self.park_and_redrive(&theirs).await > 1;
        let runs = blocker.takers().len();
        self.resume(&pause).await;
        has_bitten &= seen(async || blocker.takers().len() > runs).await;
        blocker.release();
        has_bitten
    }

    /// Returns how many copies were parked.
    async fn park_and_redrive(&mut self, filter: &Filter) -> u64 {
        let admin = self.site.admin.clone();
        let unfinished = filter.clone().with_state(State::Pending).with_state(State::Running);
        let parked = insist("parking", async || admin.park(&unfinished).await).await;
        self.stir().await;
        let dead = filter.clone().with_state(State::Dead);
        self.interrupt_and_repeat("a redrive", async || admin.redrive(&dead).await).await;
        parked
    }

    async fn pause(&self, pause: &Pause) {
        insist("a pause", async || self.site.admin.pause(pause.clone()).await).await;
    }

    async fn resume(&mut self, pause: &Pause) {
        let admin = self.site.admin.clone();
        self.interrupt_and_repeat("a resume", async || admin.resume(pause.clone()).await).await;
    }

    /// As an operator does whose terminal closed halfway.
    async fn interrupt_and_repeat(
        &mut self,
        what: &str,
        call: impl AsyncFn() -> Result<u64, AdminError>,
    ) {
        let _ = timeout(Duration::from_millis(self.rng.u64(1..40)), call()).await;
        insist(what, call).await;
    }
}
