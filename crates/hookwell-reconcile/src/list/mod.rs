//! A provider's list API, described as data.

pub(crate) mod parse;
mod read;
mod walk;

use std::time::Duration;

use hookwell_core::TimeFormat;

use self::parse::Layout;
pub(crate) use self::walk::Leg;
use crate::api::Api;

/// A paged JSON list of events: its URL, headers, parameter names and JSON pointers.
///
/// The presets in [`feeds`](crate::feeds) are made with these same methods, and a later call
/// replaces what a preset set. A setting that can't work fails every sweep, with
/// [`ErrorKind::Setup`](crate::ErrorKind::Setup).
///
/// ```
/// # mod hookwell { pub use {hookwell_core::*, hookwell_reconcile as reconcile}; }
/// use hookwell::TimeFormat;
/// use hookwell::reconcile::{Feed, ListApi};
///
/// let feed = ListApi::new("acme", "https://api.acme.example/v2/events")
///     .with_api_key("key_1")
///     .with_since_param("from", TimeFormat::Rfc3339)
///     .with_cursor_param("page_token")
///     .with_items("/events")
///     .with_next_cursor("/next_page_token");
/// assert_eq!(feed.source(), "acme");
/// assert!(!format!("{feed:?}").contains("key_1"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct ListApi {
    pub(crate) source: String,
    pub(crate) api: Api,
    params: Vec<(String, String)>,
    since: Option<(String, TimeFormat)>,
    until: Option<(String, Duration)>,
    types: Option<TypesParam>,
    cursor_param: String,
    cursor_replaces_times: bool,
    next: Next,
    direction: Direction,
    pub(crate) layout: Layout,
    in_order: bool,
}

/// What leads to the next page.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Next {
    LastId,
    Cursor,
    Link,
    LinkHeader,
}

#[derive(Debug, Clone)]
enum Direction {
    OldestFirst,
    NewestFirst { newer_param: String },
    Either { param: String, ascending: String, descending: String },
}

#[derive(Debug, Clone)]
enum TypesParam {
    Joined(String),
    Repeated { name: String, most: usize },
}

/// A pointer as people write it, with or without its first slash.
pub(crate) fn rooted(pointer: &str) -> String {
    let pointer = pointer.trim();
    let slash = if pointer.is_empty() || pointer.starts_with('/') { "" } else { "/" };
    format!("{slash}{pointer}")
}

/// The request.
impl ListApi {
    /// The list at `url`, of the events that also come as webhooks from `source`.
    ///
    /// Until told otherwise it runs oldest first, has its items at `/data` and their `/id`,
    /// `/type` and `/created_at`, and is paged by `after=<last id>` until a page is empty.
    pub fn new(source: impl Into<String>, url: impl AsRef<str>) -> Self {
        Self {
            source: source.into(),
            api: Api::new(url.as_ref()),
            params: Vec::new(),
            since: None,
            until: None,
            types: None,
            cursor_param: "after".into(),
            cursor_replaces_times: false,
            next: Next::LastId,
            direction: Direction::OldestFirst,
            layout: Layout {
                items: "/data".into(),
                has_more: None,
                next: None,
                id: "/id".into(),
                event_type: "/type".into(),
                created_at: "/created_at".into(),
            },
            in_order: false,
        }
    }

    /// The list at a path under a base URL, with or without that URL's last slash.
    pub(crate) fn under<'a>(
        source: &str,
        base_url: &str,
        path: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let list = Self::new(source, base_url);
        Self { api: list.api.join(path), ..list }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Sets the API key, less any white space and byte order mark around it. It is sent as
    /// `Authorization: Bearer …` unless [`with_key_header`](Self::with_key_header) says otherwise.
    pub fn with_api_key(self, key: impl AsRef<str>) -> Self {
        self.with(|it| it.api.set_key(key.as_ref()))
    }

    /// Sends the API key in the header `name`, after `prefix`, which may be empty.
    pub fn with_key_header(self, name: &str, prefix: &str) -> Self {
        self.with(|it| it.api.set_key_header(name, prefix))
    }

    /// Sends a header, such as a payload version or an account. It is not for credentials: the
    /// checkpoint belongs to these headers' values.
    pub fn with_header(self, name: &str, value: impl AsRef<str>) -> Self {
        self.with(|it| it.api.set_header(name, value.as_ref()))
    }

    /// Sends a query parameter, such as the page size.
    pub fn with_param(mut self, name: &str, value: impl Into<String>) -> Self {
        self.params.retain(|(old, _)| old != name);
        self.params.push((name.into(), value.into()));
        self.params.sort();
        self
    }

    /// Names the parameter that leaves out events created before a time.
    pub fn with_since_param(self, name: &str, format: TimeFormat) -> Self {
        Self { since: Some((name.into(), format)), ..self }
    }

