//! Sending copies back to the queue after a change of handlers or pauses.

use std::{collections::HashSet, time::SystemTime};

use hookwell_receiver::{Event, store::Token};

use super::{
    CopyKey, CopyState, Line, Store,
    accept::NewCopy,
    db::{BATCH, Result, Session, Statement, Table, params, row, timestamp},
    keys::{AMONG_COPIES, TENANT_OF_ROW},
    lines::Changes,
    repair::lock_events,
};

/// A copy that has no handler, and the copies that take its place. One of them may be the same
/// subscriber's, in the line that its new handler asks for.
pub(crate) struct Rejoin {
    key: CopyKey,
    received_at: SystemTime,
    order_at: SystemTime,
    from: Handover,
    pub(crate) copies: Vec<NewCopy>,
}

/// The state that the copy must still be in.
#[derive(Clone, Copy)]
pub(crate) enum Handover {
    Unhandled,
    Waiting { line: Option<i64> },
    Leased { token: Token, line: Option<Line> },
}

impl Rejoin {
    pub(crate) fn new(key: CopyKey, event: &Event, from: Handover, copies: Vec<NewCopy>) -> Self {
        let received_at = event.received_at();
        Self { key, received_at, order_at: event.created_at().unwrap_or(received_at), from, copies }
    }

    /// The first of the lines that it joins.
    pub(crate) fn line(&self) -> Option<Line> {
        self.copies.iter().find_map(NewCopy::line)
    }

    fn line_left(&self) -> Option<Line> {
        match self.from {
            Handover::Leased { line, .. } => line,
            Handover::Waiting { line } => Line::of(self.key, line),
            Handover::Unhandled => None,
        }
    }

    fn is_as_expected(&self, stored: &Stored) -> bool {
        match self.from {
            Handover::Unhandled => stored.state == CopyState::Unhandled,
            Handover::Waiting { line } => {
                matches!(stored.state, CopyState::Ready | CopyState::Blocked | CopyState::Paused)
                    && stored.line == line
            }
            Handover::Leased { token, .. } => {
                stored.state == CopyState::Running && stored.token == Some(token)
            }
        }
    }
}

row! {
    struct Stored {
        event: i64,
        subscriber: i64,
        state: CopyState,
        token: Option<Token>,
        line: Option<i64>,
    }
}

impl Store {
    /// Replaces copies in one commit, and returns how many were still as expected.
    pub(crate) async fn rejoin(&self, rejoins: &[Rejoin]) -> Result<usize> {
        let mut session = self.db().write().await?;
        let joined =
            rejoins.iter().flat_map(|rejoin| rejoin.copies.iter().filter_map(NewCopy::line));
        session
            .lock_lines(joined.chain(rejoins.iter().filter_map(Rejoin::line_left)).collect())
            .await?;
        lock_events(&mut session, rejoins.iter().map(|rejoin| rejoin.key.event).collect()).await?;
        let (mut changes, mut count) = (Changes::default(), 0);
        for rejoins in rejoins.chunks(BATCH) {
            count += replace(&mut session, rejoins, &mut changes).await?;
        }
        changes.advance(&mut session).await?;
        session.commit().await?;
        Ok(count)
    }

    /// Lets paused copies be taken again. Each has kept its place, so no line changes.
    pub(crate) async fn release_paused(&self, copies: Vec<CopyKey>) -> Result<()> {
        self.update_copies(copies, "state = 'ready'", "state || '' = 'paused'").await
    }

    /// Gives copies their whole time for being postponed again.
    pub(crate) async fn restart_postponing(&self, copies: Vec<CopyKey>) -> Result<()> {
        self.update_copies(copies, "postponed_since = NULL", "postponed_since IS NOT NULL").await
    }

    async fn update_copies(&self, copies: Vec<CopyKey>, set: &str, only: &str) -> Result<()> {
        let lock = format!(
            "SELECT event, subscriber FROM hookwell_copies WHERE {AMONG_COPIES} AND {only} ORDER BY event, subscriber"
        );
        let mut session = self.db().write().await?;
        let lock = Statement::locking(&lock, "FOR UPDATE");
        let copies: Vec<CopyKey> = session.fetch(lock, params![CopyKey::list(copies)]).await?;
        let update = format!("UPDATE hookwell_copies SET {set} WHERE {AMONG_COPIES}");
        session.run(&update, params![CopyKey::list(copies)]).await?;
        session.commit().await
    }
}

