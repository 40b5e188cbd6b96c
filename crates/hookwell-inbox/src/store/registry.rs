//! What a consumer's processes have registered, and its pauses: all that its revision stands for.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use hookwell_receiver::{
    Selector,
    store::{RETENTION, StoreError},
};
use serde::{Deserialize, Serialize};

use super::{
    Store,
    audit::add_count,
    db::{BATCH, Param, Plan, Result, Session, Statement, Table, micros, params, row},
    keys::{AMONG, numbers},
};
use crate::{Subscriber, stored::source_matches};

/// One state of a consumer's registry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Revision {
    pub(crate) consumer: i64,
    pub(crate) number: i64,
}

/// How long a consumer keeps things. It is stored as JSON.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retentions {
    pub(crate) ids: Duration,
    pub(crate) bodies: Duration,
    /// `None` for ever.
    pub(crate) unhandled: Option<Duration>,
}

impl Default for Retentions {
    fn default() -> Self {
        Self { ids: RETENTION, bodies: Duration::from_hours(7 * 24), unhandled: None }
    }
}

impl Retentions {
    /// Those in force: the longest among the live processes, or else the newest process's.
    pub(crate) fn among(processes: &[Process]) -> Option<Self> {
        let read = |process: &Process| serde_json::from_str(process.retentions.as_deref()?).ok();
        let live = processes.iter().filter(|process| process.is_live).filter_map(read);
        let longest = live.reduce(|ours: Self, theirs: Self| Self {
            ids: ours.ids.max(theirs.ids),
            bodies: ours.bodies.max(theirs.bodies),
            unhandled: ours.unhandled.zip(theirs.unhandled).map(|(ours, theirs)| ours.max(theirs)),
        });
        longest.or_else(|| processes.iter().max_by_key(|process| process.started_at).and_then(read))
    }
}

row! {
    #[derive(Debug, Clone)]
    pub(crate) struct Member {
        id: i64,
        name: String,
        is_active: bool,
        lined_by: Option<String>,
    }
}

row! {
    pub(crate) struct Process {
        id: i64,
        started_at: i64,
        is_live: bool,
        retentions: Option<String>,
    }
}

row! {
    pub(crate) struct Registered {
        process: i64,
        subscriber: i64,
        definition: String,
    }
}

row! {
    #[derive(Debug, Clone)]
    pub(crate) struct Pause {
        serial: i64,
        subscriber: Option<i64>,
        source: Option<String>,
        tenant: Option<String>,
        tenant_may_lift: bool,
        pattern: String,
    }
}

impl Pause {
    /// Whether a pause of `pattern` covers a source. Pausing everything leaves the alerts alone, but
    /// pausing their subscriber doesn't.
    pub(crate) fn holds_source(
        pattern: Option<&str>,
        names_subscriber: bool,
        source: &str,
    ) -> bool {
        match pattern {
            None | Some("*") => names_subscriber || source != Selector::ALERTS,
            Some(pattern) => source_matches(pattern, source),
        }
    }
}

/// A consumer's rows, as of one revision.
#[derive(Default)]
pub(crate) struct Registry {
    /// `None` if the store doesn't know the consumer.
    pub(crate) revision: Option<Revision>,
    pub(crate) members: Vec<Member>,
    pub(crate) processes: Vec<Process>,
    pub(crate) registrations: Vec<Registered>,
    pub(crate) pauses: Vec<Pause>,
}

/// What one process tells the store.
pub(crate) struct Registration<'a> {
    pub(crate) process: i64,
    pub(crate) retentions: Retentions,
    pub(crate) expectations: &'a BTreeMap<String, Duration>,
    /// Each subscriber's name and definition.
    pub(crate) definitions: &'a [(String, String)],
    /// For how long it counts as live without another heartbeat. `None` if it has no workers.
    pub(crate) live_for: Option<Duration>,
    /// Whether it brings back subscribers that have been removed.
    pub(crate) reactivates: bool,
}

/// A process's sign of life.
pub(crate) struct Heartbeat {
    pub(crate) process: i64,
    /// `None` when its workers have stopped.
    pub(crate) live_for: Option<Duration>,
    /// If given, the registrations that have gone unrenewed for this long lapse.
    pub(crate) lapse: Option<Duration>,
}

row! {
    struct ConsumerRow {
        id: i64,
        revision: i64,
    }
}

