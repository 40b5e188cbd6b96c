//! Stored tenants, and the revisions through which replicas learn of their changes.
//!
//! A change takes its source's next revision under the lock of that source's row, so revisions are
//! committed in order, and whoever has read up to one has missed none before it.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hookwell_receiver::store::StoreError;

use super::{
    Store, audit,
    db::{Param, Result, Session, micros, params, row},
    records::{Jobs, forget_sweeps},
};
use crate::AuditEntry;

/// How long a removed tenant's row stays. A replica that is further behind reads every name again.
const KEEP_REMOVED: Duration = Duration::from_mins(1);

const IS_TENANT: &str = "consumer = $1 AND source = $2 AND name = $3";

/// Which tenant is meant.
#[derive(Clone, Copy)]
pub(crate) struct TenantKey<'a> {
    pub(crate) consumer: &'a str,
    pub(crate) source: &'a str,
    pub(crate) name: &'a str,
}

impl TenantKey<'_> {
    /// The parameters of [`IS_TENANT`], and then `more`.
    fn and(self, more: &[Param]) -> Vec<Param> {
        [params![self.consumer, self.source, self.name], more].concat()
    }

    /// The source that its events and sweeps have, such as `shop/42`.
    fn own_source(self) -> String {
        format!("{}/{}", self.source, self.name)
    }
}

row! {
    pub(crate) struct SourceRow {
        source: String,
        revision: u64,
        forgotten: u64,
    }
}

row! {
    /// All that can be known of a tenant without a master key.
    pub(crate) struct TenantRow {
        name: String,
        created_at: SystemTime,
        changed_at: SystemTime,
        overlap_until: Option<SystemTime>,
        has_api_key: bool,
        is_erasing: bool,
        key_id: Option<String>,
    }
}

const TENANT_ROW: &str = "name, created_at, changed_at, overlap_until, has_api_key,
    state = 'erasing' AS is_erasing, key_id";

row! {
    /// A tenant's latest change.
    pub(crate) struct ChangeRow {
        name: String,
        revision: u64,
        has_api_key: bool,
        is_active: bool,
        is_erasing: bool,
    }
}

row! {
    pub(crate) struct SealedRow {
        source: String,
        name: String,
        key_id: String,
        sealed: Bytes,
    }
}

row! {
    /// A tenant as a change finds it.
    pub(crate) struct Before {
        has_api_key: bool,
        is_erasing: bool,
        sealed: Option<Bytes>,
    }
}

/// What a put stores.
pub(crate) struct NewTenant<'a> {
    pub(crate) key_id: &'a str,
    pub(crate) sealed: Bytes,
    pub(crate) has_api_key: bool,
    pub(crate) overlap_until: Option<SystemTime>,
}

/// A change to one tenant, which has its source to itself. Dropping it changes nothing.
pub(crate) struct TenantChange<'a> {
    session: Session,
    key: TenantKey<'a>,
    now: i64,
    pub(crate) revision: u64,
    pub(crate) before: Option<Before>,
}

