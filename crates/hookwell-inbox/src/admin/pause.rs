//! Pausing and resuming, for the whole inbox or for one subscriber.

use std::{collections::BTreeSet, fmt};

use futures_util::TryStreamExt;
use hookwell_receiver::Selector;
use serde::{Deserialize, Serialize};

use super::{Admin, AdminError};
use crate::{
    Filter, RecordFilter, StoredEvent, Subscriber, scan::Scan, store::registry,
    stored::source_matches, work::release_paused,
};

/// Every worker checks each pause against each copy.
const MOST_OF_A_TENANT: usize = 20;

/// The events that a pause holds back. The default is all of them, and a string is a type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Pause {
    /// The subscriber that it binds, or [the inbox's own handlers](crate::Subscriber::OWN).
    /// Without one it binds them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscriber: Option<String>,
    /// The source, if it is limited to one and its tenants, or to those with a prefix and `*`.
    pub source: Option<String>,
    /// The tenant, if it is limited to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// Whether an operator who is [confined](Admin::for_tenant) to that tenant may lift it. That is
    /// so for the pauses that such an operator makes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tenant_may_lift: bool,
    /// The type, or several types if it ends in `*`.
    #[serde(rename = "type")]
    pub event_type: String,
}

impl Pause {
    /// A pause of this type, or of these types if it ends in `*`.
    pub fn new(event_type: &str) -> Self {
        Self {
            subscriber: None,
            source: None,
            tenant: None,
            tenant_may_lift: false,
            event_type: event_type.trim().to_owned(),
        }
    }

    /// Leaves out the events of other sources.
    #[must_use]
    pub fn with_source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Leaves out the events that aren't this tenant's.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Binds only this subscriber.
    #[must_use]
    pub fn with_subscriber(self, name: impl Into<String>) -> Self {
        Self { subscriber: Some(name.into()), ..self }
    }

    /// Whether its source, tenant and types take in all of another pause's, whomever the two bind.
    pub fn covers(&self, other: &Self) -> bool {
        self.takes_in(other.source.as_deref().unwrap_or("*"))
            && (self.tenant.is_none() || self.tenant == other.tenant)
            && (!self.tenant_may_lift || other.tenant_may_lift)
            && Selector::from(&*self.event_type).matches("", Some(&other.event_type))
    }

    /// Whether it holds back this copy, or would if that were pending.
    pub fn holds(&self, stored: &StoredEvent) -> bool {
        let subscriber = stored.subscriber().unwrap_or(Subscriber::OWN);
        let (source, event_type) = (stored.event().source(), stored.event().event_type());
        self.subscriber.as_ref().is_none_or(|name| name == subscriber)
            && self.tenant.as_deref().is_none_or(|name| Some(name) == stored.tenant())
            && registry::Pause::holds_source(
                self.source.as_deref(),
                self.subscriber.is_some(),
                source,
            )
            && Selector::from(&*self.event_type).matches("", event_type)
    }

    /// Whether some copy could fall under both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (Self::new(&self.event_type), Self::new(&other.event_type));
        self.subscriber
            .as_ref()
            .zip(other.subscriber.as_ref())
            .is_none_or(|(ours, theirs)| ours == theirs)
            && (self.source.as_deref().zip(other.source.as_deref()))
                .is_none_or(|(ours, theirs)| self.takes_in(theirs) || other.takes_in(ours))
            && self
                .tenant
                .as_ref()
                .zip(other.tenant.as_ref())
                .is_none_or(|(ours, theirs)| ours == theirs)
            && (ours.covers(&theirs) || theirs.covers(&ours))
    }

    fn takes_in(&self, source: &str) -> bool {
        self.source.as_ref().is_none_or(|pattern| source_matches(pattern, source))
    }

    /// Whether resuming this one lifts the other.
    pub fn lifts(&self, other: &Self) -> bool {
        self.subscriber == other.subscriber && self.covers(other)
    }

    /// The filter for its events.
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::new().with_event_type(&self.event_type);
        if let Some(source) = &self.source {
            filter = filter.with_source(source);
        }
        if let Some(name) = &self.tenant {
            filter = filter.with_tenant(name);
        }
        if let Some(name) = &self.subscriber {
            filter = filter.with_subscriber(name);
        }
        filter
    }

    fn check_type(&self) -> Result<(), AdminError> {
        let pattern = self.event_type.trim();
        let mistake = if pattern.is_empty() {
            "it is empty, while * means every type"
        } else if pattern.strip_suffix('*').unwrap_or(pattern).contains('*') {
            "a * can stand only at its end, as in invoice.*"
        } else if pattern.contains(',') {
            "a pause takes one type, so make a pause for each"
        } else {
            return Ok(());
        };
        Err(AdminError::bad_input(format!("the type {pattern:?} would pause nothing: {mistake}")))
    }
}

