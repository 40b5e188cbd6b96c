//! Reading the copies that match a filter, a page at a time, in the order of their arrival.

mod finder;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use hookwell_receiver::store::StoreError;

use self::finder::Finder;
use crate::{
    Cursor, Filter, FoundIn, State, StoredEvent, WaitingFor,
    roster::Roster,
    shared::Shared,
    store::{CopyKey, CopyState, list::find::Candidate, query::Query},
    stored::Search,
};

const PAGE: usize = 500;
/// Bodies can be megabytes each.
const PAGE_WITH_BODIES: usize = 32;

/// A listing under way. It ends at the events that were stored when it began, and knows nothing of
/// limits.
pub(crate) struct Scan {
    shared: Arc<Shared>,
    roster: Arc<Roster>,
    query: Query,
    keeps_bodies: bool,
    /// The copies that may match and have yet to be read, in order.
    found: VecDeque<Candidate>,
    /// `None` if all were found at the start.
    finder: Option<Finder>,
    /// What there was to do at the start, in the unit of [`left`](Self::left).
    size: u64,
}

impl Scan {
    pub(crate) async fn new(shared: &Arc<Shared>, filter: &Filter) -> Result<Self, StoreError> {
        Self::start(shared, Query::new(&shared.settings.consumer, filter)).await
    }

    /// A listing of all copies that are stored in one state.
    pub(crate) async fn of_state(
        shared: &Arc<Shared>,
        state: CopyState,
    ) -> Result<Self, StoreError> {
        let all = Query::new(&shared.settings.consumer, &Filter::new());
        Self::start(shared, Query { states: vec![state], ..all }).await
    }

    /// A listing of failing or dead copies, whose [candidates](Self::next_candidates) have their
    /// groups.
    pub(crate) async fn with_groups(
        shared: &Arc<Shared>,
        filter: &Filter,
    ) -> Result<Self, StoreError> {
        let query = Query::new(&shared.settings.consumer, filter);
        Self::start(shared, Query { with_groups: true, ..query }).await
    }

    /// A listing of those of these copies that match.
    pub(crate) fn among(shared: &Arc<Shared>, filter: &Filter, copies: Vec<Cursor>) -> Self {
        let query = Query::new(&shared.settings.consumer, filter);
        let copies = copies.into_iter().map(|cursor| Candidate { cursor, group: None }).collect();
        Self::empty(shared, shared.roster.known(), query).with_found(copies)
    }

    fn empty(shared: &Arc<Shared>, roster: Arc<Roster>, query: Query) -> Self {
        Self {
            shared: shared.clone(),
            roster,
            query,
            keeps_bodies: false,
            found: VecDeque::new(),
            finder: None,
            size: 0,
        }
    }

    async fn start(shared: &Arc<Shared>, query: Query) -> Result<Self, StoreError> {
        let mut scan = Self::empty(shared, shared.roster.read().await?, query);
        if scan.query.states.is_empty() {
            return Ok(scan);
        }
        if scan.query.filter.id().is_some() {
            let found = shared.store.find_by_id(&scan.query).await?;
            return Ok(scan.with_found(found));
        }
        let Some((finder, found)) = Finder::start(&shared.store, &scan.query).await? else {
            return Ok(scan);
        };
        scan.finder = Some(finder).filter(|finder| !finder.unsearched.is_empty());
        Ok(scan.with_found(found))
    }

    fn with_found(mut self, copies: Vec<Candidate>) -> Self {
        self.add_found(copies);
        self.size = self.left();
        self
    }

    fn add_found(&mut self, mut copies: Vec<Candidate>) {
        copies.retain(|copy| self.query.filter.is_in_range(copy.cursor));
        copies.sort_unstable();
        copies.dedup();
        if self.query.filter.is_newest_first() {
            copies.reverse();
        }
        self.found.extend(copies);
    }

    /// Gives bodies and headers too.
    pub(crate) fn with_bodies(self) -> Self {
        Self { keeps_bodies: true, ..self }
    }

    /// The time that is still to be read or, if all were found at the start, the copies.
    fn left(&self) -> u64 {
        let Some(finder) = &self.finder else { return self.found.len() as u64 };
        let (mut first, mut last) = finder.unsearched.clone().into_inner();
        match self.found.front() {
            Some(next) if self.query.filter.is_newest_first() => last = next.cursor.received_at,
            Some(next) => first = next.cursor.received_at,
            None => {}
        }
        (last + 1).saturating_sub(first).max(0) as u64
    }

    /// The share that has been searched.
    pub(crate) fn progress(&self) -> f32 {
        if self.size == 0 { 1.0 } else { 1.0 - (self.left() as f64 / self.size as f64) as f32 }
    }

