//! Putting, listing, removing and erasing stored tenants, and sealing them again.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

use super::{
    OpenSource, TenantSecrets, directory::TRUSTED_FOR, secrets::Contents, source::check_name,
};
use crate::{
    Admin, AdminError, AuditEntry, Inbox,
    store::tenants::{NewTenant, TenantKey, TenantRow},
    stored::times,
};

/// By then every replica has refused a removed tenant for a while, and has written what it had.
const SETTLED_AFTER: Duration = TRUSTED_FOR.saturating_add(Duration::from_secs(2));
const LARGEST_PAGE: usize = 1000;
/// How many tenants one commit seals again.
const RESEALED_AT_ONCE: usize = 200;

/// What can be known of a stored tenant. It has none of its secrets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StoredTenant {
    /// Its name.
    pub name: String,
    /// When it was first put.
    #[serde(serialize_with = "times::write", deserialize_with = "times::read")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub created_at: SystemTime,
    /// When it was last put.
    #[serde(serialize_with = "times::write", deserialize_with = "times::read")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub changed_at: SystemTime,
    /// When its earlier secrets stop counting, while they still do.
    #[serde(with = "times::optional")]
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>"))]
    pub overlap_until: Option<SystemTime>,
    /// Whether it has an API key, with which it is polled.
    pub has_api_key: bool,
    /// The id of the master key that it is sealed under.
    pub sealed_under: Option<String>,
    /// Whether its erasure has begun and not ended. If that was cut short, erase it again.
    pub is_erasing: bool,
}

impl From<TenantRow> for StoredTenant {
    fn from(row: TenantRow) -> Self {
        Self {
            name: row.name,
            created_at: row.created_at,
            changed_at: row.changed_at,
            overlap_until: row.overlap_until.filter(|end| *end > SystemTime::now()),
            has_api_key: row.has_api_key,
            sealed_under: row.key_id,
            is_erasing: row.is_erasing,
        }
    }
}

/// Some of a source's tenants, in the order of their names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TenantPage {
    /// The tenants.
    pub items: Vec<StoredTenant>,
    /// The `after` of the next page. Null on the last.
    pub next: Option<String>,
}

/// What removing a tenant did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RemovedTenant {
    /// Whether it had been stored.
    pub removed: bool,
    /// How many of its events were erased.
    pub erased: u64,
}

/// What sealing the tenants again did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Resealed {
    /// How many were moved to the master key that seals.
    pub count: u64,
    /// How many can't be opened, and are left as they were. Put each again, or remove it.
    pub unreadable: u64,
}

/// Stored tenants. A handle [for one tenant](Self::for_tenant) reaches only that one.
impl Admin {
    /// Adds a tenant to a source that is [open](crate::StoredTenants::open) in this process, or
    /// replaces its secrets. A handle for one tenant can only replace them.
    ///
    /// # Errors
    ///
    /// If the name, a secret or a setting can't be used, the tenant is being erased, or the store
    /// fails.
    pub async fn put_tenant(
        &self,
        source: &str,
        name: &str,
        secrets: &TenantSecrets,
    ) -> Result<StoredTenant, AdminError> {
        self.require_tenant(name)?;
        check_name(name)?;
        let open = self.open_source(source)?;
        let OpenSource { described, master, store, directory, .. } = &*open;
        if self.tenant().is_some() && secrets.sets_key_address(&described.scheme) {
            return Err(AdminError::forbidden("a tenant can't choose where keys are fetched from"));
        }
        // Another process may have sealed the first tenants since this one started.
        master.check(&Inbox { shared: self.shared.clone() }).await?;
        let key = open.key(name);

        let change = store.change_tenant(key).await?;
        let before = change.before.as_ref();
        if before.is_some_and(|before| before.is_erasing) {
            return Err(AdminError::bad_input(
                "this tenant is being erased; if that was cut short, erase it again first",
            ));
        }
        let old = before.and_then(|before| before.sealed.as_ref());
        if old.is_none() {
            self.require_whole_inbox("adding a tenant")?;
        }
        let action = if old.is_some() { "replace_tenant" } else { "add_tenant" };
        let old = match old.map(|sealed| Contents::open(master, key, sealed)) {
            Some(Ok(old)) => old,
            Some(Err(error)) if secrets.builds_on_the_old() => {
                return Err(AdminError::bad_input(format!(
                    "{error}; put it whole, with no overlap"
                )));
            }
            _ => Contents::default(),
        };
        let contents = secrets.over(old, SystemTime::now())?;
        let new = NewTenant {
            key_id: master.id(),
            sealed: contents.seal(master, key)?,
            has_api_key: contents.api_key.is_some(),
            overlap_until: contents.overlap_until(),
        };
        described.check(name, &contents)?;
        let mut entry = self.entry_for(action, key);
        entry.reason = secrets.reason.clone().filter(|why| !why.trim().is_empty()).or(entry.reason);
        let row = change.put(new, &entry).await?;
        directory.note_change();
        Ok(row.into())
    }