impl Default for Pause {
    fn default() -> Self {
        Self::new("*")
    }
}

impl From<&str> for Pause {
    fn from(event_type: &str) -> Self {
        Self::new(event_type)
    }
}

/// Such as `type invoice.* from stripe, for mailer`.
impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source.as_deref().unwrap_or("any source");
        write!(f, "type {} from {source}", self.event_type)?;
        if let Some(name) = &self.tenant {
            write!(f, ", of tenant {name}")?;
        }
        match self.subscriber.as_deref() {
            None => Ok(()),
            Some(Subscriber::OWN) => f.write_str(", for the inbox's own handlers"),
            Some(name) => write!(f, ", for {name}"),
        }
    }
}

impl Admin {
    /// Stops all processes from starting some events. They are still accepted, lose no attempts,
    /// and keep their places, so later events of their lines wait too.
    ///
    /// # Errors
    ///
    /// If the store fails, or the pause fails its [check](Self::check_pause).
    pub async fn pause(&self, pause: impl Into<Pause>) -> Result<(), AdminError> {
        let pause = self.confine_pause(pause.into())?;
        self.check_pause(&pause).await?;
        let subscriber = self.bound_by(&pause).await?;
        let audit = self.begin_audit("pause", &pause.filter().to_string()).await?;
        self.shared.store.pause(self.consumer(), subscriber, &pause, audit).await?;
        self.shared.roster.read().await?;
        Ok(())
    }

    /// Checks that a pause could hold anything back, since one that is mistyped would let the events
    /// run that it was meant to stop.
    ///
    /// # Errors
    ///
    /// If the store fails, the type is a list or has a `*` before its end, or the inbox doesn't know
    /// the subscriber or the source. Any source passes until the inbox has heard of one.
    pub async fn check_pause(&self, pause: &Pause) -> Result<(), AdminError> {
        let pause = &self.confine_pause(pause.clone())?;
        pause.check_type()?;
        if pause.tenant.as_deref() == Some("") {
            return Err(AdminError::bad_input("the tenant is empty, so nothing would be paused"));
        }
        self.bound_by(pause).await?;
        if self.tenant().is_some()
            && self.pauses().await?.iter().filter(|one| one.tenant_may_lift).count()
                >= MOST_OF_A_TENANT
        {
            return Err(AdminError::bad_input(format!(
                "a tenant can have only {MOST_OF_A_TENANT} pauses; lift some first"
            )));
        }
        let Some(source) = &pause.source else { return Ok(()) };
        let known = self.recent_sources().await?;
        if known.is_empty()
            || known.iter().any(|known| pause.takes_in(known))
            || (self.sees_source(source)
                && self.shared.store.has_seen(self.consumer(), source).await?)
        {
            return Ok(());
        }
        let some: Vec<_> = known.iter().take(10).collect();
        Err(AdminError::bad_input(format!(
            "the inbox has never heard of the source {source:?}; among its sources are {some:?}"
        )))
    }