    /// The place after which another listing would give the rest. `None` if there is no more.
    pub(crate) fn reached(&self) -> Option<Cursor> {
        let place = |received_at, event, subscriber| Cursor {
            received_at,
            copy: CopyKey { event, subscriber },
        };
        let goes_back = self.query.filter.is_newest_first();
        if let Some(Cursor { received_at, copy: CopyKey { event, subscriber } }) =
            self.found.front().map(|next| next.cursor)
        {
            return Some(match subscriber {
                _ if goes_back => place(received_at, event, subscriber + 1),
                0 => place(received_at, event - 1, i64::MAX),
                _ => place(received_at, event, subscriber - 1),
            });
        }
        let range = self
            .finder
            .as_ref()
            .map(|finder| &finder.unsearched)
            .filter(|range| !range.is_empty())?;
        Some(if goes_back { place(range.end() + 1, 0, 0) } else { place(*range.start(), 0, 0) })
    }

    /// The next matches, which may be none. `None` at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<StoredEvent>>, StoreError> {
        match self.next_candidates().await? {
            Some(candidates) => self.read(&candidates).await.map(Some),
            None => Ok(None),
        }
    }

    /// The next copies that may match, for a caller that needn't [read](Self::read) them all.
    pub(crate) async fn next_candidates(&mut self) -> Result<Option<Vec<Candidate>>, StoreError> {
        if self.found.is_empty() {
            let Some(finder) = self.finder.as_mut().filter(|finder| !finder.unsearched.is_empty())
            else {
                return Ok(None);
            };
            let found = finder.next(&self.shared.store, &self.query).await?;
            self.add_found(found);
        }
        let size = if self.reads_bodies() { PAGE_WITH_BODIES } else { PAGE };
        Ok(Some(page(&mut self.found, size)))
    }

    fn reads_bodies(&self) -> bool {
        self.keeps_bodies || self.query.filter.needs_bodies()
    }

    /// Those of the candidates that match.
    pub(crate) async fn read(
        &self,
        candidates: &[Candidate],
    ) -> Result<Vec<StoredEvent>, StoreError> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let (filter, bodies) = (&self.query.filter, self.reads_bodies());
        let copies: Vec<CopyKey> = candidates.iter().map(|one| one.cursor.copy).collect();
        let mut events = self.shared.store.read(&self.query.consumer, &copies, bodies).await?;
        events.retain(|stored| {
            filter.matches(stored) && self.query.states.contains(&stored.stored_as)
        });
        if let Some(text) = filter.contains() {
            self.keep_mentions(&Search::new(text), &mut events).await?;
        }
        for stored in &mut events {
            self.note_pause(stored);
            if bodies && !self.keeps_bodies {
                stored.event = stored.event.clone().without_body();
            }
        }
        Ok(events)
    }

    /// Keeps the copies of the events that have a text, and gives each its excerpt.
    async fn keep_mentions(
        &self,
        search: &Search,
        copies: &mut Vec<StoredEvent>,
    ) -> Result<(), StoreError> {
        copies.retain(StoredEvent::has_body);
        let mut excerpts = HashMap::new();
        for stored in &*copies {
            excerpts.entry(stored.copy.event).or_insert_with(|| search.in_event(&stored.event));
        }
        let without_match = excerpts.iter().filter(|(_, excerpt)| excerpt.is_none());
        let without_match: Vec<i64> = without_match.map(|(event, _)| *event).collect();
        if !without_match.is_empty() {
            for found in self.shared.store.errors_of(without_match).await? {
                if let Some(excerpt @ None) = excerpts.get_mut(&found.event) {
                    *excerpt = search.find(&found.error, FoundIn::Error);
                }
            }
        }
        copies.retain_mut(|stored| {
            stored.excerpt = excerpts[&stored.copy.event].clone().map(Box::new);
            stored.excerpt.is_some()
        });
        Ok(())
    }

    /// A copy is stored as paused only once a worker has met it.
    fn note_pause(&self, stored: &mut StoredEvent) {
        let event = &stored.event;
        if stored.state == State::Pending
            && self.roster.is_paused(stored.copy.subscriber, event.labels())
        {
            stored.waiting_for = Some(WaitingFor::Pause);
            stored.next_attempt_at = None;
            stored.behind = None;
        }
    }
}

/// Takes about `size` copies off the front. It keeps an event's copies together, so that a purge
/// meets them all at once, as far as there is room for their bodies.
fn page(found: &mut VecDeque<Candidate>, size: usize) -> Vec<Candidate> {
    let most = if size == PAGE { usize::MAX } else { 3 * size };
    let mut copies: Vec<Candidate> = Vec::new();
    while let Some(&next) = found.front()
        && (copies.len() < size
            || (copies.len() < most
                && copies[size - 1].cursor.copy.event == next.cursor.copy.event))
    {
        copies.push(next);
        found.pop_front();
    }
    copies
}