const CONSUMER: &str = "SELECT id, revision FROM hookwell_consumers WHERE name = $1";
pub(super) const PROCESSES: &str =
    "SELECT id, started_at, is_live, retentions FROM hookwell_processes
    WHERE consumer = (SELECT id FROM hookwell_consumers WHERE name = $1)";
const MEMBERS: &str = "SELECT id, name, is_active, lined_by FROM hookwell_subscribers WHERE consumer = $1 ORDER BY name";
const PAUSES: &str =
    "SELECT serial, subscriber, source, tenant, tenant_may_lift, pattern FROM hookwell_pauses WHERE consumer = $1
    ORDER BY serial";

/// These tables are small, and are read whole.
fn small(sql: &str) -> Statement<'_> {
    Statement::from(sql).planned(Plan::MayScan)
}

/// Whether the consumer is at this revision. If so, it stays there until the transaction ends.
pub(super) async fn lock_revision(session: &mut Session, revision: Revision) -> Result<bool> {
    let query = "SELECT revision AS value FROM hookwell_consumers WHERE id = $1";
    let query = Statement::locking(query, "FOR SHARE").planned(Plan::Kept);
    Ok(session.fetch::<i64>(query, params![revision.consumer]).await? == [revision.number])
}

/// A transaction that has one consumer's registry to itself.
struct Edit {
    session: Session,
    consumer: i64,
    now: i64,
}

impl Edit {
    /// Creates the consumer if the store doesn't know it.
    async fn begin(store: &Store, name: &str) -> Result<Self> {
        let mut session = store.db().write().await?;
        let lock = Statement::locking(CONSUMER, "FOR UPDATE").planned(Plan::MayScan);
        let consumer = loop {
            if let Some(ConsumerRow { id, .. }) = session.fetch(lock, params![name]).await?.pop() {
                break id;
            }
            let create = "INSERT INTO hookwell_consumers (name) VALUES ($1) ON CONFLICT DO NOTHING
                RETURNING id AS value";
            if let Some(id) = session.fetch::<i64>(small(create), params![name]).await?.pop() {
                let own = "INSERT INTO hookwell_subscribers (consumer, name) VALUES ($1, $2)";
                session.run(small(own), params![id, Subscriber::OWN]).await?;
                break id;
            }
        };
        let now = session.now().await?;
        Ok(Self { session, consumer, now })
    }

    async fn run(&mut self, sql: &str, params: &[Param]) -> Result<usize> {
        self.session.run(small(sql), params).await
    }

    async fn commit(mut self, has_changed: bool) -> Result<()> {
        if has_changed {
            let forget = "DELETE FROM hookwell_processes WHERE consumer = $1 AND NOT is_live
                AND id NOT IN (SELECT process FROM hookwell_registrations)";
            self.run(forget, params![self.consumer]).await?;
            let raise = "UPDATE hookwell_consumers SET revision = revision + 1 WHERE id = $1";
            self.run(raise, params![self.consumer]).await?;
        }
        self.session.commit().await
    }
}

impl Store {
    /// `None` if the consumer is still at the revision that the caller knows.
    pub(crate) async fn registry(
        &self,
        consumer: &str,
        known: Option<Revision>,
    ) -> Result<Option<Registry>> {
        let registrations = "SELECT process, subscriber, definition FROM hookwell_registrations
            WHERE process IN (SELECT id FROM hookwell_processes WHERE consumer = $1)";
        let mut session = self.db().read().await?;
        let mut registry = Registry { revision: known, ..Registry::default() };
        // The rows belong together if the revision is the same before and after reading them.
        while let Some(ConsumerRow { id, revision }) =
            session.fetch(small(CONSUMER), params![consumer]).await?.pop()
        {
            let revision = Some(Revision { consumer: id, number: revision });
            if revision == registry.revision {
                break;
            }
            registry = Registry {
                revision,
                members: session.fetch(small(MEMBERS), params![id]).await?,
                processes: session.fetch(small(PROCESSES), params![consumer]).await?,
                registrations: session.fetch(small(registrations), params![id]).await?,
                pauses: session.fetch(small(PAUSES), params![id]).await?,
            };
        }
        session.commit().await?;
        Ok(Some(registry).filter(|registry| registry.revision != known))
    }

    /// Makes the consumer known, so that it can have copies.
    pub(crate) async fn create_consumer(&self, consumer: &str) -> Result<()> {
        Edit::begin(self, consumer).await?.commit(false).await
    }

