//! The provider's sender. It keeps only a little ahead of the handlers, or they would do most of
//! their work after the last fault.

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    time::Duration,
};

use fastrand::Rng;
use futures_util::{StreamExt, future::join_all, stream};
use hookwell::{Message, inbox::Admin};
use hookwell_testkit::{Sender, Variant};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{sleep, timeout},
};

use super::{
    lease::lease,
    product::Setup,
    site::{REPLICAS, Site},
    world::{Delivery, LINES, World},
};
use crate::{
    balancer::Balancer,
    wait::{soon, until},
};

const TICK: Duration = Duration::from_millis(100);
/// A small run's events are spread over so many ticks.
const TICKS: usize = 300;
const RETRY: Duration = Duration::from_millis(200);
const UNORDERED_AT_ONCE: usize = 64;

pub(super) struct Traffic<'a> {
    world: RefCell<World<'a>>,
    events: usize,
    /// The most events that are unfinished, bursts aside.
    window: usize,
    /// How many were at the latest count, plus those that have happened since.
    unfinished: Cell<usize>,
    is_stopped: Cell<bool>,
    /// With the old key, with both, and with the new one.
    senders: [Balancer; 3],
    rotation: Cell<usize>,
    /// One for each line, and a last one for the rest.
    queues: Vec<UnboundedSender<Delivery>>,
    ends: Cell<Vec<UnboundedReceiver<Delivery>>>,
    unsent: Cell<usize>,
    put_off: Cell<usize>,
    admin: Admin,
}

impl<'a> Traffic<'a> {
    pub(super) fn new(setup: &'a Setup, site: &Site<'_>, events: usize, rng: Rng) -> Self {
        let [old, new] = &setup.providers;
        let senders = [old.keys(), new.keys().and(old.keys()), new.keys()].map(|keys| {
            let sender = Sender::new(old.scheme(), keys, "http://127.0.0.1/hook").unwrap();
            Balancer::new(sender.retries(0).timeout(2 * lease()), site.addresses())
        });
        let (queues, ends) = (0..=LINES).map(|_| unbounded_channel()).unzip();
        Self {
            world: RefCell::new(World::new(rng, &setup.feed)),
            events,
            window: (events / 20).clamp(30, 500),
            unfinished: Cell::new(0),
            is_stopped: Cell::new(false),
            senders,
            rotation: Cell::new(0),
            queues,
            ends: Cell::new(ends),
            unsent: Cell::new(0),
            put_off: Cell::new(0),
            admin: site.admin.clone(),
        }
    }

    /// Makes events happen and sends them, for as long as it is polled.
    pub(super) async fn flow(&self) -> Infallible {
        let couriers = self.ends.take().into_iter().enumerate().map(|(line, mut queue)| {
            let at_once = if line == LINES { UNORDERED_AT_ONCE } else { 1 };
            stream::poll_fn(move |context| queue.poll_recv(context))
                .for_each_concurrent(at_once, |delivery| self.send(delivery))
        });
        tokio::join!(self.pace(), join_all(couriers)).0
    }

    async fn pace(&self) -> Infallible {
        loop {
            let (happened, unsent) = (self.with_world(|world| world.len()), self.unsent.get());
            if let Ok(Ok(backlogs)) = timeout(2 * lease(), self.admin.backlogs()).await {
                let stored = backlogs.iter().map(|one| one.pending + one.running + one.dead).max();
                let since = self.with_world(|world| world.len()) - happened;
                self.unfinished.set(stored.unwrap_or_default() as usize + unsent + since);
            }
            let room = self.window.saturating_sub(self.unfinished.get());
            self.let_happen(room.min((self.events / TICKS).max(1)));
            sleep(TICK).await;
        }
    }

    fn let_happen(&self, events: usize) {
        if !self.is_stopped.get() {
            self.with_world(|world| (0..events).for_each(|_| world.happen()));
        }
    }

    /// Many events at once, so that a fault finds work under way.
    pub(super) fn burst(&self) {
        self.let_happen(self.window / 2);
    }

    /// Lets `change` make events happen, and then has them sent.
    pub(super) fn with_world<T>(&self, change: impl FnOnce(&mut World<'a>) -> T) -> T {
        let mut world = self.world.borrow_mut();
        let before = world.len();
        let result = change(&mut world);
        self.unfinished.update(|count| count + world.len() - before);
        for delivery in world.outbox.drain(..) {
            self.unsent.update(|count| count + 1);
            self.queues[delivery.line.unwrap_or(LINES)].send(delivery).ok().unwrap();
        }
        result
    }

    /// A genuine delivery goes to one replica after another, until one has acknowledged it.
    async fn send(&self, Delivery { message, variant, replica, delay, .. }: Delivery) {
        sleep(delay).await;
        let sending = async {
            for replica in replica.. {
                match self.attempt(replica, variant, &message).await {
                    Some(200) if variant.is_genuine() => return,
                    Some(401) if !variant.is_genuine() => return,
                    Some(503) | None => sleep(RETRY).await,
                    Some(status) => panic!("{status} for a delivery that is {variant:?}"),
                }
            }
        };
        soon("an answer to a delivery", sending).await;
        self.unsent.update(|count| count - 1);
    }

    async fn attempt(&self, replica: usize, variant: Variant, message: &Message) -> Option<u16> {
        let sender = &self.senders[self.rotation.get() % self.senders.len()];
        let status = sender.attempt(replica, variant, message).await?.status()?.as_u16();
        self.put_off.update(|count| count + usize::from(status == 503));
        Some(status)
    }

    /// Waits until each replica has stored a new event, and the handlers have caught up. Otherwise
    /// the others would hide a replica that is stuck, until a later fault restarted it.
    pub(super) async fn until_recovered(&self) {
        join_all((0..REPLICAS).map(async |replica| {
            let probe = self.with_world(World::probe);
            let accepts =
                async || self.attempt(replica, Variant::Genuine, &probe).await == Some(200);
            until(&format!("replica {replica} to recover"), accepts).await;
        }))
        .await;
        until("the handlers to catch up", async || self.unfinished.get() <= self.window).await;
    }

    pub(super) fn rotate_keys(&self) {
        self.rotation.update(|step| step + 1);
    }

    /// How many attempts have been answered with 503.
    pub(super) fn put_off(&self) -> usize {
        self.put_off.get()
    }

    pub(super) fn has_enough(&self) -> bool {
        self.world.borrow().len() >= self.events
    }

    /// From now on, only the events that a fault asks for happen.
    pub(super) fn stop(&self) {
        self.is_stopped.set(true);
    }

    pub(super) fn is_all_sent(&self) -> bool {
        self.unsent.get() == 0
    }

    pub(super) fn into_world(self) -> World<'a> {
        self.world.into_inner()
    }
}
