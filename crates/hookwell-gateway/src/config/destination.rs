//! A `[destinations.NAME]` table.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    time::Duration,
};

use hookwell::{
    Event, Failure, Selector,
    inbox::{Alert, Order},
    source::family,
};
use serde::Deserialize;

use super::{
    deserializer::{closest, suggest},
    document::Place,
    secret::{Key, Secret, Value, names_a_secret, parameter_names, with_keys},
    source::SourceConfig,
    values::{Delay, Named, Period, Rate, Text, Types, check_name},
};
use crate::{
    Error,
    post::{
        self, Clients, Signing, Sink, Target,
        queue::{Address, Kind, Queue},
    },
    pull::Pull,
    reply::Need,
    rules::{Expression, Rules},
};

pub(super) type SourcesByName<'a> = BTreeMap<&'a str, &'a SourceConfig>;

#[derive(Clone)]
pub(crate) struct DestinationConfig {
    pub(crate) name: String,
    pub(crate) sink: Sink,
    /// The sources that it takes, by name.
    pub(crate) sources: BTreeMap<String, Intake>,
    pub(crate) types: Selector,
    /// The only tenants whose events it takes, unless it takes all.
    tenants: Option<BTreeSet<String>>,
    pub(crate) rules: Rules,
    pub(crate) concurrency: u32,
    pub(crate) tenant_concurrency: Option<NonZeroU32>,
    pub(crate) rate: Option<Rate>,
    pub(crate) retry: Retry,
}

/// How a destination gets one source's events.
#[derive(Clone)]
pub(crate) struct Intake {
    pub(crate) order: Order,
    pub(crate) signing: Signing,
    /// Set if its answers go back to the source's senders.
    pub(crate) reply: Option<Need>,
}

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
    pub(crate) attempts: u32,
    /// For how long an outage postpones an event. After that it spends attempts.
    pub(crate) postpone_for: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            first: Duration::from_secs(2),
            longest: Duration::from_hours(1),
            attempts: 20,
            postpone_for: Duration::from_hours(3 * 24),
        }
    }
}

impl DestinationConfig {
    /// A destination with the default settings, and no sources yet.
    pub(super) fn new(name: &str, sink: Sink) -> Self {
        Self {
            name: name.to_owned(),
            sink,
            sources: BTreeMap::new(),
            types: Selector::any(),
            tenants: None,
            rules: Rules::default(),
            concurrency: 16,
            tenant_concurrency: None,
            rate: None,
            retry: Retry::default(),
        }
    }

    /// Without a `hold`, the source's order says how long a failing event holds up its line.
    pub(super) fn take(&mut self, source: &SourceConfig, signing: Signing, hold: Option<Duration>) {
        let order = match hold {
            Some(hold) => source.order.clone().with_hold(u32::MAX, hold),
            None => source.order.clone(),
        };
        self.sources.insert(source.name.clone(), Intake { order, signing, reply: None });
    }

    pub(crate) fn intake(&self, event: &Event) -> Result<&Intake, Failure> {
        let intake = self.sources.get(family(event.source()));
        Ok(intake.ok_or("the destination doesn't take this source")?)
    }

    /// What it takes from one of its sources.
    pub(crate) fn selectors(&self, source: &str) -> Vec<Selector> {
        let selector = self.types.clone().with_source(source);
        match &self.tenants {
            Some(tenants) => {
                tenants.iter().map(|name| selector.clone().with_tenant(name)).collect()
            }
            None => vec![selector],
        }
    }

    pub(crate) fn selects(&self, event: &Event) -> bool {
        self.intake(event).is_ok()
            && self.selectors(family(event.source())).iter().any(|one| one.selects(event.labels()))
    }
}