impl TenantChange<'_> {
    pub(crate) async fn put(mut self, new: NewTenant<'_>, entry: &AuditEntry) -> Result<TenantRow> {
        let put = format!(
            "INSERT INTO hookwell_tenants AS kept (consumer, source, name, revision, created_at,
                changed_at, overlap_until, has_api_key, state, key_id, sealed)
             VALUES ($1, $2, $3, $4, $5, $5, $6, $7, 'active', $8, $9)
             ON CONFLICT (consumer, source, name) DO UPDATE SET revision = $4, changed_at = $5,
                created_at = CASE WHEN kept.state = 'active' THEN kept.created_at ELSE $5 END,
                overlap_until = $6, has_api_key = $7, state = 'active', key_id = $8, sealed = $9
             RETURNING {TENANT_ROW}"
        );
        let NewTenant { key_id, sealed, has_api_key, overlap_until } = new;
        let values = params![self.revision, self.now, overlap_until, has_api_key, key_id, &sealed];
        let row = only(self.session.fetch(&put, &self.key.and(values)).await?)?;
        self.commit(has_api_key, Some(entry)).await?;
        Ok(row)
    }

    /// Takes the tenant's secrets away, and leaves a row that tells replicas so.
    pub(crate) async fn remove(mut self, erases: bool, entry: Option<&AuditEntry>) -> Result<()> {
        let remove = format!(
            "UPDATE hookwell_tenants SET revision = $4, changed_at = $5, state = $6,
                overlap_until = NULL, has_api_key = false, key_id = NULL, sealed = NULL
             WHERE {IS_TENANT}"
        );
        let state = if erases { "erasing" } else { "removed" };
        self.session.run(&remove, &self.key.and(params![self.revision, self.now, state])).await?;
        self.commit(false, entry).await
    }

    async fn commit(self, has_api_key: bool, entry: Option<&AuditEntry>) -> Result<()> {
        let Self { mut session, key, now, before, .. } = self;
        if !has_api_key && before.is_some_and(|before| before.has_api_key) {
            forget_sweeps(&mut session, key.consumer, Jobs::OfSource(&key.own_source())).await?;
        }
        let expire = "DELETE FROM hookwell_tenants
            WHERE consumer = $1 AND source = $2 AND state = 'removed' AND changed_at < $3
            RETURNING revision AS value";
        let limit = now - micros(KEEP_REMOVED);
        let deleted = session.fetch(expire, params![key.consumer, key.source, limit]).await?;
        note_deleted(&mut session, key, deleted).await?;
        if let Some(entry) = entry {
            audit::add_entry(&mut session, key.consumer, entry, None).await?;
        }
        session.commit().await
    }
}

fn only<T>(mut rows: Vec<T>) -> Result<T> {
    let none = || StoreError::permanent("a write gave no row back");
    rows.pop().ok_or_else(none)
}

/// Makes the replicas that haven't read of these revisions read every name again.
async fn note_deleted(
    session: &mut Session,
    key: TenantKey<'_>,
    revisions: Vec<u64>,
) -> Result<()> {
    let Some(latest) = revisions.into_iter().max() else { return Ok(()) };
    let note = "UPDATE hookwell_tenant_sources SET forgotten = $3
        WHERE consumer = $1 AND source = $2 AND forgotten < $3";
    session.run(note, params![key.consumer, key.source, latest]).await.map(drop)
}

/// Locks the source's row, and gives its new revision.
async fn next_revision(session: &mut Session, key: TenantKey<'_>) -> Result<u64> {
    let raise = "INSERT INTO hookwell_tenant_sources AS kept (consumer, source, revision)
        VALUES ($1, $2, 1) ON CONFLICT (consumer, source) DO UPDATE SET revision = kept.revision + 1
        RETURNING revision AS value";
    only(session.fetch(raise, params![key.consumer, key.source]).await?)
}

