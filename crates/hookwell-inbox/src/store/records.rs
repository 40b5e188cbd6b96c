//! The tables that stand beside the queue: activity and sweeps.

use std::time::{Duration, SystemTime};

use hookwell_receiver::source::tenant_of;

use super::{
    Store, audit,
    db::{FromRow, Param, Result, Row, Session, Table, micros, params, timestamp},
};
use crate::{Activity, Sweep};

pub(super) const KEEP_ACTIVITY: Duration = Duration::from_hours(7 * 24);

impl FromRow for Activity {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            start: row.get("start")?,
            source: row.get("source")?,
            kind: row.get("kind")?,
            code: row.get("code")?,
            hint: row.get("hint")?,
            count: row.get("count")?,
            first_at: row.get("first_at")?,
            last_at: row.get("last_at")?,
            quarantine: None,
        })
    }
}

impl FromRow for Sweep {
    fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            name: row.get("name")?,
            source: row.get("source")?,
            last_good_at: row.get("last_good_at")?,
            last_error: row.get("last_error")?,
            last_error_at: row.get("last_error_at")?,
            recovered: row.get("recovered")?,
            gap: row.get("gap")?,
            gap_at: row.get("gap_at")?,
        })
    }
}

impl Store {
    /// Commits a statement whose `$1` is the consumer and whose `$2` is the time. `expire` is given
    /// those two as well, with the time less the week for which records are kept.
    async fn record(
        &self,
        consumer: &str,
        (statement, more): (&str, &[Param]),
        expire: &str,
    ) -> Result<()> {
        let mut session = self.db().write().await?;
        let now = session.now().await?;
        let params = [params![consumer, now], more].concat();
        session.run(statement, &params).await?;
        session.run(expire, params![consumer, now - micros(KEEP_ACTIVITY)]).await?;
        session.commit().await
    }

    /// Adds to the counts of each minute.
    pub(crate) async fn add_activity(&self, consumer: &str, minutes: &[Activity]) -> Result<()> {
        let rows = Table::of(minutes, |minute| {
            [
                minute.start.into(),
                (&*minute.source).into(),
                <&str>::from(minute.kind).into(),
                (&*minute.code).into(),
                minute.hint.as_deref().into(),
                minute.count.into(),
                minute.first_at.into(),
                minute.last_at.into(),
            ]
        });
        // Replicas add to the same rows, and would deadlock if each locked them in its own order.
        let add = "INSERT INTO hookwell_activity AS kept
                (consumer, minute, source, kind, code, hint, count, first_at, last_at)
            SELECT $1, CAST(value ->> 0 AS bigint), value ->> 1, value ->> 2, value ->> 3, value ->> 4,
                CAST(value ->> 5 AS bigint), CAST(value ->> 6 AS bigint), CAST(value ->> 7 AS bigint)
            FROM json_each($3) WHERE true ORDER BY 2, 3, 4, 5
            ON CONFLICT (consumer, minute, source, kind, code) DO UPDATE SET
                hint = CASE WHEN excluded.count > kept.count THEN excluded.hint
                    WHEN excluded.count < kept.count THEN kept.hint ELSE coalesce(excluded.hint, kept.hint) END,
                count = kept.count + excluded.count,
                first_at = CASE WHEN kept.first_at < excluded.first_at THEN kept.first_at ELSE excluded.first_at END,
                last_at = CASE WHEN kept.last_at > excluded.last_at THEN kept.last_at ELSE excluded.last_at END";
        let expire = "DELETE FROM hookwell_activity WHERE consumer = $1 AND minute < $2";
        self.record(consumer, (add, &[rows.json()]), expire).await
    }

    pub(crate) async fn activity(
        &self,
        consumer: &str,
        since: SystemTime,
        step: Duration,
    ) -> Result<Vec<Activity>> {
        let query = "SELECT minute / $3 * $3 AS start, source, kind, code, hint,
                CAST(sum(count) AS bigint) AS count, min(first_at) AS first_at, max(last_at) AS last_at
            FROM hookwell_activity WHERE consumer = $1 AND minute >= $2 - 60000000 AND last_at >= $2
            GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4";
        Ok(Activity::merge_hints(&self.db().query(query, params![consumer, since, step]).await?))
    }

