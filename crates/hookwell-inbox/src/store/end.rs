//! Ending an attempt. The same commit can lease the copy that is to run next: the new head of the
//! line that it has freed, or else the oldest that is due. So a busy worker needs one commit a copy.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bytes::Bytes;
use hookwell_receiver::store::Token;

use super::{
    CopyKey, CopyState, Line, Store,
    batch::Batched,
    db::{FromRow, Param, Result, Row, Session, Table, hot, params},
    history,
    registry::{Revision, lock_revision},
    reply,
    take::{Leased, Take, Ticket, Wanted, lease_due},
};
use crate::Attempt;

/// What becomes of a leased copy.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Handled,
    Skipped,
    /// It runs again after `delay`. `tried` counts towards its hold on its line.
    Failed {
        delay: Duration,
        tried: Duration,
    },
    /// It runs again after the delay, and the attempt doesn't count.
    Postponed(Duration),
    /// It is a dead letter, with or without having run this time.
    Dead {
        has_run: bool,
    },
    /// It goes back with no result, and the attempt doesn't count. Without a delay it keeps its place.
    Released(Option<Duration>),
    /// Nothing selects it at this revision. At any other it is only released.
    Unhandled {
        revision: Revision,
        category: i64,
    },
}

/// The end of an attempt.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub(crate) copy: CopyKey,
    pub(crate) token: Token,
    /// The line that the copy is the head of.
    pub(crate) line: Option<Line>,
    pub(crate) outcome: Outcome,
    /// Without one, the last error stays.
    pub(crate) error: Option<String>,
    /// Whether its line goes on without it, while it is tried again on its own.
    pub(crate) sets_aside: bool,
    /// For the copy's history.
    pub(crate) attempt: Option<Attempt>,
    /// For the sender, and for its duplicates.
    pub(crate) reply: Option<Bytes>,
    /// Leases the next copy of the line, or for a copy in no line, its tenant's oldest due copy.
    pub(crate) next: Option<Ticket>,
    pub(crate) tenant: Option<String>,
}

/// Its next copy is a row until the caller reads it, which the next batch doesn't wait for.
#[derive(Debug)]
pub(crate) struct Ended<T = Leased> {
    /// What was recorded. `None` if the lease was lost, and nothing has changed.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) next: Option<T>,
    /// Whether the look for a next copy has found that a tenant has one due.
    pub(crate) has_tenants: bool,
}

impl Ended<Row> {
    fn read(self) -> Result<Ended> {
        let Self { outcome, next, has_tenants } = self;
        Ok(Ended { outcome, next: next.as_ref().map(Leased::read).transpose()?, has_tenants })
    }
}

impl Ending {
    pub(crate) fn new(leased: &Leased, outcome: Outcome) -> Self {
        Self {
            copy: leased.key,
            token: leased.token,
            line: leased.line,
            outcome,
            error: None,
            sets_aside: false,
            attempt: None,
            reply: None,
            next: None,
            tenant: leased.event.tenant().map(str::to_owned),
        }
    }

    /// Its ticket, if that is for whichever copy is oldest and needs a take of its own. On a server
    /// the statement that ends the attempt takes that copy too, which saves three round trips. If the
    /// process stops before the answer comes, that copy waits out its lease, as after a crash.
    fn ticket_for_take(&self, session: &Session) -> Option<Ticket> {
        self.next.filter(|_| self.line.is_none() && !session.is_server())
    }

    fn needs_one_statement(&self, session: &Session) -> bool {
        self.attempt.is_none() && self.reply.is_none() && self.ticket_for_take(session).is_none()
    }

    /// The line that this ending leaves without a head.
    pub(crate) fn freed_line(&self) -> Option<Line> {
        self.line.filter(|_| self.sets_aside || self.outcome.state() != CopyState::Ready)
    }
}

impl Outcome {
    pub(crate) fn state(self) -> CopyState {
        match self {
            Self::Handled => CopyState::Handled,
            Self::Skipped => CopyState::Skipped,
            Self::Failed { .. } | Self::Postponed(_) | Self::Released(_) => CopyState::Ready,
            Self::Dead { .. } => CopyState::Dead,
            Self::Unhandled { .. } => CopyState::Unhandled,
        }
    }

    pub(crate) fn counts_as_attempt(self) -> bool {
        matches!(
            self,
            Self::Handled | Self::Skipped | Self::Failed { .. } | Self::Dead { has_run: true }
        )
    }
}

impl Store {
    pub(crate) async fn end(&self, ending: Ending) -> Result<Ended> {
        self.0.endings.submit(ending).await?.read()
    }
}

/// Ends an attempt inside its handler's transaction.
pub(crate) async fn end_in(session: &mut Session, ending: Ending) -> Result<Ended> {
    Ending::apply(session, &[ending]).await?.remove(0).read()
}

impl Batched for Ending {
    type Output = Ended<Row>;

