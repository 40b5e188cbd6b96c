//! Who gets each event, and by which rules, according to what all processes have registered.
//!
//! Processes may disagree during a deploy. A copy is made if any registration selects the event,
//! until that registration lapses. A registration is *current* if its process is live or, where
//! its subscriber has no live process, if it is the newest. Workers leave a copy in its place for
//! a current registration, and what none selects is unhandled.

mod definition;
pub(crate) mod keeper;
mod lining;
mod rivals;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use hookwell_receiver::{Event, Labels, Selector, source::covering, store::StoreError};

use self::rivals::Rivals;
pub(crate) use self::{definition::Definition, lining::Relining};
use crate::{
    Order, Subscriber,
    backoff::Retries,
    store::{
        Line,
        accept::NewCopy,
        registry::{Member, Pause, Registry, Retentions, Revision},
    },
};

/// This process's own settings.
pub(crate) struct Local {
    pub(crate) process: i64,
    pub(crate) started: Instant,
    pub(crate) retentions: Retentions,
    /// How often an event is expected, by source.
    pub(crate) expectations: BTreeMap<String, Duration>,
    /// By subscriber. The inbox's own handlers are there even if there are none.
    pub(crate) definitions: HashMap<String, Arc<Definition>>,
}

/// The registry at one revision, arranged for looking up events.
pub(crate) struct Roster {
    consumer: Arc<str>,
    /// `None` if the store doesn't know the consumer.
    pub(crate) revision: Option<Revision>,
    pub(crate) retentions: Retentions,
    /// Whether a current registration selects alerts.
    pub(crate) has_alerts: bool,
    /// By name. Removed subscribers are among them.
    members: BTreeMap<String, Member>,
    names: HashMap<i64, Arc<str>>,
    /// Live ones first, and then the newer first.
    registrations: Vec<Registration>,
    /// The selectors that name each source, with the index of their registration.
    by_source: HashMap<String, Vec<(Selector, usize)>>,
    for_any_source: Vec<(Selector, usize)>,
    /// Each with the selector of its types.
    pauses: Vec<(Pause, Selector)>,
    /// The subscribers of which this process can't run every due copy.
    picky: HashSet<i64>,
    to_reline: BTreeMap<i64, Relining>,
    rivals: Rivals,
    local: Arc<Local>,
}

struct Registration {
    subscriber: i64,
    started_at: i64,
    is_live: bool,
    is_current: bool,
    is_local: bool,
    definition: Arc<Definition>,
}

impl Registration {
    fn is_in_use(&self) -> bool {
        self.is_current || self.is_local
    }
}

/// What is to be done with a due copy that no pause covers, and that this process doesn't run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Elsewhere {
    /// Another process has its handler.
    Leave,
    /// It is the inbox's own handlers' copy, and gives way to those that the event would get now.
    HandOver,
    Unhandled,
}

impl Roster {
    pub(crate) fn new(
        consumer: &Arc<str>,
        registry: &Registry,
        local: &Arc<Local>,
    ) -> Result<Self, StoreError> {
        let registrations = read_registrations(registry, local.process)?;
        let mut roster = Self {
            consumer: consumer.clone(),
            revision: registry.revision,
            retentions: Retentions::among(&registry.processes).unwrap_or(local.retentions),
            has_alerts: false,
            members: registry
                .members
                .iter()
                .map(|member| (member.name.clone(), member.clone()))
                .collect(),
            names: registry
                .members
                .iter()
                .map(|member| (member.id, member.name.as_str().into()))
                .collect(),
            to_reline: lining::to_reline(&registry.members, &registrations),
            rivals: Rivals::among(&registrations),
            registrations,
            by_source: HashMap::new(),
            for_any_source: Vec::new(),
            pauses: registry
                .pauses
                .iter()
                .map(|pause| (pause.clone(), Selector::from(&*pause.pattern)))
                .collect(),
            picky: HashSet::new(),
            local: local.clone(),
        };
        roster.add_local_registrations();
        roster.index();
        Ok(roster)
    }

