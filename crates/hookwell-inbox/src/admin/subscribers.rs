//! Listing and removing subscribers.

use std::collections::HashMap;

use hookwell_receiver::Selector;
use serde::{Deserialize, Serialize, Serializer};

use super::{Action, Admin, AdminError, Change, change::Run};
use crate::{Filter, Subscriber, store::registry::Member};

/// A subscriber, as the store knows it.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StoredSubscriber {
    /// Its name.
    pub name: String,
    /// What its handlers select, one type each.
    #[serde(serialize_with = "write_selectors")]
    #[cfg_attr(feature = "schemars", schemars(with = "Vec<Selected<'static>>"))]
    pub selectors: Vec<Selector>,
    /// Whether it [replaces the inbox's own handlers](crate::Subscriber::takes_over).
    pub takes_over: bool,
    /// Whether it still gets copies. A removed subscriber's old copies stay until they expire.
    #[serde(rename = "active")]
    pub is_active: bool,
}

fn write_selectors<S: Serializer>(
    selectors: &[Selector],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let selected = selectors.iter().map(|one| Selected {
        source: one.source(),
        tenant: one.tenant(),
        types: one.types(),
    });
    serializer.collect_seq(selected)
}

#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Selected<'a> {
    source: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
    types: &'a [String],
}

/// What becomes of a removed subscriber's unfinished copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unfinished {
    /// They are [discarded](Action::Discard), but for those that are running. The subscriber's
    /// pauses are lifted.
    Discard,
    /// They stay, for any process that still runs the subscriber, or for its return.
    Keep,
}

impl Admin {
    /// The subscribers that any process has registered, by name.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn subscribers(&self) -> Result<Vec<StoredSubscriber>, AdminError> {
        let roster = self.shared.roster.read().await?;
        let mut definitions: HashMap<_, Vec<_>> = HashMap::new();
        for (subscriber, definition) in roster.current_definitions() {
            definitions.entry(subscriber).or_default().push(definition);
        }
        let describe = |Member { id, name, is_active, .. }: &Member| {
            let definitions = definitions.get(id).map_or(&[][..], Vec::as_slice);
            let mut selectors: Vec<Selector> =
                definitions.iter().flat_map(|one| one.selectors()).collect();
            selectors.retain(|selector| self.sees_selector(selector));
            selectors.sort_by_cached_key(Selector::to_string);
            selectors.dedup();
            let takes_over = definitions.iter().any(|definition| definition.takes_over);
            StoredSubscriber { name: name.clone(), selectors, takes_over, is_active: *is_active }
        };
        let all = roster.members().filter(|member| member.name != Subscriber::OWN).map(describe);
        Ok(all.filter(|one| self.tenant().is_none() || !one.selectors.is_empty()).collect())
    }

    /// Stops making copies for a subscriber, and returns how many unfinished ones it had.
    ///
    /// Take it out of the program first, or the next start registers it again. With
    /// [`Subscriber::OWN`](crate::Subscriber::OWN) it forgets what the inbox's own handlers
    /// select, until a process that has some starts.
    ///
    /// # Errors
    ///
    /// If the store fails, or there is no such subscriber.
    pub async fn unsubscribe(&self, name: &str, unfinished: Unfinished) -> Result<u64, AdminError> {
        self.require_whole_inbox("removing a subscriber")?;
        let subscriber = self.find_subscriber(name).await?;
        let left = Change::new(&Filter::new().with_subscriber(name));
        let audit = self.begin_audit("unsubscribe", &left.filter.to_string()).await?;
        self.shared.store.unsubscribe(self.consumer(), subscriber).await?;
        self.shared.roster.read().await?;
        let discard = Run::new(self, Action::Discard, &left);
        if unfinished == Unfinished::Discard {
            let discarded = discard.apply(audit).await?;
            // Otherwise a later subscriber of this name would start out paused.
            self.lift(None, |pause| pause.subscriber.as_deref() == Some(name)).await?;
            return Ok(discarded);
        }
        Ok(discard.preview().await?.count())
    }

    /// The number of a subscriber, or of the inbox's own handlers.
    pub(super) async fn find_subscriber(&self, name: &str) -> Result<i64, AdminError> {
        if self.shared.queues.contains_key(name) {
            // This process's own subscribers may not have reached the store yet.
            self.shared.roster.registered().await?;
        }
        let names: Vec<_> = self.subscribers().await?.into_iter().map(|one| one.name).collect();
        let is_seen = name == Subscriber::OWN || names.iter().any(|seen| seen == name);
        self.shared
            .roster
            .known()
            .member(name)
            .filter(|_| is_seen)
            .map(|member| member.id)
            .ok_or_else(|| {
                AdminError::bad_input(format!(
                    "there is no subscriber {name:?}; the inbox has {names:?}"
                ))
            })
    }
}
