//! Storing events, each with its body and its subscribers' copies.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use hookwell_receiver::{
    Event,
    store::{Fingerprint, Key},
};

use super::{
    CopyState, Line, Store,
    batch::Batched,
    db::{BATCH, Param, Result, Session, Table, hot, params, row},
    keys::{AMONG, numbers},
    registry::{Retentions, Revision},
    reply::Start,
};

/// Events to store for one inbox.
pub(crate) struct Intake {
    pub(crate) terms: Terms,
    pub(crate) arrivals: Vec<Arrival>,
}

/// What the events of one statement have in common.
#[derive(Clone, PartialEq)]
pub(crate) struct Terms {
    pub(crate) consumer: Arc<str>,
    /// The revision that the copies were made for. At any other, nothing is stored.
    pub(crate) revision: Revision,
    pub(crate) retentions: Retentions,
}

#[derive(Clone)]
pub(crate) struct Arrival {
    pub(crate) event: Event,
    pub(crate) fingerprint: Fingerprint,
    /// Not 0 for a look-alike, which is stored beside the first event of its id.
    pub(crate) variant: i64,
    /// There is at least one.
    pub(crate) copies: Vec<NewCopy>,
    /// If set, the copies are dead letters with this error.
    pub(crate) dead_because: Option<Arc<str>>,
    pub(crate) start: Option<Start>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct NewCopy {
    pub(crate) subscriber: i64,
    pub(crate) line: Option<i64>,
    /// How long after its arrival it is due.
    pub(crate) delay: Duration,
    pub(crate) is_selected: bool,
}

impl NewCopy {
    pub(super) fn line(&self) -> Option<Line> {
        Some(Line { subscriber: self.subscriber, line: self.line? })
    }

    /// Its state until its line, if it has one, is advanced.
    pub(super) fn first_state(&self) -> CopyState {
        if self.line.is_some() { CopyState::Blocked } else { CopyState::Ready }
    }
}

/// What became of one arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Stored {
        event: i64,
        received_at: i64,
    },
    Duplicate,
    /// Its id is stored, for an event that it differs from.
    LookAlike,
    /// An inline route is running its id, and may yet fail.
    InFlight,
    /// It must be offered again: the revision has changed, or a stale claim was in its way.
    Outdated,
}

row! {
    struct Inserted {
        place: u32,
        event: i64,
        received_at: i64,
    }
}

row! {
    /// What is stored under a key.
    pub(super) struct Known {
        place: u32,
        seq: i64,
        kind: String,
        event_type: Option<String>,
        fingerprint: Option<Fingerprint>,
        /// For an inline claim, whether its lease still runs.
        is_claimed: Option<bool>,
    }
}

impl Known {
    /// Looks up keys and variants. Each row's place counts from 1.
    pub(super) async fn find(session: &mut Session, keys: &[(Key, i64)]) -> Result<Vec<Self>> {
        let keys = Table::of(keys, |(key, variant)| {
            [key.id().into(), key.source().into(), key.consumer().into(), (*variant).into()]
        });
        session.fetch(hot!("known"), params![keys, Param::Now]).await
    }

    pub(super) fn is_claim(&self) -> bool {
        self.kind == "claimed"
    }

    /// Earlier formats kept no fingerprints, so there only the types can be compared.
    pub(super) fn differs_from(&self, other: Fingerprint) -> bool {
        let of_type = || Fingerprint::new(self.event_type.as_deref(), None);
        self.fingerprint.unwrap_or_else(of_type).contradicts(other)
    }
}

impl Store {
    /// Returns each arrival's fate, once that is committed.
    pub(crate) async fn accept(&self, intake: Intake) -> Result<Vec<Fate>> {
        self.0.intakes.submit(intake).await
    }

    /// Returns when the events that now wait for a commit have had it.
    pub(super) async fn let_waiting_events_in(&self) {
        if self.0.intakes.is_waiting() {
            let revision = Revision { consumer: 0, number: 0 };
            let terms = Terms { consumer: "".into(), revision, retentions: Retentions::default() };
            let _ = self.accept(Intake { terms, arrivals: Vec::new() }).await;
        }
    }

    /// Commits a write of about `bytes` that leaves nothing behind.
    pub(crate) async fn try_writing(&self, bytes: usize) -> Result<()> {
        // No event has a negative number, and random bytes can't be compressed.
        let event = fastrand::i64(..0);
        let body: Bytes = std::iter::repeat_with(|| fastrand::u8(..)).take(bytes).collect();
        let mut session = self.db().write().await?;
        let insert = "INSERT INTO hookwell_bodies (event, headers, body) VALUES ($1, $2, $3)";
        session.run(insert, params![event, &Bytes::from_static(b"\n"), &body]).await?;
        session.run("DELETE FROM hookwell_bodies WHERE event = $1", params![event]).await?;
        session.commit().await
    }
}

impl Batched for Intake {
    type Output = Vec<Fate>;

    fn weight(&self) -> usize {
        let weight =
            |arrival: &Arrival| arrival.event.body().len() + 128 * (4 + arrival.copies.len());
        self.arrivals.iter().map(weight).sum()
    }

