//! Turning a filter into SQL. These are the only statements that are put together at run time.

use std::{
    ops::RangeInclusive,
    sync::{Arc, OnceLock},
};

use strum::VariantArray;

use super::{CopyState, db::Param};
use crate::{Filter, Subscriber, ValueAt, stored::Search};

/// The copies that a listing or a count is about.
#[derive(Clone)]
pub(crate) struct Query {
    pub(crate) consumer: Arc<str>,
    pub(crate) filter: Filter,
    /// The stored states that a matching copy can have.
    pub(crate) states: Vec<CopyState>,
    /// Whether each copy's group of errors is found with it. The states must be ones that have groups.
    pub(crate) with_groups: bool,
    /// A text that every error of the filter's group has. SQL can't test a group's key, but it can
    /// test this once the first match has shown it.
    pub(crate) part_of_group: OnceLock<String>,
}

/// The further condition that a copy is the tenant's in `$3`, if there is one. No tenant has the
/// empty name, which copies have for none.
pub(super) fn of_tenant(tenant: Option<&str>) -> &'static str {
    if tenant.is_some() { "AND tenant = nullif($3, '')" } else { "" }
}

/// The condition that the column `source` is this source, or one of its tenants such as `shop/42`.
pub(super) fn within(source: &str) -> String {
    format!(
        "source >= {source} AND source < {source} || '0' AND (source = {source} OR source >= {source} || '/')"
    )
}

/// A query for the lines that the events with this id are in.
fn lines_of(id: &str, params: &mut Params) -> String {
    format!(
        "SELECT line FROM hookwell_events AS head CROSS JOIN hookwell_copies
         WHERE head.id = {} AND event = head.seq",
        params.bind(id)
    )
}

/// A statement's parameters, as they are added.
#[derive(Default)]
pub(super) struct Params(pub(super) Vec<Param>);

impl Params {
    /// The placeholder for `value`.
    pub(super) fn bind(&mut self, value: impl Into<Param>) -> String {
        self.0.push(value.into());
        format!("${}", self.0.len())
    }

    /// Follows a column, to test it against a name, or a prefix and `*`.
    fn matches(&mut self, pattern: &str) -> String {
        match pattern.strip_suffix('*') {
            Some(prefix) => {
                let last = format!("{prefix}{}", char::MAX);
                format!("BETWEEN {} AND {}", self.bind(prefix), self.bind(&*last))
            }
            None => format!("= {}", self.bind(pattern)),
        }
    }
}

impl Query {
    pub(crate) fn new(consumer: &Arc<str>, filter: &Filter) -> Self {
        let wanted = filter.possible_states();
        let is_wanted = |state: &CopyState| {
            // A running copy whose lease has run out is shown as pending.
            [Some(0), Some(i64::MAX)]
                .iter()
                .any(|lease| wanted.contains(&state.shown_as(*lease, 1)))
                && (filter.behind().is_none() || *state == CopyState::Blocked)
        };
        let states = CopyState::VARIANTS.iter().copied().filter(is_wanted).collect();
        Self {
            consumer: consumer.clone(),
            filter: filter.clone(),
            states,
            with_groups: filter.group().is_some(),
            part_of_group: OnceLock::new(),
        }
    }

    /// Whether indexes of the copies can find all matches. None has finished copies.
    pub(crate) fn is_indexed(&self) -> bool {
        !self.states.iter().any(|state| state.is_finished())
    }