    /// Names the parameter that ends the range, for an oldest-first list that limits how `long`
    /// a range may be. A longer sweep is made of several ranges, of a minute at the least.
    pub fn with_until_param(self, name: &str, long: Duration) -> Self {
        Self { until: Some((name.into(), long.max(Duration::from_mins(1)))), ..self }
    }

    /// Names the parameter that takes event types, separated by commas. It only saves traffic,
    /// and is left out when the filter has a `*`.
    pub fn with_types_param(self, name: &str) -> Self {
        Self { types: Some(TypesParam::Joined(name.into())), ..self }
    }

    /// Like [`with_types_param`](Self::with_types_param), for a parameter that is sent once for
    /// each type, up to `most` times.
    pub fn with_repeated_types_param(self, name: &str, most: usize) -> Self {
        Self { types: Some(TypesParam::Repeated { name: name.into(), most }), ..self }
    }

    /// Uses your own client, for its proxy, certificates and the like.
    ///
    /// It comes as a builder so that its redirects can be switched off: a finished client would
    /// follow them, and take the API key along.
    pub fn with_client(self, client: reqwest::ClientBuilder) -> Self {
        self.with(|it| it.api.set_client(client))
    }

    /// Sets how long one request may take, to the end of its reply. The default is a minute.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.with(|it| it.api.timeout = timeout)
    }

    /// Sets how often a request is repeated after 429, 5xx or a network fault. The default is 3.
    pub fn with_retries(self, retries: u32) -> Self {
        self.with(|it| it.api.retries = retries)
    }
}

/// Paging.
impl ListApi {
    /// Names the parameter that takes the cursor.
    pub fn with_cursor_param(self, name: &str) -> Self {
        Self { cursor_param: name.into(), ..self }
    }

    /// Leaves the time parameters out of a request that has a cursor, for a list that refuses
    /// both together.
    pub fn with_cursor_alone(self) -> Self {
        Self { cursor_replaces_times: true, ..self }
    }

    fn with_next(self, next: Next, pointer: Option<&str>) -> Self {
        Self { next, ..self }.with(|it| it.layout.next = pointer.map(rooted))
    }

    /// Points at the next page's cursor. If there is no flag to say so, `null` or `""` is the end.
    pub fn with_next_cursor(self, pointer: &str) -> Self {
        self.with_next(Next::Cursor, Some(pointer))
    }

    /// Points at the next page's URL. Only its cursor parameter is used, so a link can't lead the
    /// API key to another host.
    pub fn with_next_link(self, pointer: &str) -> Self {
        self.with_next(Next::Link, Some(pointer))
    }

    /// Like [`with_next_link`](Self::with_next_link), for `rel="next"` in the `Link` header.
    pub fn with_link_header(self) -> Self {
        self.with_next(Next::LinkHeader, None)
    }

    /// Points at the flag that says whether there is a next page. `None` if there is no flag.
    pub fn with_has_more<'a>(self, pointer: impl Into<Option<&'a str>>) -> Self {
        self.with(|it| it.layout.has_more = pointer.into().map(rooted))
    }

    /// Says that the list runs newest first, and names the parameter that gives the page just
    /// newer than an id. A sweep pages back to its start and then forward again, so it reads each
    /// page twice and holds only one.
    pub fn with_newest_first(self, newer_param: &str) -> Self {
        Self { direction: Direction::NewestFirst { newer_param: newer_param.into() }, ..self }
    }

    /// Names the parameter that turns the list round, for one that has no time filter and takes
    /// ids as cursors. A sweep pages back to its start and then forward again.
    pub fn with_order_param(self, name: &str, ascending: &str, descending: &str) -> Self {
        let [param, ascending, descending] = [name, ascending, descending].map(String::from);
        Self { direction: Direction::Either { param, ascending, descending }, ..self }
    }
}

/// The items.
impl ListApi {
    /// Points at the array of items. The empty pointer is the whole reply.
    pub fn with_items(self, pointer: &str) -> Self {
        self.with(|it| it.layout.items = rooted(pointer))
    }

    /// Points at an item's id, which must be the one that its webhook has.
    pub fn with_id(self, pointer: &str) -> Self {
        self.with(|it| it.layout.id = rooted(pointer))
    }

    /// Points at an item's type.
    pub fn with_event_type(self, pointer: &str) -> Self {
        self.with(|it| it.layout.event_type = rooted(pointer))
    }

    /// Points at an item's creation time, in RFC 3339 or Unix seconds or milliseconds.
    pub fn with_created_at(self, pointer: &str) -> Self {
        self.with(|it| it.layout.created_at = rooted(pointer))
    }

    /// Says that the provider delivers in order, which an inbox then keeps for listed events too.
    pub fn with_in_order_delivery(self) -> Self {
        Self { in_order: true, ..self }
    }
}

/// Leaves out the key, and the values of headers and parameters.
impl std::fmt::Debug for ListApi {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ListApi")
            .field("source", &self.source)
            .field("url", &self.api.place())
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
