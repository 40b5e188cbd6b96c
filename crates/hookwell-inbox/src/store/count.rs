//! Counting copies, and other summaries of what is stored.

use hookwell_receiver::source::tenant_of;

use super::{
    CopyState, Store,
    db::{Plan, Result, Statement, Table, duration, params, row},
    due::ready_kinds,
    query::{Params, Query, of_tenant},
};
use crate::{Backlog, Stats, Subscriber};

row! {
    struct Counted {
        state: CopyState,
        lease_until: Option<i64>,
        count: u64,
        oldest: i64,
    }
}

row! {
    struct Unfinished {
        name: String,
        ready: u64,
        blocked: u64,
        paused: u64,
        running: u64,
        expired: u64,
        dead: u64,
        unhandled: u64,
        failing: u64,
        oldest_ready: Option<i64>,
        oldest_blocked: Option<i64>,
        oldest_paused: Option<i64>,
    }
}

row! {
    /// A copy of an event that was looked up by its id.
    pub(crate) struct Sighting {
        id: String,
        /// `None` if the event was handled inline.
        name: Option<String>,
        tenant: Option<String>,
        event_type: Option<String>,
        state: CopyState,
    }
}

/// A query for [`Counted`] rows that joins and sorts nothing, which would take most of the time.
/// Being one statement, it counts no copy twice while the workers move them.
fn count_each_state(query: &Query, params: &mut Params) -> String {
    let subscribers = query.subscribers(params);
    let mut counts = Vec::new();
    for &state in query.states.iter().filter(|state| !state.is_finished()) {
        let (lease, by_lease) = match state {
            CopyState::Running => ("lease_until", "GROUP BY lease_until"),
            _ => ("CAST(NULL AS bigint)", ""),
        };
        counts.push(format!(
            "SELECT '{state}' AS state, {lease} AS lease_until, count(*) AS count,
                 coalesce(min(received_at), 0) AS oldest
             FROM hookwell_copies WHERE subscriber IN ({subscribers}) AND state = '{state}' {by_lease}",
            state = state.name()
        ));
    }
    let done = "SELECT 'handled' AS state, CAST(NULL AS bigint) AS lease_until, count(*) AS count,
        CAST(0 AS bigint) AS oldest";
    if !query.is_indexed() {
        counts.push(format!(
            "{done} FROM hookwell_copies WHERE finished_at IS NOT NULL AND subscriber + 0 IN ({subscribers})"
        ));
    }
    if query.takes_inline() {
        counts.push(format!(
            "{done} FROM hookwell_events WHERE kind = 'inline' AND consumer || '' = {}",
            params.bind(&*query.consumer)
        ));
    }
    counts.join(" UNION ALL ")
}

impl Store {
    /// It knows of no condition on errors or bodies, and of no page or limit.
    pub(crate) async fn stats(&self, query: &Query) -> Result<Stats> {
        let mut stats = Stats::default();
        if query.states.is_empty() {
            return Ok(stats);
        }
        let mut params = Params::default();
        let (statement, plan) = if query.filter.is_only_about_progress() {
            (count_each_state(query, &mut params), Plan::MayScan)
        } else {
            self.count_with_events(query, &mut params)
        };
        let mut session = self.db().read().await?;
        let rows: Vec<Counted> =
            session.fetch(Statement::from(&statement).planned(plan), &params.0).await?;
        let now = session.now().await?;
        session.commit().await?;

        let wanted = query.filter.possible_states();
        for Counted { state, lease_until, count, oldest } in rows {
            let state = state.shown_as(lease_until, now);
            if wanted.contains(&state) {
                stats.add(state, count, duration(now - oldest));
            }
        }
        Ok(stats)
    }

    /// A query for [`Counted`] rows that tests each copy's event.
    fn count_with_events(&self, query: &Query, params: &mut Params) -> (String, Plan) {
        let filter = &query.filter;
        let copies = query.copy_conditions(params);
        let with_copies = "hookwell_events e LEFT JOIN hookwell_copies c ON c.event = e.seq";
        let (from, plan) = if query.is_indexed() && filter.id().is_none() {
            let from = format!(
                "({}) AS indexed_copies CROSS JOIN {with_copies} AND c.subscriber = indexed_copies.subscriber
                 WHERE e.seq = indexed_copies.event",
                query.indexed_copies(&[], params)
            );
            (from, Plan::Fresh)
        } else if filter.id().is_none()
            && (filter.tenant().is_some() || filter.since().or(filter.until()).is_some())
        {
            let events = query.arrived_within(params, filter.arrivals());
            (format!("{with_copies} WHERE {events}"), Plan::Fresh)
        } else {
            let consumer = params.bind(&*query.consumer);
            (format!("{with_copies} WHERE e.consumer || '' = {consumer}"), Plan::MayScan)
        };
        let statement = format!(
            "SELECT coalesce(c.state, 'handled') AS state, c.lease_until, count(*) AS count,
                 min(e.received_at) AS oldest
             FROM {from} AND {copies} AND {} GROUP BY 1, 2",
            query.event_conditions(params, self.db().traits().may_hold),
        );
        (statement, plan)
    }