    /// A process always gets what it selects itself, even if its stored registration has gone.
    fn add_local_registrations(&mut self) {
        let local = self.registrations.iter().filter(|registration| registration.is_local);
        let stored: HashSet<i64> = local.map(|registration| registration.subscriber).collect();
        for (name, definition) in &self.local.definitions {
            if let Some(Member { id, is_active: true, .. }) = self.members.get(name)
                && !stored.contains(id)
            {
                self.registrations.push(Registration {
                    subscriber: *id,
                    started_at: 0,
                    is_live: false,
                    is_current: false,
                    is_local: true,
                    definition: definition.clone(),
                });
            }
        }
    }

    fn index(&mut self) {
        for (index, registration) in self.registrations.iter().enumerate() {
            for selector in registration.definition.selectors() {
                self.has_alerts |=
                    registration.is_current && selector.source() == Some(Selector::ALERTS);
                match selector.source() {
                    Some(source) => {
                        self.by_source.entry(source.to_owned()).or_default().push((selector, index))
                    }
                    None => self.for_any_source.push((selector, index)),
                }
            }
            let name = self.names.get(&registration.subscriber);
            let ours = name.and_then(|name| self.local.definitions.get(&**name));
            if registration.is_current
                && ours.is_some_and(|ours| !ours.includes(&registration.definition))
            {
                self.picky.insert(registration.subscriber);
            }
        }
    }

    /// The subscribers by name, removed ones too, and the inbox's own handlers first.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Member> {
        let others = self.members.values().filter(|member| member.name != Subscriber::OWN);
        self.member(Subscriber::OWN).into_iter().chain(others)
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Member> {
        self.members.get(name)
    }

    pub(crate) fn own(&self) -> Option<i64> {
        self.member(Subscriber::OWN).map(|own| own.id)
    }

    /// `None` for the inbox's own handlers.
    pub(crate) fn name_of(&self, subscriber: i64) -> Option<Arc<str>> {
        self.names.get(&subscriber).filter(|name| &***name != Subscriber::OWN).cloned()
    }

    /// What a subscriber's current registrations say.
    pub(crate) fn current_definitions(&self) -> impl Iterator<Item = (i64, &Definition)> {
        let current = self.registrations.iter().filter(|registration| registration.is_current);
        current.map(|registration| (registration.subscriber, &*registration.definition))
    }

    pub(crate) fn pauses(&self) -> impl Iterator<Item = &Pause> {
        self.pauses.iter().map(|(pause, _)| pause)
    }

    pub(crate) fn is_paused(&self, subscriber: i64, labels: Labels<'_>) -> bool {
        let Labels { source, tenant, event_type } = labels;
        self.pauses.iter().any(|(pause, selector)| {
            pause.subscriber.is_none_or(|only| only == subscriber)
                && Pause::holds_source(pause.source.as_deref(), pause.subscriber.is_some(), source)
                && pause.tenant.as_deref().is_none_or(|only| Some(only) == tenant)
                && selector.matches("", event_type)
        })
    }

    /// Whether a worker must look at a subscriber's due copies before it takes any.
    pub(crate) fn is_picky(&self, subscriber: i64) -> bool {
        self.picky.contains(&subscriber)
            || self.pauses().any(|pause| pause.subscriber.is_none_or(|only| only == subscriber))
    }

    /// The subscribers whose copies may have to move to other lines.
    pub(crate) fn to_reline(&self) -> impl Iterator<Item = (i64, &Relining)> {
        self.to_reline.iter().map(|(subscriber, relining)| (*subscriber, relining))
    }

    /// Whether none of a subscriber's copies may start, until they are in their new lines.
    pub(crate) fn awaits_relining(&self, subscriber: i64) -> bool {
        self.to_reline.contains_key(&subscriber)
    }

    pub(crate) fn has_subscribers(&self) -> bool {
        self.current_definitions().any(|(subscriber, _)| Some(subscriber) != self.own())
    }

    /// Whether waiting copies of the inbox's own handlers may be for subscribers by now, even if
    /// each of them was selected when it came.
    pub(crate) fn may_hand_over(&self) -> bool {
        let is_own = |subscriber| Some(subscriber) == self.own();
        let has_own = self.current_definitions().any(|(subscriber, _)| is_own(subscriber));
        self.current_definitions().any(|(subscriber, definition)| {
            !is_own(subscriber) && (definition.takes_over || !has_own || !self.pauses.is_empty())
        })
    }

