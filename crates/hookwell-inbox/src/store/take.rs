//! Finding work, and taking it: giving due copies a lease, and counting an attempt for each.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use hookwell_receiver::{Event, store::Token};

use super::{
    CopyKey, Line, Store,
    db::{BATCH, FromRow, Param, Plan, Result, Row, Session, hot, params, row},
    due::Due,
    registry::Revision,
};

/// The right to lease copies under one token, for as long as the consumer is at one revision.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) revision: Revision,
    pub(crate) token: Token,
    pub(crate) lease: Duration,
}

/// A request for work.
pub(crate) struct Take<'a> {
    /// Nothing is leased at any other revision.
    pub(crate) revision: Revision,
    pub(crate) lease: Duration,
    /// The copies get these in turn.
    pub(crate) tokens: &'a [Token],
    pub(crate) subscriber: i64,
    pub(crate) wanted: Wanted<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// The copies that have been due longest, among one tenant's or among those that have none.
    Oldest {
        tenant: Option<&'a str>,
        limit: usize,
    },
    Chosen(&'a [Due]),
}

/// Its copies are rows until the commit, since other writers would have to wait while they are read.
pub(crate) struct Taken<T = Leased> {
    /// Oldest first, once they are read.
    pub(crate) copies: Vec<T>,
    /// Whether the request's revision is no longer the consumer's, so that nothing was leased.
    pub(crate) is_outdated: bool,
    /// Whether any tenant has a due copy.
    pub(crate) has_tenants: bool,
}

/// A copy that has been leased.
#[derive(Debug, Clone)]
pub(crate) struct Leased {
    pub(crate) key: CopyKey,
    pub(crate) token: Token,
    /// Its attempt counts this one.
    pub(crate) event: Event,
    /// The length of a body that is too large to come with the lease.
    pub(crate) unread_body: Option<usize>,
    /// The line that it is the head of.
    pub(crate) line: Option<Line>,
    /// Whether a handler had asked for it, as opposed to its being kept for want of one.
    pub(crate) is_selected: bool,
    pub(crate) version: i64,
    pub(crate) last_error: Option<String>,
    /// How many attempts in a row have never ended.
    pub(crate) crashes: u32,
    /// How long its failed attempts and the delays after them have taken.
    pub(crate) tried_for: Duration,
    /// How long ago it was first postponed.
    pub(crate) postponed_for: Duration,
}

impl Leased {
    /// Whether its last two attempts never ended. Such copies run one at a time, or those taken
    /// together with a fatal one would die with it until they too were dead letters.
    pub(crate) fn is_crash_suspect(&self) -> bool {
        self.crashes >= 2
    }
}

impl FromRow for Leased {
    fn read(row: &Row) -> Result<Self> {
        let key = CopyKey::read(row)?;
        let body: Option<Bytes> = row.get("body")?;
        let body_len: u64 = row.get::<Option<u64>>("body_len")?.unwrap_or(0);
        let is_aside: bool = row.get("is_aside")?;
        Ok(Self {
            key,
            token: row.get("token")?,
            unread_body: body.is_none().then_some(body_len as usize),
            event: read_event(row, body.unwrap_or_default())?,
            line: Line::of(key, row.get("line")?).filter(|_| !is_aside),
            is_selected: row.get("is_selected")?,
            version: row.get("version")?,
            last_error: row.get("last_error")?,
            crashes: row.get("crashes")?,
            tried_for: row.get("tried_for")?,
            postponed_for: row.get::<Option<_>>("postponed_for")?.unwrap_or_default(),
        })
    }
}

