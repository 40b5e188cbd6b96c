//! Storing exported events as they were, with their copies and history.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use bytes::Bytes;
use hookwell_receiver::store::{Fingerprint, Key};

use super::{
    CopyKey, CopyState, Line, Store,
    accept::{Known, NewCopy},
    audit,
    category::Category,
    db::{BATCH, Param, Result, Session, Table, duration, params, row, timestamp},
    history,
    lines::Changes,
};
use crate::{
    Ending, State,
    exported::{ExportedCopy, ExportedEvent, ExportedSettings, Hex},
};

/// An event that has passed its check, with its copies' places in this store.
pub(crate) struct Imported<'a> {
    pub(crate) event: &'a ExportedEvent,
    /// The header lines and the body.
    pub(crate) content: Option<(Bytes, Bytes)>,
    pub(crate) copies: Vec<(NewCopy, &'a ExportedCopy)>,
}

/// An event whose row has been inserted.
struct Stored<'a> {
    seq: i64,
    received_at: SystemTime,
    imported: &'a Imported<'a>,
}

row! {
    struct Inserted {
        seq: i64,
        received_at: SystemTime,
        id: String,
        source: String,
        variant: i64,
    }
}

impl ExportedEvent {
    fn unique_key(&self) -> (&str, &str, i64) {
        (&self.id, &self.source, self.variant.map_or(0, Hex::number))
    }
}

impl ExportedCopy {
    /// A pause isn't part of it: workers set a paused copy aside when they meet it.
    fn stored_as(&self, place: &NewCopy) -> CopyState {
        match self.state {
            State::Pending | State::Running if self.aside => CopyState::Ready,
            State::Pending | State::Running => place.first_state(),
            State::Dead => CopyState::Dead,
            State::Unhandled => CopyState::Unhandled,
            State::Done => {
                let ending = self.ended_as.and_then(|ending| <&str>::from(ending).parse().ok());
                ending.unwrap_or(CopyState::Finished)
            }
        }
    }

    /// The line that it waits in.
    fn joins(&self, place: &NewCopy) -> Option<Line> {
        place.line().filter(|_| self.stored_as(place) == CopyState::Blocked)
    }
}

impl Store {
    /// How many different events among these aren't stored yet.
    pub(crate) async fn count_new(&self, consumer: &str, events: &[ExportedEvent]) -> Result<u64> {
        let mut keys: Vec<_> = events.iter().map(ExportedEvent::unique_key).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut new = keys.len();
        let mut session = self.db().read().await?;
        for keys in keys.chunks(BATCH) {
            let key = |&(id, source, variant): &(&str, &str, i64)| {
                (Key::new(consumer, source, id), variant)
            };
            let keys: Vec<_> = keys.iter().map(key).collect();
            new -= Known::find(&mut session, &keys).await?.len();
        }
        session.commit().await?;
        Ok(new as u64)
    }

