//! A `[sources.NAME]` table.

use std::{num::NonZeroU32, time::Duration};

use hookwell::{
    Keys, QuarantineError, Receiver, Scheme, Selector, TenantFrom, TenantSource, Tenants, Verifier,
    inbox::Order, providers,
};
use http::uri::PathAndQuery;
use serde::{Deserialize, Deserializer};

use super::{
    deserializer::closest,
    document::Place,
    recovery::{PollTable, Recovery, RedeliverTable},
    secret::{KeyReference, Value, with_keys},
    tenants::Label,
    values::{Delay, Named, Period, Pointer, Text, Types, check_name, parse_text},
};
use crate::Error;

pub(crate) struct SourceConfig {
    pub(crate) name: String,
    pub(crate) scheme: Scheme,
    /// `None` for a source that is only polled.
    pub(crate) endpoint: Option<(Route, Entrance)>,
    /// Set if its tenants are stored.
    pub(crate) tenants: Option<TenantSource>,
    /// Where its events name their tenant, if all share one secret.
    pub(crate) tenant_from: Option<TenantFrom>,
    pub(crate) order: Order,
    pub(crate) recovery: Recovery,
    pub(crate) expect_every: Option<Duration>,
    pub(crate) keeps_unsigned_query: bool,
    /// The destination whose answer goes back to the sender.
    pub(crate) reply: Option<String>,
}

/// What checks a source's requests.
pub(crate) enum Entrance {
    One(Receiver),
    /// Each tenant is served one segment below the route. Their receiver needs the inbox.
    Tenants(ReceiverOptions),
}

/// What a receiver is given beside its keys.
pub(crate) struct ReceiverOptions {
    types: Option<Selector>,
    max_items: Option<NonZeroU32>,
    max_id: Option<NonZeroU32>,
    body_timeout: Option<Period>,
    quarantine: Option<Period>,
    retired: bool,
}

impl ReceiverOptions {
    pub(crate) fn apply(&self, mut receiver: Receiver) -> Result<Receiver, QuarantineError> {
        if let Some(types) = &self.types {
            receiver = receiver.only(types.clone());
        }
        if let Some(count) = self.max_items {
            receiver = receiver.max_items(count.get() as usize);
        }
        if let Some(bytes) = self.max_id {
            receiver = receiver.max_id(bytes.get() as usize);
        }
        if let Some(Period(timeout)) = self.body_timeout {
            receiver = receiver.body_timeout(timeout);
        }
        if let Some(Period(period)) = self.quarantine {
            receiver = receiver.quarantine(period)?;
        }
        Ok(if self.retired { receiver.retired() } else { receiver })
    }
}

/// Which requests a source gets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Everything,
    /// Without its last slash, since senders' settings often gain or lose one.
    Path(String),
}

impl Route {
    pub(crate) fn to(path: &str) -> Self {
        Self::Path(path.trim_end_matches('/').to_owned())
    }

    /// The route without its last segment.
    pub(crate) fn parent(&self) -> Option<Self> {
        let Self::Path(path) = self else { return None };
        Some(Self::Path(path.rsplit_once('/')?.0.to_owned()))
    }
}

impl<'de> Deserialize<'de> for Route {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wanted =
            r#"a path with no host or query and not under /_pull/, such as "/hooks/stripe""#;
        parse_text(deserializer, wanted, |text| {
            let is_path = text.parse::<PathAndQuery>().is_ok_and(|parsed| parsed.path() == text);
            let is_free = !text.starts_with(crate::pull::PREFIX);
            (is_path && is_free && text.starts_with('/') && text.is_ascii()).then(|| Self::to(text))
        })
    }
}