/// The event in a row that has the columns of an event, a copy and the headers.
pub(super) fn read_event(row: &Row, body: Bytes) -> Result<Event> {
    let mut event = Event::new(row.get::<String>("source")?, row.get::<String>("id")?, body)
        .with_event_type(&row.get::<Option<String>>("event_type")?.unwrap_or_default())
        .with_attempt(row.get("attempts")?)
        .with_test(row.get("is_test")?)
        .with_in_order_delivery(row.get("in_order")?)
        .with_rerun(row.get("is_rerun")?)
        .with_received_at(row.get("received_at")?)
        .with_header_lines(row.get::<Option<Bytes>>("headers")?.unwrap_or_default());
    if let Some(created_at) = row.get::<Option<SystemTime>>("created_at")? {
        event = event.with_created_at(created_at);
    }
    if let Some(tenant) = row.get::<Option<String>>("tenant")? {
        event = event.with_tenant(&tenant);
    }
    if let Some(label) = row.get::<Option<String>>("key_label")? {
        event = event.with_key_label(&label);
    }
    Ok(event)
}

/// What a poll found, for all consumers.
#[derive(Default)]
pub(crate) struct News {
    /// By consumer.
    pub(crate) revisions: HashMap<i64, i64>,
    /// The subscribers that have a due copy.
    pub(crate) due: Vec<i64>,
    /// The subscribers that have a lease which has run out.
    pub(crate) expired: Vec<i64>,
}

row! {
    struct NewsItem {
        news: String,
        id: i64,
        revision: Option<i64>,
    }
}

impl Store {
    pub(crate) async fn poll(&self) -> Result<News> {
        let mut news = News::default();
        let poll = hot!("poll").planned(Plan::Bare);
        for NewsItem { news: kind, id, revision } in self.db().query(poll, &[Param::Now]).await? {
            match revision {
                Some(revision) => _ = news.revisions.insert(id, revision),
                None if kind == "due" => news.due.push(id),
                None => news.expired.push(id),
            }
        }
        Ok(news)
    }

    pub(crate) async fn take(&self, take: &Take<'_>) -> Result<Taken> {
        let mut session = self.db().write().await?;
        // A server would go on to commit a take that we had given up on, and nobody would run its copies.
        if self.has_one_writer() {
            session.allow_autocommit();
        }
        let Taken { copies, is_outdated, has_tenants } = lease_due(&mut session, take).await?;
        session.commit().await?;
        let mut copies = copies.iter().map(Leased::read).collect::<Result<Vec<_>>>()?;
        copies.sort_by_key(|leased| leased.event.received_at());
        Ok(Taken { copies, is_outdated, has_tenants })
    }

    /// `None` if it has been erased.
    pub(crate) async fn body(
        &self,
        (event, received_at): (i64, SystemTime),
    ) -> Result<Option<Bytes>> {
        let query = "SELECT body AS value FROM hookwell_bodies
            WHERE event = $1 AND (SELECT received_at FROM hookwell_events WHERE seq = $1) = $2";
        Ok(self.db().query(query, params![event, received_at]).await?.pop())
    }
}

pub(super) async fn lease_due(session: &mut Session, take: &Take<'_>) -> Result<Taken<Row>> {
    let Take { revision, lease, tokens, subscriber, wanted } = *take;
    let (tenant, limit, events) = match wanted {
        Wanted::Oldest { tenant, limit } => (Some(tenant.unwrap_or_default()), limit, None),
        Wanted::Chosen(due) => (None, 0, Some(due.iter().map(|due| due.event).collect::<Vec<_>>())),
    };
    let tokens: Bytes = tokens.iter().flat_map(Token::as_bytes).copied().collect();
    let params = params![
        revision.consumer,
        revision.number,
        subscriber,
        limit.min(BATCH),
        &tokens,
        lease,
        tenant,
        events,
        Param::Now,
    ];
    let mut taken = Taken { copies: Vec::new(), is_outdated: true, has_tenants: false };
    let rows = session.rows(hot!("take"), params).await?;
    if let Some(row) = rows.first() {
        taken.is_outdated = row.get::<i64>("revision")? != revision.number;
        taken.has_tenants = row.get("has_tenants")?;
    }
    for row in rows {
        if row.get::<Option<i64>>("event")?.is_some() {
            taken.copies.push(row);
        }
    }
    Ok(taken)
}
