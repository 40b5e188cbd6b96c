//! An operator's changes to copies that were chosen earlier.

use std::{collections::HashMap, time::SystemTime};

use hookwell_receiver::store::Token;

use super::{
    CopyKey, CopyState, Line, Store, audit,
    db::{BATCH, FromRow, Result, Row, Session, Statement, params, row},
    expire::{Progress, erase},
    history,
    keys::{AMONG, AMONG_COPIES, numbers},
    lease::Open,
    lines::Changes,
};
use crate::Action;

const ENDED_BY_OPERATOR: &str = "an operator ended it while it ran";

/// A copy to change.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub(crate) key: CopyKey,
    pub(crate) line: Option<i64>,
    /// If given, the copy is left alone unless it still has this version.
    pub(crate) version: Option<i64>,
    /// If given, it is left alone if it has been repaired since it had this version.
    pub(crate) unrepaired_since: Option<i64>,
}

impl Target {
    pub(crate) fn line(&self) -> Option<Line> {
        Line::of(self.key, self.line)
    }
}

row! {
    struct Stored {
        event: i64,
        subscriber: i64,
        state: CopyState,
        version: i64,
        repaired_as: Option<i64>,
        line: Option<i64>,
        order_at: i64,
        lease_until: Option<i64>,
        token: Option<Token>,
        attempts: u32,
        started_at: Option<SystemTime>,
        has_error: bool,
        has_body: bool,
    }
}

impl Stored {
    fn key(&self) -> CopyKey {
        CopyKey { event: self.event, subscriber: self.subscriber }
    }

    fn is_changed_by(&self, action: Action, now: i64) -> bool {
        let state = self.state.shown_as(self.lease_until, now);
        self.has_body && action.changes(state, self.has_error)
    }

    /// Its attempt, if that has no result yet.
    fn open(&self) -> Option<Open> {
        let Self { event, subscriber, attempts, started_at, .. } = *self;
        let token = self.token.filter(|_| self.state == CopyState::Running)?;
        Some(Open { event, subscriber, token, attempts, started_at })
    }
}

/// What an action sets, where `$2` is the time. None takes away a token or a lease: the attempt may
/// still be running, and until it stops its copy must not be taken again.
fn assignments(action: Action) -> &'static str {
    match action {
        Action::Redrive | Action::Retry => {
            "state = CASE WHEN line IS NULL THEN 'ready' ELSE 'blocked' END, due_at = $2, attempts = 0,
             crashes = 0, tried_for = 0, last_error = NULL, started_at = NULL, postponed_since = NULL,
             finished_at = NULL, is_aside = false, is_rerun = true"
        }
        Action::Park => "state = 'dead', last_error = coalesce(last_error, 'parked by an operator')",
        Action::Discard => "state = 'discarded', finished_at = $2",
        Action::Purge => {
            "state = CASE WHEN finished_at IS NULL THEN 'purged' ELSE state END,
             finished_at = coalesce(finished_at, $2), is_purged = true, last_error = NULL, line = NULL"
        }
    }
}

/// Keeps expiry away from these events until the transaction ends.
pub(super) async fn lock_events(session: &mut Session, mut events: Vec<i64>) -> Result<()> {
    events.sort_unstable();
    events.dedup();
    let lock = format!("SELECT seq FROM hookwell_events WHERE seq {AMONG} ORDER BY seq");
    for events in events.chunks(BATCH) {
        session
            .run(Statement::locking(&lock, "FOR UPDATE"), params![numbers(events.iter().copied())])
            .await?;
    }
    Ok(())
}

impl Store {
    /// Changes, in one commit, those of the copies that the action still applies to, and returns how
    /// many. The same commit adds them to an entry of the audit trail.
    pub(crate) async fn repair(
        &self,
        action: Action,
        targets: &[Target],
        audit: Option<i64>,
    ) -> Result<u64> {
        let mut targets = targets.to_vec();
        targets.sort_by_key(|target| target.key);
        let mut session = self.db().write().await?;
        session.lock_lines(targets.iter().filter_map(Target::line).collect()).await?;
        lock_events(&mut session, targets.iter().map(|target| target.key.event).collect()).await?;

        let (mut changes, mut changed) = (Changes::default(), Vec::new());
        for targets in targets.chunks(BATCH) {
            changed.extend(change(&mut session, action, targets, &mut changes).await?);
        }
        changes.advance(&mut session).await?;
        if action == Action::Purge {
            for copies in changed.chunks(BATCH) {
                erase_purged(&mut session, copies).await?;
            }
        } else {
            for copies in changed.chunks(BATCH) {
                check_partly_purged(&mut session, copies).await?;
            }
        }
        if let Some(serial) = audit {
            for copies in changed.chunks(BATCH) {
                audit::add_repairs(&mut session, serial, copies).await?;
            }
            audit::add_count(&mut session, audit, changed.len()).await?;
        }
        session.commit().await?;
        Ok(changed.len() as u64)
    }

