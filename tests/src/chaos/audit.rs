//! Checking a run by what its handlers have done.

use std::{collections::BTreeMap, time::Duration};

use hookwell::inbox::{AttemptOutcome, Filter};

use super::{
    product::{Effect, Subscriber},
    site::Site,
    traffic::Traffic,
    world::{Kind, World, id_of, number_of},
};
use crate::{database::Database, wait::until};

/// How many of a copy's attempts are kept.
const HISTORY: usize = 50;

/// Each subscriber's effects. They are oldest first, except in a table of Postgres.
pub(super) struct Effects(Vec<(Subscriber, Vec<Effect>)>);

impl Effects {
    pub(super) async fn read(site: &Site<'_>) -> Self {
        let mut committed = BTreeMap::<String, Vec<Effect>>::new();
        if site.product.subscribers().iter().any(|subscriber| subscriber.is_transactional) {
            for (name, amount) in site.database.ledger().await.unwrap().effects {
                let (id, subscriber) =
                    name.split_once(' ').unwrap_or((&name, hookwell::Subscriber::OWN));
                let effect = Effect { id: id.to_owned(), amount: Some(amount) };
                committed.entry(subscriber.to_owned()).or_default().push(effect);
            }
        }
        let mut all = Vec::new();
        for &subscriber in site.product.subscribers() {
            let effects = if subscriber.is_transactional {
                committed.remove(subscriber.name).unwrap_or_default()
            } else {
                site.product.effects(subscriber.name)
            };
            all.push((subscriber, effects));
        }
        assert_eq!(committed.keys().next(), None, "no such subscriber has a transaction");
        Self(all)
    }
}

/// Waits, for as long as there is progress, until all events are stored and every copy is done.
pub(super) async fn until_drained(site: &Site<'_>, traffic: &Traffic<'_>) {
    until("the last deliveries", async || traffic.is_all_sent()).await;
    let events = traffic.with_world(|world| world.len());
    let left = format!(
        "SELECT CAST((SELECT count(*) FROM hookwell_copies WHERE state <> 'handled')
             + abs({events} - (SELECT count(*) FROM hookwell_events)) AS text)"
    );
    let mut last = u64::MAX;
    while last > 0 {
        let before = last;
        until(&format!("the last {last} events to be done"), async || {
            last = site.database.column(&left).await[0].parse().unwrap();
            tokio::time::sleep(Duration::from_millis(last.min(2000))).await;
            last != before
        })
        .await;
    }
}

/// Checks that none of the latest attempts has two endings. That is what happens without the fence:
/// a process that has lost its lease records its result, and ends its successor's lease with it.
pub(super) async fn assert_fenced(database: &Database, latest: u32) {
    // A repair starts the count of attempts again, and a postponed one shares its number.
    let twice = format!(
        "SELECT 'attempt ' || attempt || ' at ' || (SELECT id FROM hookwell_events WHERE seq = a.event)
         FROM hookwell_attempts a
         WHERE serial > (SELECT max(serial) FROM hookwell_attempts) - {latest} AND outcome <> 'postponed'
             AND NOT EXISTS (
                 SELECT 1 FROM hookwell_repairs r WHERE r.event = a.event AND r.subscriber = a.subscriber)
         GROUP BY event, subscriber, attempt HAVING count(*) > 1"
    );
    let twice = database.column(&twice).await;
    assert!(twice.is_empty(), "the fence is broken, for these have ended twice: {twice:?}");
}

pub(super) async fn check(site: &Site<'_>, world: &World<'_>, under_faults: &Effects) {
    assert_eq!(site.log.panics(), [""; 0]);
    assert_fenced(&site.database, u32::MAX).await;
    let Effects(all) = Effects::read(site).await;
    for ((subscriber, effects), (_, early)) in all.iter().zip(&under_faults.0) {
        let places = places(subscriber, effects, world);
        let repeats = assert_once(site, subscriber, &places).await;
        match &site.database {
            Database::Postgres(store) if subscriber.is_transactional => {
                assert_no_overlap(store.pool(), subscriber, world).await;
            }
            _ => assert_order(subscriber, &places, world),
        }
        let shares = assert_under_faults(subscriber, early, world);
        println!("{}: {repeats} repeats; under faults: {shares}", subscriber.name);
    }
    let transactional = all.iter().filter(|(subscriber, _)| subscriber.is_transactional).count();
    if transactional > 0 {
        let total: i64 = world.facts.iter().map(|fact| fact.amount).sum();
        assert_eq!(site.database.ledger().await.unwrap().balance, total * transactional as i64);
    }
}