    /// The sources that handlers name, and those that have sent or been swept lately.
    async fn recent_sources(&self) -> Result<BTreeSet<String>, AdminError> {
        let totals = self.totals(&RecordFilter::default()).await?;
        let mut sources: BTreeSet<String> = totals.into_iter().map(|total| total.source).collect();
        sources.extend(self.sweeps().await?.into_iter().map(|sweep| sweep.source));
        let roster = self.shared.roster.read().await?;
        for (_, definition) in roster.current_definitions() {
            let seen = definition.selectors().filter(|one| self.sees_selector(one));
            sources.extend(seen.filter_map(|one| one.source().map(Into::into)));
        }
        // The totals lag, and end after a week.
        let latest = self.list(&Filter::new().with_newest_first().with_limit(100));
        let latest: Vec<StoredEvent> = latest.try_collect().await?;
        sources.extend(latest.iter().map(|stored| stored.event().source().to_owned()));
        Ok(sources)
    }

    /// Lifts the pauses that this one [covers](Pause::covers) and that have the same
    /// [`subscriber`](Pause::subscriber), and returns how many. The audit trail names them.
    ///
    /// # Errors
    ///
    /// If the store fails, or there is no such subscriber.
    pub async fn resume(&self, pause: impl Into<Pause>) -> Result<u64, AdminError> {
        let pause = self.confine_pause(pause.into())?;
        self.bound_by(&pause).await?;
        let pauses = self.pauses().await?;
        let others = pauses.iter().filter(|other| pause.lifts(other) && **other != pause);
        let others: Vec<String> = others.map(Pause::to_string).collect();
        let mut described = pause.filter().to_string();
        if !others.is_empty() {
            described += &format!(" (lifts {})", others.join("; "));
        }
        let audit = self.begin_audit("resume", &described).await?;
        let lifted = self.lift(audit, |stored| pause.lifts(stored)).await?;
        // If this is cut short, the workers finish it.
        release_paused(&self.shared).await?;
        Ok(lifted)
    }

    /// The pauses in force: first those of the whole inbox, and then each subscriber's.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn pauses(&self) -> Result<Vec<Pause>, AdminError> {
        let mut pauses: Vec<Pause> =
            self.stored_pauses().await?.into_iter().map(|(_, pause)| pause).collect();
        pauses.sort_by_cached_key(|pause| {
            (
                pause.subscriber.clone(),
                pause.source.clone(),
                pause.tenant.clone(),
                pause.event_type.clone(),
            )
        });
        Ok(pauses)
    }

    /// Each pause, with its number in the store.
    async fn stored_pauses(&self) -> Result<Vec<(i64, Pause)>, AdminError> {
        let roster = self.shared.roster.read().await?;
        let name = |id| roster.name_of(id).as_deref().unwrap_or(Subscriber::OWN).to_owned();
        let read =
            |registry::Pause { serial, subscriber, source, tenant, tenant_may_lift, pattern }| {
                (
                    serial,
                    Pause {
                        subscriber: subscriber.map(name),
                        source,
                        tenant,
                        tenant_may_lift,
                        event_type: pattern,
                    },
                )
            };
        Ok(roster.pauses().cloned().map(read).filter(|(_, pause)| self.sees_pause(pause)).collect())
    }

    /// Lifts some pauses, and returns how many.
    pub(super) async fn lift(
        &self,
        audit: Option<i64>,
        is_lifted: impl Fn(&Pause) -> bool,
    ) -> Result<u64, AdminError> {
        let shared = &self.shared;
        let mut pauses = self.stored_pauses().await?;
        pauses.retain(|(_, pause)| is_lifted(pause));
        if pauses.is_empty() {
            return Ok(0);
        }
        // The pause must not have used up the time for which these may be postponed.
        for (_, pause) in &pauses {
            let mut failing = Scan::new(shared, &pause.filter().with_failing()).await?;
            while let Some(page) = failing.next().await? {
                shared
                    .store
                    .restart_postponing(page.iter().map(|stored| stored.copy).collect())
                    .await?;
            }
        }
        let lifted = shared
            .store
            .lift(self.consumer(), pauses.iter().map(|(serial, _)| *serial).collect(), audit)
            .await?;
        shared.roster.read().await?;
        shared.wake_all();
        Ok(lifted as u64)
    }

    /// The number of the subscriber that a pause binds, if it binds only one.
    async fn bound_by(&self, pause: &Pause) -> Result<Option<i64>, AdminError> {
        match &pause.subscriber {
            Some(name) => self.find_subscriber(name).await.map(Some),
            None => Ok(None),
        }
    }
}