impl Store {
    pub(crate) async fn change_tenant<'a>(&self, key: TenantKey<'a>) -> Result<TenantChange<'a>> {
        let mut session = self.db().write().await?;
        let revision = next_revision(&mut session, key).await?;
        let read = format!(
            "SELECT has_api_key, state = 'erasing' AS is_erasing, sealed FROM hookwell_tenants
             WHERE {IS_TENANT}"
        );
        let before = session.fetch(&read, &key.and(&[])).await?.pop();
        let now = session.now().await?;
        Ok(TenantChange { session, key, now, revision, before })
    }

    /// Whether the tenant's latest change is still the one with this revision.
    pub(crate) async fn tenant_is_at(&self, key: TenantKey<'_>, revision: u64) -> Result<bool> {
        let query = format!("SELECT revision AS value FROM hookwell_tenants WHERE {IS_TENANT}");
        Ok(self.db().query::<u64>(&query, &key.and(&[])).await? == [revision])
    }

    /// Deletes the row of a tenant whose erasure began at `revision`.
    pub(crate) async fn end_erasure(&self, key: TenantKey<'_>, revision: u64) -> Result<()> {
        let mut session = self.db().write().await?;
        next_revision(&mut session, key).await?;
        let delete = format!(
            "DELETE FROM hookwell_tenants WHERE {IS_TENANT} AND revision = $4
             RETURNING revision AS value"
        );
        let deleted = session.fetch(&delete, &key.and(params![revision])).await?;
        note_deleted(&mut session, key, deleted).await?;
        session.commit().await
    }

    pub(crate) async fn forget_tenants_sweeps(&self, key: TenantKey<'_>) -> Result<()> {
        let mut session = self.db().write().await?;
        forget_sweeps(&mut session, key.consumer, Jobs::OfSource(&key.own_source())).await?;
        session.commit().await
    }

    pub(crate) async fn tenant_sources(&self, consumer: &str) -> Result<Vec<SourceRow>> {
        let query =
            "SELECT source, revision, forgotten FROM hookwell_tenant_sources WHERE consumer = $1";
        self.db().query(query, params![consumer]).await
    }

    /// The tenants that have changed since a revision, in the order of their changes.
    pub(crate) async fn tenant_changes(
        &self,
        consumer: &str,
        source: &str,
        since: u64,
        limit: usize,
    ) -> Result<Vec<ChangeRow>> {
        let query = "SELECT name, revision, has_api_key, state = 'active' AS is_active,
                state = 'erasing' AS is_erasing
            FROM hookwell_tenants WHERE consumer = $1 AND source = $2 AND revision > $3
            ORDER BY revision LIMIT $4";
        self.db().query(query, params![consumer, source, since, limit]).await
    }

    /// The tenants whose names follow `after`'s, or among those `only` the one with this name.
    pub(crate) async fn tenants(
        &self,
        after: TenantKey<'_>,
        only: Option<&str>,
        limit: usize,
    ) -> Result<Vec<TenantRow>> {
        let query = format!(
            "SELECT {TENANT_ROW} FROM hookwell_tenants
             WHERE consumer = $1 AND source = $2 AND name > $3 AND state <> 'removed' {}
             ORDER BY name LIMIT $4",
            if only.is_some() { "AND name = $5" } else { "" }
        );
        let mut params = after.and(params![limit]);
        params.extend(only.map(Param::from));
        self.db().query(&query, &params).await
    }

    pub(crate) async fn sealed_tenant(&self, key: TenantKey<'_>) -> Result<Option<Bytes>> {
        let query = format!(
            "SELECT sealed AS value FROM hookwell_tenants WHERE {IS_TENANT} AND state = 'active'"
        );
        Ok(self.db().query(&query, &key.and(&[])).await?.pop())
    }

    /// A tenant that is sealed under the next master key after the one with the id `after`.
    pub(crate) async fn next_master_key(
        &self,
        consumer: &str,
        after: &str,
    ) -> Result<Option<SealedRow>> {
        let query = "SELECT source, name, key_id, sealed FROM hookwell_tenants
            WHERE consumer = $1 AND key_id > $2 ORDER BY key_id LIMIT 1";
        Ok(self.db().query(query, params![consumer, after]).await?.pop())
    }

    /// The tenants after a source and a name that are sealed under another master key than this.
    pub(crate) async fn sealed_otherwise(
        &self,
        after: TenantKey<'_>,
        key_id: &str,
        limit: usize,
    ) -> Result<Vec<SealedRow>> {
        let query = "SELECT source, name, key_id, sealed FROM hookwell_tenants
            WHERE consumer = $1 AND (source, name) > ($2, $3) AND key_id <> $4
            ORDER BY source, name LIMIT $5";
        self.db().query(query, &after.and(params![key_id, limit])).await
    }

    /// Replaces each row's sealed bytes, unless it has changed meanwhile, and counts those in an
    /// entry of the audit trail. What they hold is the same, so no revision is raised.
    pub(crate) async fn reseal_tenants(
        &self,
        consumer: &str,
        key_id: &str,
        rows: &[(&SealedRow, Bytes)],
        serial: Option<i64>,
    ) -> Result<usize> {
        let replace = format!(
            "UPDATE hookwell_tenants SET key_id = $4, sealed = $5 WHERE {IS_TENANT} AND sealed = $6
             RETURNING name"
        );
        let mut session = self.db().write().await?;
        let mut count = 0;
        for (SealedRow { source, name, sealed: old, .. }, new) in rows {
            let key = TenantKey { consumer, source, name };
            count += session.run(&replace, &key.and(params![key_id, new, old])).await?;
        }
        audit::add_count(&mut session, serial, count).await?;
        session.commit().await?;
        Ok(count)
    }
}
