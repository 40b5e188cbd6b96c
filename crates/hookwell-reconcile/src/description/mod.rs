//! A provider's list of events, or its log of deliveries, as data.

mod presets;
mod values;

use std::{collections::BTreeMap, time::Duration};

use hookwell_core::TimeFormat;
use serde::Deserialize;

pub(crate) use self::presets::preset;

/// How to read a paged JSON list: of a provider's events, or of its attempts to deliver them.
///
/// The known providers are TOML files of this form, and so is the gateway's `poll.list`. Every key
/// is optional. By default a list runs oldest first, has its items at `/data` and their `/id`,
/// `/type` and `/created_at`, and is paged by `after=<last id>` until a page is empty.
/// "Points at" means a JSON pointer. A log needs `status` and `redeliver`, and if it also has `body`,
/// it can be polled too.
///
/// ```
/// # mod hookwell { pub use hookwell_reconcile as reconcile; }
/// use hookwell::reconcile::{Description, ListApi};
///
/// let description: Description = toml::from_str(r#"
///     base_url = "https://api.acme.example"
///     path = "/v2/events"
///     auth = "basic"
///     since_param = "from"
///     cursor_param = "page"
///     cursor_counts = "pages"
///     body = "/event"
/// "#)?;
/// ListApi::described("acme", description).with_api_key("key_1").check()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Description {
    /// The provider's own base URL.
    pub base_url: Option<String>,
    /// The list's path under the base URL. `{subscription}` stands for one segment, and
    /// `{subscription...}` for several. If it is empty, the base URL is the list's whole address.
    pub path: String,
    /// Another base URL, for the keys that start with some text.
    pub sandbox: Option<Sandbox>,
    /// A base URL whose events are all tests.
    pub test_url: Option<String>,
    /// What to add to the error for a 404.
    pub not_found_hint: Option<String>,

    /// How the API key becomes a credential.
    pub auth: Auth,
    /// The header that holds the credential, if not `Authorization`.
    pub key_header: Option<String>,
    /// What precedes the credential. The default is `Bearer ` or `Basic ` in `Authorization`, and
    /// nothing in a `key_header`.
    pub key_prefix: Option<String>,
    /// Where [`Auth::Oauth`] gets its tokens: a URL, or a path under the base URL.
    pub token_url: Option<String>,
    /// The scope that [`Auth::Oauth`] asks for.
    pub token_scope: Option<String>,

    /// Headers of every request. The checkpoint belongs to their values, so they are no place for
    /// a credential.
    pub headers: BTreeMap<String, String>,
    /// Query parameters of every request, in which `{subscription}` is filled in.
    pub params: BTreeMap<String, String>,
    /// Makes each request a `POST` of this JSON object. A parameter whose name is a JSON pointer
    /// is then written into it.
    pub post: Option<serde_json::Map<String, serde_json::Value>>,
    /// The request header that chooses an account, which then names the job.
    pub account_header: Option<String>,
    /// The parameter that takes `page_size`.
    pub page_size_param: Option<String>,
    /// How many items to ask for. The default is 100.
    pub page_size: u32,

    /// The parameter that leaves out events before a time. It only saves traffic, since a sweep
    /// applies its filters again itself.
    pub since_param: Option<String>,
    /// How times are sent. The default is `rfc3339`, and others are `seconds` and `milliseconds`.
    pub since_format: TimeFormat,
    /// Whether `since_param` also leaves out the events of that very second.
    pub since_is_exclusive: bool,
    /// Takes listed events that were created before the time asked for, as `since_param` goes by
    /// a later time, such as when they were stored.
    pub keep_earlier: bool,
    /// Whether the provider refuses a time that is further back than `retention`.
    pub refuses_expired_since: bool,
    /// For an oldest-first list that limits how long a range of time may be.
    pub until: Option<Until>,

    /// The parameter that takes event types. It only saves traffic, and is left out if the job's
    /// filter has a `*` or is past the limits below.
    pub types_param: Option<String>,
    /// How several types are sent.
    pub types_as: TypesAs,
    /// How each type is written, with `{type}` for its name.
    pub type_template: Option<String>,
    /// What stands between joined types. The default is a comma.
    pub types_separator: String,
    /// How many types the parameter takes.
    pub most_types: Option<usize>,
    /// How many bytes joined types may have.
    pub longest_types: Option<usize>,
    /// Refuses a job that doesn't name each of its types.
    pub needs_types: bool,

    /// The parameter that takes the cursor. The default is `after`.
    pub cursor_param: String,
    /// Leaves the times out of a request that has a cursor.
    pub cursor_alone: bool,
    /// Points at the next page's cursor. `null` or `""` is the end.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub next_cursor: Option<String>,
    /// Points at the next page's URL, or at an array of links in which one has the `rel` `next`.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub next_link: Option<String>,
    /// Whether the last page may lack `next_cursor` or `next_link` altogether.
    pub next_may_be_absent: bool,
    /// Whether the next page's URL is in the `Link` header.
    pub link_header: bool,
    /// How much of a link is used. Its host never is, so a link can't lead the key elsewhere.
    pub follow: Follow,
    /// The response header that holds the next page's cursor.
    pub next_header: Option<String>,
    /// Makes the cursor a number.
    pub cursor_counts: Option<Counted>,
    /// The number of the first page. The default is 1.
    pub first_page: u64,
    /// Points at the number of the last page.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub last_page: Option<String>,
    /// Points at a flag that is true if a page follows.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub has_more: Option<String>,
    /// Points at a flag that is true on the last page.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub done: Option<String>,
    /// Whether an empty page is the end even though it leads to another.
    pub ends_when_empty: bool,

    /// Says that the list runs newest first, with no way forward. A sweep holds up to 32 MiB of it,
    /// to hand the oldest events over first. A longer range is handed over in parts, the newest
    /// part first, and starts again if it fails.
    pub newest_first: bool,
    /// Says that the list runs newest first, and names the parameter that gives the page just
    /// newer than an id. A sweep reads each page twice, and holds only one.
    pub newer_param: Option<String>,
    /// For a list that has no filter by time, takes ids as cursors, and can be turned round.
    /// A sweep then works as with `newer_param`.
    pub order: Option<Order>,

    /// Points at the array of items. The default is `/data`, and `""` is the whole reply.
    #[serde(deserialize_with = "values::pointer")]
    pub items: String,
    /// Whether an empty page may lack the array.
    pub items_may_be_absent: bool,
    /// Points at the webhook's body inside an item: an object, or a string that holds it.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub body: Option<String>,
    /// Members that a webhook has and a listed body lacks, each with a pointer to its value.
    pub copy_members: BTreeMap<String, String>,
    /// Reads the id, type and time from the body as the provider's scheme does for a webhook,
    /// unless the pointers below say otherwise.
    pub fields_from_scheme: bool,
    /// Points at an item's id.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub id: Option<String>,
    /// Points at the id that the webhook has, if that isn't the item's own.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub event_id: Option<String>,
    /// Points at an item's type.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub event_type: Option<String>,
    /// Points at an item's time, in RFC 3339 or Unix seconds or milliseconds.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub created_at: Option<String>,
    /// The headers that a webhook would have had, in which `{subscription}` is filled in.
    pub event_headers: BTreeMap<String, String>,
    /// Whether the provider delivers in order, which an inbox then keeps for listed events too.
    /// It also does if the webhooks' scheme says so.
    pub in_order: bool,

    /// Points at how a delivery ended. With it, only undelivered events are recovered.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub status: Option<String>,
    /// What the status of a good delivery starts with. The default is `2`.
    pub delivered: String,
    /// The statuses of an entry that the sender is still trying, and will change in place.
    pub in_progress: Vec<String>,
    /// Points at the time of an entry's last change. After a day in progress it counts as failed.
    #[serde(deserialize_with = "values::optional_pointer")]
    pub modified_at: Option<String>,
    /// Where a `POST` asks for a redelivery, with `{id}` and `{event_id}` filled in. A path that
    /// starts with `/` is under the base URL, and any other under the list's.
    pub redeliver: Option<String>,
    /// The default pause after each request for a redelivery, if not a second.
    #[serde(deserialize_with = "values::optional_duration")]
    pub redeliver_pause: Option<Duration>,
    /// How the webhook is switched on. Its record's URL is the list's, less the last segment.
    pub switch: Option<Switch>,
    /// Where a `PUT` makes the provider keep its events. Each job sends it before its first sweep.
    pub enable: Option<String>,

    /// How long the provider keeps an event, so that a longer outage is reported. A log without
    /// one is read for 30 days.
    #[serde(deserialize_with = "values::optional_duration")]
    pub retention: Option<Duration>,
    /// The default pause between sweeps, if not the usual one.
    #[serde(deserialize_with = "values::optional_duration")]
    pub interval: Option<Duration>,
    /// Whether all accounts that `account_header` names draw on one quota of reads. The default
    /// interval is then multiplied by the number of their jobs, up to a day.
    pub accounts_share_quota: bool,
    /// The pause before each page of a sweep after the first `page_burst`.
    #[serde(deserialize_with = "values::optional_duration")]
    pub page_pause: Option<Duration>,
    /// How many pages are read without `page_pause`. The default is 1.
    pub page_burst: u64,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            base_url: None,
            path: String::new(),
            sandbox: None,
            test_url: None,
            not_found_hint: None,
            auth: Auth::Key,
            key_header: None,
            key_prefix: None,
            token_url: None,
            token_scope: None,
            headers: BTreeMap::new(),
            params: BTreeMap::new(),
            post: None,
            account_header: None,
            page_size_param: None,
            page_size: 100,
            since_param: None,
            since_format: TimeFormat::Rfc3339,
            since_is_exclusive: false,
            keep_earlier: false,
            refuses_expired_since: false,
            until: None,
            types_param: None,
            types_as: TypesAs::Joined,
            type_template: None,
            types_separator: ",".into(),
            most_types: None,
            longest_types: None,
            needs_types: false,
            cursor_param: "after".into(),
            cursor_alone: false,
            next_cursor: None,
            next_link: None,
            next_may_be_absent: false,
            link_header: false,
            follow: Follow::Cursor,
            next_header: None,
            cursor_counts: None,
            first_page: 1,
            last_page: None,
            has_more: None,
            done: None,
            ends_when_empty: false,
            newest_first: false,
            newer_param: None,
            order: None,
            items: "/data".into(),
            items_may_be_absent: false,
            body: None,
            copy_members: BTreeMap::new(),
            fields_from_scheme: false,
            id: None,
            event_id: None,
            event_type: None,
            created_at: None,
            event_headers: BTreeMap::new(),
            in_order: false,
            status: None,
            delivered: "2".into(),
            in_progress: Vec::new(),
            modified_at: None,
            redeliver: None,
            redeliver_pause: None,
            switch: None,
            enable: None,
            retention: None,
            interval: None,
            accounts_share_quota: false,
            page_pause: None,
            page_burst: 1,
        }
    }
}

