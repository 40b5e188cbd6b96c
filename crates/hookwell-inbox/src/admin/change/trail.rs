//! What the audit trail keeps of a change.

use std::collections::BTreeMap;

use hookwell_receiver::store::StoreError;

use super::{Action, Change};
use crate::{
    Admin, AdminError, Cursor, Filter, Snapshot,
    scan::Scan,
    stored::{Search, without_addresses},
};

/// How many chosen copies an entry names.
const MOST_NAMED: usize = 100;

/// Adds the entry that a change counts its copies in, and returns its serial number.
pub(super) async fn begin(
    admin: &Admin,
    action: Action,
    change: &Change,
) -> Result<Option<i64>, AdminError> {
    let filter = change.chosen_by.as_ref().unwrap_or(&change.filter);
    let described = match &change.only {
        Some(only) => format!("{filter} ({})", name(admin, only).await?).trim_start().to_owned(),
        None => filter.to_string(),
    };
    let reason = match action {
        Action::Purge => erase(admin, filter).await?,
        _ => admin.reason.as_deref().map(str::to_owned),
    };
    let admin = admin.acting_as(&admin.actor, reason.as_deref());
    admin.begin_audit_once(action.into(), &described, change.confirmation.as_deref()).await
}

/// Takes an address that a purge seeks out of the earlier reasons. Returns the purge's own reason,
/// without what it seeks and without any address.
async fn erase(admin: &Admin, filter: &Filter) -> Result<Option<String>, StoreError> {
    let sought: Vec<Search> = filter.sought_texts().map(Search::new).collect();
    // Any other text could be a common word, and would let a purge blank out the trail.
    for address in sought.iter().filter(|search| search.is_address()) {
        admin
            .shared
            .store
            .redact_reasons(admin.consumer(), admin.tenant(), |text| address.redact(text))
            .await?;
    }
    let Some(mut reason) = admin.reason.as_deref().map(without_addresses) else { return Ok(None) };
    for search in &sought {
        reason = search.redact(&reason);
    }
    Ok(Some(reason))
}

/// Such as `3 chosen: evt_1, evt_2 for mailer from stripe; 77 from github`.
async fn name(admin: &Admin, chosen: &[Snapshot]) -> Result<String, AdminError> {
    let first: Vec<Cursor> = chosen.iter().take(MOST_NAMED).map(|listed| listed.cursor).collect();
    let mut scan = Scan::among(&admin.shared, &admin.confine(&Filter::new())?, first);
    let mut by_source: BTreeMap<String, Vec<String>> = BTreeMap::new();
    while let Some(page) = scan.next().await? {
        for stored in page {
            let event = stored.event();
            by_source.entry(event.source().to_owned()).or_default().push(
                match stored.subscriber() {
                    Some(name) => format!("{} for {name}", event.id()),
                    None => event.id().to_owned(),
                },
            );
        }
    }
    let mut names: Vec<String> =
        by_source.iter().map(|(source, ids)| format!("{} from {source}", ids.join(", "))).collect();
    if chosen.len() > MOST_NAMED {
        names.push(format!("and {} more", chosen.len() - MOST_NAMED));
    }
    let colon = if names.is_empty() { "" } else { ": " };
    Ok(format!("{} chosen{colon}{}", chosen.len(), names.join("; ")))
}