    async fn apply(session: &mut Session, items: &[Self]) -> Result<Vec<Ended<Row>>> {
        let mut items = items.to_vec();
        release_outdated(session, &mut items).await?;

        // Results are matched to items by copy, so two items for one copy must go apart.
        let copies: HashSet<CopyKey> = items.iter().map(|ending| ending.copy).collect();
        let together = if copies.len() == items.len() { items.len() } else { 1 };
        if together < items.len() {
            // Each statement locks its own lines, but they must be locked in one order.
            session.lock_lines(items.iter().filter_map(Self::freed_line).collect()).await?;
        } else if items.iter().all(|ending| ending.needs_one_statement(session)) {
            session.allow_autocommit();
        }
        let mut outputs = Vec::with_capacity(items.len());
        for items in items.chunks(together) {
            outputs.extend(end_all(session, items).await?);
        }
        Ok(outputs)
    }
}

/// A process that registers looks for unhandled copies only afterwards. Holding the revision until
/// the commit ensures that it finds these.
async fn release_outdated(session: &mut Session, items: &mut [Ending]) -> Result<()> {
    let mut checked = None;
    for ending in items {
        let Outcome::Unhandled { revision, .. } = ending.outcome else { continue };
        let is_current = match checked {
            Some((same, is_current)) if same == revision => is_current,
            _ => lock_revision(session, revision).await?,
        };
        checked = Some((revision, is_current));
        if !is_current {
            *ending = Ending {
                outcome: Outcome::Released(None),
                error: None,
                next: None,
                ..ending.clone()
            };
        }
    }
    Ok(())
}

async fn end_all(session: &mut Session, items: &[Ending]) -> Result<Vec<Ended<Row>>> {
    let mut sorted: Vec<&Ending> = items.iter().collect();
    sorted.sort_by_key(|ending| ending.copy);
    let frees_lines = items.iter().any(|ending| ending.freed_line().is_some());
    let end = if frees_lines { hot!("end", then on sqlite "step") } else { hot!("end") };
    let (mut ended, mut leased, mut with_tenants) =
        (HashSet::new(), HashMap::new(), HashSet::new());
    for row in session.rows(end, params![Table::of(sorted, row), Param::Now]).await? {
        if let Some(token) = row.get::<Option<Token>>("token")? {
            leased.insert(token, row);
        } else if row.get::<Option<i64>>("event")?.is_some() {
            ended.insert(CopyKey::read(&row)?);
        } else if row.get("has_tenants")? {
            with_tenants.insert(row.get::<i64>("subscriber")?);
        }
    }

    let mut attempts = Vec::new();
    let mut takes: HashMap<_, Vec<Token>> = HashMap::new();
    for ending in items.iter().filter(|ending| ended.contains(&ending.copy)) {
        if let Some(bytes) = &ending.reply {
            reply::keep(session, ending.copy.event, bytes).await?;
        }
        attempts.extend(ending.attempt.as_ref().map(|attempt| (ending.copy, attempt)));
        if let Some(Ticket { revision, token, lease }) = ending.ticket_for_take(session) {
            let alike = (ending.copy.subscriber, ending.tenant.as_deref(), revision, lease);
            takes.entry(alike).or_default().push(token);
        }
    }
    history::add(session, &attempts).await?;

    for ((subscriber, tenant, revision, lease), tokens) in takes {
        let wanted = Wanted::Oldest { tenant, limit: tokens.len() };
        let take = Take { revision, lease, tokens: &tokens, subscriber, wanted };
        let taken = lease_due(session, &take).await?;
        for row in taken.copies {
            leased.insert(row.get("token")?, row);
        }
        with_tenants.extend(taken.has_tenants.then_some(subscriber));
    }

    let outputs = items.iter().map(|ending| Ended {
        outcome: ended.contains(&ending.copy).then_some(ending.outcome),
        next: ending.next.and_then(|ticket| leased.remove(&ticket.token)),
        has_tenants: with_tenants.contains(&ending.copy.subscriber),
    });
    Ok(outputs.collect())
}

fn row(ending: &Ending) -> [Param; 17] {
    let Ending { copy, token, outcome, error, sets_aside, next, .. } = ending;
    let (delay, tried) = match *outcome {
        Outcome::Failed { delay, tried } => (Some(delay), tried),
        Outcome::Postponed(delay) => (Some(delay), Duration::ZERO),
        Outcome::Released(delay) => (delay, Duration::ZERO),
        _ => (None, Duration::ZERO),
    };
    let category = match *outcome {
        Outcome::Unhandled { category, .. } => Some(category),
        _ => None,
    };
    // A head that keeps its line has no next copy.
    let next = next.filter(|_| ending.line == ending.freed_line());
    let postpones = matches!(outcome, Outcome::Postponed(_));
    [
        copy.event.into(),
        copy.subscriber.into(),
        (*token).into(),
        outcome.state().name().into(),
        delay.into(),
        error.as_deref().into(),
        i64::from(!outcome.counts_as_attempt()).into(),
        tried.into(),
        (*sets_aside).into(),
        (outcome.counts_as_attempt() || postpones).into(),
        postpones.into(),
        category.into(),
        ending.freed_line().map(|line| line.line).into(),
        next.map(|next| next.token).into(),
        next.map(|next| next.lease).into(),
        next.map(|next| next.revision.consumer).into(),
        next.map(|next| next.revision.number).into(),
    ]
}
