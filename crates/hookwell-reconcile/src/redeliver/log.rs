//! A provider's log of delivery attempts, described as data.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::{Duration, SystemTime},
};

use hookwell_core::json;
use hookwell_receiver::Event;
use reqwest::Method;

use crate::{
    Error, ErrorKind, ListApi, Report, api,
    cycle::CycleGuard,
    list::{parse, rooted},
    time::{self, Seconds},
};

/// A list of delivery attempts, and the call that repeats one. See [`deliveries`](crate::deliveries).
#[derive(Debug, Clone)]
#[must_use]
pub struct DeliveryLog {
    pub(super) list: ListApi,
    action: String,
    event_id: String,
    success: (String, String),
    pub(super) retention: Duration,
    given: Option<BTreeSet<String>>,
}

/// An event with no good delivery, and its latest attempt.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Undelivered {
    pub(super) at: Seconds,
    pub(super) event_id: String,
    pub(super) delivery_id: String,
}

/// What the log says of a stretch of time.
#[derive(Default)]
pub(super) struct Scan {
    /// Oldest first.
    pub(super) undelivered: Vec<Undelivered>,
    pub(super) delivered: HashSet<String>,
    pub(super) clock_lead: Duration,
}

impl DeliveryLog {
    /// The attempts in `list`, each of which `POST <list's URL>/<its id>/<action>` repeats.
    ///
    /// Until told otherwise, entries are kept for 30 days, have their event's id at `/event_id`,
    /// and succeeded if `/response_code` starts with 2.
    pub fn new(list: ListApi, action: &str) -> Self {
        Self {
            list,
            action: action.into(),
            event_id: "/event_id".into(),
            success: ("/response_code".into(), "2".into()),
            retention: Duration::from_hours(30 * 24),
            given: None,
        }
    }

    /// Changes the list: its headers, client, paging, or an attempt's own id and time.
    pub fn with_list(self, change: impl FnOnce(ListApi) -> ListApi) -> Self {
        Self { list: change(self.list), ..self }
    }

    /// Points at the id of an attempt's event, which must be the one that its webhook has.
    pub fn with_event_id(self, pointer: &str) -> Self {
        Self { event_id: rooted(pointer), ..self }
    }

    /// Says that an attempt succeeded if the value at `pointer` starts with `prefix`.
    pub fn with_success(self, pointer: &str, prefix: &str) -> Self {
        Self { success: (rooted(pointer), prefix.into()), ..self }
    }

    /// Sets how long the provider keeps an attempt.
    pub fn with_retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// Reads no log, and takes these ids as failed. The provider must redeliver by event id.
    pub fn with_given_ids(self, ids: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let ids = ids.into_iter().map(|id| api::clean(id.as_ref()).to_owned());
        Self { given: Some(ids.filter(|id| !id.is_empty()).collect()), ..self }
    }

    pub(super) fn is_read(&self) -> bool {
        self.given.is_none()
    }

    pub(super) async fn scan(&self, from: Seconds, report: &mut Report) -> Result<Scan, Error> {
        let mut scan = Scan::default();
        if let Some(ids) = &self.given {
            let at = time::seconds(SystemTime::now());
            let given =
                |id: &String| Undelivered { at, event_id: id.into(), delivery_id: id.into() };
            return Ok(Scan { undelivered: ids.iter().map(given).collect(), ..scan });
        }
        let mut failed = HashMap::<String, (Seconds, String)>::new();
        let (mut cycles, mut cursor, mut top) = (CycleGuard::default(), None, None);
        let mut statuses = Statuses::default();
        loop {
            let params = self.list.cursor_params(cursor.as_deref());
            let page = self.list.read(&self.list.source, params).await?;
            cycles.check(&page)?;
            report.pages += 1;
            scan.clock_lead = scan.clock_lead.max(page.clock_lead);

            let mut newest = None;
            for attempt in &page.events {
                let (event_id, at) = self.event_and_time(attempt)?;
                newest = newest.max(Some(at));
                if statuses.is_success(attempt, &self.success) {
                    scan.delivered.insert(event_id);
                } else if at >= from {
                    let latest = failed.entry(event_id).or_default();
                    *latest = std::mem::take(latest).max((at, attempt.id().into()));
                }
            }
            // The rest is skipped only once the log has shown that it runs newest first.
            top = top.or(newest);
            let is_past = newest.is_some_and(|newest| newest < from) && newest < top;
            match page.next {
                Some(next) if !is_past => cursor = next.text,
                _ => break,
            }
        }
        if let Statuses::Missing(attempt) = statuses {
            return Err(self.list.item_lacks(&attempt, "a status", &self.success.0));
        }
        scan.undelivered = (failed.into_iter())
            .filter(|(event_id, _)| !scan.delivered.contains(event_id))
            .map(|(event_id, (at, delivery_id))| Undelivered { at, event_id, delivery_id })
            .collect();
        scan.undelivered.sort();
        Ok(scan)
    }

    fn event_and_time(&self, attempt: &Event) -> Result<(String, Seconds), Error> {
        let lacks = |wanted, pointer| self.list.item_lacks(attempt, wanted, pointer);
        let event_id = parse::name_at(attempt.body(), &self.event_id);
        let event_id = event_id.ok_or_else(|| lacks("an event id", &self.event_id))?;
        let at =
            attempt.created_at().ok_or_else(|| lacks("a time", &self.list.layout.created_at))?;
        Ok((event_id.into(), time::seconds(at)))
    }

    pub(super) async fn redeliver(&self, delivery_id: &str) -> Result<(), Error> {
        if !api::is_segment(delivery_id) {
            return Err(Error::new(ErrorKind::Refused, "its id can't be part of a URL's path"));
        }
        let api = self.list.api.clone().join([delivery_id, &self.action]);
        api.call(Method::POST, &[]).await.map(drop)
    }
}

/// An attempt that got no answer may have no status. If none has one, the pointer is wrong, and
/// every event in the log would look undelivered.
#[derive(Default)]
enum Statuses {
    #[default]
    NoAttempts,
    Missing(Event),
    Present,
}

impl Statuses {
    fn is_success(&mut self, attempt: &Event, (pointer, prefix): &(String, String)) -> bool {
        if json::raw_at(attempt.body(), pointer).is_some() {
            *self = Self::Present;
        } else if let Self::NoAttempts = self {
            *self = Self::Missing(attempt.clone());
        }
        json::text_at(attempt.body(), pointer).is_some_and(|value| value.starts_with(prefix))
    }
}
