//! Confining a handle to one tenant. What that tenant may see and change is decided here alone, and
//! every call on an [`Admin`] passes its filter, pause or source through one of these rules.

use hookwell_receiver::{Selector, source::tenant_of};

use super::{Admin, AdminError, Pause};
use crate::{Filter, StoredEvent};

impl Admin {
    /// A handle that sees and changes only the events of one [tenant](hookwell_receiver::Event::tenant),
    /// whatever their source. So do its counts, findings, pauses, sweeps and audit trail.
    ///
    /// Naming another tenant is [forbidden](super::ErrorKind::Forbidden), and so are the calls that
    /// concern the whole inbox, such as an import. A confined handle can't be widened: for another
    /// name it gives a handle that sees nothing.
    ///
    /// It sees no refusals. It can have 20 pauses, and lifts only its own.
    #[must_use]
    pub fn for_tenant(&self, name: &str) -> Self {
        let name = if self.require_tenant(name).is_ok() { name } else { "" };
        Self { tenant: Some(name.into()), ..self.clone() }
    }

    /// The tenant that this handle is [confined](Self::for_tenant) to.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    pub(crate) fn require_tenant(&self, name: &str) -> Result<(), AdminError> {
        match self.tenant() {
            Some(own) if own != name || own.is_empty() => {
                Err(AdminError::forbidden(format!("this access is only for the tenant {own:?}")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a confined handle. `what` starts the message, as in "an import".
    pub(crate) fn require_whole_inbox(&self, what: &str) -> Result<(), AdminError> {
        let Some(own) = self.tenant() else { return Ok(()) };
        Err(AdminError::forbidden(format!(
            "{what} concerns the whole inbox, and this access is only for the tenant {own:?}"
        )))
    }

    /// The filter that is to be used in place of the caller's, once that has passed its check.
    pub(super) fn confine(&self, filter: &Filter) -> Result<Filter, AdminError> {
        filter.check()?;
        let Some(own) = self.tenant() else { return Ok(filter.clone()) };
        self.require_tenant(filter.tenant().unwrap_or(own))?;
        Ok(filter.clone().with_tenant(own))
    }

    /// The pause that this handle would make or lift in place of `pause`.
    ///
    /// # Errors
    ///
    /// If it names another tenant.
    pub fn confine_pause(&self, pause: Pause) -> Result<Pause, AdminError> {
        let Some(own) = self.tenant() else { return Ok(pause) };
        self.require_tenant(pause.tenant.as_deref().unwrap_or(own))?;
        self.require_tenant(pause.source.as_deref().and_then(named_tenant).unwrap_or(own))?;
        Ok(Pause { tenant_may_lift: true, ..pause.with_tenant(own) })
    }

    pub(super) fn require_event(&self, stored: &StoredEvent) -> Result<(), AdminError> {
        self.require_tenant(stored.tenant().unwrap_or_default())
    }

    /// Whether it sees what is kept for a whole source, such as sweeps and held requests. Where tenants
    /// share a source, none of them does.
    pub(super) fn sees_source(&self, source: &str) -> bool {
        self.tenant().is_none_or(|own| tenant_of(source) == Some(own))
    }

    /// A tenant sees the pauses that can hold its events, though it can lift only its own.
    pub(super) fn sees_pause(&self, pause: &Pause) -> bool {
        self.names_no_other(pause.source.as_deref(), pause.tenant.as_deref())
    }

    pub(super) fn sees_selector(&self, selector: &Selector) -> bool {
        self.names_no_other(selector.source(), selector.tenant())
    }

    fn names_no_other(&self, source: Option<&str>, tenant: Option<&str>) -> bool {
        let mut named = tenant.into_iter().chain(source.and_then(named_tenant));
        self.tenant()
            .is_none_or(|own| source != Some(Selector::ALERTS) && named.all(|name| name == own))
    }
}

/// The tenant in a source or a prefix, unless that stands for all of a source's tenants.
fn named_tenant(pattern: &str) -> Option<&str> {
    tenant_of(pattern).filter(|name| *name != "*")
}