    /// A query for the consumer's copies that have one of its states, through those indexes. They
    /// also meet the further `conditions`.
    pub(super) fn indexed_copies(&self, conditions: &[String], params: &mut Params) -> String {
        let mut which = format!("subscriber IN ({})", self.subscribers(params));
        if self.filter.needs_error() {
            which += " AND last_error IS NOT NULL AND finished_at IS NULL";
        }
        for condition in conditions {
            which += &format!(" AND {condition}");
        }
        if let Some(name) = self.filter.tenant() {
            which += &format!(" AND tenant = {}", params.bind(name));
        }
        if let Some(id) = self.filter.behind() {
            which += &format!(" AND line IN ({})", lines_of(id, params));
        }
        // The limit has each state planned by itself, with the index that is meant for it.
        let in_state = |state: &CopyState| {
            format!(
                "SELECT * FROM (SELECT event, subscriber, received_at FROM hookwell_copies
                                WHERE {which} AND state = '{}' LIMIT {}) AS copies",
                state.name(),
                i64::MAX
            )
        };
        self.states.iter().map(in_state).collect::<Vec<_>>().join(" UNION ALL ")
    }

    /// The condition that an event `e` is the consumer's, and arrived within a range. An index has
    /// these in order, also those of one tenant.
    pub(super) fn arrived_within(&self, params: &mut Params, range: RangeInclusive<i64>) -> String {
        let tenant =
            self.filter.tenant().map(|name| format!("AND e.tenant = {}", params.bind(name)));
        format!(
            "e.consumer = {} {} AND e.received_at BETWEEN {} AND {}",
            params.bind(&*self.consumer),
            tenant.unwrap_or_default(),
            params.bind(*range.start()),
            params.bind(*range.end()),
        )
    }

    /// A query for the numbers of the subscribers whose copies may match.
    pub(super) fn subscribers(&self, params: &mut Params) -> String {
        let named =
            self.filter.subscriber().map(|name| format!("AND name = {}", params.bind(name)));
        format!(
            "SELECT id FROM hookwell_subscribers
             WHERE consumer = (SELECT id FROM hookwell_consumers WHERE name = {}) {}",
            params.bind(&*self.consumer),
            named.unwrap_or_default(),
        )
    }

    /// Whether events that were handled inline may match. They have no copies, and are shown as
    /// handled by the inbox's own handlers.
    pub(super) fn takes_inline(&self) -> bool {
        self.states.contains(&CopyState::Handled)
            && !self.filter.needs_error()
            && self.filter.subscriber().is_none_or(|name| name == Subscriber::OWN)
    }

    /// The conditions on a copy `c`, or on its event `e` where there is none.
    pub(super) fn copy_conditions(&self, params: &mut Params) -> String {
        let conditions = self.stored_copy_conditions(params);
        if self.takes_inline() {
            format!("({conditions} OR e.kind = 'inline')")
        } else {
            conditions
        }
    }

    /// The conditions on a copy `c` alone. `|| ''` and `+ 0` keep them from leading to an index.
    pub(super) fn stored_copy_conditions(&self, params: &mut Params) -> String {
        let mut all = Vec::new();
        if self.filter.needs_error() {
            all.push("c.last_error || '' IS NOT NULL".to_owned());
        }
        all.extend(self.error_conditions(params));
        if self.filter.subscriber().is_some() {
            all.push(format!("c.subscriber + 0 = ({})", self.subscribers(params)));
        }
        if let Some(id) = self.filter.behind() {
            all.push(format!("c.line + 0 IN ({})", lines_of(id, params)));
        }
        let states: Vec<String> =
            self.states.iter().map(|state| format!("'{}'", state.name())).collect();
        all.push(format!("c.state || '' IN ({})", states.join(", ")));
        all.join(" AND ")
    }

    /// The conditions that a copy's error has the texts that all matches have.
    pub(super) fn error_conditions(&self, params: &mut Params) -> Vec<String> {
        let parts = [self.filter.part_of_error(), self.part_of_group.get().map(String::as_str)];
        let has = |part| format!("replace(last_error, {}, '') <> last_error", params.bind(part));
        parts.into_iter().flatten().map(has).collect()
    }

    /// The conditions on the source and the type of an event `e`.
    pub(super) fn label_conditions(&self, params: &mut Params) -> String {
        let source = match self.filter.source() {
            Some(prefix) if prefix.ends_with('*') => format!("e.source {}", params.matches(prefix)),
            Some(name) => within(&params.bind(name)),
            None => "true".to_owned(),
        };
        match self.filter.event_type().map(str::trim) {
            Some(pattern) => {
                format!("{source} AND coalesce(e.event_type, '') {}", params.matches(pattern))
            }
            None => source,
        }
    }

    /// The conditions on an event `e`, but for its consumer. `may_hold` is
    /// [the database's](super::db::Traits::may_hold).
    pub(super) fn event_conditions(
        &self,
        params: &mut Params,
        may_hold: fn(&str, &str) -> String,
    ) -> String {
        let filter = &self.filter;
        let mut all = vec![self.label_conditions(params)];
        all.extend(
            filter.tenant().map(|tenant| format!("e.tenant || '' = {}", params.bind(tenant))),
        );
        all.extend(filter.id().map(|id| format!("e.id = {}", params.bind(id))));
        all.extend(
            filter.since().map(|time| format!("e.received_at + 0 >= {}", params.bind(time))),
        );
        all.extend(
            filter.until().map(|time| format!("e.received_at + 0 <= {}", params.bind(time))),
        );
        for ValueAt { value, .. } in filter.values() {
            let body = may_hold("body", &params.bind(&*Search::new(value).pattern()));
            all.push(format!("(SELECT {body} FROM hookwell_bodies WHERE event = e.seq)"));
        }
        if let Some(text) = filter.contains() {
            let pattern = params.bind(&*Search::new(text).pattern());
            let (body, headers) = (may_hold("body", &pattern), may_hold("headers", &pattern));
            // Few events have errors, so all of those are read.
            all.push(format!(
                "(SELECT {body} OR {headers}
                     OR (SELECT 1 FROM hookwell_attempts WHERE event = e.seq LIMIT 1) IS NOT NULL
                     OR (SELECT count(last_error) FROM hookwell_copies WHERE event = e.seq) > 0
                 FROM hookwell_bodies WHERE event = e.seq)"
            ));
        }
        all.join(" AND ")
    }
}
