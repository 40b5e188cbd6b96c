//! What goes wrong behind the gateway.

use tokio::time::sleep;

use super::{Stage, seen};
use crate::chaos::{
    gateway::{Application, Mood},
    lease::lease,
};

impl<'a> Stage<'a, '_> {
    fn application(&self) -> &'a Application {
        &self.site.product.gateway().expect("only a gateway has destinations").application
    }

    /// It bites if a gateway slows down.
    pub(super) async fn rate_limit(&mut self) -> bool {
        let says_how_long = self.rng.bool();
        self.refuse(Mood::Limiting { says_how_long }, "slowing down").await
    }

    /// It bites if a gateway takes the destination for down.
    pub(super) async fn destination_down(&mut self) -> bool {
        self.refuse(Mood::Down, "is down").await
    }

    async fn refuse(&mut self, mood: Mood, sign: &str) -> bool {
        self.stir().await;
        self.application().set_mood(mood);
        self.traffic.burst();
        let has_bitten = seen(async || self.site.log.has(sign)).await;
        sleep(lease()).await;
        self.application().set_mood(Mood::Willing);
        has_bitten
    }

    /// It bites if another worker gets an event that the vanished one had taken.
    pub(super) async fn vanishing_puller(&mut self) -> bool {
        let application = self.application();
        let inherited = application.inherited();
        self.stir().await;
        application.make_a_puller_vanish();
        self.traffic.burst();
        seen(async || application.inherited() > inherited).await
    }
}
