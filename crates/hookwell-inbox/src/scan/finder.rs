//! Searching a range of arrival times stretch by stretch, each in the way that is likely quickest.
//! Every way finds the same copies.

use std::ops::RangeInclusive;

use hookwell_receiver::store::StoreError;

use crate::store::{
    Store,
    list::find::{Candidate, Sieve, Stretch},
    query::Query,
};

/// A walk starts with few events, for a quick first page, and takes more while few of them match.
const STRETCHES: RangeInclusive<u64> = 128..=16_384;
/// A stretch of this many events tells how rare the matches are.
const SAMPLE: u64 = 2048;
/// Walking past this many events takes about as long as sifting a million.
const LONG_WALK: u64 = 100_000;
/// The most rows that one sifting gives.
const FEW: u64 = 20_000;
/// The indexes don't have all that a sifting needs, so beyond this many entries a table is quicker.
const MOST_ENTRIES: u64 = 100_000;
/// Sifting a larger table could outlast a timeout, while a walk tells of its progress.
const MOST_ROWS: u64 = 4_000_000;
/// Each sifting reads the same rows again, which must not happen for every burst of matches.
const MOST_SIFTINGS: u32 = 4;

pub(super) struct Finder {
    /// The arrival times that have yet to be searched.
    pub(super) unsearched: RangeInclusive<i64>,
    /// How many matches its caller is likely to take.
    wanted: u64,
    stretch: u64,
    /// The last stretch of the walk, if that had few matches.
    sparse: Option<RangeInclusive<i64>>,
    siftings: u32,
}

impl Finder {
    /// Begins a search, and gives the candidates that the indexes have at hand. `None` if there are
    /// none at all.
    pub(super) async fn start(
        store: &Store,
        query: &Query,
    ) -> Result<Option<(Self, Vec<Candidate>)>, StoreError> {
        let entries = if query.is_indexed() { store.count_indexed(query, FEW).await? } else { FEW };
        if entries == 0 {
            return Ok(None);
        }
        let Some(stored) = store.arrivals(&query.consumer).await? else { return Ok(None) };
        let asked = query.filter.arrivals();
        let mut finder = Self {
            unsearched: *stored.start().max(asked.start())..=*stored.end().min(asked.end()),
            wanted: query.filter.limit().map_or(FEW, |limit| FEW.min(limit as u64)),
            stretch: *STRETCHES.start(),
            sparse: None,
            siftings: 0,
        };
        let found = if entries < FEW {
            finder.sift(store, query, Sieve::Indexes).await?
        } else {
            Vec::new()
        };
        Ok(Some((finder, found)))
    }

    /// The candidates of the next stretch, in no order.
    pub(super) async fn next(
        &mut self,
        store: &Store,
        query: &Query,
    ) -> Result<Vec<Candidate>, StoreError> {
        if let Some(sample) = self.sparse.take()
            && self.siftings < MOST_SIFTINGS
        {
            match self.sieve(store, query, sample).await? {
                Some(sieve) => return self.sift(store, query, sieve).await,
                None => self.siftings = MOST_SIFTINGS,
            }
        }
        let stretch = store.walk(query, self.unsearched.clone(), self.stretch).await?;
        let covered = stretch.covered.clone();
        let found = self.pass(query, stretch);
        if self.stretch >= SAMPLE && self.are_rare(found.len() as u64, self.stretch) {
            self.sparse = Some(covered);
        }
        if (found.len() as u64) < SAMPLE {
            self.stretch = (2 * self.stretch).min(*STRETCHES.end());
        }
        Ok(found)
    }

    /// Whether it takes a long walk to find enough, at this many matches among this many events.
    fn are_rare(&self, matches: u64, events: u64) -> bool {
        matches * LONG_WALK < self.wanted * events
    }

    /// A sieve that beats walking on, to judge by a range in which the walk found little.
    async fn sieve(
        &self,
        store: &Store,
        query: &Query,
        sample: RangeInclusive<i64>,
    ) -> Result<Option<Sieve>, StoreError> {
        if query.is_indexed() && store.count_indexed(query, MOST_ENTRIES).await? < MOST_ENTRIES {
            return Ok(Some(Sieve::Indexes));
        }
        let Some(sample) = store.sample(query, sample).await? else { return Ok(None) };
        let events = store.table_size().await?;
        let (sieve, rows) = if self.are_rare(sample.by_event, sample.copies) {
            (Sieve::Events, events)
        } else if self.are_rare(sample.by_copy, sample.copies) {
            (Sieve::Copies, events * sample.copies / sample.events.max(1))
        } else {
            return Ok(None);
        };
        if rows > MOST_ROWS {
            return Ok((sieve == Sieve::Copies && query.is_indexed()).then_some(Sieve::Indexes));
        }
        // An hour's events, or one tenant's, are soon walked however large the table is.
        let further = store.arrival_after(query, self.unsearched.clone(), events / 16).await?;
        Ok(further.map(|_| sieve))
    }

    async fn sift(
        &mut self,
        store: &Store,
        query: &Query,
        sieve: Sieve,
    ) -> Result<Vec<Candidate>, StoreError> {
        // Some that pass the sieve may fail another condition. If too many did, it takes all it can.
        let most = if self.siftings == 0 { FEW.min(self.wanted + 500) } else { FEW };
        let stretch = store.sift(query, sieve, self.unsearched.clone(), most).await?;
        self.siftings += 1;
        Ok(self.pass(query, stretch))
    }

    fn pass(&mut self, query: &Query, Stretch { found, covered }: Stretch) -> Vec<Candidate> {
        self.unsearched = if query.filter.is_newest_first() {
            *self.unsearched.start()..=covered.start() - 1
        } else {
            covered.end() + 1..=*self.unsearched.end()
        };
        found
    }
}