async fn replace(
    session: &mut Session,
    rejoins: &[Rejoin],
    changes: &mut Changes,
) -> Result<usize> {
    let read = format!(
        "SELECT event, subscriber, state, token, line FROM hookwell_copies WHERE {AMONG_COPIES}
         ORDER BY event, subscriber"
    );
    let keys = CopyKey::list(rejoins.iter().map(|rejoin| rejoin.key));
    let stored: Vec<Stored> =
        session.fetch(Statement::locking(&read, "FOR UPDATE"), params![keys]).await?;
    let is_as_expected = |rejoin: &&Rejoin| {
        let key = (rejoin.key.event, rejoin.key.subscriber);
        let index = stored.binary_search_by_key(&key, |stored| (stored.event, stored.subscriber));
        index.is_ok_and(|index| rejoin.is_as_expected(&stored[index]))
    };
    let rejoins: Vec<&Rejoin> = rejoins.iter().filter(is_as_expected).collect();

    let mut copies = Vec::new();
    let mut replaced = Vec::new();
    let mut withdrawn = Vec::new();
    for &rejoin in &rejoins {
        copies.extend(rejoin.copies.iter().map(|copy| (rejoin, copy)));
        if rejoin.copies.iter().all(|copy| copy.subscriber != rejoin.key.subscriber) {
            replaced.push(rejoin.key);
        } else if !matches!(rejoin.from, Handover::Unhandled) {
            withdrawn.push(rejoin.key);
        }
        if let Some(line) = rejoin.line_left() {
            changes.leave(line);
        }
    }
    if !replaced.is_empty() {
        let replaced = params![CopyKey::list(replaced)];
        session.run(&format!("DELETE FROM hookwell_copies WHERE {AMONG_COPIES}"), replaced).await?;
        session
            .run(&format!("DELETE FROM hookwell_attempts WHERE {AMONG_COPIES}"), replaced)
            .await?;
    }
    if !withdrawn.is_empty() {
        // These join again below, as unhandled ones do. A lease that was taken for this costs nothing.
        let withdraw = format!(
            "UPDATE hookwell_copies SET state = 'unhandled',
                 attempts = CASE WHEN state = 'running' THEN attempts - 1 ELSE attempts END,
                 token = CASE WHEN state <> 'running' THEN token END,
                 lease_until = CASE WHEN state <> 'running' THEN lease_until END
             WHERE {AMONG_COPIES}"
        );
        session.run(&withdraw, params![CopyKey::list(withdrawn)]).await?;
    }

    // A subscriber that has a copy already keeps it as it is, unless that is unhandled. The error of
    // a copy that has never run is only the advice on why nothing selected it.
    let upsert = format!("INSERT INTO hookwell_copies AS c (event, subscriber, received_at, due_at, line, order_at, state, tenant)
        SELECT CAST(value ->> 0 AS bigint), CAST(value ->> 1 AS bigint), CAST(value ->> 2 AS bigint),
            CAST(value ->> 2 AS bigint), CAST(value ->> 3 AS bigint), CAST(value ->> 4 AS bigint), value ->> 5,
            {TENANT_OF_ROW}
        FROM json_each($1) WHERE true
        ON CONFLICT (event, subscriber) DO UPDATE SET state = excluded.state, line = excluded.line,
            is_selected = true, is_aside = false, started_at = NULL, postponed_since = NULL,
            version = c.version + 1, last_error = CASE WHEN c.attempts > 0 THEN c.last_error END
        WHERE c.state = 'unhandled'
        RETURNING event, subscriber");
    let rows = Table::of(&copies, |(rejoin, copy)| {
        [
            rejoin.key.event.into(),
            copy.subscriber.into(),
            rejoin.received_at.into(),
            copy.line.into(),
            rejoin.order_at.into(),
            copy.first_state().name().into(),
        ]
    });
    let written: HashSet<CopyKey> =
        session.fetch(&upsert, params![rows.json()]).await?.into_iter().collect();
    for (rejoin, copy) in copies {
        let key = CopyKey { event: rejoin.key.event, subscriber: copy.subscriber };
        if let Some(line) = copy.line().filter(|_| written.contains(&key)) {
            changes.join(line, timestamp(rejoin.order_at));
        }
    }
    Ok(rejoins.len())
}