impl Description {
    /// The description for the provider that [`by_name`](hookwell_core::providers::by_name) finds,
    /// if it has a list or a log.
    pub fn named(provider: &str) -> Option<Self> {
        preset(hookwell_core::providers::by_name(provider)?.name())
    }

    /// Whether its items are events or hold them, so that a [`Reconciler`](crate::Reconciler) can
    /// poll it.
    pub fn has_events(&self) -> bool {
        self.redeliver.is_none() || self.body.is_some()
    }

    /// Whether it belongs to one webhook, which has to be named.
    pub(crate) fn needs_subscription(&self) -> bool {
        self.params.values().chain([&self.path]).any(|text| text.contains("{subscription"))
    }
}

/// How the API key becomes a credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Auth {
    /// It is sent as it is. This is the default.
    Key,
    /// HTTP Basic. The key is `user:password`, or a user with no password.
    Basic,
    /// OAuth's client credentials. The key is `client_id:client_secret`, and a token is kept until
    /// shortly before it expires.
    Oauth,
}

/// How several event types are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TypesAs {
    /// In one value, with a separator. This is the default.
    Joined,
    /// With the parameter once for each.
    Repeated,
    /// As a JSON array.
    Array,
}

/// How much of the next page's URL is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Follow {
    /// Only its cursor parameter. This is the default.
    Cursor,
    /// Its whole query.
    Query,
    /// Its path and its query.
    Path,
}

/// What a cursor that is a number counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Counted {
    /// It is the page's number.
    Pages,
    /// It is how many items to skip.
    Items,
}

/// A provider's second base URL, which its keys reveal.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    /// What its keys start with.
    pub key_prefix: String,
    /// Its base URL.
    pub base_url: String,
}

/// The end of a range of time. A longer sweep is made of several ranges.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Until {
    /// The parameter that ends the range.
    pub param: String,
    /// How long a range may be. Less than a minute counts as a minute.
    #[serde(deserialize_with = "values::duration")]
    pub longest_range: Duration,
}

/// The parameter that turns a list round.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// Its name.
    pub param: String,
    /// Its value for oldest first.
    pub ascending: String,
    /// Its value for newest first.
    pub descending: String,
}

/// The member of a provider's record of a webhook that says whether it delivers.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    /// Its name.
    pub member: String,
    /// Its value while deliveries are made.
    pub on: bool,
    /// Whether a `GET` shows it. Every sweep then checks it.
    #[serde(default)]
    pub readable: bool,
}