    /// Stores the events whose ids are new in one commit, and returns how many. The same commit
    /// adds them to an entry of the audit trail.
    pub(crate) async fn import(
        &self,
        consumer: &str,
        keep_ids: Duration,
        events: &[Imported<'_>],
        audit: Option<i64>,
    ) -> Result<u64> {
        let copies = events.iter().flat_map(|imported| &imported.copies);
        let lines = copies.filter_map(|(place, copy)| copy.joins(place)).collect();
        let mut session = self.db().write().await?;
        session.lock_lines(lines).await?;
        let stored = insert_events(&mut session, consumer, keep_ids, events).await?;
        insert_bodies(&mut session, &stored).await?;
        insert_copies(&mut session, &stored).await?;

        let (mut changes, mut attempts) = (Changes::default(), Vec::new());
        for event in &stored {
            for (place, copy) in &event.imported.copies {
                let key = CopyKey { event: event.seq, subscriber: place.subscriber };
                let kept = &copy.history[copy.history.len().saturating_sub(history::KEPT)..];
                attempts.extend(kept.iter().map(|attempt| (key, attempt)));
                if let Some(line) = copy.joins(place) {
                    changes.join(line, timestamp(event.order_at()));
                }
            }
        }
        for attempts in attempts.chunks(BATCH) {
            history::add(&mut session, attempts).await?;
        }
        changes.advance(&mut session).await?;
        audit::add_count(&mut session, audit, stored.len()).await?;
        session.commit().await?;
        Ok(stored.len() as u64)
    }

    /// Adds the checkpoints and gaps of the jobs that have none here.
    pub(crate) async fn import_progress(
        &self,
        consumer: &str,
        settings: &ExportedSettings,
    ) -> Result<()> {
        let add_checkpoint = "INSERT INTO hookwell_checkpoints (id, source, consumer, checkpoint, held_until)
            VALUES ($1, $2, $3, $4, 0) ON CONFLICT (id, source, consumer) DO UPDATE SET checkpoint = $4
            WHERE hookwell_checkpoints.checkpoint = ''";
        let add_gap =
            "INSERT INTO hookwell_sweeps (consumer, name, source, swept_at, recovered, gap, gap_at)
            VALUES ($1, $2, $3, $4, 0, $5, $4) ON CONFLICT DO NOTHING";
        let mut session = self.db().write().await?;
        for job in &settings.checkpoints {
            let params = params![&*job.id, &*job.source, consumer, &*job.checkpoint];
            session.run(add_checkpoint, params).await?;
        }
        for gap in &settings.gaps {
            let found_at = gap.gap_at.unwrap_or_else(SystemTime::now);
            let params = params![consumer, &*gap.name, &*gap.source, found_at, &*gap.gap];
            session.run(add_gap, params).await?;
        }
        session.commit().await
    }
}

impl Stored<'_> {
    fn order_at(&self) -> SystemTime {
        self.imported.event.created_at.unwrap_or(self.received_at)
    }
}

/// Rows as JSON, and the blobs that their offsets and lengths point into.
fn with_blobs(rows: &Table) -> [Param; 2] {
    let (json, blobs) = rows.encode();
    [Param::Json(json), Param::Blob(blobs.map(Bytes::from))]
}

/// Expiry is to look at each at once, since only it knows the retentions that are in force.
async fn insert_events<'a>(
    session: &mut Session,
    consumer: &str,
    keep_ids: Duration,
    events: &'a [Imported<'a>],
) -> Result<Vec<Stored<'a>>> {
    let insert =
        "INSERT INTO hookwell_events (consumer, check_at, id, source, variant, kind, received_at,
            created_at, keep_until, is_test, in_order, event_type, key_label, tenant, fingerprint)
        SELECT $3, $4, value ->> 0, value ->> 1, CAST(value ->> 2 AS bigint), value ->> 3,
            CAST(value ->> 4 AS bigint), CAST(value ->> 5 AS bigint), CAST(value ->> 6 AS bigint),
            CAST(value ->> 7 AS bigint) = 1, CAST(value ->> 8 AS bigint) = 1,
            value ->> 9, value ->> 10, value ->> 11,
            substr($2, CAST(value ->> 12 AS integer), CAST(value ->> 13 AS integer))
        FROM json_each($1) WHERE true ON CONFLICT DO NOTHING
        RETURNING seq, received_at, id, source, variant";
    let now = UNIX_EPOCH + duration(session.now().await?);
    let rows = Table::of(events.iter().zip(0..), |(Imported { event, copies, .. }, place)| {
        let (id, source, variant) = event.unique_key();
        [
            id.into(),
            source.into(),
            variant.into(),
            if copies.is_empty() { "inline" } else { "stored" }.into(),
            event.received_at.unwrap_or(now + Duration::from_micros(place)).into(),
            event.created_at.into(),
            event.keep_until.or(now.checked_add(keep_ids)).unwrap_or(now).into(),
            event.test.into(),
            event.in_order.into(),
            event.event_type.as_deref().into(),
            event.key.as_deref().into(),
            event.tenant().into(),
            event.fingerprint.map(|Hex(bytes)| Fingerprint::from_bytes(bytes)).into(),
        ]
    });
    let [json, blobs] = with_blobs(&rows);
    let inserted: Vec<Inserted> =
        session.fetch(insert, params![json, blobs, consumer, now]).await?;
    let mut inserted: HashMap<_, _> =
        inserted.iter().map(|row| ((&*row.id, &*row.source, row.variant), row)).collect();
    let stored = events.iter().filter_map(|imported| {
        let row = inserted.remove(&imported.event.unique_key())?;
        Some(Stored { seq: row.seq, received_at: row.received_at, imported })
    });
    Ok(stored.collect())
}

