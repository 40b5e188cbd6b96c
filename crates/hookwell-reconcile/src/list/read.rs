//! Fetching one page, in the provider's own order.

use hookwell_receiver::Event;
use reqwest::{Method, Url};

use super::{
    ListApi, Next,
    parse::{self, Item, Problem},
};
use crate::{Error, Page, api::Reply, error::quoted};

impl ListApi {
    /// Reads the page that `params` and the fixed parameters select.
    pub(crate) async fn read<'a>(
        &'a self,
        source: &str,
        mut params: Vec<(&'a str, String)>,
    ) -> Result<Page, Error> {
        params.extend(self.params.iter().map(|(name, value)| (&**name, value.clone())));
        let reply = self.api.call(Method::GET, &params).await?;
        let parsed = parse::parse(&reply.body, &self.layout).map_err(|problem| match problem {
            Problem::Malformed(text) => self.bad_page(&text),
            Problem::NotJson => {
                self.bad_page(&format!("the page is not JSON: {}", self.api.excerpt(&reply.body)))
            }
        })?;

        let next = match self.next {
            _ if parsed.has_more == Some(false) => None,
            Next::LastId => parsed.items.last().map(|item| item.id.to_string()),
            Next::Cursor => parsed.next.map(Into::into),
            Next::Link => parsed.next.map(|link| self.cursor_in(&link)).transpose()?,
            Next::LinkHeader => reply.next_link().map(|link| self.cursor_in(link)).transpose()?,
        };
        if parsed.has_more == Some(true) && next.is_none() {
            return Err(self.bad_page("the page says that more follow, but leads to none"));
        }
        let events = parsed.items.iter().map(|item| self.event(source, &reply, item));
        let page = Page { clock_lead: reply.clock_lead, ..Page::new(events) };
        Ok(next.into_iter().fold(page, Page::with_next))
    }

    pub(crate) fn cursor_params(&self, cursor: Option<&str>) -> Vec<(&str, String)> {
        Vec::from_iter(cursor.map(|cursor| (&*self.cursor_param, cursor.into())))
    }

    fn event(&self, source: &str, reply: &Reply, item: &Item<'_>) -> Event {
        let event = Event::new(source, &*item.id, reply.body.slice_ref(item.bytes))
            .with_event_type(item.event_type.as_deref().unwrap_or_default())
            .with_in_order_delivery(self.in_order);
        item.created_at.into_iter().fold(event, Event::with_created_at)
    }

    fn cursor_in(&self, link: &str) -> Result<String, Error> {
        let name = &self.cursor_param;
        // Only the query is read, so any base does for a relative link.
        let url = Url::parse("http://base.invalid").and_then(|base| base.join(link));
        let cursor = url.ok().and_then(|url| {
            url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        });
        cursor.ok_or_else(|| self.bad_page(&format!("the next link has no {name:?} parameter")))
    }

    /// The error for an item that lacks something which this sweep can't do without.
    pub(crate) fn item_lacks(&self, item: &Event, wanted: &str, pointer: &str) -> Error {
        let whole = format!("item {}", quoted(item.id()));
        self.bad_page(&parse::describe_lack(&whole, wanted, item.body(), pointer))
    }

    pub(super) fn bad_page(&self, problem: &str) -> Error {
        Error::bad_reply(format!("{}: {}", self.api.place(), self.api.redact(problem)))
    }
}
