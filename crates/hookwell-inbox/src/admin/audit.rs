//! The audit trail: who changed what.

use std::time::SystemTime;

use base64::prelude::*;
use sha2::{Digest, Sha256};

use super::{Admin, AdminError};
use crate::stored::{AuditEntry, RecordFilter, Repair, StoredEvent};

impl Admin {
    /// A handle on this inbox whose changes the audit trail puts down to `actor`, with `reason`.
    #[must_use]
    pub fn acting_as(&self, actor: &str, reason: Option<&str>) -> Self {
        let reason = reason.map(str::trim).filter(|text| !text.is_empty());
        Self { actor: actor.into(), reason: reason.map(Into::into), ..self.clone() }
    }

    /// The changes that were made, oldest first unless the filter says otherwise. A limit keeps
    /// the latest. They are kept for 400 days.
    ///
    /// # Errors
    ///
    /// If the store fails, or the filter names a source.
    pub async fn audit(&self, filter: &RecordFilter) -> Result<Vec<AuditEntry>, AdminError> {
        if filter.source.is_some() {
            return Err(AdminError::bad_input("the audit trail can't be filtered by source"));
        }
        let mut entries = self.shared.store.audit(self.consumer(), self.tenant(), filter).await?;
        if !filter.newest {
            entries.reverse();
        }
        Ok(entries)
    }

    /// The latest 50 changes that operators have made to a copy, oldest first. Unlike its
    /// [history](Self::history) they outlast its body.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn repairs(&self, copy: &StoredEvent) -> Result<Vec<Repair>, AdminError> {
        self.require_event(copy)?;
        let mut repairs = self.shared.store.repairs(copy.copy, self.tenant()).await?;
        repairs.reverse();
        Ok(repairs)
    }

    /// Adds the entry for a change, and returns its serial number. Call it before the change, so that
    /// none that is cut short goes unrecorded. The change adds to the count as it goes.
    pub(crate) async fn begin_audit(
        &self,
        action: &str,
        filter: &str,
    ) -> Result<Option<i64>, AdminError> {
        self.begin_audit_once(action, filter, None).await
    }

    /// Adds no second entry for a [confirmation](crate::Change::confirmation).
    pub(super) async fn begin_audit_once(
        &self,
        action: &str,
        filter: &str,
        confirmation: Option<&str>,
    ) -> Result<Option<i64>, AdminError> {
        // Nobody can add to another's entry, or to that of another change.
        let confirmation = confirmation.map(|text| {
            let whole = serde_json::json!([
                self.consumer(),
                self.tenant(),
                *self.actor,
                action,
                filter,
                text
            ]);
            BASE64_STANDARD.encode(Sha256::digest(whole.to_string()))
        });
        let entry = self.audit_entry(action, filter, 0);
        Ok(self.shared.store.add_audit(self.consumer(), &entry, confirmation.as_deref()).await?)
    }

    pub(crate) fn audit_entry(&self, action: &str, filter: &str, count: u64) -> AuditEntry {
        AuditEntry {
            at: SystemTime::now(),
            actor: self.actor.to_string(),
            action: action.to_owned(),
            filter: filter.to_owned(),
            count,
            reason: self.reason.as_deref().map(str::to_owned),
            tenant: self.tenant().map(str::to_owned),
        }
    }
}
