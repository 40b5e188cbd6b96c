//! Bringing copies back after a change: unhandled ones that now have a handler, waiting ones that are
//! now for subscribers, and paused ones whose pause has been lifted.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use hookwell_receiver::{Event, store::StoreError};
use tokio::{
    sync::SetOnce,
    time::{sleep, timeout},
};

use super::{Queue, RETRY_DELAY, WAIT_FOR_RUNNING, poll, reline};
use crate::{
    Filter, State, StoredEvent, Subscriber,
    rejoining::by_line,
    roster::{Elsewhere, Roster},
    scan::Scan,
    shared::Shared,
    store::{
        CopyState,
        accept::NewCopy,
        rejoin::{Handover, Rejoin},
    },
};

/// Only frees a round from a silent connection. Adopting a large backlog takes several.
const LONGEST_ROUND: Duration = Duration::from_mins(5);

/// Whether the first round has found out which queues must wait for it.
#[derive(Default)]
pub(super) struct FirstLook(SetOnce<()>);

impl FirstLook {
    /// A slow search doesn't hold up new events for long.
    pub(super) async fn wait(&self) {
        let _ = timeout(Duration::from_secs(1), self.0.wait()).await;
    }
}

/// Nothing but a new revision can give a copy a handler, or lift its pause.
pub(super) async fn at_each_revision(shared: &Arc<Shared>, first_look: &FirstLook) {
    let mut revisions = shared.roster.changes();
    loop {
        revisions.mark_unchanged();
        let Ok(mut round) = timeout(LONGEST_ROUND, once(shared, first_look)).await else {
            continue;
        };
        // Relining has no time limit, since it would start from the beginning.
        if round.is_ok() {
            round = reline::all(shared).await;
        }
        match round {
            Ok(()) => _ = revisions.changed().await,
            Err(error) => {
                tracing::error!(%error, "can't bring waiting events in line with the settings");
                let _ = first_look.0.set(());
                sleep(RETRY_DELAY).await;
            }
        }
    }
}

pub(super) async fn once(shared: &Arc<Shared>, first_look: &FirstLook) -> Result<(), StoreError> {
    take_up(shared, first_look).await?;
    release_paused(shared).await
}

async fn take_up(shared: &Arc<Shared>, first_look: &FirstLook) -> Result<(), StoreError> {
    let (roster, revision) = shared.roster.registered().await?;
    let mut held = Held::default();
    let mut wanted = HashSet::new();
    let categories = shared.store.categories(revision.consumer, CopyState::Unhandled);
    for category in shared.settings.call(categories).await? {
        let example = category.example();
        for copy in new_copies(shared, &roster, category.subscriber, &example, category.is_selected)
        {
            wanted.insert((category.subscriber, owned_labels(&example), category.is_selected));
            if roster
                .rules(copy.subscriber, &example)
                .0
                .is_some_and(|order| order.may_order(&example))
            {
                held.add(shared.queue(&roster, copy.subscriber));
            }
        }
    }
    let hands_over = (roster.may_hand_over() || has_unselected_copies(shared, &roster).await?)
        && has_copies_to_hand_over(shared, &roster, &[State::Pending, State::Running]).await?;
    if hands_over {
        shared.queues.values().for_each(|queue| held.add(Some(queue)));
    }
    let _ = first_look.0.set(());

    // An old replica may be running the head of a line, which the rest must not overtake.
    while hands_over && has_copies_to_hand_over(shared, &roster, &[State::Running]).await? {
        sleep(WAIT_FOR_RUNNING).await;
        poll::once(shared).await?;
    }
    let mut in_lines = Vec::new();
    if !wanted.is_empty() {
        let is_wanted = |StoredEvent { copy, event, is_selected, .. }: &StoredEvent| {
            wanted.contains(&(copy.subscriber, owned_labels(event), *is_selected))
        };
        let unhandled = Scan::of_state(shared, CopyState::Unhandled).await?;
        in_lines = adopt(shared, &roster, unhandled, is_wanted).await?;
    }
    if hands_over {
        let is_wanted = |stored: &StoredEvent| is_for_subscribers(shared, &roster, stored);
        let waiting = own_copies(shared, &[State::Pending]).await?;
        in_lines.extend(adopt(shared, &roster, waiting, is_wanted).await?);
    }
    for commit in by_line(&mut in_lines, Rejoin::line) {
        shared.store.rejoin(commit).await?;
    }
    Ok(())
}

/// Whether a subscriber could come to want an unfinished event that nobody had selected.
async fn has_unselected_copies(shared: &Shared, roster: &Roster) -> Result<bool, StoreError> {
    match roster.own() {
        Some(own) if roster.has_subscribers() => shared.store.has_unselected(own).await,
        _ => Ok(false),
    }
}

fn owned_labels(event: &Event) -> [Option<String>; 3] {
    [Some(event.source()), event.tenant(), event.event_type()].map(|label| label.map(Into::into))
}