    /// A tenant's activity. Its arrivals and failures are counted from its events, since the stored
    /// counts don't tell labelled tenants apart, and merge the others when they are many.
    pub(crate) async fn activity_of(
        &self,
        (consumer, tenant): (&str, &str),
        since: SystemTime,
        step: Duration,
    ) -> Result<Vec<Activity>> {
        let query = "SELECT time / $3 * $3 AS start, source, kind, code, CAST(NULL AS text) AS hint,
                count(*) AS count, min(time) AS first_at, max(time) AS last_at
            FROM (SELECT received_at AS time, source, '' AS code,
                      CASE WHEN variant = 0 THEN 'arrived' ELSE 'look_alike' END AS kind
                  FROM hookwell_events WHERE consumer = $1 AND tenant = $4 AND received_at >= $2
                  UNION ALL
                  SELECT started_at, source, CASE WHEN outcome = 'postponed' THEN outcome ELSE '' END, 'failed'
                  FROM hookwell_events CROSS JOIN hookwell_attempts
                  WHERE consumer = $1 AND tenant = $4 AND event = seq AND started_at >= $2
                      AND outcome IN ('failed', 'dead', 'postponed')) AS happened
            GROUP BY 1, 2, 3, 4";
        let since = since.max(SystemTime::now() - KEEP_ACTIVITY);
        let mut all: Vec<Activity> =
            self.db().query(query, params![consumer, since, step, tenant]).await?;

        let counted = "SELECT minute / $3 * $3 AS start, source, kind, code, max(hint) AS hint,
                CAST(sum(count) AS bigint) AS count, min(first_at) AS first_at, max(last_at) AS last_at
            FROM hookwell_activity WHERE consumer = $1 AND kind IN ('delivered', 'recovered') AND minute >= $2 - 60000000
                AND substr(source, length(source) - length($4)) = '/' || $4 AND last_at >= $2
            GROUP BY 1, 2, 3, 4";
        let counted: Vec<Activity> =
            self.db().query(counted, params![consumer, since, step, tenant]).await?;
        all.extend(counted.into_iter().filter(|row| tenant_of(&row.source) == Some(tenant)));
        all.sort_by_cached_key(|row| (row.start, row.source.clone()));
        Ok(all)
    }

