//! Listing copies, in two steps: [finding](find) where the matching ones are, and reading them.

pub(crate) mod find;

use std::time::SystemTime;

use bytes::Bytes;

use super::{
    CopyKey, CopyState, Line, Store,
    db::{FromRow, Result, Row, Table, params},
    take::read_event,
};
use crate::{Cursor, Ending, State, StoredEvent, Subscriber, WaitingFor};

impl FromRow for Cursor {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self { received_at: row.get("received_at")?, copy: CopyKey::read(row)? })
    }
}

impl Store {
    /// The oldest `limit` of the unfinished copies in these lines that have an error.
    pub(crate) async fn failed_in(&self, lines: &[Line], limit: usize) -> Result<Vec<Cursor>> {
        let query = "SELECT c.event, c.subscriber, c.received_at FROM json_each($1) CROSS JOIN hookwell_copies c
            WHERE c.subscriber = CAST(value ->> 0 AS bigint) AND c.line = CAST(value ->> 1 AS bigint)
                AND c.state IN ('dead', 'ready', 'running', 'blocked', 'paused')
                AND c.last_error IS NOT NULL AND c.finished_at IS NULL
            ORDER BY c.order_at, c.received_at LIMIT $2";
        let lines = Table::of(lines, |line| [line.subscriber.into(), line.line.into()]).json();
        self.db().query(query, params![lines, limit]).await
    }

    /// How many copies wait behind this one, up to `cap`.
    pub(crate) async fn count_behind(&self, copy: CopyKey, line: i64, cap: u64) -> Result<u64> {
        let query = "SELECT count(*) AS value FROM (
            SELECT 1 FROM hookwell_copies WHERE state = 'blocked' AND subscriber = $2 AND line = $3
                AND (SELECT head FROM hookwell_lines WHERE subscriber = $2 AND line = $3) = $1
            LIMIT $4) AS waiting";
        let counts = self.db().query(query, params![copy.event, copy.subscriber, line, cap]).await;
        Ok(counts?.pop().unwrap_or(0))
    }

    /// Reads those of the copies that exist and are the consumer's, in the order given. It doesn't
    /// know of pauses that no worker has met yet.
    pub(crate) async fn read(
        &self,
        consumer: &str,
        copies: &[CopyKey],
        bodies: bool,
    ) -> Result<Vec<StoredEvent>> {
        let query = "SELECT e.seq AS event, coalesce(c.subscriber, 0) AS subscriber, s.name, e.id, e.source,
                e.event_type, e.received_at, e.created_at, e.is_test, e.in_order, e.key_label, e.tenant,
                coalesce(c.state, 'handled') AS state, coalesce(c.attempts, 1) AS attempts,
                coalesce(c.is_rerun, false) AS is_rerun, coalesce(c.version, 0) AS version, c.line, c.due_at,
                c.repaired_as,
                coalesce(c.is_selected, true) AS is_selected, c.lease_until, c.last_error, b.event IS NOT NULL AS has_body,
                CASE WHEN $3 THEN b.headers END AS headers, CASE WHEN $3 THEN b.body END AS body,
                CASE WHEN c.state = 'blocked' THEN (SELECT id FROM hookwell_events WHERE seq = l.head) END AS behind,
                CASE WHEN l.head = c.event AND c.last_error IS NOT NULL THEN EXISTS (
                    SELECT 1 FROM hookwell_copies WHERE state = 'blocked' AND subscriber = l.subscriber AND line = l.line)
                    ELSE false END AS holds_up_others
            FROM json_each($1) AS input CROSS JOIN hookwell_events e
            LEFT JOIN hookwell_copies c ON c.event = e.seq AND c.subscriber = CAST(input.value ->> 1 AS bigint)
            LEFT JOIN hookwell_subscribers s ON s.id = c.subscriber
            LEFT JOIN hookwell_bodies b ON b.event = e.seq AND NOT c.is_purged
            LEFT JOIN hookwell_lines l ON l.subscriber = c.subscriber AND l.line = c.line
            WHERE e.seq = CAST(input.value ->> 0 AS bigint) AND e.consumer || '' = $2
                AND (c.event IS NOT NULL OR e.kind = 'inline')
            ORDER BY CAST(input.key AS bigint)";
        let mut session = self.db().read().await?;
        let now = session.now().await?;
        let keys = CopyKey::list(copies.iter().copied());
        let rows = session.rows(query.into(), params![keys, consumer, bodies]).await?;
        session.commit().await?;
        rows.iter().map(|row| listed(row, now)).collect()
    }
}

fn listed(row: &Row, now: i64) -> Result<StoredEvent> {
    let name = row.get::<Option<String>>("name")?.filter(|name| name != Subscriber::OWN);
    let body = row.get::<Option<Bytes>>("body")?.unwrap_or_default();
    let event = read_event(row, body)?.with_subscriber(name.map(Into::into));
    let stored_as: CopyState = row.get("state")?;
    let state = stored_as.shown_as(row.get("lease_until")?, now);
    let last_error: Option<String> = row.get("last_error")?;

    let is_due = row.get::<Option<i64>>("due_at")?.is_none_or(|due_at| due_at <= now);
    let waiting_for = match stored_as {
        _ if state != State::Pending => None,
        CopyState::Paused => Some(WaitingFor::Pause),
        CopyState::Blocked => Some(WaitingFor::Order),
        _ if is_due => Some(WaitingFor::Worker),
        _ if event.attempt() > 0 || last_error.is_some() => Some(WaitingFor::Retry),
        // It has never been tried, so it is in its settle delay.
        _ => Some(WaitingFor::Order),
    };
    let due_at: Option<SystemTime> = row.get("due_at")?;
    Ok(StoredEvent {
        event,
        copy: CopyKey::read(row)?,
        state,
        stored_as,
        last_error,
        has_body: row.get("has_body")?,
        waiting_for,
        behind: row.get("behind")?,
        holds_up_others: row.get("holds_up_others")?,
        next_attempt_at: due_at.filter(|_| waiting_for == Some(WaitingFor::Retry)),
        line: row.get("line")?,
        is_selected: row.get("is_selected")?,
        version: row.get("version")?,
        repaired_as: row.get("repaired_as")?,
        excerpt: None,
    })
}

impl CopyState {
    /// The state that users see at the time `now`.
    pub(crate) fn shown_as(self, lease_until: Option<i64>, now: i64) -> State {
        match self {
            Self::Running if lease_until > Some(now) => State::Running,
            Self::Running | Self::Ready | Self::Blocked | Self::Paused => State::Pending,
            Self::Unhandled => State::Unhandled,
            Self::Dead => State::Dead,
            Self::Handled | Self::Skipped | Self::Discarded | Self::Purged | Self::Finished => {
                State::Done
            }
        }
    }

    pub(crate) fn ending(self) -> Option<Ending> {
        match self {
            Self::Handled => Some(Ending::Handled),
            Self::Skipped => Some(Ending::Skipped),
            Self::Discarded => Some(Ending::Discarded),
            Self::Purged => Some(Ending::Purged),
            _ => None,
        }
    }
}
