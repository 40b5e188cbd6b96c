//! Erasing a tenant.

use hookwell_receiver::store::{DedupeStore, StoreError};

use super::{Admin, AdminError, Pause};
use crate::Filter;

impl Admin {
    /// Deletes all that the inbox has of one of a source's tenants, and returns how many events that
    /// was. Its history, checkpoints, sweeps, activity, pauses and held requests go too, and the audit
    /// trail keeps the fact.
    ///
    /// Unlike a [purge](super::Action::Purge) it keeps no ids, so stop accepting and polling for the
    /// tenant first: an event that comes again would run again. Unfinished events never run.
    ///
    /// # Errors
    ///
    /// If the store fails, and then calling it again erases the rest. Or if `source` names a tenant
    /// itself, as `shop/42` does.
    pub async fn erase_tenant(&self, source: &str, tenant: &str) -> Result<u64, AdminError> {
        let audit = self.begin_erasure(source, tenant).await?;
        self.erase_traces(source, tenant, audit).await
    }

    /// Checks an erasure, and adds the entry of the audit trail that it counts its events in.
    pub(crate) async fn begin_erasure(
        &self,
        source: &str,
        tenant: &str,
    ) -> Result<Option<i64>, AdminError> {
        self.require_tenant(tenant)?;
        if source.is_empty() || source.contains(['/', '*']) || tenant.is_empty() {
            return Err(AdminError::bad_input(
                "name one source and one of its tenants, such as shop and 42 for shop/42",
            ));
        }
        self.begin_audit(
            "erase",
            &Filter::new().with_source(source).with_tenant(tenant).to_string(),
        )
        .await
    }

    pub(crate) async fn erase_traces(
        &self,
        source: &str,
        tenant: &str,
        audit: Option<i64>,
    ) -> Result<u64, AdminError> {
        let (shared, consumer) = (&self.shared, self.consumer());
        let own_source = format!("{source}/{tenant}");
        // No handler starts meanwhile. If this is cut short, the pause shows that among the findings.
        let events =
            self.confine_pause(Pause::default().with_source(source).with_tenant(tenant))?;
        shared.store.pause(consumer, None, &events, None).await?;
        // Before the events, so that no held request is admitted behind the erasure's back.
        self.erase_held(&events.filter()).await?;
        let mut count = 0;
        while let Some(erased) = shared.store.erase_events(consumer, source, tenant, audit).await? {
            count += erased;
        }
        shared.counters.flush().await;
        shared.store.erase_records(consumer, &own_source).await?;
        // A later customer of the same name must inherit nothing.
        let is_gone = shared.store.release_name(consumer, tenant).await?;
        self.lift(None, |pause| {
            let (its_source, is_its) =
                (pause.source.as_deref(), pause.tenant.as_deref() == Some(tenant));
            let is_void = its_source == Some(&own_source)
                || (is_its && (is_gone || its_source == Some(source)));
            is_void && (pause.tenant_may_lift || !events.tenant_may_lift)
        })
        .await?;
        shared.wake_all();
        shared.store.flush().await.map_err(|error| {
            StoreError::transient(format!(
                "erased, but the database's log may still hold it: {error}"
            ))
        })?;
        Ok(count)
    }
}
