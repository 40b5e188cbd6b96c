//! Moving events: out of an inbox, into one, and to a subscriber that came after them.

mod backfill;
mod each_event;
mod export;
mod import;

pub use self::{
    backfill::{Backfill, Backfilled},
    export::{Export, Exported},
    import::Import,
};
use super::{Admin, AdminError};

impl Admin {
    /// The audit trail's entry for work that may take several calls. Those of one `run` share it.
    async fn audit_run(
        &self,
        (action, filter): (&str, &str),
        reason: Option<&str>,
        run: Option<&str>,
    ) -> Result<Option<i64>, AdminError> {
        let admin = self.acting_as(&self.actor, reason.or(self.reason.as_deref()));
        admin.begin_audit_once(action, filter, run).await
    }
}
