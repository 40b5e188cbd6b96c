//! Going through any list from oldest to newest, one page at a time.

use std::time::{Duration, SystemTime};

use hookwell_core::TimeFormat;
use hookwell_receiver::{Event, store::async_trait};

use super::{Direction, ListApi, TypesParam};
use crate::{Error, Feed, Page, Query, feed::Cursor, time};

/// Which part of the walk a cursor belongs to.
#[derive(Debug, Clone, Default)]
pub(crate) enum Leg {
    /// From the start of the list.
    #[default]
    First,
    /// Through a later range of a list that limits its ranges.
    Range { start: SystemTime },
    /// Towards older events, having come as far as `oldest`.
    Back { oldest: Option<Event> },
    /// Towards newer events again.
    Forward,
}

impl Leg {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range { start }, Self::Range { start: other }) => start == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

#[async_trait]
impl Feed for ListApi {
    fn source(&self) -> &str {
        &self.source
    }

    fn scope(&self) -> String {
        serde_json::json!([self.api.scope(), self.params]).to_string()
    }

    async fn page(&self, query: &Query) -> Result<Page, Error> {
        match (&self.direction, &query.cursor.leg) {
            (Direction::OldestFirst, _) => self.in_range(query).await,
            (Direction::NewestFirst { newer_param }, Leg::Forward) => {
                self.newer(query, newer_param).await
            }
            (Direction::NewestFirst { .. }, _) => self.back(query, None).await,
            (Direction::Either { param, ascending, .. }, Leg::Forward) => {
                let mut params = self.cursor_params(query.cursor());
                params.push((param, ascending.clone()));
                let page = self.read_for(query, query.since, params).await?;
                Ok(page.on(Leg::Forward))
            }
            (Direction::Either { param, descending, .. }, _) => {
                self.back(query, Some((param, descending.clone()))).await
            }
        }
    }
}

impl Page {
    fn on(self, leg: Leg) -> Self {
        Self { next: self.next.map(|next| Cursor { leg, ..next }), ..self }
    }

    /// Turns a newest-first page round, and leads on from its newest event if there is `more`.
    fn turned(mut self, more: bool) -> Self {
        self.events.reverse();
        let newest = self.events.last().filter(|_| more).map(|event| event.id().to_owned());
        Self { next: newest.map(|id| Cursor { text: Some(id), leg: Leg::Forward }), ..self }
    }
}

impl ListApi {
    async fn in_range(&self, query: &Query) -> Result<Page, Error> {
        let start = if let Leg::Range { start } = query.cursor.leg { start } else { query.since };
        // The last range stays open, so that it doesn't depend on our clock.
        let end = self.until.as_ref().and_then(|(name, long)| {
            Some((name, start.checked_add(*long).filter(|end| *end < SystemTime::now())?))
        });
        let mut params = self.cursor_params(query.cursor());
        params.extend(end.and_then(|(name, end)| Some((&**name, self.time_param(query, end)?))));
        let mut page = self.read_for(query, start, params).await?.on(query.cursor.leg.clone());
        let Some((_, end)) = end else { return Ok(page) };

        // A cursor that is sent alone runs on past the range, into the next one's events.
        let listed = page.events.len();
        page.events.retain(|event| event.created_at().is_none_or(|time| time <= end));
        if page.next.is_none() || (listed > 0 && page.events.is_empty()) {
            // Ranges share a second, since either of their ends may be exclusive.
            let start = time::before(end, Duration::from_secs(1));
            page.next = Some(Cursor { text: None, leg: Leg::Range { start } });
        }
        Ok(page)
    }

    /// Gives no events until the page where the sweep starts, since the oldest must go first.
    async fn back(&self, query: &Query, order: Option<(&str, String)>) -> Result<Page, Error> {
        let mut params = self.cursor_params(query.cursor());
        params.extend(order);
        let mut page = self.read_for(query, query.since, params).await?;
        let passed = if let Leg::Back { oldest } = &query.cursor.leg { oldest } else { &None };

        // One old event proves nothing, as ids and creation times may disagree on the order.
        let is_old = |event: &Event| event.created_at().is_some_and(|time| time < query.since);
        let all_old = !page.events.is_empty() && page.events.iter().all(is_old);
        if page.next.is_some() && !all_old {
            let oldest = page.events.pop().or_else(|| passed.clone());
            page.events.clear();
            return Ok(page.on(Leg::Back { oldest }));
        }
        if page.events.is_empty() {
            page.events.extend(passed.clone());
        }
        Ok(page.turned(passed.is_some()))
    }

    async fn newer(&self, query: &Query, newer_param: &str) -> Result<Page, Error> {
        let params = Vec::from_iter(query.cursor().map(|id| (newer_param, id.to_owned())));
        let page = self.read_for(query, query.since, params).await?;
        match page.next {
            Some(_) if page.events.is_empty() => {
                Err(self.bad_page("the page says that newer events follow, but leads to none"))
            }
            ref next => {
                let more = next.is_some();
                Ok(page.turned(more))
            }
        }
    }

    /// Adds the filters, and checks that the sweep will be able to apply its own.
    async fn read_for<'a>(
        &'a self,
        query: &Query,
        since: SystemTime,
        mut params: Vec<(&'a str, String)>,
    ) -> Result<Page, Error> {
        let since_name = self.since.as_ref().map(|(name, _)| &**name);
        params.extend(since_name.zip(self.time_param(query, since)));
        let types = query.types.types();
        match &self.types {
            _ if types.iter().any(|pattern| pattern.contains('*')) => {}
            Some(TypesParam::Joined(name)) => params.push((name, types.join(","))),
            Some(TypesParam::Repeated { name, most }) if types.len() <= *most => {
                params.extend(types.iter().map(|event_type| (&**name, event_type.clone())));
            }
            _ => {}
        }

        let page = self.read(&query.source, params).await?;
        let needs_type = !query.types.matches(&query.source, None);
        for event in &page.events {
            if needs_type && event.event_type().is_none() {
                return Err(self.item_lacks(event, "a type", &self.layout.event_type));
            }
            if self.since.is_none() && event.created_at().is_none() {
                return Err(self.item_lacks(event, "a time", &self.layout.created_at));
            }
        }
        Ok(page)
    }

    /// `None` if this request takes no times.
    fn time_param(&self, query: &Query, time: SystemTime) -> Option<String> {
        if self.cursor_replaces_times && query.cursor().is_some() {
            return None;
        }
        Some(match self.since.as_ref()?.1 {
            TimeFormat::Seconds => time::seconds(time).to_string(),
            TimeFormat::Milliseconds => (time::seconds(time) * 1000).to_string(),
            _ => time::rfc3339(time),
        })
    }
}
