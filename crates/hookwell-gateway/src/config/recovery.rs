//! A source's `poll` and `redeliver`, which recover events whose webhooks never arrived.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc, time::Duration};

use hookwell::{
    Inbox, Scheme, Selector, StoredTenants,
    reconcile::{
        DeliveryLog, Description, Feed, ListApi, Reconciler, Redeliverer, Running, TenantJobs,
    },
};
use http::HeaderMap;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{
    document::Place,
    secret::{Value, names_a_secret},
    source::SourceTable,
    values::{Delay, Named, Period, Text, Time},
};
use crate::Error;

/// A source may have one such table or a list of them. Changing `url`, `headers` or `params` starts
/// a new checkpoint.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PollTable {
    /// The account's name. Required if two tables differ only in `api_key`.
    name: Option<Text>,
    /// The secret for the provider's API. Stored tenants have their own.
    api_key: Option<Value>,
    /// For PayPal and Dwolla, whose `api_key` is then the client's secret.
    client_id: Option<Value>,
    /// The API's base URL. Required for Chargebee and Okta.
    ///
    /// Default: the provider's
    url: Option<Value>,
    /// Which webhook is meant, for a provider that keeps a list for each.
    subscription: Option<Text>,
    /// Extra headers.
    #[serde(default)]
    headers: Named<Value>,
    /// Extra query parameters.
    #[serde(default)]
    params: Named<Value>,
    /// How long one request may take.
    ///
    /// Default: `"1m"`
    timeout: Option<Period>,
    /// The pause between sweeps.
    ///
    /// Default: `"1m"`; Stripe `"5m"`
    every: Option<Period>,
    /// How long a new event is left to its webhook.
    ///
    /// Default: `"1m"`
    lag: Option<Delay>,
    /// The time of the oldest events to [backfill](recovery.md#backfilling).
    since: Option<Time>,
    /// Lets `since` reach past `retention`, though events may then run again.
    ///
    /// Default: `false`
    #[serde(default)]
    rerun_forgotten: bool,
    /// How long after its creation an event may first be listed.
    ///
    /// Default: `"5m"`
    overlap: Option<Delay>,
    /// [A description](custom-providers.md#describe-a-feed-or-a-delivery-log) of the feed. Unless
    /// it has a `path`, `url` is the feed's whole address.
    ///
    /// Default: the preset's
    list: Option<Description>,
}

/// This too may be a list of tables. A source with `tenants = true` can't have it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RedeliverTable {
    /// As for `poll`.
    name: Option<Text>,
    /// As for `poll`.
    api_key: Option<Value>,
    /// As for `poll`.
    client_id: Option<Value>,
    /// For a GitHub App's webhook. `api_key` is then the app's private key.
    app_id: Option<Value>,
    /// As for `poll`.
    url: Option<Value>,
    /// As for `poll`.
    subscription: Option<Text>,
    /// As for `poll`.
    #[serde(default)]
    headers: Named<Value>,
    /// As for `poll`.
    #[serde(default)]
    params: Named<Value>,
    /// As for `poll`.
    timeout: Option<Period>,
    /// The pause between sweeps.
    ///
    /// Default: `"5m"`
    every: Option<Period>,
    /// Has no effect here.
    lag: Option<Delay>,
    /// The time of the oldest delivery to consider.
    ///
    /// Default: the whole log
    since: Option<Time>,
    /// The pause after each request for a redelivery.
    ///
    /// Default: `"1s"`; GitLab `"12s"`
    pace: Option<Delay>,
    /// The most requests for one event.
    ///
    /// Default: no limit
    max_requests: Option<NonZeroU32>,
    /// The wait before asking for an event again, which doubles up to a day.
    ///
    /// Default: `"15m"`
    retry_delay: Option<Period>,
    /// A description of the log, like `poll.list`.
    ///
    /// Default: the preset's
    log: Option<Description>,
}

type MakeJob<J> = Box<dyn Fn(&Inbox) -> J + Send + Sync>;
/// It is given the API key, if that is a tenant's.
type MakePoll = Arc<dyn Fn(&Inbox, Option<&str>) -> Reconciler + Send + Sync>;

/// Stands in for tenants' API keys while the file is checked. It suits every kind of login.
const ANY_TENANTS_KEY: &str = "id:secret";

#[derive(Default)]
pub(crate) struct Recovery {
    polls: Vec<MakePoll>,
    redelivers: Vec<MakeJob<Redeliverer>>,
}