/// [The exact rules](../crates/hookwell-gateway/src/delivery.md#connecting) cover certificates and
/// proxies.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DestinationTable {
    /// An `http` or `https` URL, or [a broker's](gateway.md#deliver-to-a-queue).
    url: Option<Value>,
    /// Makes it a pull destination.
    pull: Option<PullTable>,
    /// A broker's stream, subject, queue or routing key.
    topic: Option<Text>,
    /// RabbitMQ's exchange.
    exchange: Option<Text>,
    /// What to sign with. All sign if the format has room for several, and otherwise the first.
    #[serde(default)]
    secrets: Vec<Value>,
    /// Or `"provider"`, unless that signs with a private key. Or `"none"`, which takes no
    /// `secrets`.
    ///
    /// Default: `"standard"`
    sign_as: Option<SignAs>,
    /// Also stores and passes on the unsigned part of the sender's query.
    ///
    /// Default: `false`
    #[serde(default)]
    unsigned_query: bool,
    /// The sources that it takes, with their tenants. `["*"]` is all but
    /// [`@alerts`](monitoring.md#alerts). Required if the file has several.
    ///
    /// Default: the only one
    sources: Option<Vec<Text>>,
    /// The event types that it takes. A type may end in `*`.
    ///
    /// Default: all
    types: Option<Types>,
    /// The tenants whose events it takes.
    ///
    /// Default: all
    tenants: Option<Vec<Text>>,
    /// An [expression](gateway.md#order-filter-and-transform). If it is false, the copy ends as
    /// `skipped`, and doesn't count towards `rate`.
    when: Option<Expression>,
    /// An expression whose value is sent as JSON, in place of the body.
    transform: Option<Expression>,
    /// The most requests at once, from each replica.
    ///
    /// Default: `16`
    concurrency: Option<NonZeroU32>,
    /// The same for each tenant.
    ///
    /// Default: no limit
    tenant_concurrency: Option<NonZeroU32>,
    /// The most requests a second, from each replica, such as `100` or `0.5`.
    ///
    /// Default: no limit
    rate: Option<Rate>,
    /// How long a failing event holds up its line, not counting outages.
    ///
    /// Default: no limit; `"5m"` in a preset's own order
    hold: Option<Delay>,
    /// Extra headers, such as `{ Authorization = { env = "APP_TOKEN" } }`.
    #[serde(default)]
    headers: Named<Value>,
    /// How long to wait for an answer's status.
    ///
    /// Default: `"30s"`
    timeout: Option<Period>,
    /// When a failed event is tried again.
    #[serde(default)]
    retry: RetryTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PullTable {
    /// A secret, in place of `url`: events wait to be [pulled](gateway.md#pull-events).
    /// `concurrency`, `tenant_concurrency` and `timeout` then don't apply.
    token: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SignAs {
    Standard,
    Provider,
    None,
}

impl DestinationTable {
    pub(super) fn build(
        &self,
        name: &str,
        all_sources: &SourcesByName<'_>,
        clients: &Clients,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<DestinationConfig, Error> {
        check_name(name, at)?;
        let mut secrets = Vec::new();
        for (index, value) in self.secrets.iter().enumerate() {
            secrets.push(value.secret(&at.key("secrets").index(index))?);
        }
        let sink = if let Some(table) = &self.pull {
            Sink::Pull(self.pull(name, table, clients, at, warnings)?.into())
        } else if let Some(queue) = self.queue(name, at)? {
            Sink::Queue(queue.into())
        } else {
            Sink::Http(self.target(name, &secrets, clients, at, warnings)?.into())
        };
        let usual = DestinationConfig::new(name, sink);
        let mut destination = DestinationConfig {
            types: self.types.as_ref().map_or(usual.types, |types| types.0.clone()),
            rules: Rules { when: self.when.clone(), transform: self.transform.clone() },
            concurrency: self.concurrency.map_or(usual.concurrency, NonZeroU32::get),
            tenants: self.tenants(&at.key("tenants"))?,
            tenant_concurrency: self.tenant_concurrency,
            rate: self.rate,
            retry: self.retry.build(&at.key("retry"))?,
            ..usual
        };
        let keys: Vec<_> = secrets.iter().map(Secret::to_key).collect();
        let mut shared_signing = None;
        for source in self.sources(all_sources, &at.key("sources"))? {
            if source.scheme.event_type().is_empty() && !destination.types.matches("", None) {
                warnings.push(format!(
                    "the destination {name} lists `types`, but the events of the source {} have no type",
                    source.name
                ));
            }
            let has_tenants = source.tenants.is_some() || source.tenant_from.is_some();
            if self.tenants.is_some() && !has_tenants {
                warnings.push(format!(
                    "the destination {name} lists `tenants`, but the events of the source {} have none",
                    source.name
                ));
            }
            let signing = match (shared_signing, &destination.sink) {
                (Some(signing), _) => signing,
                (None, Sink::Http(target)) => self.signing(source, &keys, target, at)?,
                (None, Sink::Pull(pull)) => self.signing(source, &keys, &pull.target, at)?,
                (None, Sink::Queue(_)) => Signing::None,
            };
            // Only a provider's own format differs from source to source.
            shared_signing = (!signing.is_as_provider()).then(|| signing.clone());
            destination.take(source, signing, self.hold.map(|delay| delay.0));
        }
        if self.sources.iter().flatten().any(|name| &**name == Alert::SOURCE) {
            let signing = self.signing_of_alerts(&keys, at)?;
            let intake = Intake { order: Order::as_delivered(), signing, reply: None };
            destination.sources.insert(Alert::SOURCE.to_owned(), intake);
        }
        Ok(destination)
    }

    fn tenants(&self, at: &Place<'_>) -> Result<Option<BTreeSet<String>>, Error> {
        let Some(names) = &self.tenants else { return Ok(None) };
        if names.is_empty() || names.iter().any(|name| name.ends_with('*')) {
            return Err(at.fault("name each tenant, or leave the key out to take them all"));
        }
        if self.sources.iter().flatten().any(|name| &**name == Alert::SOURCE) {
            return Err(at.fault("alerts have no tenant; give them a destination of their own"));
        }
        Ok(Some(names.iter().map(|name| name.to_string()).collect()))
    }

    /// A chat's hook checks no signature, so alerts need no secrets.
    fn signing_of_alerts(&self, keys: &[Key], at: &Place<'_>) -> Result<Signing, Error> {
        match self.sign_as.unwrap_or(SignAs::Standard) {
            SignAs::Provider => Err(at
                .key("sign_as")
                .fault("alerts come from no provider; give them a destination of their own")),
            _ if keys.is_empty() => Ok(Signing::None),
            SignAs::None => {
                Err(at.key("secrets").fault(r#"`sign_as = "none"` signs nothing; remove them"#))
            }
            SignAs::Standard => with_keys(keys, at, "sign_as", Signing::standard),
        }
    }

    fn pull(
        &self,
        name: &str,
        table: &PullTable,
        clients: &Clients,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Pull, Error> {
        if self.url.is_some() {
            return Err(at.key("url").fault("give `url` or `pull`, not both"));
        }
        if self.topic.is_some() || self.exchange.is_some() {
            let key = if self.topic.is_some() { "topic" } else { "exchange" };
            return Err(at.key(key).fault("only a queue has it; remove it"));
        }
        if self.tenant_concurrency.is_some() {
            let problem = "a pulled destination has none, since each take sets `max`; remove it";
            return Err(at.key("tenant_concurrency").fault(problem));
        }
        if self.concurrency.is_some() || self.timeout.is_some() {
            warnings.push(format!(
                "the destination {name} is pulled, so `concurrency` and `timeout` have no effect; \
                 each take sets `max` and `lease`"
            ));
        }
        let token = table.token.secret(&at.key("pull").key("token"))?;
        let target = Target::new(Pull::STAND_IN_URL, clients).map_err(|why| at.fault(why))?;
        Ok(Pull::new(&token.text, self.with_extras(target, at)?))
    }

    /// Adds what every request gets beside its event.
    fn with_extras(&self, mut target: Target, at: &Place<'_>) -> Result<Target, Error> {
        target.passes_unsigned_query = self.unsigned_query;
        target.headers = self.headers.headers(&at.key("headers"), |name| {
            post::is_reserved(name.as_str()).then_some("the gateway sets this header itself")
        })?;
        Ok(target)
    }

    /// The queue that `url` names, if it is a broker's.
    fn queue(&self, name: &str, at: &Place<'_>) -> Result<Option<Queue>, Error> {
        let Some(url) = &self.url else { return Ok(None) };
        let address = Address::parse(&url.text(&at.key("url"))?, url.is_secret())
            .map_err(|problem| at.key("url").fault(problem))?;
        if self.exchange.is_some()
            && address.as_ref().is_none_or(|broker| broker.kind != Kind::Amqp)
        {
            return Err(at.key("exchange").fault("only RabbitMQ has exchanges; remove it"));
        }
        let Some(address) = address else {
            let problem = "only for a `url` that starts with redis://, nats:// or amqp://";
            return if self.topic.is_some() {
                Err(at.key("topic").fault(problem))
            } else {
                Ok(None)
            };
        };
        for (key, is_given) in [
            ("secrets", !self.secrets.is_empty()),
            ("sign_as", matches!(self.sign_as, Some(SignAs::Provider))),
            ("headers", !self.headers.is_empty()),
            ("unsigned_query", self.unsigned_query),
        ] {
            if is_given {
                return Err(at.key(key).fault("only for HTTP; a queue's login goes in its `url`"));
            }
        }
        let topic = self.topic.as_deref().ok_or_else(|| at.lacks("topic", r#""webhooks""#))?;
        let check = |key, name| address.kind.check_name(name).map_err(|why| at.key(key).fault(why));
        let exchange = self.exchange.as_deref().unwrap_or_default();
        check("topic", topic)?;
        if !exchange.is_empty() {
            check("exchange", exchange)?;
        }
        let mut queue = Queue::new(name, address, topic, exchange);
        if let Some(Period(timeout)) = self.timeout {
            queue.timeout = timeout;
        }
        Ok(Some(queue))
    }

    fn target(
        &self,
        name: &str,
        secrets: &[Secret],
        clients: &Clients,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Target, Error> {
        let url =
            self.url.as_ref().ok_or_else(|| at.lacks("url", r#""http://127.0.0.1:3000/hooks""#))?;
        let text = url.text(&at.key("url"))?;
        let mut target =
            Target::new(&text, clients).map_err(|problem| at.key("url").fault(problem))?;
        target.url_is_secret = url.is_secret();
        if !url.is_secret() && parameter_names(&text).any(names_a_secret) {
            warnings.push(format!(
                r#"the URL of the destination {name} seems to hold a token; write url = {{ env = "NAME" }}"#
            ));
        }
        if let Some(Period(timeout)) = self.timeout {
            target.timeout = timeout;
        }
        for Secret { text, .. } in secrets {
            target.secrets.add(text);
            // A library that rejects a secret may quote it without its prefix.
            target.secrets.add(text.strip_prefix("whsec_").unwrap_or_default());
        }
        self.with_extras(target, at)
    }

    /// With several sources there is no default: a destination that trusts the gateway's signature
    /// must not get a less trusted source's events just because that source was added to the file.
    fn sources<'s>(
        &self,
        all: &SourcesByName<'s>,
        at: &Place<'_>,
    ) -> Result<Vec<&'s SourceConfig>, Error> {
        let names = || all.keys().copied().collect::<Vec<_>>();
        let list = match &self.sources {
            Some(list) => list,
            None if all.len() == 1 => return Ok(all.values().copied().collect()),
            None => {
                let advice = format!(r#"choose from {:?}, or write ["*"] for all"#, names());
                return Err(at.fault(format!("required where there are several sources; {advice}")));
            }
        };
        let mut chosen = SourcesByName::new();
        for (index, name) in list.iter().enumerate() {
            match all.get_key_value(&**name) {
                Some((name, source)) => chosen.extend([(*name, *source)]),
                None if &**name == "*" => chosen.extend(all),
                None if &**name == Alert::SOURCE => {}
                None => {
                    let mut names = names();
                    names.push(Alert::SOURCE);
                    // What resembles no name may be a misplaced secret.
                    let problem = match closest(name, &names) {
                        Some(_) => format!("no source is named `{}`", name.escape_debug()),
                        None => "no source has this name".into(),
                    };
                    let problem = format!("{problem}; {}", suggest(name, &names));
                    return Err(at.index(index).fault(problem));
                }
            }
        }
        Ok(chosen.into_values().collect())
    }

    fn signing(
        &self,
        source: &SourceConfig,
        keys: &[Key],
        target: &Target,
        at: &Place<'_>,
    ) -> Result<Signing, Error> {
        // A puller has shown its token and knows whom it asks, so it needs no signature.
        let is_plain = self.pull.is_some() && keys.is_empty();
        match self.sign_as.unwrap_or(if is_plain { SignAs::None } else { SignAs::Standard }) {
            SignAs::None if keys.is_empty() => Ok(Signing::None),
            SignAs::None => {
                Err(at.key("secrets").fault(r#"`sign_as = "none"` signs nothing; remove them"#))
            }
            SignAs::Provider if !source.scheme.has_shared_secret() => {
                Err(at.key("sign_as").fault(format!(
                    r#"the provider of the source {} signs with its own private key; use "standard""#,
                    source.name
                )))
            }
            SignAs::Provider if self.pull.is_some() && source.scheme.signs_url() => {
                Err(at.key("sign_as").fault(format!(
                    r#"the provider of the source {} signs the URL, and a pull has none; use "standard""#,
                    source.name
                )))
            }
            _ if keys.is_empty() => Err(at.lacks("secrets", r#"[{ env = "NAME" }]"#)),
            SignAs::Standard => with_keys(keys, at, "sign_as", Signing::standard),
            SignAs::Provider => with_keys(keys, at, "sign_as", |keys| {
                Signing::as_provider(source.scheme.clone(), keys, target)
            }),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RetryTable {
    /// The delay after the first failure, which then doubles.
    ///
    /// Default: `"2s"`
    first: Option<Period>,
    /// The longest delay.
    ///
    /// Default: `"1h"`
    longest: Option<Period>,
    /// After so many failures, the event is a dead letter.
    ///
    /// Default: `20`
    attempts: Option<NonZeroU32>,
    /// How long an event may be [postponed](gateway.md#what-an-answer-means) without spending
    /// attempts.
    ///
    /// Default: `"3d"`
    postpone_for: Option<Delay>,
}

impl RetryTable {
    fn build(&self, at: &Place<'_>) -> Result<Retry, Error> {
        let usual = Retry::default();
        let (first, longest) = match (self.first, self.longest) {
            (Some(Period(first)), Some(Period(longest))) => (first, longest),
            (Some(Period(first)), None) => (first, usual.longest.max(first)),
            (None, Some(Period(longest))) => (usual.first.min(longest), longest),
            (None, None) => (usual.first, usual.longest),
        };
        if first > longest {
            return Err(at.key("longest").fault("it is shorter than `first`"));
        }
        Ok(Retry {
            first,
            longest,
            attempts: self.attempts.map_or(usual.attempts, NonZeroU32::get),
            postpone_for: self.postpone_for.map_or(usual.postpone_for, |delay| delay.0),
        })
    }
}