    /// Records a sweep that has just ended. The first gap stays, and the latest with it.
    pub(crate) async fn add_sweep(&self, consumer: &str, sweep: &Sweep) -> Result<()> {
        let add =
            "INSERT INTO hookwell_sweeps AS kept (consumer, swept_at, name, source, recovered,
                last_error, last_good_at, last_error_at, gap, gap_at)
            VALUES ($1, $2, $3, $4, $5, $6, CASE WHEN $6 IS NULL THEN $2 END,
                CASE WHEN $6 IS NOT NULL THEN $2 END, $7, CASE WHEN $7 IS NOT NULL THEN $2 END)
            ON CONFLICT (consumer, name, source) DO UPDATE SET
                swept_at = $2, last_error = $6, recovered = kept.recovered + $5,
                last_good_at = coalesce(excluded.last_good_at, kept.last_good_at),
                last_error_at = coalesce(excluded.last_error_at, kept.last_error_at),
                gap = coalesce(kept.gap, $7), gap_at = coalesce(excluded.gap_at, kept.gap_at),
                later_gap = CASE WHEN kept.gap <> $7 THEN $7 ELSE kept.later_gap END,
                error_lapses_at = NULL";
        let Sweep { name, source, recovered, last_error, gap, .. } = sweep;
        let more = params![&**name, &**source, *recovered, last_error.as_deref(), gap.as_deref()];
        let expire =
            "DELETE FROM hookwell_sweeps WHERE consumer = $1 AND swept_at < $2 AND gap IS NULL";
        self.record(consumer, (add, more), expire).await
    }

    pub(crate) async fn sweeps(&self, consumer: &str) -> Result<Vec<Sweep>> {
        self.sweeps_but_good(consumer, None).await
    }

    /// Leaves out those that have no gap and no error, and have swept after `good_since`.
    pub(crate) async fn sweeps_but_good(
        &self,
        consumer: &str,
        good_since: Option<SystemTime>,
    ) -> Result<Vec<Sweep>> {
        let query = "SELECT name, source, last_good_at, last_error_at, recovered, gap_at,
                CASE WHEN error_lapses_at < $3 THEN NULL ELSE last_error END AS last_error,
                gap || coalesce('; and the latest gap since: ' || later_gap, '') AS gap
            FROM hookwell_sweeps WHERE consumer = $1 AND (swept_at >= $2 OR gap IS NOT NULL)
                AND (gap IS NOT NULL OR last_error IS NOT NULL OR NOT coalesce(last_good_at > $4, false))
            ORDER BY name, source";
        let now = timestamp(SystemTime::now());
        self.db()
            .query(query, params![consumer, now - micros(KEEP_ACTIVITY), now, good_since])
            .await
    }

    /// Lets the error of a job's last sweep lapse, unless the job sweeps again within this time.
    pub(crate) async fn expect_sweep(
        &self,
        consumer: &str,
        (name, source): (&str, &str),
        within: Duration,
    ) -> Result<()> {
        let expect = "UPDATE hookwell_sweeps SET error_lapses_at = swept_at + $4
            WHERE consumer = $1 AND name = $2 AND source = $3";
        let mut session = self.db().write().await?;
        session.run(expect, params![consumer, name, source, within]).await?;
        session.commit().await
    }

    pub(crate) async fn forget_sweeps(&self, consumer: &str, jobs: &[(&str, &str)]) -> Result<()> {
        let mut session = self.db().write().await?;
        forget_sweeps(&mut session, consumer, Jobs::Named(jobs)).await?;
        session.commit().await
    }

    /// Clears the gaps of one source, counts them in an entry of the audit trail, and returns how
    /// many there were.
    pub(crate) async fn clear_gaps(
        &self,
        consumer: &str,
        source: &str,
        audit: Option<i64>,
    ) -> Result<usize> {
        let clear = "UPDATE hookwell_sweeps SET gap = NULL, gap_at = NULL, later_gap = NULL
            WHERE consumer = $1 AND gap IS NOT NULL AND source = $2 RETURNING name";
        let mut session = self.db().write().await?;
        let cleared = session.run(clear, params![consumer, source]).await?;
        audit::add_count(&mut session, audit, cleared).await?;
        session.commit().await?;
        Ok(cleared)
    }
}

pub(super) enum Jobs<'a> {
    /// Each has a name and a source.
    Named(&'a [(&'a str, &'a str)]),
    #[cfg(feature = "tenants")]
    OfSource(&'a str),
}

/// Forgets the sweeps of jobs that are gone. One with a gap stays, but no longer as failed.
pub(super) async fn forget_sweeps(
    session: &mut Session,
    consumer: &str,
    jobs: Jobs<'_>,
) -> Result<()> {
    let (which, jobs) = match jobs {
        Jobs::Named(jobs) => (
            "(name, source) IN (SELECT value ->> 0, value ->> 1 FROM json_each($2))",
            Table::of(jobs, |(name, source)| [(*name).into(), (*source).into()]).json(),
        ),
        #[cfg(feature = "tenants")]
        Jobs::OfSource(source) => ("source = $2", source.into()),
    };
    let params = params![consumer, jobs];
    for change in [
        format!("DELETE FROM hookwell_sweeps WHERE consumer = $1 AND {which} AND gap IS NULL"),
        format!("UPDATE hookwell_sweeps SET last_error = NULL WHERE consumer = $1 AND {which}"),
    ] {
        session.run(&change, params).await?;
    }
    Ok(())
}
