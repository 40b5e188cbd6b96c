//! Storing exported events.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hookwell_receiver::store::StoreError;
use serde::{Deserialize, Serialize};

use crate::{
    Admin, AdminError, Changed, RecordFilter, State,
    exported::{ExportedCopy, ExportedEvent, ExportedSettings, Hex},
    roster::Roster,
    shared::random_id,
    store::{accept::NewCopy, db::BATCH, import::Imported, registry::Registration},
};

/// A commit stops at the event that takes it past this, so that senders don't wait long.
const MOST_BYTES: usize = 4 << 20;

/// A batch of events to import.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Import {
    /// The events. They go to this inbox, whichever consumer they name.
    pub events: Vec<ExportedEvent>,
    /// Those that came with these events. They replace nothing that is there.
    pub settings: Option<ExportedSettings>,
    /// Counts the events that are new, and stores nothing.
    pub dry_run: bool,
    /// Why, for the audit trail.
    pub reason: Option<String>,
    /// Any unique text. The batches that have the same one share an entry of the audit trail.
    pub run: Option<String>,
}

impl Admin {
    /// Stores the events whose ids are new, and counts them. Each keeps its arrival, its copies'
    /// states and their history, so only the unfinished copies run. Repeating it adds nothing.
    ///
    /// Nothing is verified here, so import only what comes from a source that you trust.
    ///
    /// # Errors
    ///
    /// If an event is malformed, and then none is stored. If the store fails, some may have been.
    pub async fn import(&self, import: &Import) -> Result<Changed, AdminError> {
        self.require_whole_inbox("an import")?;
        let Import { events, settings, dry_run, reason, run } = import;
        let (shared, consumer) = (&self.shared, self.consumer());
        events.iter().try_for_each(ExportedEvent::check)?;
        if *dry_run {
            return Ok(Changed::of(shared.store.count_new(consumer, events).await?, true));
        }
        shared.roster.registered().await?;
        let audit = self.audit_run(("import", ""), reason.as_deref(), run.as_deref()).await?;
        if let Some(settings) = settings {
            self.import_settings(settings).await?;
            // Repeating an import must not bring back a pause that has been lifted since.
            if !self.has_resumed_since_an_import().await? {
                self.import_pauses(settings).await?;
            }
        }
        let copies = || events.iter().flat_map(ExportedEvent::copies);
        let roster = self.roster_with(copies().map(ExportedCopy::subscriber).collect()).await?;

        let (mut count, mut batch, mut bytes) = (0, Vec::new(), 0);
        for (index, event) in events.iter().enumerate() {
            batch.push(self.place(&roster, event)?);
            bytes += event.size();
            if batch.len() == BATCH || bytes > MOST_BYTES || index + 1 == events.len() {
                count +=
                    shared.store.import(consumer, roster.retentions.ids, &batch, audit).await?;
                batch.clear();
                bytes = 0;
            }
        }
        if count > 0 && copies().any(|copy| copy.state == State::Unhandled) {
            // Workers look for handlers of unhandled copies only at a new revision.
            shared.store.add_members(consumer, &[]).await?;
        }
        shared.wake_all();
        Ok(Changed::of(count, false))
    }

    /// The subscribers become those of a process that has just stopped. So each gets its copies of
    /// new events, whichever of the application's processes starts first.
    async fn import_settings(&self, settings: &ExportedSettings) -> Result<(), AdminError> {
        let roster = self.shared.roster.read().await?;
        let mut definitions = Vec::new();
        for subscriber in &settings.subscribers {
            let is_settled = roster.member(&subscriber.name).is_some_and(|member| {
                !member.is_active || roster.current_definitions().any(|(id, _)| id == member.id)
            });
            if !is_settled {
                let json = serde_json::to_string(&subscriber.definition);
                definitions.push((subscriber.name.clone(), json.map_err(StoreError::permanent)?));
            }
        }
        if !definitions.is_empty() {
            let registration = Registration {
                process: random_id(),
                retentions: settings.retentions,
                expectations: &BTreeMap::new(),
                definitions: &definitions,
                live_for: None,
                reactivates: false,
            };
            self.shared.store.register(self.consumer(), &registration).await?;
        }
        Ok(self.shared.store.import_progress(self.consumer(), settings).await?)
    }

    async fn has_resumed_since_an_import(&self) -> Result<bool, AdminError> {
        let trail = self.audit(&RecordFilter::default()).await?;
        let mut since = trail.iter().skip_while(|entry| entry.action != "import");
        Ok(since.any(|entry| entry.action == "resume"))
    }

    async fn import_pauses(&self, settings: &ExportedSettings) -> Result<(), AdminError> {
        let bound = settings.pauses.iter().filter_map(|pause| pause.subscriber.as_deref());
        let roster = self.roster_with(bound.collect()).await?;
        for pause in &settings.pauses {
            let subscriber = pause.subscriber.as_deref().map(|name| id_of(&roster, name));
            let store = &self.shared.store;
            store.pause(self.consumer(), subscriber.transpose()?, pause, None).await?;
        }
        Ok(())
    }

    /// The roster, once it has these subscribers.
    async fn roster_with(&self, names: BTreeSet<&str>) -> Result<Arc<Roster>, StoreError> {
        let roster = self.shared.roster.read().await?;
        let unknown: Vec<_> =
            names.into_iter().filter(|name| roster.member(name).is_none()).collect();
        if unknown.is_empty() {
            return Ok(roster);
        }
        self.shared.store.add_members(self.consumer(), &unknown).await?;
        self.shared.roster.read().await
    }

    /// Finds each copy's subscriber and line in this store.
    fn place<'a>(
        &self,
        roster: &Roster,
        exported: &'a ExportedEvent,
    ) -> Result<Imported<'a>, AdminError> {
        static NEW: ExportedCopy = ExportedCopy::NEW;

        let event = exported.event();
        let mut copies = Vec::new();
        if let (None, Some(event)) = (&exported.copies, &event) {
            copies.extend(roster.copies(event).into_iter().map(|place| (place, &NEW)));
        }
        // A line's number depends on the consumer's name, and a redacted copy has lost its own.
        let is_renamed = exported.consumer() != Some(self.consumer());
        for copy in exported.copies() {
            let subscriber = id_of(roster, copy.subscriber())?;
            let mut line = copy.line.map(Hex::number);
            let needs_line = is_renamed || (line.is_none() && copy.state != State::Done);
            if needs_line && let Some(event) = &event {
                line = roster.copy_for(subscriber, event).line.or(line);
            }
            let delay = std::time::Duration::ZERO;
            copies.push((NewCopy { subscriber, line, delay, is_selected: !copy.unselected }, copy));
        }
        let content = event.filter(|_| !copies.is_empty());
        let content = content.map(|event| (event.header_lines().clone(), event.body().clone()));
        Ok(Imported { event: exported, content, copies })
    }
}

fn id_of(roster: &Roster, name: &str) -> Result<i64, StoreError> {
    let id = roster.member(name).map(|member| member.id);
    id.ok_or_else(|| StoreError::transient("the consumer has been deleted"))
}