impl Recovery {
    pub(super) fn build(
        name: &str,
        source: &SourceTable,
        scheme: &Scheme,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut recovery = Self::default();
        let types = source.types.as_ref().map_or_else(Selector::any, |types| types.0.clone());
        let mut checkpoints = Checkpoints::default();
        for (index, table) in source.poll.iter().enumerate() {
            let at = &at.key("poll").index(index);
            let access = table.access().read(source.tenants, at)?;
            let feed = table.feed(&access, scheme, at)?;
            feed.check_types(&types)
                .map_err(|error| at.fault(format!("{error}; list them in the source's `types`")))?;
            checkpoints.claim(&feed, table.name.as_deref(), access, at)?;
            recovery.polls.push(table.job(feed, types.clone(), source));
        }
        if !source.poll.is_empty() && source.tenant.as_ref().is_some_and(|label| label.is_header) {
            warnings.push(format!(
                "the source {name}: a polled event has no headers, so it gets no tenant; give \
                 `tenant` a JSON pointer"
            ));
        }
        if source.tenants && !source.redeliver.is_empty() {
            return Err(at
                .key("redeliver")
                .fault("a source with `tenants = true` can only `poll`"));
        }

        let mut checkpoints = Checkpoints::default();
        for (index, table) in source.redeliver.iter().enumerate() {
            if table.lag.is_some() {
                warnings.push(format!("the source {name}: `lag` has no effect on `redeliver`"));
            }
            let at = &at.key("redeliver").index(index);
            let access = table.access().read(false, at)?;
            let log = table.log(&access, scheme, at)?;
            checkpoints.claim(log.list(), table.name.as_deref(), access, at)?;
            recovery.redelivers.push(table.job(log));
        }
        Ok(recovery)
    }

    pub(crate) fn has_polls(&self) -> bool {
        !self.polls.is_empty()
    }

    /// The jobs that read `source`'s lists of events. A tenant's source needs its `api_key`.
    pub(crate) fn reconcilers(
        &self,
        source: &str,
        api_key: Option<&str>,
        inbox: &Inbox,
    ) -> Vec<Reconciler> {
        self.polls.iter().map(|make| make(inbox, api_key).source(source)).collect()
    }

    /// Starts each `poll` for every tenant that has an API key.
    pub(crate) fn start_for_tenants(
        &self,
        tenants: &StoredTenants,
        lease: Option<Duration>,
    ) -> Vec<TenantJobs> {
        let start = |make: &MakePoll| {
            let (make, inbox) = (make.clone(), tenants.inbox().clone());
            Reconciler::for_tenants(tenants, move |_, api_key| match lease {
                Some(lease) => make(&inbox, Some(api_key)).lease(lease),
                None => make(&inbox, Some(api_key)),
            })
        };
        self.polls.iter().map(start).collect()
    }

    /// Starts the jobs that bring `source`'s missing events into `inbox`.
    pub(crate) fn start(
        &self,
        source: &str,
        inbox: &Inbox,
        lease: Option<Duration>,
    ) -> Vec<Running> {
        let mut running = Vec::new();
        for mut job in self.reconcilers(source, None, inbox) {
            if let Some(lease) = lease {
                job = job.lease(lease);
            }
            running.push(job.start());
        }
        for make in &self.redelivers {
            let mut job = make(inbox).source(source);
            if let Some(lease) = lease {
                job = job.lease(lease);
            }
            running.push(job.start());
        }
        running
    }
}

/// The API key that each of a source's checkpoints belongs to.
#[derive(Default)]
struct Checkpoints(HashMap<(String, Option<String>), Zeroizing<String>>);

impl Checkpoints {
    fn claim(
        &mut self,
        list: &ListApi,
        name: Option<&str>,
        access: Access,
        at: &Place<'_>,
    ) -> Result<(), Error> {
        let checkpoint = (list.scope(), name.map(String::from));
        if *self.0.entry(checkpoint).or_insert_with(|| access.api_key.clone()) != access.api_key {
            return Err(at.key("name").fault(
                "an earlier table differs from this one only in its `api_key`, so they would skip \
                 each other's events; give each a `name` of its own, such as \"eu\"",
            ));
        }
        Ok(())
    }
}

