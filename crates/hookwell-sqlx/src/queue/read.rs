//! Listing and counting.

use hookwell_receiver::{
    Event,
    inbox::{Filter, State, Stats, StoredEvent},
    store::Listing,
};

use super::{BY_DUE, Queue, TypeRange};
use crate::{dialect::Dialect, sql::Sql, value::Row};

impl<D: Dialect> Queue<'_, D> {
    pub(crate) async fn list(&self, page: &Listing) -> sqlx::Result<Vec<StoredEvent>> {
        let mut sql = Sql::<D>::new();
        let now = sql.now();
        // Walking by `seq` reads each row once over all pages. Another index would sort for each.
        let statement = format!(
            "SELECT {state}, {columns} FROM hookwell_events {by}
             WHERE {matches} AND seq > {after} ORDER BY seq {limit}",
            state = public_state(&now),
            columns = columns(&now, page.bodies()),
            by = D::by(page.filter().id().map(|_| "key")),
            matches = matches(&mut sql, &now, page.consumer(), page.filter()),
            after = sql.bind(i64::try_from(page.after()).unwrap_or(i64::MAX)),
            limit = sql.limit(page.limit()),
        );
        Ok(self.read(sql, statement).await?.into_iter().map(stored_event).collect())
    }

    pub(crate) async fn stats(&self, consumer: &str, filter: &Filter) -> sqlx::Result<Stats> {
        let mut sql = Sql::<D>::new();
        let now = sql.now();
        // Finished events are the most, and their age isn't wanted, so the index alone counts them.
        let statement = format!(
            "SELECT {state}, count(*),
                 {now} - min(CASE WHEN state NOT IN ('done', 'seen') THEN received_at END)
             FROM hookwell_events WHERE {matches} AND {BY_DUE} GROUP BY 1",
            state = public_state(&now),
            matches = matches(&mut sql, &now, consumer, filter),
        );
        let mut stats = Stats::default();
        for mut row in self.read(sql, statement).await? {
            stats.add(state(&mut row), row.count(), row.duration().unwrap_or_default());
        }
        Ok(stats)
    }
}

/// A row's [`State`], or NULL for an inline claim that has ended, which is no event.
fn public_state(now: &str) -> String {
    format!(
        "CASE WHEN state IN ('done', 'seen') THEN 'done'
              WHEN state IN ('dead', 'unhandled') THEN state
              WHEN token IS NOT NULL AND due_at > {now} THEN 'running'
              WHEN state <> 'claimed' THEN 'pending' END"
    )
}

fn stored_as(state: State) -> &'static str {
    match state {
        State::Running => "'pending', 'claimed'",
        State::Done => "'done', 'seen'",
        State::Dead => "'dead'",
        State::Unhandled => "'unhandled'",
        _ => "'pending', 'blocked', 'paused'",
    }
}

fn matches<D: Dialect>(sql: &mut Sql<D>, now: &str, consumer: &str, filter: &Filter) -> String {
    let wanted = |state: &&State| filter.states().is_empty() || filter.states().contains(state);
    let states = State::ALL.iter().filter(wanted);
    let stored = Vec::from_iter(states.clone().map(|state| stored_as(*state))).join(", ");
    let public = Vec::from_iter(states.map(|state| format!("'{state}'"))).join(", ");
    let mut all = vec![
        format!("consumer = {}", sql.bind(consumer)),
        format!("state IN ({stored}) AND {} IN ({public})", public_state(now)),
    ];
    all.extend(filter.source().map(|source| format!("source = {}", sql.bind(source))));
    all.extend(filter.id().map(|id| format!("id = {}", sql.bind(id))));
    all.extend(filter.since().map(|time| format!("received_at >= {}", sql.bind(Some(time)))));
    all.extend(filter.until().map(|time| format!("received_at <= {}", sql.bind(Some(time)))));
    all.extend(filter.event_type().map(|pattern| TypeRange::new(None, pattern).condition(sql)));
    all.join(" AND ")
}

/// What [`stored_event`] reads after the state.
pub(super) fn columns(now: &str, bodies: bool) -> String {
    format!(
        "seq, source, id, event_type, attempts, is_test, received_at, created_at, key_label, last_error,
         CASE WHEN state IN ('claimed', 'seen') THEN 0 ELSE 1 END,
         CASE WHEN state = 'pending' AND order_key IS NOT NULL AND set_aside = 0
              THEN {now} - started_at END{}",
        if bodies { ", headers, body" } else { "" }
    )
}

pub(super) fn stored_event(mut row: Row) -> StoredEvent {
    let (state, position, source, id) = (state(&mut row), row.count(), row.string(), row.string());
    let (event_type, attempts, is_test) = (row.string(), row.count(), row.flag());
    let (received_at, created_at, key_label) = (row.time(), row.time(), row.text());
    let (last_error, has_body, held_key_for) = (row.text(), row.flag(), row.duration());
    let (headers, body) = (row.blob().unwrap_or_default(), row.blob().unwrap_or_default());

    let mut event = Event::new(source, id, body)
        .with_event_type(&event_type)
        .with_attempt(attempts.try_into().unwrap_or(u32::MAX))
        .with_test(is_test)
        .with_header_lines(headers);
    event = received_at.into_iter().fold(event, Event::with_received_at);
    event = created_at.into_iter().fold(event, Event::with_created_at);
    event = key_label.as_deref().into_iter().fold(event, Event::with_key_label);
    StoredEvent::new(event, position, state)
        .with_last_error(last_error)
        .with_has_body(has_body)
        .with_held_key_for(held_key_for)
}

fn state(row: &mut Row) -> State {
    State::from_name(&row.string()).unwrap_or(State::Pending)
}