    /// The subscribers that select such events now, without those that took over earlier work.
    pub(crate) fn added_subscribers(&self, labels: Labels<'_>) -> Vec<Arc<str>> {
        let selecting = self.selecting(labels).0.into_iter();
        let added = selecting
            .filter(|registration| registration.is_current && !registration.definition.takes_over);
        added.filter_map(|registration| self.name_of(registration.subscriber)).collect()
    }

    /// The registrations that select an event, grouped by subscriber and best first.
    fn selecting(&self, labels: Labels<'_>) -> Selecting<'_> {
        let named = covering(labels.source).filter_map(|name| self.by_source.get(name));
        let candidates = named.flatten().chain(&self.for_any_source);
        let matching = candidates.filter(|(selector, _)| selector.selects(labels));
        let mut found: Vec<_> =
            matching.map(|(_, index)| (self.registrations[*index].subscriber, *index)).collect();
        found.sort_unstable();
        found.dedup();
        Selecting(found.into_iter().map(|(_, index)| &self.registrations[index]).collect())
    }

    /// One copy for each subscriber that selects the event. If none that is in use does, the inbox's
    /// own handlers get the only one, which is kept for whoever comes to select it.
    pub(crate) fn copies(&self, event: &Event) -> Vec<NewCopy> {
        let selecting = self.selecting(event.labels());
        if !selecting.is_in_use()
            && let Some(own) = self.own().filter(|own| selecting.of(*own).is_empty())
        {
            return vec![self.copy(own, &[], event)];
        }
        let leaves_own_out = selecting.takes_over();
        let mut copies = Vec::new();
        for group in selecting.0.chunk_by(|ours, theirs| ours.subscriber == theirs.subscriber) {
            if !(leaves_own_out && Some(group[0].subscriber) == self.own()) {
                copies.push(self.copy(group[0].subscriber, group, event));
            }
        }
        copies
    }

    /// The copy that one subscriber would get now.
    pub(crate) fn copy_for(&self, subscriber: i64, event: &Event) -> NewCopy {
        let selecting = self.selecting(event.labels());
        self.copy(subscriber, &selecting.of(subscriber), event)
    }

    fn copy(&self, subscriber: i64, selecting: &[&Registration], event: &Event) -> NewCopy {
        let name = self.names.get(&subscriber).map_or("", |name| name);
        let order = self.order_among(subscriber, selecting, event.labels());
        let value = order.and_then(|order| order.value_of(event));
        let line = value.map(|value| Line::number(&self.consumer, name, event.labels(), &value));
        NewCopy {
            subscriber,
            line,
            delay: line.and(order).map_or(Duration::ZERO, Order::settle_delay),
            is_selected: selecting.iter().any(|registration| registration.is_in_use()),
        }
    }

    /// Of the best registrations, one that asks for an order beats one that doesn't. So an old
    /// replica that restarts during a deploy doesn't undo the new one's order.
    fn order_among<'a>(
        &'a self,
        subscriber: i64,
        selecting: &[&'a Registration],
        labels: Labels<'_>,
    ) -> Option<&'a Order> {
        let source = labels.source;
        let rivals = self.rivals.over(subscriber, selecting, labels);
        let mut rivals = rivals.into_iter().map(|definition| definition.order.of(source));
        if let Some(asked_for) = rivals.find(|order| order.is_asked_for()) {
            return Some(asked_for);
        }
        let order = |registration: &'a Registration| registration.definition.order.of(source);
        let Some(best) = selecting.first() else {
            let mut all = self.registrations.iter();
            return all.find(|registration| registration.subscriber == subscriber).map(order);
        };
        let equals =
            selecting.iter().take_while(|registration| registration.is_live == best.is_live);
        equals
            .map(|registration| order(registration))
            .find(|order| order.is_asked_for())
            .or(Some(order(best)))
    }