async fn own_copies(shared: &Arc<Shared>, states: &[State]) -> Result<Scan, StoreError> {
    let mut filter = Filter::new().with_subscriber(Subscriber::OWN);
    for state in states {
        filter = filter.with_state(*state);
    }
    Scan::new(shared, &filter).await
}

fn is_for_subscribers(shared: &Shared, roster: &Roster, stored: &StoredEvent) -> bool {
    let StoredEvent { copy, event, is_selected, .. } = stored;
    let elsewhere = shared
        .queue(roster, copy.subscriber)
        .and_then(|queue| queue.elsewhere(roster, copy.subscriber, event.labels(), *is_selected));
    elsewhere == Some(Elsewhere::HandOver)
}

/// A worker would hand these over one at a time, while newer events of their lines ran.
async fn has_copies_to_hand_over(
    shared: &Arc<Shared>,
    roster: &Roster,
    states: &[State],
) -> Result<bool, StoreError> {
    let mut copies = own_copies(shared, states).await?;
    while let Some(page) = copies.next().await? {
        // A copy that runs in no line holds up nothing.
        let matters =
            |stored: &&StoredEvent| stored.state() != State::Running || stored.line.is_some();
        if page.iter().filter(matters).any(|stored| is_for_subscribers(shared, roster, stored)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The copies that are to take the place of an unhandled one. It has none if it is to stay so.
fn new_copies(
    shared: &Shared,
    roster: &Roster,
    subscriber: i64,
    event: &Event,
    was_selected: bool,
) -> Vec<NewCopy> {
    let Some(queue) = shared.queue(roster, subscriber) else { return Vec::new() };
    match queue.elsewhere(roster, subscriber, event.labels(), was_selected) {
        None => vec![roster.copy_for(subscriber, event)],
        Some(Elsewhere::HandOver) => roster.copies(event),
        Some(Elsewhere::Leave | Elsewhere::Unhandled) => Vec::new(),
    }
}

/// Replaces the wanted copies that join no line, and gives the rest, which must go a line at a time.
async fn adopt(
    shared: &Arc<Shared>,
    roster: &Roster,
    mut candidates: Scan,
    is_wanted: impl Fn(&StoredEvent) -> bool,
) -> Result<Vec<Rejoin>, StoreError> {
    let mut in_lines = Vec::new();
    while let Some(page) = candidates.next().await? {
        let wanted =
            page.iter().filter(|stored| is_wanted(stored)).map(StoredEvent::cursor).collect();
        // An ordering key may be in the body.
        let mut with_bodies = Scan::among(shared, &Filter::new(), wanted).with_bodies();
        let mut alone = Vec::new();
        while let Some(page) = with_bodies.next().await? {
            for StoredEvent { copy, event, is_selected, stored_as, line, .. } in &page {
                let copies = new_copies(shared, roster, copy.subscriber, event, *is_selected);
                if copies.is_empty() {
                    continue;
                }
                let from = match stored_as {
                    CopyState::Unhandled => Handover::Unhandled,
                    _ => Handover::Waiting { line: *line },
                };
                let rejoin = Rejoin::new(*copy, event, from, copies);
                if rejoin.line().is_some() { in_lines.push(rejoin) } else { alone.push(rejoin) }
            }
        }
        if !alone.is_empty() {
            shared.store.rejoin(&alone).await?;
            shared.wake_all();
        }
    }
    Ok(in_lines)
}

/// Lets the workers have the paused copies that no pause covers any more.
pub(crate) async fn release_paused(shared: &Arc<Shared>) -> Result<(), StoreError> {
    let roster = shared.roster.known();
    let Some(revision) = roster.revision else { return Ok(()) };
    let categories = shared.store.categories(revision.consumer, CopyState::Paused);
    let categories = shared.settings.call(categories).await?;
    if categories
        .iter()
        .all(|category| roster.is_paused(category.subscriber, category.example().labels()))
    {
        return Ok(());
    }
    let mut paused = Scan::of_state(shared, CopyState::Paused).await?;
    while let Some(mut page) = paused.next().await? {
        let roster = shared.roster.known();
        page.retain(|StoredEvent { copy, event, .. }| {
            !roster.is_paused(copy.subscriber, event.labels())
        });
        if !page.is_empty() {
            shared.store.release_paused(page.iter().map(|stored| stored.copy).collect()).await?;
            page.iter().for_each(|stored| shared.wake(&roster, stored.copy.subscriber));
        }
    }
    Ok(())
}

/// The queues whose workers wait until this is dropped.
#[derive(Default)]
struct Held(Vec<Arc<Queue>>);

impl Held {
    fn add(&mut self, queue: Option<&Arc<Queue>>) {
        if let Some(queue) = queue {
            queue.is_held.store(true, Ordering::Release);
            self.0.push(queue.clone());
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        for queue in &self.0 {
            queue.is_held.store(false, Ordering::Release);
            queue.wake.notify_one();
        }
    }
}