/// The gateway answers a provider's handshakes itself. After a source is renamed, repeats of its
/// earlier events count as new, and those still waiting are
/// [stranded](operating.md#stranded-events).
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceTable {
    /// The name of a [preset](providers.md).
    provider: Option<Text>,
    /// A [scheme file](custom-providers.md), in place of `provider`.
    scheme: Option<Text>,
    /// A list of secrets or public keys, any of which may sign. An entry may also have a `label`
    /// for metrics, and a time at which it `expires`.
    ///
    /// Default: the provider's published keys
    secrets: Option<Vec<Value<KeyReference>>>,
    /// With `true`, each [stored tenant](tenants.md#store-tenants) has its own secrets, and is
    /// served one segment below `path`.
    ///
    /// Default: `false`
    #[serde(default)]
    pub(super) tenants: bool,
    /// Where events [name their tenant](tenants.md#one-secret-for-all): a JSON pointer, or `{
    /// header = "NAME" }`.
    pub(super) tenant: Option<Label>,
    /// Where it is served, with or without a last slash. It can't be under `/_pull/`.
    ///
    /// Default: `"/NAME"`
    path: Option<Route>,
    /// The public URL, for a provider that signs it.
    url: Option<Value>,
    /// The preset's settings, such as `{ webhook_id = "…" }`.
    #[serde(default)]
    settings: Named<Value>,
    /// The event types to store. Others are acknowledged and dropped.
    ///
    /// Default: all
    pub(super) types: Option<Types>,
    /// Which events share a line: `"none"`, `"source"` (all), or those with one value at a JSON
    /// pointer.
    ///
    /// Default: the preset's
    #[serde(default, deserialize_with = "order")]
    order: Option<Order>,
    /// How long an ordered event waits, so that an older one can get ahead.
    ///
    /// Default: `"0s"`
    settle_delay: Option<Delay>,
    /// How far a signed time may be from now.
    ///
    /// Default: the preset's
    tolerance: Option<Period>,
    /// The largest body, in bytes.
    ///
    /// Default: the preset's
    max_body: Option<NonZeroU32>,
    /// The most items in a batch.
    ///
    /// Default: `20000`
    max_items: Option<NonZeroU32>,
    /// The longest event id, in bytes.
    ///
    /// Default: `256`
    max_id: Option<NonZeroU32>,
    /// The most signatures in a request.
    ///
    /// Default: `16`
    max_signatures: Option<NonZeroU32>,
    /// The longest signature header, in bytes.
    ///
    /// Default: `8192`
    max_signature_header: Option<NonZeroU32>,
    /// How long a body may take to arrive.
    ///
    /// Default: `"30s"`
    body_timeout: Option<Period>,
    /// How long to [keep requests](receiving.md#quarantine) that match no secret.
    quarantine: Option<Period>,
    /// Answers 410, which makes most providers unsubscribe.
    ///
    /// Default: `false`
    #[serde(default)]
    retired: bool,
    /// With `false` it is only polled, and has no `path` or `secrets`.
    ///
    /// Default: `true`
    webhooks: Option<bool>,
    /// A longer time without an event is the [finding](monitoring.md#findings) `silent`.
    expect_every: Option<Period>,
    /// The destination whose answer [goes to the sender](gateway.md#reply-to-the-sender). `discord`
    /// and `supabase` require it.
    reply: Option<Text>,
    /// Reads the provider's feed.
    #[serde(default)]
    pub(super) poll: Vec<PollTable>,
    /// Asks it to send failed deliveries again.
    #[serde(default)]
    pub(super) redeliver: Vec<RedeliverTable>,
}