    async fn apply(session: &mut Session, items: &[Self]) -> Result<Vec<Vec<Fate>>> {
        let all: Vec<(&Terms, &Arrival)> = items
            .iter()
            .flat_map(|item| item.arrivals.iter().map(|arrival| (&item.terms, arrival)))
            .collect();
        let mut statements = Vec::new();
        for same_terms in all.chunk_by(|(ours, _), (theirs, _)| ours == theirs) {
            statements.extend(same_terms.chunks(BATCH));
        }
        let has_starts = all.iter().any(|(_, arrival)| arrival.start.is_some());
        if statements.len() > 1 {
            // Each statement locks its own lines, but they must be locked in one order.
            let copies = all.iter().flat_map(|(_, arrival)| &arrival.copies);
            session.lock_lines(copies.filter_map(NewCopy::line).collect()).await?;
        } else if !statements.is_empty() && !has_starts {
            session.allow_autocommit();
        }

        let mut fates = Vec::with_capacity(all.len());
        for arrivals in statements {
            let mut stored = insert(session, arrivals).await?;
            if stored.contains(&Fate::Outdated) {
                explain(session, arrivals, &mut stored).await?;
            }
            fates.extend(stored);
        }

        for ((_, arrival), fate) in all.iter().zip(&fates) {
            if let (Some(start), Fate::Stored { event, .. }) = (arrival.start, *fate) {
                start.apply(session, event).await?;
            }
        }

        let mut fates = fates.into_iter();
        Ok(items.iter().map(|item| fates.by_ref().take(item.arrivals.len()).collect()).collect())
    }
}

/// Inserts arrivals that have the same terms. Those that weren't stored are left `Outdated`.
async fn insert(session: &mut Session, arrivals: &[(&Terms, &Arrival)]) -> Result<Vec<Fate>> {
    let Terms { consumer, revision, retentions } = arrivals[0].0;
    let in_order: Vec<(usize, &Arrival)> =
        arrivals.iter().enumerate().map(|(index, (_, arrival))| (index + 1, *arrival)).collect();
    let mut by_key = in_order.clone();
    by_key
        .sort_by_key(|(_, arrival)| (arrival.event.id(), arrival.event.source(), arrival.variant));

    let events = Table::of(by_key, |(place, Arrival { event, fingerprint, variant, .. })| {
        [
            place.into(),
            event.id().into(),
            event.source().into(),
            (*variant).into(),
            event.event_type().into(),
            event.created_at().into(),
            event.is_test().into(),
            event.is_in_order().into(),
            event.key_label().into(),
            (*fingerprint).into(),
            event.tenant().into(),
        ]
    });
    let bodies = Table::of(&in_order, |(_, arrival)| {
        [arrival.event.header_lines().into(), arrival.event.body().into()]
    });
    let mut copies = Vec::new();
    for &(place, arrival) in &in_order {
        copies.extend(arrival.copies.iter().map(|copy| (place, arrival, copy)));
    }
    let has_lines = copies.iter().any(|(_, _, copy)| copy.line.is_some());
    let accept = if has_lines { hot!("accept", then on sqlite "advance") } else { hot!("accept") };
    let copies = Table::of(copies, |(place, arrival, copy)| {
        let error = arrival.dead_because.as_deref();
        let created_at: Option<SystemTime> = arrival.event.created_at();
        [
            copy.subscriber.into(),
            copy.line.into(),
            place.into(),
            copy.delay.into(),
            created_at.into(),
            copy.is_selected.into(),
            if error.is_some() { CopyState::Dead } else { copy.first_state() }.name().into(),
            error.into(),
        ]
    });
    let params = params![
        copies,
        &**consumer,
        revision.consumer,
        revision.number,
        retentions.ids,
        retentions.bodies,
        events,
        bodies,
        Param::Now,
    ];
    let mut fates = vec![Fate::Outdated; arrivals.len()];
    for Inserted { place, event, received_at } in session.fetch(accept, params).await? {
        fates[place as usize - 1] = Fate::Stored { event, received_at };
    }
    Ok(fates)
}

/// Finds out what stood in the way of the arrivals that weren't stored.
async fn explain(
    session: &mut Session,
    arrivals: &[(&Terms, &Arrival)],
    fates: &mut [Fate],
) -> Result<()> {
    let left: Vec<usize> =
        (0..fates.len()).filter(|index| fates[*index] == Fate::Outdated).collect();
    let key = |index: &usize| {
        let (terms, arrival) = arrivals[*index];
        (Key::of(&terms.consumer, &arrival.event), arrival.variant)
    };
    let keys: Vec<_> = left.iter().map(key).collect();
    let mut stale_claims = Vec::new();
    for known in Known::find(session, &keys).await? {
        let index = left[known.place as usize - 1];
        if known.is_claimed == Some(true) {
            fates[index] = Fate::InFlight;
        } else if known.is_claim() {
            stale_claims.push(known.seq);
        } else if known.differs_from(arrivals[index].1.fingerprint) {
            fates[index] = Fate::LookAlike;
        } else {
            fates[index] = Fate::Duplicate;
        }
    }
    if !stale_claims.is_empty() {
        let now = session.now().await?;
        let delete = format!("DELETE FROM hookwell_events WHERE seq {AMONG} AND claim_until <= $2");
        session.run(&delete, params![numbers(stale_claims), now]).await?;
    }
    Ok(())
}