async fn insert_bodies(session: &mut Session, events: &[Stored<'_>]) -> Result<()> {
    let insert = "INSERT INTO hookwell_bodies (event, headers, body)
        SELECT CAST(value ->> 0 AS bigint),
            substr($2, CAST(value ->> 1 AS integer), CAST(value ->> 2 AS integer)),
            substr($2, CAST(value ->> 3 AS integer), CAST(value ->> 4 AS integer))
        FROM json_each($1)";
    let bodies =
        events.iter().filter_map(|event| Some((event.seq, event.imported.content.as_ref()?)));
    let rows =
        Table::of(bodies, |(seq, (headers, body))| [seq.into(), headers.into(), body.into()]);
    if !rows.0.is_empty() {
        session.run(insert, &with_blobs(&rows)).await?;
    }
    Ok(())
}

async fn insert_copies(session: &mut Session, events: &[Stored<'_>]) -> Result<()> {
    let insert = "INSERT INTO hookwell_copies (event, subscriber, state, received_at, due_at, line, order_at,
            finished_at, category, tried_for, attempts, crashes, is_selected, is_aside, is_rerun, is_purged,
            last_error, tenant)
        SELECT CAST(value ->> 0 AS bigint), CAST(value ->> 1 AS bigint), value ->> 2,
            CAST(value ->> 3 AS bigint), CAST(value ->> 4 AS bigint), CAST(value ->> 5 AS bigint),
            CAST(value ->> 6 AS bigint), CAST(value ->> 7 AS bigint), CAST(value ->> 8 AS bigint),
            CAST(value ->> 9 AS bigint), CAST(value ->> 10 AS bigint), CAST(value ->> 11 AS bigint),
            CAST(value ->> 12 AS bigint) = 1, CAST(value ->> 13 AS bigint) = 1,
            CAST(value ->> 14 AS bigint) = 1, CAST(value ->> 15 AS bigint) = 1, value ->> 16, value ->> 17
        FROM json_each($1)";
    let mut copies = Vec::new();
    for stored in events {
        copies.extend(stored.imported.copies.iter().map(|(place, copy)| (stored, place, copy)));
    }
    for copies in copies.chunks(4 * BATCH) {
        let rows = Table::of(copies, |(stored, place, copy)| {
            let (event, state) = (stored.imported.event, copy.stored_as(place));
            let category = (state == CopyState::Unhandled).then(|| {
                let event_type = event.event_type.as_deref();
                let labels = (&*event.source, event.tenant(), event_type);
                Category::number((labels, event.in_order, place.is_selected))
            });
            [
                stored.seq.into(),
                place.subscriber.into(),
                state.name().into(),
                stored.received_at.into(),
                copy.due_at.unwrap_or(stored.received_at).into(),
                place.line.into(),
                stored.order_at().into(),
                state.is_finished().then(|| copy.finished_at.unwrap_or(stored.received_at)).into(),
                category.into(),
                copy.tried_for.unwrap_or_default().into(),
                copy.attempts.into(),
                copy.crashes.into(),
                place.is_selected.into(),
                copy.aside.into(),
                copy.rerun.into(),
                (copy.purged || copy.ended_as == Some(Ending::Purged)).into(),
                copy.last_error.as_deref().into(),
                event.tenant().unwrap_or_default().into(),
            ]
        });
        session.run(insert, params![rows.json()]).await?;
    }
    Ok(())
}
