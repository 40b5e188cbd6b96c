//! Changing the events that match a filter: redrive, retry, park, discard and purge.

mod request;
mod run;
mod trail;

pub use self::request::{Action, Change, Changed, Preview, Sample};
pub(super) use self::run::Run;
use super::{Admin, AdminError};
use crate::stored::Filter;

impl Admin {
    /// Changes events. It commits a page at a time, so one that fails midway has changed some
    /// events, and the audit trail says how many.
    ///
    /// # Errors
    ///
    /// If the store fails, or the request fails its [check](Change::check), or a retry would
    /// repeat the work of several subscribers unasked.
    pub async fn change(&self, action: Action, change: &Change) -> Result<Changed, AdminError> {
        let change = &self.confine_change(action, change)?;
        let admin =
            self.acting_as(&self.actor, change.reason.as_deref().or(self.reason.as_deref()));
        let run = Run::new(&admin, action, change);
        let needs_consent = action == Action::Retry && !change.all_subscribers;
        if change.dry_run || needs_consent {
            let preview = run.preview().await?;
            if needs_consent && preview.needs_all_subscribers {
                return Err(AdminError::bad_input(
                    "this retry would repeat the finished work of several subscribers; name one \
                     subscriber, or say that all subscribers are meant",
                ));
            }
            if change.dry_run {
                return Ok(Changed { count: preview.count(), dry_run: true });
            }
        }
        let audit = trail::begin(&admin, action, change).await?;
        Ok(Changed { count: run.apply(audit).await?, dry_run: false })
    }

    /// Says what a change would do, and changes nothing.
    ///
    /// # Errors
    ///
    /// If the store fails, or the request fails its [check](Change::check).
    pub async fn preview(&self, action: Action, change: &Change) -> Result<Preview, AdminError> {
        Run::new(self, action, &self.confine_change(action, change)?).preview().await
    }

    /// The check comes first, since the handle's own tenant is no condition.
    fn confine_change(&self, action: Action, change: &Change) -> Result<Change, AdminError> {
        change.check(action)?;
        let chosen_by = change.chosen_by.as_ref().map(|filter| self.confine(filter)).transpose()?;
        Ok(Change { filter: self.confine(&change.filter)?, chosen_by, ..change.clone() })
    }

    /// Applies [`Action::Redrive`] to the matching events, and returns how many changed.
    ///
    /// # Errors
    ///
    /// As for [`change`](Self::change).
    pub async fn redrive(&self, filter: &Filter) -> Result<u64, AdminError> {
        Ok(self.change(Action::Redrive, &Change::new(filter)).await?.count)
    }

    /// Applies [`Action::Retry`] to the matching events, and returns how many changed.
    ///
    /// # Errors
    ///
    /// As for [`change`](Self::change).
    pub async fn retry(&self, filter: &Filter) -> Result<u64, AdminError> {
        Ok(self.change(Action::Retry, &Change::new(filter)).await?.count)
    }

    /// Applies [`Action::Park`] to the matching events, and returns how many changed.
    ///
    /// # Errors
    ///
    /// As for [`change`](Self::change).
    pub async fn park(&self, filter: &Filter) -> Result<u64, AdminError> {
        Ok(self.change(Action::Park, &Change::new(filter)).await?.count)
    }

    /// Applies [`Action::Discard`] to the matching events, and returns how many changed.
    ///
    /// # Errors
    ///
    /// As for [`change`](Self::change).
    pub async fn discard(&self, filter: &Filter) -> Result<u64, AdminError> {
        Ok(self.change(Action::Discard, &Change::new(filter)).await?.count)
    }

    /// Applies [`Action::Purge`] to the matching events, and returns how many changed.
    ///
    /// # Errors
    ///
    /// As for [`change`](Self::change).
    pub async fn purge(&self, filter: &Filter) -> Result<u64, AdminError> {
        Ok(self.change(Action::Purge, &Change::new(filter)).await?.count)
    }
}