    /// A batch of the unhandled copies that nothing had selected, and that arrived before a time.
    pub(crate) async fn never_selected(
        &self,
        consumer: i64,
        before: SystemTime,
    ) -> Result<Vec<Target>> {
        let query = format!(
            "SELECT c.event, c.subscriber, c.line, c.version FROM hookwell_subscribers s CROSS JOIN hookwell_copies c
             WHERE s.consumer = $1 AND c.subscriber = s.id AND c.state = 'unhandled' AND c.is_selected = false
                 AND c.received_at <= $2
             LIMIT {BATCH}"
        );
        self.db().query(&query, params![consumer, before]).await
    }
}

impl FromRow for Target {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            key: CopyKey::read(row)?,
            line: row.get("line")?,
            version: row.get("version")?,
            unrepaired_since: None,
        })
    }
}

async fn change(
    session: &mut Session,
    action: Action,
    targets: &[Target],
    changes: &mut Changes,
) -> Result<Vec<CopyKey>> {
    let read = format!(
        "SELECT event, subscriber, state, version, line, order_at, lease_until, token, attempts, started_at,
             repaired_as, last_error IS NOT NULL AS has_error,
             NOT is_purged AND EXISTS (SELECT 1 FROM hookwell_bodies b WHERE b.event = c.event) AS has_body
         FROM hookwell_copies c WHERE {AMONG_COPIES} ORDER BY event, subscriber"
    );
    let keys = CopyKey::list(targets.iter().map(|target| target.key));
    let mut copies: Vec<Stored> =
        session.fetch(Statement::locking(&read, "FOR UPDATE"), params![keys]).await?;
    let now = session.now().await?;
    let targets: HashMap<CopyKey, &Target> =
        targets.iter().map(|target| (target.key, target)).collect();
    copies.retain(|copy| {
        let target = targets[&copy.key()];
        // A copy that has moved to another line since is in one that isn't locked.
        copy.line == target.line
            && target.version.is_none_or(|version| version == copy.version)
            && target.unrepaired_since.is_none_or(|version| copy.repaired_as <= Some(version))
            && copy.is_changed_by(action, now)
    });
    let changed: Vec<CopyKey> = copies.iter().map(Stored::key).collect();
    if changed.is_empty() {
        return Ok(changed);
    }
    let update = format!(
        "UPDATE hookwell_copies SET version = version + 1, repaired_as = version + 1, {}
         WHERE {AMONG_COPIES}",
        assignments(action)
    );
    session.run(&update, params![CopyKey::list(changed.iter().copied()), now]).await?;

    for copy in &copies {
        match (Line::of(copy.key(), copy.line), action) {
            (Some(line), Action::Redrive | Action::Retry) => changes.join(line, copy.order_at),
            (Some(line), _) => changes.leave(line),
            (None, _) => {}
        }
    }
    if action != Action::Purge {
        let open: Vec<Open> = copies.iter().filter_map(Stored::open).collect();
        history::add_lost(session, &open, ENDED_BY_OPERATOR).await?;
    }
    Ok(changed)
}

/// An event's one body stays only for as long as an unfinished copy needs it. Expiry looks again.
async fn erase_purged(session: &mut Session, copies: &[CopyKey]) -> Result<()> {
    let history = format!("DELETE FROM hookwell_attempts WHERE {AMONG_COPIES}");
    session.run(&history, params![CopyKey::list(copies.iter().copied())]).await?;

    let events: Vec<i64> = copies.iter().map(|copy| copy.event).collect();
    let progress = Progress::of(session, &events).await?;
    let (finished, needed): (Vec<_>, Vec<_>) =
        progress.iter().partition(|copies| copies.unfinished == 0);
    erase(session, &finished.iter().map(|copies| copies.event).collect::<Vec<_>>()).await?;
    if !needed.is_empty() {
        let now = session.now().await?;
        let check = format!("UPDATE hookwell_events SET check_at = $2 WHERE seq {AMONG}");
        session
            .run(&check, params![numbers(needed.iter().map(|copies| copies.event)), now])
            .await?;
    }
    Ok(())
}

/// Has expiry look again at those events that keep their body only for copies like these.
async fn check_partly_purged(session: &mut Session, copies: &[CopyKey]) -> Result<()> {
    let check = format!(
        "UPDATE hookwell_events SET check_at = $2 WHERE seq IN (
             SELECT event FROM hookwell_copies WHERE event {AMONG} AND is_purged)"
    );
    let now = session.now().await?;
    session.run(&check, params![numbers(copies.iter().map(|copy| copy.event)), now]).await?;
    Ok(())
}