impl SourceTable {
    pub(super) fn build(
        &self,
        name: &str,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<SourceConfig, Error> {
        check_name(name, at)?;
        let scheme = self.adjust(self.scheme(at)?, at)?;
        let tenants = self.tenants.then(|| self.tenant_source(name, &scheme, at)).transpose()?;
        let endpoint = if self.has_webhooks() {
            let route = self.path.clone().unwrap_or_else(|| Route::to(&format!("/{name}")));
            Some((route, self.entrance(&scheme, at)?))
        } else if self.poll.is_empty() {
            return Err(at.key("webhooks").fault("a source without webhooks needs `poll`"));
        } else if self.secrets.is_some() {
            return Err(at.key("secrets").fault("a source without webhooks has none; remove them"));
        } else if self.quarantine.is_some() {
            return Err(at
                .key("quarantine")
                .fault("a source without webhooks has none; remove it"));
        } else {
            None
        };
        let mut order = self.order.clone().unwrap_or_else(|| usual_order(&scheme));
        if let Some(Delay(delay)) = self.settle_delay {
            order = order.with_settle_delay(delay);
        }
        let recovery = Recovery::build(name, self, &scheme, at, warnings)?;
        Ok(SourceConfig {
            name: name.to_owned(),
            scheme,
            endpoint,
            tenants,
            tenant_from: self.tenant.as_ref().map(|label| label.place.clone()),
            order,
            recovery,
            expect_every: self.expect_every.map(|period| period.0),
            keeps_unsigned_query: false,
            reply: self.reply.as_deref().map(String::from),
        })
    }

    pub(super) fn has_webhooks(&self) -> bool {
        self.webhooks.unwrap_or(true)
    }

    fn scheme(&self, at: &Place<'_>) -> Result<Scheme, Error> {
        match (self.provider.as_deref(), self.scheme.as_deref()) {
            (Some(name), None) => preset(name).map_err(|problem| at.key("provider").fault(problem)),
            (None, Some(file)) => {
                let at = at.key("scheme");
                let path = at.folder().join(file);
                let text = at
                    .read_file(&path)
                    .map_err(|error| at.fault(format!("can't read {path:?}: {error}")))?;
                Scheme::from_toml(&text).map_err(|error| at.fault(error))
            }
            (Some(_), Some(_)) => {
                Err(at.key("scheme").fault("give `provider` or `scheme`, not both"))
            }
            (None, None) => Err(at.key("provider").fault(
                r#"missing; add `provider = "stripe"`, or `scheme = "FILE.toml"` for one of your own"#,
            )),
        }
    }

    fn adjust(&self, mut scheme: Scheme, at: &Place<'_>) -> Result<Scheme, Error> {
        for (name, value) in self.settings.iter() {
            scheme = scheme.with_setting(name, value.named(name, &at.key("settings").key(name))?);
        }
        if let Some(url) = &self.url {
            scheme = scheme.with_url(url.text(&at.key("url"))?);
        }
        if let Some(Period(tolerance)) = self.tolerance {
            scheme = scheme.with_tolerance(tolerance);
        }
        if let Some(bytes) = self.max_body {
            scheme = scheme.with_max_body(bytes.get() as usize);
        }
        if let Some(count) = self.max_signatures {
            scheme = scheme.with_max_signatures(count.get() as usize);
        }
        if let Some(bytes) = self.max_signature_header {
            scheme = scheme.with_max_signature_header(bytes.get() as usize);
        }
        Ok(scheme)
    }

    fn tenant_source(
        &self,
        name: &str,
        scheme: &Scheme,
        at: &Place<'_>,
    ) -> Result<TenantSource, Error> {
        if self.secrets.is_some() {
            let problem = "each tenant has its own, from `hookwell tenants put`; remove them";
            return Err(at.key("secrets").fault(problem));
        }
        if self.tenant.is_some() {
            let problem = "with `tenants = true` the path names the tenant; remove one of the two";
            return Err(at.key("tenant").fault(problem));
        }
        // The values are checked with each tenant's own, when it is put.
        for (setting, _) in self.settings.iter() {
            let spelt = setting.trim().to_ascii_lowercase().replace('-', "_");
            if spelt != "endpoint_id" && scheme.settings().iter().all(|known| known.name() != spelt)
            {
                let problem =
                    "the provider has no such setting; `hookwell providers NAME` lists them";
                return Err(at.key("settings").key(setting).fault(problem));
            }
        }
        let mut tenants = TenantSource::new(name, scheme.clone());
        if let Some(url) = &self.url {
            tenants = tenants.with_base_url(url.text(&at.key("url"))?.as_str());
        }
        Ok(if self.has_webhooks() { tenants } else { tenants.without_webhooks() })
    }

    fn entrance(&self, scheme: &Scheme, at: &Place<'_>) -> Result<Entrance, Error> {
        let Self { max_items, max_id, body_timeout, quarantine, retired, .. } = *self;
        let types = self.types.as_ref().map(|types| types.0.clone());
        let options =
            ReceiverOptions { types, max_items, max_id, body_timeout, quarantine, retired };
        let apply =
            |receiver| options.apply(receiver).map_err(|why| at.key("quarantine").fault(why));
        if self.tenants {
            // Tried on a receiver that knows nobody, so that a fault is found with the file.
            apply(Tenants::by_path(scheme.clone(), |_| async { Ok(None) }).into())?;
            return Ok(Entrance::Tenants(options));
        }
        let mut receiver = apply(Receiver::new(self.verifier(scheme, at)?))?;
        if let Some(label) = &self.tenant {
            receiver = receiver.tenant_from(label.place.clone());
        }
        Ok(Entrance::One(receiver))
    }

    fn verifier(&self, scheme: &Scheme, at: &Place<'_>) -> Result<Verifier, Error> {
        if scheme.signs_url() && self.url.is_none() {
            let problem = "missing; this provider signs the public URL that it sends to";
            return Err(at.key("url").fault(problem));
        }
        let make = |keys| Verifier::new(scheme.clone(), keys);
        match &self.secrets {
            Some(secrets) => {
                let mut keys = Vec::new();
                for (index, secret) in secrets.iter().enumerate() {
                    keys.push(secret.key(&at.key("secrets").index(index))?);
                }
                with_keys(&keys, at, "settings", make)
            }
            None if scheme.publishes_keys() => {
                make(Keys::published()).map_err(|error| at.key("settings").fault(error))
            }
            None => Err(at.lacks("secrets", r#"[{ env = "NAME" }]"#)),
        }
    }
}

fn order<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Order>, D::Error> {
    let wanted = r#""none", "source" or a JSON pointer such as "/data/id""#;
    let order = parse_text(deserializer, wanted, |text| match text.to_ascii_lowercase().as_str() {
        "none" => Some(Order::none()),
        "source" => Some(Order::by_source()),
        _ => Pointer::parse(text).map(|pointer| Order::by_pointer(&pointer)),
    });
    order.map(Some)
}

fn preset(name: &str) -> Result<Scheme, String> {
    providers::by_name(name).ok_or_else(|| {
        let all = providers::catalog();
        match closest(name, &all.iter().map(Scheme::name).collect::<Vec<_>>()) {
            Some(name) => format!("no preset has this name; did you mean `{name}`?"),
            None => "no preset has this name; `hookwell providers` lists them".into(),
        }
    })
}

pub(super) fn usual_order(scheme: &Scheme) -> Order {
    if scheme.is_in_order() { Order::by_source() } else { Order::none() }
}