    /// Each subscriber's unfinished copies, by name. Counting a kind stops at `cap`.
    pub(crate) async fn backlogs(
        &self,
        consumer: &str,
        tenant: Option<&str>,
        cap: u64,
    ) -> Result<Vec<Backlog>> {
        let only = of_tenant(tenant);
        let first = |which: &str| {
            format!(
                "FROM (SELECT received_at FROM hookwell_copies WHERE subscriber = s.id {only} AND {which} LIMIT {cap}) AS first"
            )
        };
        let ready = first("state = 'ready'");
        let oldest_ready = ready_kinds(tenant).iter().map(|kind| {
            format!(
                "SELECT min(received_at) AS arrival {}",
                first(&format!("{kind} ORDER BY due_at"))
            )
        });
        let oldest_ready = oldest_ready.collect::<Vec<_>>().join(" UNION ALL ");
        let [blocked, paused, running, dead, unhandled] =
            ["blocked", "paused", "running", "dead", "unhandled"]
                .map(|state| first(&format!("state = '{state}'")));
        let expired = first("state = 'running' AND lease_until <= $2");
        let failing = first(
            "state IN ('ready', 'running', 'blocked', 'paused') AND last_error IS NOT NULL AND finished_at IS NULL",
        );
        let query = format!(
            "SELECT s.name, (SELECT count(*) {ready}) AS ready, (SELECT count(*) {blocked}) AS blocked,
                 (SELECT count(*) {paused}) AS paused, (SELECT count(*) {running}) AS running,
                 (SELECT count(*) {expired}) AS expired, (SELECT count(*) {dead}) AS dead,
                 (SELECT count(*) {unhandled}) AS unhandled, (SELECT count(*) {failing}) AS failing,
                 (SELECT min(arrival) FROM ({oldest_ready}) AS kinds) AS oldest_ready,
                 (SELECT min(received_at) {blocked}) AS oldest_blocked,
                 (SELECT min(received_at) {paused}) AS oldest_paused
             FROM hookwell_subscribers s WHERE s.consumer = (SELECT id FROM hookwell_consumers WHERE name = $1)
             ORDER BY s.name"
        );
        let mut session = self.db().read().await?;
        let now = session.now().await?;
        let rows: Vec<Unfinished> = session.fetch(&query, params![consumer, now, tenant]).await?;
        session.commit().await?;

        let backlog = |row: Unfinished| {
            let oldest = [row.oldest_ready, row.oldest_blocked, row.oldest_paused]
                .into_iter()
                .flatten()
                .min();
            Backlog {
                pending: row.ready + row.blocked + row.paused + row.expired,
                running: row.running.saturating_sub(row.expired),
                failing: row.failing,
                dead: row.dead,
                unhandled: row.unhandled,
                oldest_pending: oldest.map(|oldest| duration(now - oldest)),
                is_capped: [row.ready, row.blocked, row.paused, row.dead, row.unhandled]
                    .contains(&cap),
                subscriber: Some(row.name).filter(|name| name != Subscriber::OWN),
            }
        };
        Ok(rows.into_iter().map(backlog).collect())
    }

    /// The names of all the applications that have events in this store or, before the first
    /// event, of those that have handlers, reconcilers or refusals.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn consumers(&self) -> Result<Vec<String>> {
        // It jumps from one name to the next in an index, so the number of events doesn't matter.
        let query = "WITH RECURSIVE names (value) AS (
                SELECT min(consumer) FROM hookwell_events
                UNION ALL
                SELECT (SELECT min(consumer) FROM hookwell_events WHERE consumer > value) FROM names
                WHERE value IS NOT NULL)
            SELECT value FROM names WHERE value IS NOT NULL";
        let with_events: Vec<String> = self.db().query(query, &[]).await?;
        if !with_events.is_empty() {
            return Ok(with_events);
        }
        let set_up = "SELECT name AS value FROM hookwell_consumers
                WHERE id IN (SELECT consumer FROM hookwell_processes)
            UNION SELECT consumer FROM hookwell_sweeps
            UNION SELECT consumer FROM hookwell_activity
            UNION SELECT consumer FROM hookwell_quarantines ORDER BY 1";
        self.db().query(Statement::from(set_up).planned(Plan::MayScan), &[]).await
    }

    /// Whether a consumer has an id of this source, or has counted an arrival from it.
    pub(crate) async fn has_seen(&self, consumer: &str, source: &str) -> Result<bool> {
        let only = of_tenant(tenant_of(source));
        let query = format!(
            "SELECT 1
             WHERE EXISTS (SELECT 1 FROM hookwell_activity WHERE consumer = $1 AND source = $2 AND kind = 'arrived')
                 OR EXISTS (SELECT 1 FROM hookwell_events WHERE consumer = $1 AND source = $2 {only})"
        );
        let query = Statement::from(&query).planned(Plan::MayScan);
        let mut session = self.db().read().await?;
        let rows = session.run(query, params![consumer, source, tenant_of(source)]).await?;
        session.commit().await?;
        Ok(rows > 0)
    }

    /// The copies of those of a source's ids that are stored. Look-alikes are left out.
    pub(crate) async fn sightings(
        &self,
        consumer: &str,
        source: &str,
        ids: &[&str],
    ) -> Result<Vec<Sighting>> {
        let query = "SELECT e.id, s.name, e.tenant, e.event_type, coalesce(c.state, 'handled') AS state
            FROM json_each($1) AS input CROSS JOIN hookwell_events e
            LEFT JOIN hookwell_copies c ON c.event = e.seq LEFT JOIN hookwell_subscribers s ON s.id = c.subscriber
            WHERE e.id = input.value ->> 0 AND e.source = $3 AND e.consumer || '' = $2 AND e.variant = 0
                AND e.kind <> 'claimed'";
        let ids = Table::of(ids, |id| [(*id).into()]).json();
        self.db().query(query, params![ids, consumer, source]).await
    }
}