    /// A source's tenants whose names follow `after`: `limit` of them, and 1,000 at most.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn tenants(
        &self,
        source: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<TenantPage, AdminError> {
        let limit = limit.clamp(1, LARGEST_PAGE);
        let after = self.key(source, after.unwrap_or_default());
        // One more tells whether there is a next page.
        let mut rows = self.shared.store.tenants(after, self.tenant(), limit + 1).await?;
        let next = (rows.len() > limit).then(|| rows[limit - 1].name.clone());
        rows.truncate(limit);
        Ok(TenantPage { items: rows.into_iter().map(Into::into).collect(), next })
    }

    /// Removes a tenant's secrets, so that it is refused and no longer polled. Its events stay, and
    /// are still handled.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn remove_tenant(
        &self,
        source: &str,
        name: &str,
    ) -> Result<RemovedTenant, AdminError> {
        self.require_tenant(name)?;
        let key = self.key(source, name);
        let change = self.shared.store.change_tenant(key).await?;
        let removed = change.before.as_ref().is_some_and(|before| before.sealed.is_some());
        if removed {
            change.remove(false, Some(&self.entry_for("remove_tenant", key))).await?;
            self.note_change(source);
        }
        Ok(RemovedTenant { removed, erased: 0 })
    }

    /// Removes a tenant if it is stored, and [erases](Self::erase_tenant) all that it has left.
    ///
    /// For a stored tenant that takes 5 s, since it waits until no replica can still be storing its
    /// events. If the call is cut short, the tenant stays removed, and is listed as being erased
    /// until a later call has ended that.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn remove_and_erase_tenant(
        &self,
        source: &str,
        name: &str,
    ) -> Result<RemovedTenant, AdminError> {
        self.require_tenant(name)?;
        let (store, key) = (&self.shared.store, self.key(source, name));
        let change = store.change_tenant(key).await?;
        let Some(removed) = change.before.as_ref().map(|before| before.sealed.is_some()) else {
            drop(change);
            return Ok(RemovedTenant {
                removed: false,
                erased: self.erase_tenant(source, name).await?,
            });
        };
        let revision = change.revision;
        change.remove(true, removed.then(|| self.entry_for("remove_tenant", key)).as_ref()).await?;
        self.note_change(source);

        // The first pass stops the work on its events, which would otherwise leave new traces.
        let settled_at = Instant::now() + SETTLED_AFTER;
        let audit = self.begin_erasure(source, name).await?;
        let mut erased = self.erase_traces(source, name, audit).await?;
        sleep_until(settled_at).await;
        // Otherwise a later call has taken over, and the name may be a new tenant's by now.
        if store.tenant_is_at(key, revision).await? {
            erased += self.erase_traces(source, name, audit).await?;
        }
        store.end_erasure(key, revision).await?;
        Ok(RemovedTenant { removed, erased })
    }

    /// Seals every tenant that is under another master key again, under the one that seals in this
    /// process. Tenants are served meanwhile, and it can be repeated.
    ///
    /// # Errors
    ///
    /// If no source is [open](crate::StoredTenants::open) in this process, or the store fails.
    pub async fn reseal_tenants(&self) -> Result<Resealed, AdminError> {
        self.require_whole_inbox("the master key")?;
        let sources = self.shared.tenants.all();
        let Some(OpenSource { master, store, .. }) = sources.first().map(|source| &**source) else {
            return Err(AdminError::bad_input("no source has stored tenants here"));
        };
        if sources.iter().any(|other| other.master.id() != master.id()) {
            return Err(AdminError::bad_input("the sources seal under different master keys"));
        }
        let serial = self.begin_audit("reseal_tenants", &format!("key={}", master.id())).await?;
        let mut resealed = Resealed::default();
        let mut after = (String::new(), String::new());
        loop {
            let from = self.key(&after.0, &after.1);
            let rows = store.sealed_otherwise(from, master.id(), RESEALED_AT_ONCE).await?;
            let Some(last) = rows.last() else { return Ok(resealed) };
            let mut sealed = Vec::new();
            for row in &rows {
                let key = self.key(&row.source, &row.name);
                match master.open(key, &row.sealed) {
                    Ok(plain) => sealed.push((row, master.seal(key, &plain)?)),
                    Err(_) => resealed.unreadable += 1,
                }
            }
            let count = store.reseal_tenants(self.consumer(), master.id(), &sealed, serial).await?;
            resealed.count += count as u64;
            after = (last.source.clone(), last.name.clone());
        }
    }

    fn key<'a>(&'a self, source: &'a str, name: &'a str) -> TenantKey<'a> {
        TenantKey { consumer: self.consumer(), source, name }
    }

    fn open_source(&self, name: &str) -> Result<Arc<OpenSource>, AdminError> {
        let source = self.shared.tenants.get(name);
        source
            .ok_or_else(|| AdminError::bad_input("no source of that name has stored tenants here"))
    }

    fn note_change(&self, source: &str) {
        if let Some(source) = self.shared.tenants.get(source) {
            source.directory.note_change();
        }
    }

    /// An entry that the tenant's own operators see too.
    fn entry_for(&self, action: &str, TenantKey { source, name, .. }: TenantKey<'_>) -> AuditEntry {
        self.for_tenant(name).audit_entry(action, &format!("source={source} tenant={name}"), 1)
    }
}