    /// The order and the retry rules of a subscriber's copy.
    pub(crate) fn rules(&self, subscriber: i64, event: &Event) -> (Option<&Order>, Retries) {
        let selecting = self.selecting(event.labels()).of(subscriber);
        let local =
            self.names.get(&subscriber).and_then(|name| self.local.definitions.get(&**name));
        let definitions =
            selecting.iter().map(|registration| &registration.definition).chain(local);
        let retries = definitions.filter_map(|definition| definition.retries).next();
        (self.order_among(subscriber, &selecting, event.labels()), retries.unwrap_or_default())
    }

    /// What becomes of a copy in a process that has a handler for it, or hasn't. `None` if that
    /// handler is to run. A copy that was selected never gives way to others, unless they take over.
    pub(crate) fn elsewhere(
        &self,
        subscriber: i64,
        labels: Labels<'_>,
        has_handler: bool,
        was_selected: bool,
    ) -> Option<Elsewhere> {
        let is_own = Some(subscriber) == self.own();
        if has_handler && !is_own {
            return None;
        }
        let selecting = self.selecting(labels);
        let ours = selecting.of(subscriber);
        // Nobody had selected the event, so this is its only copy, and subscribers want it too.
        let is_shared = has_handler
            && !was_selected
            && selecting.0.iter().any(|other| other.subscriber != subscriber && other.is_in_use());
        if is_own && (selecting.takes_over() || is_shared) {
            Some(Elsewhere::HandOver)
        } else if has_handler {
            None
        } else if ours.iter().any(|registration| registration.is_current) {
            Some(Elsewhere::Leave)
        } else if is_own && !was_selected && ours.is_empty() && selecting.is_in_use() {
            Some(Elsewhere::HandOver)
        } else {
            Some(Elsewhere::Unhandled)
        }
    }

    /// Advice for an unhandled event, if a selector looks as if it was meant to match:
    /// `pull_request` doesn't select `pull_request.opened`.
    pub(crate) fn near_miss(&self, event: &Event) -> Option<String> {
        let (family, _) = event.event_type()?.rsplit_once('.')?;
        let mut families =
            std::iter::successors(Some(family), |name| Some(name.rsplit_once('.')?.0));
        let with_type = |name| Labels { event_type: Some(name), ..event.labels() };
        let family = families.find(|name| !self.selecting(with_type(name)).0.is_empty())?;
        let is_selected = !self.selecting(event.labels()).0.is_empty();
        (!is_selected).then(|| {
            format!("no handler selects this type: `{family}` matches only itself, so register `{family}.*`")
        })
    }
}

/// The registrations that select one event.
struct Selecting<'a>(Vec<&'a Registration>);

impl<'a> Selecting<'a> {
    fn of(&self, subscriber: i64) -> Vec<&'a Registration> {
        self.0
            .iter()
            .copied()
            .filter(|registration| registration.subscriber == subscriber)
            .collect()
    }

    /// Whether a subscriber gets the event in place of the inbox's own handlers.
    fn takes_over(&self) -> bool {
        self.0
            .iter()
            .any(|registration| registration.is_in_use() && registration.definition.takes_over)
    }

    fn is_in_use(&self) -> bool {
        self.0.iter().any(|registration| registration.is_in_use())
    }
}

fn read_registrations(
    registry: &Registry,
    local_process: i64,
) -> Result<Vec<Registration>, StoreError> {
    let processes = registry.processes_by_id();
    let mut rows = Vec::new();
    for row in &registry.registrations {
        rows.extend(processes.get(&row.process).map(|process| (*process, row)));
    }
    rows.sort_by_key(|(process, _)| Reverse((process.is_live, process.started_at)));

    let mut registrations = Vec::with_capacity(rows.len());
    let mut seen = HashSet::new();
    for (process, row) in rows {
        let is_best = seen.insert(row.subscriber);
        registrations.push(Registration {
            subscriber: row.subscriber,
            started_at: process.started_at,
            is_live: process.is_live,
            is_current: process.is_live || is_best,
            is_local: process.id == local_process,
            definition: serde_json::from_str(&row.definition)
                .map(Arc::new)
                .map_err(StoreError::permanent)?,
        });
    }
    Ok(registrations)
}