    /// Adds subscribers that get no copies until a process registers them. It raises the revision.
    pub(crate) async fn add_members(&self, consumer: &str, names: &[&str]) -> Result<()> {
        let add =
            "INSERT INTO hookwell_subscribers (consumer, name, is_active) VALUES ($1, $2, false)
            ON CONFLICT DO NOTHING";
        let mut edit = Edit::begin(self, consumer).await?;
        for name in names {
            edit.run(add, params![edit.consumer, *name]).await?;
        }
        edit.commit(true).await
    }

    pub(crate) async fn register(
        &self,
        consumer: &str,
        registration: &Registration<'_>,
    ) -> Result<()> {
        let Registration { process, retentions, expectations, definitions, live_for, reactivates } =
            *registration;
        let retentions = serde_json::to_string(&retentions).map_err(StoreError::permanent)?;
        let expectations = serde_json::to_string(expectations).map_err(StoreError::permanent)?;
        let mut edit = Edit::begin(self, consumer).await?;
        let (consumer, now) = (edit.consumer, edit.now);
        let save_process = "INSERT INTO hookwell_processes
                (id, consumer, started_at, renewed_at, live_until, is_live, retentions, expectations)
            VALUES ($1, $2, $3, $3, $4, $5, $6, $7)
            ON CONFLICT (id) DO UPDATE SET started_at = $3, renewed_at = $3, live_until = $4, is_live = $5";
        let live_until = now + micros(live_for.unwrap_or_default());
        let params = params![
            process,
            consumer,
            now,
            live_until,
            live_for.is_some(),
            &*retentions,
            &*expectations
        ];
        edit.run(save_process, params).await?;

        for definitions in definitions.chunks(BATCH) {
            let rows =
                Table::of(definitions, |(name, json)| [(&**name).into(), (&**json).into()]).json();
            let add_subscribers = "INSERT INTO hookwell_subscribers (consumer, name)
                SELECT $2, value ->> 0 FROM json_each($1) WHERE true
                ON CONFLICT (consumer, name) DO UPDATE SET is_active = true
                WHERE $3 AND NOT hookwell_subscribers.is_active";
            edit.run(add_subscribers, params![rows.clone(), consumer, reactivates]).await?;
            let add_registrations =
                "INSERT INTO hookwell_registrations (process, subscriber, definition)
                SELECT $3, s.id, value ->> 1 FROM json_each($1) CROSS JOIN hookwell_subscribers s
                WHERE s.consumer = $2 AND s.name = value ->> 0 AND s.is_active
                ON CONFLICT DO NOTHING";
            edit.run(add_registrations, params![rows, consumer, process]).await?;
        }
        // A stopped process's registration adds nothing to a newer one that is just like it.
        let forget_twins = "DELETE FROM hookwell_registrations AS old
            WHERE process IN (SELECT id FROM hookwell_processes WHERE consumer = $1 AND NOT is_live AND id <> $2)
                AND definition = (SELECT definition FROM hookwell_registrations
                                  WHERE process = $2 AND subscriber = old.subscriber)";
        edit.run(forget_twins, params![consumer, process]).await?;
        edit.commit(true).await
    }

    /// Returns false if the process was taken for dead meanwhile, and must register again.
    pub(crate) async fn heartbeat(&self, consumer: &str, heartbeat: &Heartbeat) -> Result<bool> {
        let Heartbeat { process, live_for, lapse } = *heartbeat;
        let mut edit = Edit::begin(self, consumer).await?;
        let (consumer, now) = (edit.consumer, edit.now);
        // Others are judged as of this process's last heartbeat. So after an outage of the database,
        // each has time to show that it is alive.
        let bury_silent = "UPDATE hookwell_processes SET is_live = false
            WHERE consumer = $1 AND is_live
                AND live_until < (SELECT renewed_at FROM hookwell_processes WHERE id = $2)
            RETURNING id";
        let mut changes = edit.run(bury_silent, params![consumer, process]).await?;

        let renew = "UPDATE hookwell_processes SET renewed_at = $2, live_until = $3, is_live = $4
            WHERE id = $1 AND is_live RETURNING id";
        let live_until = now + micros(live_for.unwrap_or_default());
        let was_live =
            edit.run(renew, params![process, now, live_until, live_for.is_some()]).await? > 0;

        if let Some(lapse) = lapse {
            // A subscriber that this process doesn't run may only be down, and must lose nothing.
            let let_lapse = "DELETE FROM hookwell_registrations
                WHERE process IN (SELECT id FROM hookwell_processes
                                  WHERE consumer = $1 AND NOT is_live AND renewed_at < $3)
                    AND subscriber IN (SELECT subscriber FROM hookwell_registrations WHERE process = $2
                                       UNION SELECT id FROM hookwell_subscribers WHERE consumer = $1 AND name = $4)
                RETURNING process";
            let params = params![consumer, process, now - micros(lapse), Subscriber::OWN];
            changes += edit.run(let_lapse, params).await?;
        }
        edit.commit(changes > 0 || live_for.is_none()).await?;
        Ok(was_live)
    }

