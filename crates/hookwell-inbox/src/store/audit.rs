//! The audit trail, and which copies each of its entries has changed.

use std::time::Duration;

use super::{
    CopyKey, Store,
    db::{FromRow, Result, Row, Session, micros, params, row, timestamp},
    keys::AMONG_COPIES,
};
use crate::{AuditEntry, RecordFilter, Repair};

const KEEP_AUDIT: Duration = Duration::from_hours(400 * 24);

impl FromRow for AuditEntry {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            at: row.get("made_at")?,
            actor: row.get("actor")?,
            action: row.get("action")?,
            filter: row.get("filter")?,
            count: row.get("count")?,
            reason: row.get("reason")?,
            tenant: row.get("tenant")?,
        })
    }
}

impl FromRow for Repair {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            at: row.get("made_at")?,
            actor: row.get("actor")?,
            action: row.get("action")?,
            reason: row.get("reason")?,
        })
    }
}

row! {
    struct Reason {
        serial: i64,
        reason: String,
    }
}

/// Puts copies that have just been changed down to an entry.
pub(super) async fn add_repairs(
    session: &mut Session,
    serial: i64,
    copies: &[CopyKey],
) -> Result<()> {
    if copies.is_empty() {
        return Ok(());
    }
    let link = format!(
        "INSERT INTO hookwell_repairs (event, subscriber, version, audit, made_at)
         SELECT event, subscriber, version, $2, $3 FROM hookwell_copies WHERE {AMONG_COPIES}"
    );
    let now = session.now().await?;
    session.run(&link, params![CopyKey::list(copies.iter().copied()), serial, now]).await?;
    Ok(())
}

/// Adds to the count of an entry, in the commit that makes the change.
pub(super) async fn add_count(
    session: &mut Session,
    serial: Option<i64>,
    count: usize,
) -> Result<()> {
    let Some(serial) = serial else { return Ok(()) };
    let add = "UPDATE hookwell_audit SET count = count + $2 WHERE serial = $1";
    session.run(add, params![serial, count]).await.map(drop)
}

/// Does what [`Store::add_audit`] does, within a transaction.
pub(super) async fn add_entry(
    session: &mut Session,
    consumer: &str,
    entry: &AuditEntry,
    confirmation: Option<&str>,
) -> Result<Option<i64>> {
    let add = "INSERT INTO hookwell_audit AS kept
            (consumer, made_at, actor, action, filter, count, reason, tenant, confirmation)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
        ON CONFLICT (confirmation) DO UPDATE SET count = kept.count RETURNING serial AS value";
    let AuditEntry { actor, action, filter, count, reason, tenant, .. } = entry;
    let (now, reason, tenant) = (session.now().await?, reason.as_deref(), tenant.as_deref());
    let params = params![
        consumer,
        now,
        &**actor,
        &**action,
        &**filter,
        *count,
        reason,
        tenant,
        confirmation
    ];
    let serial = session.fetch(add, params).await?.pop();
    let expire = "DELETE FROM hookwell_audit WHERE consumer = $1 AND made_at < $2";
    session.run(expire, params![consumer, now - micros(KEEP_AUDIT)]).await?;
    Ok(serial)
}

impl Store {
    /// Adds an entry at the store's own time, and returns its serial number. If an entry already
    /// has this `confirmation`, it returns that one's instead.
    pub(crate) async fn add_audit(
        &self,
        consumer: &str,
        entry: &AuditEntry,
        confirmation: Option<&str>,
    ) -> Result<Option<i64>> {
        let mut session = self.db().write().await?;
        let serial = add_entry(&mut session, consumer, entry, confirmation).await?;
        session.commit().await?;
        Ok(serial)
    }

    /// Newest first.
    pub(crate) async fn audit(
        &self,
        consumer: &str,
        tenant: Option<&str>,
        filter: &RecordFilter,
    ) -> Result<Vec<AuditEntry>> {
        let query = "SELECT * FROM hookwell_audit WHERE consumer = $1 AND made_at BETWEEN $2 AND $3
            AND ($5 IS NULL OR tenant = $5) ORDER BY made_at DESC, serial DESC LIMIT $4";
        let (since, until) =
            (filter.since.map_or(0, timestamp), filter.until.map_or(i64::MAX, timestamp));
        self.db()
            .query(
                query,
                params![consumer, since, until, filter.limit.unwrap_or(usize::MAX), tenant],
            )
            .await
    }

    /// How many copies an entry has changed so far.
    pub(crate) async fn audited_count(&self, serial: i64) -> Result<u64> {
        let query = "SELECT count AS value FROM hookwell_audit WHERE serial = $1";
        Ok(self.db().query(query, params![serial]).await?.pop().unwrap_or(0))
    }

    /// Rewrites those of a consumer's reasons that may have an email address.
    pub(crate) async fn redact_reasons(
        &self,
        consumer: &str,
        tenant: Option<&str>,
        redact: impl Fn(&str) -> String,
    ) -> Result<()> {
        let query = "SELECT serial, reason FROM hookwell_audit
            WHERE consumer = $1 AND reason LIKE '%@%' AND ($2 IS NULL OR tenant = $2)";
        for Reason { serial, reason } in self.db().query(query, params![consumer, tenant]).await? {
            let redacted = redact(&reason);
            if redacted != reason {
                let update = "UPDATE hookwell_audit SET reason = $2 WHERE serial = $1";
                let mut session = self.db().write().await?;
                session.run(update, params![serial, &*redacted]).await?;
                session.commit().await?;
            }
        }
        Ok(())
    }

    /// A copy's latest 50 repairs, newest first. A tenant gets only the reasons that it gave itself.
    pub(crate) async fn repairs(&self, copy: CopyKey, tenant: Option<&str>) -> Result<Vec<Repair>> {
        let query = "SELECT r.made_at, a.actor, a.action,
                CASE WHEN $3 IS NULL OR a.tenant = $3 THEN a.reason END AS reason
            FROM hookwell_repairs r CROSS JOIN hookwell_audit a
            WHERE r.event = $1 AND r.subscriber = $2 AND a.serial = r.audit
            ORDER BY r.version DESC LIMIT 50";
        self.db().query(query, params![copy.event, copy.subscriber, tenant]).await
    }
}