/// Where each event is among the effects. It checks that all are genuine.
fn places(subscriber: &Subscriber, effects: &[Effect], world: &World<'_>) -> Vec<Vec<usize>> {
    let mut places = vec![Vec::new(); world.len()];
    for (place, effect) in effects.iter().enumerate() {
        let is_genuine = |number: &usize| {
            let fact = world.facts.get(*number);
            fact.is_some_and(|fact| effect.amount.is_none_or(|amount| amount == fact.amount))
        };
        let Some(number) = number_of(&effect.id).filter(is_genuine) else {
            panic!("{} has a forged effect: {effect:?}", subscriber.name);
        };
        places[number].push(place);
    }
    places
}

/// Outside a transaction an effect may come again, but only once for each attempt that the store
/// knows to have gone wrong. Returns how many did.
async fn assert_once(site: &Site<'_>, subscriber: &Subscriber, places: &[Vec<usize>]) -> usize {
    let mut repeats = 0;
    for (number, places) in places.iter().enumerate().filter(|(_, places)| places.len() != 1) {
        let id = id_of(number);
        let copies =
            site.copies(&Filter::new().with_id(&id).with_subscriber(subscriber.name)).await;
        let [copy] = &copies[..] else { panic!("{id} has {copies:?} for {}", subscriber.name) };
        let history = site.admin.history(copy).await.unwrap();
        let mishaps = history.iter().filter(|attempt| attempt.outcome != AttemptOutcome::Done);
        let is_explained = places.len() <= mishaps.count() + 1 || history.len() >= HISTORY;
        assert!(
            !places.is_empty() && !subscriber.is_transactional && is_explained,
            "{id} took effect {} times at {}: {history:#?}",
            places.len(),
            subscriber.name,
        );
        repeats += places.len() - 1;
    }
    repeats
}

/// Each ordered event, after the one before it.
fn pairs<'a>(world: &'a World<'_>) -> impl Iterator<Item = (usize, usize)> + 'a {
    world.lines.iter().flat_map(|line| line.windows(2)).map(|pair| (pair[0], pair[1]))
}

/// It goes by first effects, which are the ones that an application keeps.
fn assert_order(subscriber: &Subscriber, places: &[Vec<usize>], world: &World<'_>) {
    let overtakes: Vec<_> = (pairs(world))
        .filter(|&(earlier, later)| places[later][0] < places[earlier][0])
        .map(|(earlier, later)| format!("{} overtook {}", id_of(later), id_of(earlier)))
        .collect();
    assert_eq!(overtakes, [""; 0], "at {}", subscriber.name);
}

/// Checks that each ordered event began only after the one before it had committed.
async fn assert_no_overlap(pool: &sqlx::PgPool, subscriber: &Subscriber, world: &World<'_>) {
    let name = |number| format!("{} {}", id_of(number), subscriber.name);
    let (earlier, later): (Vec<_>, Vec<_>) =
        pairs(world).map(|(earlier, later)| (name(earlier), name(later))).unzip();
    let overtakes = sqlx::query_scalar(
        "SELECT later || ' overtook ' || earlier FROM unnest($1, $2) AS pairs (earlier, later)
         LEFT JOIN effects e ON e.id = earlier LEFT JOIN effects l ON l.id = later
         WHERE pg_visible_in_snapshot(e.writer, l.saw) IS NOT TRUE",
    );
    let overtakes: Vec<String> = overtakes.bind(earlier).bind(later).fetch_all(pool).await.unwrap();
    assert_eq!(overtakes, [""; 0]);
}

/// Checks that nine tenths of each kind are among the `early` effects, and gives the shares.
fn assert_under_faults(subscriber: &Subscriber, early: &[Effect], world: &World<'_>) -> String {
    let places = places(subscriber, early, world);
    let shares = [Kind::Ordered, Kind::Unordered, Kind::Polled].map(|kind| {
        let of_kind = world.facts.iter().zip(&places).filter(|(fact, _)| fact.kind == kind);
        let all = of_kind.clone().count();
        let early = of_kind.filter(|(_, places)| !places.is_empty()).count();
        let share = format!("{early} of {all} {kind:?}");
        assert!(
            all >= 10 && early * 10 >= all * 9,
            "at {}, only {share} events took effect while faults were going on",
            subscriber.name,
        );
        share
    });
    shares.join(", ")
}
