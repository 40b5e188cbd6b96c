//! Moving copies to other lines, after their subscriber's order has changed.

use std::collections::HashMap;

use super::{
    CopyKey, CopyState, Line, Store,
    db::{Result, Statement, Table, params, row},
    keys::AMONG_COPIES,
    lines::Changes,
    registry::{Revision, lock_revision},
};

/// One copy's way from a line, or from none, to another.
pub(crate) struct Move {
    pub(crate) key: CopyKey,
    pub(crate) from: Option<i64>,
    pub(crate) to: Option<i64>,
}

row! {
    struct Stored {
        event: i64,
        subscriber: i64,
        state: CopyState,
        line: Option<i64>,
        order_at: i64,
        is_aside: bool,
    }
}

impl Stored {
    fn key(&self) -> CopyKey {
        CopyKey { event: self.event, subscriber: self.subscriber }
    }

    /// Its state in the line `to`, until that is advanced. `None` if it can't move now: a running
    /// attempt will free the line that it started in.
    fn state_in(&self, to: Option<i64>) -> Option<CopyState> {
        match self.state {
            CopyState::Dead => Some(self.state),
            CopyState::Ready | CopyState::Paused if self.is_aside || to.is_none() => {
                Some(self.state)
            }
            CopyState::Blocked if to.is_none() => Some(CopyState::Ready),
            CopyState::Ready | CopyState::Paused | CopyState::Blocked => Some(CopyState::Blocked),
            _ => None,
        }
    }
}

impl Store {
    /// Moves copies in one commit. Returns whether all were as expected, and the consumer was still
    /// at the revision that the lines were chosen for.
    pub(crate) async fn reline(&self, revision: Revision, moves: &[Move]) -> Result<bool> {
        let mut session = self.db().write().await?;
        if !lock_revision(&mut session, revision).await? {
            return Ok(false);
        }
        let touched =
            moves.iter().flat_map(|one| [one.from, one.to].map(|line| Line::of(one.key, line)));
        session.lock_lines(touched.flatten().collect()).await?;
        let read = format!(
            "SELECT event, subscriber, state, line, order_at, is_aside FROM hookwell_copies
             WHERE {AMONG_COPIES} ORDER BY event, subscriber"
        );
        let keys = CopyKey::list(moves.iter().map(|one| one.key));
        let stored: Vec<Stored> =
            session.fetch(Statement::locking(&read, "FOR UPDATE"), params![keys]).await?;
        let stored: HashMap<CopyKey, &Stored> =
            stored.iter().map(|copy| (copy.key(), copy)).collect();

        let mut changes = Changes::default();
        let mut moved = Vec::new();
        for one in moves {
            let Some(copy) = stored.get(&one.key).filter(|copy| copy.line == one.from) else {
                continue;
            };
            let Some(state) = copy.state_in(one.to) else { continue };
            if let Some(line) = Line::of(one.key, one.from) {
                changes.leave(line);
            }
            if let Some(line) = Line::of(one.key, one.to).filter(|_| state == CopyState::Blocked) {
                changes.join(line, copy.order_at);
            }
            moved.push((one, state));
        }
        if moved.is_empty() {
            return Ok(false);
        }
        let rows = Table::of(&moved, |(Move { key, from, to }, state)| {
            [
                key.event.into(),
                key.subscriber.into(),
                (*from).into(),
                (*to).into(),
                state.name().into(),
            ]
        });
        let rows = params![rows.json()];
        let vacate = "UPDATE hookwell_lines SET head = NULL WHERE (subscriber, line, head) IN (
            SELECT CAST(value ->> 1 AS bigint), CAST(value ->> 2 AS bigint), CAST(value ->> 0 AS bigint)
            FROM json_each($1))";
        session.run(vacate, rows).await?;
        let update =
            "UPDATE hookwell_copies SET line = CAST(value ->> 3 AS bigint), state = value ->> 4
            FROM json_each($1)
            WHERE event = CAST(value ->> 0 AS bigint) AND subscriber = CAST(value ->> 1 AS bigint)";
        session.run(update, rows).await?;
        changes.advance(&mut session).await?;
        session.commit().await?;
        Ok(moved.len() == moves.len())
    }
}