impl PollTable {
    fn access(&self) -> AccessKeys<'_> {
        AccessKeys {
            api_key: self.api_key.as_ref(),
            client_id: self.client_id.as_ref(),
            url: self.url.as_ref(),
            subscription: self.subscription.as_deref(),
            headers: &self.headers,
            params: &self.params,
            timeout: self.timeout,
        }
    }

    fn feed(&self, access: &Access, scheme: &Scheme, at: &Place<'_>) -> Result<ListApi, Error> {
        let feed = match &self.list {
            Some(description) => {
                access.check_description(description, "list", at)?;
                access.add_key_to(ListApi::described(scheme.name(), description.clone()), scheme)
            }
            None => {
                ListApi::named(scheme.name(), &access.api_key).map_err(|error| at.fault(error))?
            }
        };
        let feed = access.add_to(feed);
        feed.check().map_err(|error| at.fault(error))?;
        Ok(feed)
    }

    fn job(&self, feed: ListApi, types: Selector, source: &SourceTable) -> MakePoll {
        let Self { every, lag, overlap, since, rerun_forgotten, .. } = *self;
        let name = self.name.as_deref().map(String::from);
        let has_webhooks = source.has_webhooks();
        let tenant_from = source.tenant.as_ref().map(|label| label.place.clone());
        Arc::new(move |inbox, api_key| {
            let feed = match api_key {
                Some(api_key) => feed.clone().with_api_key(api_key),
                None => feed.clone(),
            };
            let mut job = Reconciler::new(feed, inbox).only(types.clone());
            if let Some(place) = &tenant_from {
                job = job.tenant_from(place.clone());
            }
            if let Some(name) = &name {
                job = job.account(name);
            }
            if !has_webhooks {
                job = job.poll_only();
            }
            if let Some(Period(every)) = every {
                job = job.interval(every);
            }
            if let Some(Delay(lag)) = lag {
                job = job.lag(lag);
            }
            if let Some(Delay(overlap)) = overlap {
                job = job.overlap(overlap);
            }
            if let Some(Time(since)) = since {
                job = job.since(since);
            }
            if rerun_forgotten {
                job = job.rerun_forgotten();
            }
            job
        })
    }
}

impl RedeliverTable {
    fn access(&self) -> AccessKeys<'_> {
        AccessKeys {
            api_key: self.api_key.as_ref(),
            client_id: self.client_id.as_ref(),
            url: self.url.as_ref(),
            subscription: self.subscription.as_deref(),
            headers: &self.headers,
            params: &self.params,
            timeout: self.timeout,
        }
    }

    fn log(&self, access: &Access, scheme: &Scheme, at: &Place<'_>) -> Result<DeliveryLog, Error> {
        let is_github = scheme.name() == "github" && self.log.is_none();
        let is_app_hook =
            self.subscription.as_ref().is_some_and(|id| id.trim_matches('/') == "app/hook");
        let log = match (&self.app_id, &self.log) {
            (Some(_), _) if !is_github => return Err(at.key("app_id").fault("only GitHub has it")),
            (Some(app_id), _) => {
                let app_id = app_id.named("app_id", &at.key("app_id"))?;
                DeliveryLog::github_app(&app_id, &access.api_key)
                    .map_err(|error| at.key("api_key").fault(error))?
            }
            (None, None) if is_github && is_app_hook => {
                return Err(at.key("app_id").fault(
                    "missing; a GitHub App's token lasts 10 minutes, so give the app's id here, \
                     and its private key as `api_key`",
                ));
            }
            (None, Some(description)) => {
                access.check_description(description, "log", at)?;
                DeliveryLog::described(scheme.name(), description.clone())
                    .with_list(|list| access.add_key_to(list, scheme))
            }
            (None, None) => DeliveryLog::named(scheme.name(), &access.api_key)
                .map_err(|error| at.fault(error))?,
        };
        let log = log.with_list(|list| access.add_to(list));
        log.check().map_err(|error| at.fault(error))?;
        Ok(log)
    }

    fn job(&self, log: DeliveryLog) -> MakeJob<Redeliverer> {
        let Self { every, since, pace, max_requests, retry_delay, .. } = *self;
        let name = self.name.as_deref().map(String::from);
        Box::new(move |inbox| {
            let mut job = Redeliverer::new(log.clone(), inbox);
            if let Some(name) = &name {
                job = job.account(name);
            }
            if let Some(Period(every)) = every {
                job = job.interval(every);
            }
            if let Some(Time(since)) = since {
                job = job.not_before(since);
            }
            if let Some(Delay(pace)) = pace {
                job = job.pace(pace);
            }
            if let Some(count) = max_requests {
                job = job.max_requests(count.get());
            }
            if let Some(Period(delay)) = retry_delay {
                job = job.retry_delay(delay);
            }
            job
        })
    }
}