    /// Forgets what a subscriber selects. Any but the inbox's own handlers also stops getting copies
    /// from the processes that still run it.
    pub(crate) async fn unsubscribe(&self, consumer: &str, subscriber: i64) -> Result<()> {
        let mut edit = Edit::begin(self, consumer).await?;
        edit.run("DELETE FROM hookwell_registrations WHERE subscriber = $1", params![subscriber])
            .await?;
        let deactivate =
            "UPDATE hookwell_subscribers SET is_active = false WHERE id = $1 AND name <> $2";
        edit.run(deactivate, params![subscriber, Subscriber::OWN]).await?;
        edit.commit(true).await
    }

    /// Records the order keys that these subscribers' copies have been moved to, unless the
    /// consumer has changed meanwhile.
    pub(crate) async fn set_lined_by(
        &self,
        consumer: &str,
        revision: Revision,
        subscribers: &[(i64, &str)],
    ) -> Result<()> {
        let mut edit = Edit::begin(self, consumer).await?;
        if !lock_revision(&mut edit.session, revision).await? {
            return Ok(());
        }
        for &(subscriber, keys) in subscribers {
            let set = "UPDATE hookwell_subscribers SET lined_by = $2 WHERE id = $1";
            edit.run(set, params![subscriber, keys]).await?;
        }
        edit.commit(true).await
    }

    pub(crate) async fn pause(
        &self,
        consumer: &str,
        subscriber: Option<i64>,
        pause: &crate::Pause,
        audit: Option<i64>,
    ) -> Result<()> {
        let crate::Pause { source, tenant, tenant_may_lift, event_type, .. } = pause;
        let pattern = event_type.trim();
        let mut edit = Edit::begin(self, consumer).await?;
        let stored: Vec<Pause> = edit.session.fetch(small(PAUSES), params![edit.consumer]).await?;
        let is_same = |other: &Pause| {
            (other.subscriber, &other.source, &other.tenant, &*other.pattern)
                == (subscriber, source, tenant, pattern)
        };
        if let Some(same) = stored.iter().find(|other| is_same(other)) {
            let keep = "UPDATE hookwell_pauses SET tenant_may_lift = tenant_may_lift AND $2 WHERE serial = $1";
            edit.run(keep, params![same.serial, *tenant_may_lift]).await?;
        } else {
            let add = "INSERT INTO hookwell_pauses (consumer, subscriber, source, tenant, tenant_may_lift, pattern)
                VALUES ($1, $2, $3, $4, $5, $6)";
            let (source, tenant) = (source.as_deref(), tenant.as_deref());
            edit.run(
                add,
                params![edit.consumer, subscriber, source, tenant, *tenant_may_lift, pattern],
            )
            .await?;
        }
        add_count(&mut edit.session, audit, 1).await?;
        edit.commit(true).await
    }

    /// Deletes pauses, and returns how many of them were still there. Their copies stay `paused`.
    pub(crate) async fn lift(
        &self,
        consumer: &str,
        serials: Vec<i64>,
        audit: Option<i64>,
    ) -> Result<usize> {
        let mut edit = Edit::begin(self, consumer).await?;
        let delete = format!("DELETE FROM hookwell_pauses WHERE serial {AMONG} RETURNING serial");
        let lifted = edit.run(&delete, params![numbers(serials)]).await?;
        add_count(&mut edit.session, audit, lifted).await?;
        edit.commit(lifted > 0).await?;
        Ok(lifted)
    }
}

impl Registry {
    /// The processes by their ids.
    pub(crate) fn processes_by_id(&self) -> HashMap<i64, &Process> {
        self.processes.iter().map(|process| (process.id, process)).collect()
    }
}
