//! What one process registers for one subscriber.

use hookwell_receiver::{Labels, Selector, source::covering};
use serde::{Deserialize, Serialize};

use crate::{backoff::Retries, order::Orders};

/// It is stored as JSON, which format 2 began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    /// They are sorted.
    pub(super) selects: Vec<Selects>,
    pub(crate) order: Orders,
    pub(crate) takes_over: bool,
    /// `None` in a definition that was migrated.
    pub(crate) retries: Option<Retries>,
}

/// A type or prefix, and the source and the tenant if it is limited to one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Selects(
    String,
    Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<String>,
);

impl Definition {
    pub(crate) fn new(
        selectors: impl Iterator<Item = Selector>,
        order: Orders,
        takes_over: bool,
        retries: Retries,
    ) -> Self {
        let stored = |one: Selector| {
            Selects(
                one.types().concat(),
                one.source().map(Into::into),
                one.tenant().map(Into::into),
            )
        };
        let mut selects: Vec<_> = selectors.map(stored).collect();
        selects.sort();
        selects.dedup();
        Self { selects, order, takes_over, retries: Some(retries) }
    }

    /// One for each type.
    pub(crate) fn selectors(&self) -> impl Iterator<Item = Selector> {
        self.selects.iter().map(|Selects(pattern, source, tenant)| {
            let mut selector = Selector::from(&**pattern);
            if let Some(source) = source {
                selector = selector.with_source(source);
            }
            if let Some(tenant) = tenant {
                selector = selector.with_tenant(tenant);
            }
            selector
        })
    }

    pub(crate) fn selects_nothing(&self) -> bool {
        self.selects.is_empty()
    }

    /// Whether it has each of the other's selectors.
    pub(super) fn includes(&self, other: &Self) -> bool {
        other.selects.iter().all(|selector| self.selects.binary_search(selector).is_ok())
    }

    /// Whether some type is selected by both, for the source and the tenant of these labels.
    pub(super) fn overlaps(&self, other: &Self, labels: Labels<'_>) -> bool {
        let covers = |wide: &str, narrow: &str| {
            wide == narrow || wide.strip_suffix('*').is_some_and(|start| narrow.starts_with(start))
        };
        self.patterns_for(labels).any(|ours| {
            other.patterns_for(labels).any(|theirs| covers(ours, theirs) || covers(theirs, ours))
        })
    }

    fn patterns_for(&self, labels: Labels<'_>) -> impl Iterator<Item = &str> {
        let applies = move |Selects(_, source, tenant): &&Selects| {
            source.as_deref().is_none_or(|only| covering(labels.source).any(|name| name == only))
                && tenant.as_deref().is_none_or(|only| Some(only) == labels.tenant)
        };
        self.selects.iter().filter(applies).map(|Selects(pattern, ..)| pattern.as_str())
    }
}