/// The keys that `poll` and `redeliver` both have. serde's `flatten` would lose their lines.
struct AccessKeys<'a> {
    api_key: Option<&'a Value>,
    client_id: Option<&'a Value>,
    url: Option<&'a Value>,
    subscription: Option<&'a str>,
    headers: &'a Named<Value>,
    params: &'a Named<Value>,
    timeout: Option<Period>,
}

impl AccessKeys<'_> {
    fn api_key(&self, is_for_tenants: bool, at: &Place<'_>) -> Result<Zeroizing<String>, Error> {
        if is_for_tenants {
            // One key's events would have another source than their webhooks, and so run twice.
            return match (self.api_key, self.client_id) {
                (Some(_), _) => Err(at.key("api_key").fault("each tenant has its own; remove it")),
                (_, Some(_)) => Err(at.key("client_id").fault(
                    "each tenant has its own; put the id, a colon and the secret as its API key",
                )),
                (None, None) => Ok(ANY_TENANTS_KEY.to_owned().into()),
            };
        }
        let api_key = self.api_key.ok_or_else(|| at.lacks("api_key", r#"{ env = "NAME" }"#))?;
        let api_key = api_key.secret(&at.key("api_key"))?.text;
        let Some(client_id) = self.client_id else { return Ok(api_key) };
        Ok(format!("{}:{}", *client_id.text(&at.key("client_id"))?, *api_key).into())
    }

    fn read(&self, is_for_tenants: bool, at: &Place<'_>) -> Result<Access, Error> {
        let api_key = self.api_key(is_for_tenants, at)?;
        let url = self.url.map(|url| url.text(&at.key("url"))).transpose()?;
        // The checkpoint belongs to the headers' values, so rotating a credential would lose it.
        let headers = self.headers.headers(&at.key("headers"), |name| {
            names_a_secret(name.as_str()).then_some("a credential goes into `api_key`")
        })?;
        let mut params = Vec::new();
        for (name, value) in self.params.iter() {
            params.push((name.clone(), value.named(name, &at.key("params").key(name))?));
        }
        let named_values = self.headers.iter().chain(self.params.iter()).map(|(_, value)| value);
        Ok(Access {
            api_key,
            url,
            subscription: self.subscription.map(String::from),
            headers,
            params,
            timeout: self.timeout,
            has_other_secrets: named_values.chain(self.url).any(Value::is_secret),
        })
    }
}

/// Whose events are read, and where.
struct Access {
    api_key: Zeroizing<String>,
    url: Option<Zeroizing<String>>,
    subscription: Option<String>,
    headers: HeaderMap,
    params: Vec<(String, Zeroizing<String>)>,
    timeout: Option<Period>,
    /// Whether a request holds a secret beside the key, which a reply might repeat.
    has_other_secrets: bool,
}

impl Access {
    /// Checks the user's own description, which is at `key`.
    fn check_description(
        &self,
        description: &Description,
        key: &str,
        at: &Place<'_>,
    ) -> Result<(), Error> {
        if self.url.is_none() && description.base_url.is_none() {
            return Err(at.lacks("url", r#""https://api.example.com/events""#));
        }
        for (table, values) in [("headers", &description.headers), ("params", &description.params)]
        {
            if let Some(name) = values.keys().find(|name| names_a_secret(name)) {
                let at = at.key(key).key(table).key(name);
                return Err(at.fault("a credential goes into `api_key`"));
            }
        }
        Ok(())
    }

    fn add_key_to(&self, list: ListApi, scheme: &Scheme) -> ListApi {
        list.with_scheme(scheme.clone()).with_api_key(&self.api_key)
    }

    fn add_to(&self, mut list: ListApi) -> ListApi {
        if let Some(url) = &self.url {
            list = list.with_base_url(url);
        }
        if self.has_other_secrets {
            list = list.with_secret_url();
        }
        if let Some(subscription) = &self.subscription {
            list = list.with_subscription(subscription);
        }
        for (name, value) in &self.headers {
            list = list.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        for (name, value) in &self.params {
            list = list.with_param(name, value.as_str());
        }
        if let Some(Period(timeout)) = self.timeout {
            list = list.with_timeout(timeout);
        }
        list
    }
}
