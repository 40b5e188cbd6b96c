//! One sweep: list from the checkpoint, hand the events over, and only then move the checkpoint.

use std::{
    collections::BTreeSet,
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use hookwell_receiver::{Event, store::async_trait};

use super::{Reconciler, position::Position};
use crate::{
    Error, ErrorKind, Page, Query, Report,
    cycle::CycleGuard,
    job::{Hold, Job, Signals, Work},
    time::{self, Seconds},
};

/// A sweep that dies within this many pages starts again where it began.
const PAGES_PER_SAVE: u64 = 10;
/// A smaller lead is only the `Date` header's rounding and its time in transit.
const LEAST_CLOCK_LEAD: Duration = Duration::from_secs(2);

#[async_trait]
impl Work for Reconciler {
    fn job(&self) -> &Job {
        &self.job
    }

    fn scope(&self) -> String {
        let types = BTreeSet::from_iter(self.types.types());
        serde_json::json!([self.feed.scope(), types]).to_string()
    }

    async fn work(&self, hold: &Hold, signals: &Signals) -> Result<Report, Error> {
        let mut report = Report::default();
        self.check_filter()?;
        let started = SystemTime::now();
        let Some(mut position) = self.load(hold, time::seconds(started)).await? else {
            return Ok(Report { skipped: true, ..report });
        };
        let (mut query, mut page, started) =
            self.first_page(hold, signals, &mut position, started, &mut report).await?;
        let horizon = time::before(started, self.lag);

        let (mut cycles, mut progress, mut all_settled) =
            (CycleGuard::default(), Progress::default(), true);
        loop {
            cycles.check(&page)?;
            progress.note(&page.events);
            let events = self.wanted(page.events, &query, horizon, &mut report)?;
            all_settled &= self.sink.take(events, &self.job, signals, &mut report).await?;
            report.pages += 1;

            if page.next.is_none() && all_settled {
                position.finish(time::seconds(horizon));
                hold.save(&position).await?;
                self.bequeath(&position).await;
            } else if all_settled && report.pages.is_multiple_of(PAGES_PER_SAVE) {
                position.at = position.at.max(progress.passed.min(time::seconds(horizon)));
                hold.save(&position).await?;
            }
            report.checkpoint = Some(time::system_time(position.at));
            self.on_progress.iter().for_each(|callback| callback(&report));

            let Some(next) = page.next else { return Ok(report) };
            query.cursor = next;
            page = signals.unless_stopped(self.feed.page(&query)).await?;
        }
    }
}

impl Reconciler {
    /// A filter that drops everything would read as "no events" for ever.
    fn check_filter(&self) -> Result<(), Error> {
        let problem = match self.types.source() {
            _ if self.types.types().is_empty() => "names no type".into(),
            Some(source) if source != &*self.job.source => format!("is for the source {source:?}"),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Setup, format!("the type filter {problem}")))
    }

    /// Stores the position before any request, so that a provider that is down can't move it.
    async fn load(&self, hold: &Hold, now: Seconds) -> Result<Option<Position>, Error> {
        let stored: Option<Position> = hold.read().await?;
        let position = match &stored {
            Some(position) => Some(position.clone()),
            None => self.inherit(now).await?,
        };
        let Some(mut position) = position else { return Ok(None) };
        // Only once, or replicas that disagree on `since` would take turns starting over.
        if let Some(since) = self.since.filter(|_| !self.has_rewound.load(Ordering::Relaxed)) {
            position.rewind(since, now, self.overlap);
        }
        if stored.as_ref() != Some(&position) {
            hold.save(&position).await?;
        }
        self.has_rewound.store(true, Ordering::Relaxed);
        Ok(Some(position))
    }

    /// Also gives the sweep's start by the earlier of the two clocks. If ours turns out to have
    /// made the list start too late, the page is asked for again.
    async fn first_page(
        &self,
        hold: &Hold,
        signals: &Signals,
        position: &mut Position,
        started: SystemTime,
        report: &mut Report,
    ) -> Result<(Query, Page, SystemTime), Error> {
        let retention = self.job.dedupe.retention_period();
        let mut plan = position.plan(time::seconds(started), self.overlap, retention);
        let mut query = Query {
            source: self.job.source.clone(),
            since: time::system_time(plan.from),
            types: self.types.clone(),
            cursor: Default::default(),
        };
        let mut page = signals.unless_stopped(self.feed.page(&query)).await?;

        let (lead, unconfirmed) = (page.clock_lead, position.clone());
        let is_fast = lead >= LEAST_CLOCK_LEAD;
        position.confirm(if is_fast { lead.as_secs() } else { 0 }, time::seconds(started));
        let started = time::before(started, lead);
        if *position != unconfirmed {
            hold.save(position).await?;
        }
        let corrected = position.plan(time::seconds(started), self.overlap, retention);
        if (is_fast || position.at < unconfirmed.at) && corrected.from < plan.from {
            plan = corrected;
            query.since = time::system_time(plan.from);
            page = signals.unless_stopped(self.feed.page(&query)).await?;
        }
        if let Some(gap) = plan.left_out {
            self.job.leave_out(report, time::system_time(gap.start)..time::system_time(gap.end));
        }
        Ok((query, page, started))
    }

    /// Applies the filters again, since a list may have none or may ignore them.
    fn wanted(
        &self,
        mut events: Vec<Event>,
        query: &Query,
        horizon: SystemTime,
        report: &mut Report,
    ) -> Result<Vec<Event>, Error> {
        if events.iter().any(|event| event.id().is_empty() || event.source() != &*query.source) {
            return Err(Error::bad_reply(
                "the feed gave an event with no id, or of another source",
            ));
        }
        events.retain(|event| {
            self.types.matches(event.source(), event.event_type())
                && event.created_at().is_none_or(|time| time >= query.since)
        });
        let found = events.len();
        report.found += found as u64;
        report.reached = events.iter().map(Event::created_at).fold(report.reached, Option::max);
        if !self.lag.is_zero() {
            events.retain(|event| event.created_at().is_none_or(|time| time <= horizon));
        }
        report.deferred += (found - events.len()) as u64;
        Ok(events)
    }
}

/// How far a long sweep has safely come.
#[derive(Default)]
struct Progress {
    passed: Seconds,
    previous: Option<(SystemTime, SystemTime)>,
}

impl Progress {
    /// Moves only when a page follows the one before it in time. In a list that ignores its sort
    /// parameter, older events may be still to come.
    fn note(&mut self, events: &[Event]) {
        let times = events.iter().filter_map(Event::created_at);
        let Some((earliest, latest)) = times.clone().min().zip(times.max()) else { return };
        if let Some((start, end)) = self.previous.replace((earliest, latest)) {
            let follows = start < earliest && end <= earliest;
            self.passed = if follows { time::seconds(earliest) } else { 0 };
        }
    }
}
