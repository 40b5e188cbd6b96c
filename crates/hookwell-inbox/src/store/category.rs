//! Which sources, tenants and types are among the unhandled or paused copies. A change of handlers or
//! pauses asks that, and the answer must not cost more for a long backlog.

use std::fmt::Debug;

use hookwell_receiver::Event;
use sha2::{Digest, Sha256};

use super::{
    CopyState, Store,
    db::{Plan, Result, Statement, params, row},
};

row! {
    /// The copies of one subscriber that every selector and every order treats alike.
    pub(crate) struct Category {
        subscriber: i64,
        source: String,
        tenant: Option<String>,
        event_type: Option<String>,
        in_order: bool,
        is_selected: bool,
    }
}

impl Category {
    /// An event like theirs.
    pub(crate) fn example(&self) -> Event {
        Event::new(&*self.source, "", "")
            .with_tenant(self.tenant.as_deref().unwrap_or_default())
            .with_event_type(self.event_type.as_deref().unwrap_or_default())
            .with_in_order_delivery(self.in_order)
    }

    /// The number for the copies that share these traits. A category may have other numbers too, so
    /// this digest is free to change.
    pub(crate) fn number(traits: impl Debug) -> i64 {
        let digest = Sha256::digest(format!("{traits:?}"));
        i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
    }
}

impl Store {
    /// Whether a subscriber has a ready, blocked or running copy that no handler had asked for.
    pub(crate) async fn has_unselected(&self, subscriber: i64) -> Result<bool> {
        let in_state = ["ready", "blocked", "running"].map(|state| {
            format!(
                "EXISTS (SELECT 1 FROM hookwell_copies
                         WHERE state = '{state}' AND subscriber = $1 AND NOT is_selected)"
            )
        });
        let query = format!("SELECT {} AS value", in_state.join(" OR "));
        Ok(self.db().query(&query, params![subscriber]).await?.pop().unwrap_or(false))
    }

    /// The categories of a consumer's unhandled copies, or of its paused ones.
    pub(crate) async fn categories(
        &self,
        consumer: i64,
        state: CopyState,
    ) -> Result<Vec<Category>> {
        let first = |subscriber: &str, category: &str| {
            format!(
                "(SELECT event FROM hookwell_copies
                  WHERE subscriber = {subscriber} AND state = '{}' AND category {category}
                  ORDER BY category LIMIT 1)",
                state.name()
            )
        };
        let last_category = "> (SELECT category FROM hookwell_copies
            WHERE event = examples.event AND subscriber + 0 = examples.subscriber)";
        // It jumps through an index from one category to the next.
        let query = format!(
            "WITH RECURSIVE examples (subscriber, event) AS (
                 SELECT id, {} FROM hookwell_subscribers s WHERE consumer = $1
                 UNION ALL
                 SELECT subscriber, {} FROM examples WHERE event IS NOT NULL)
             SELECT subscriber, source, tenant, event_type, in_order,
                 (SELECT is_selected FROM hookwell_copies
                  WHERE event = examples.event AND subscriber + 0 = examples.subscriber) AS is_selected
             FROM examples CROSS JOIN hookwell_events WHERE seq = event",
            first("s.id", "IS NOT NULL"),
            first("examples.subscriber", last_category),
        );
        self.db().query(Statement::from(&query).planned(Plan::Kept), params![consumer]).await
    }
}
