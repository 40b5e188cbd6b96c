//! The settings of the gateway as a whole: the top of the file, and the defaults.

use std::{
    collections::{HashMap, HashSet},
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::Path,
    time::Duration,
};

use hookwell::{MasterKey, inbox::OpenOptions, ui::Access};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{
    changes::Outline,
    database::Database,
    destination::{DestinationConfig, DestinationTable, SourcesByName},
    document::{Document, Place},
    reply,
    secret::Value,
    source::{SourceConfig, SourceTable},
    tenants,
    tls::TlsTable,
    tokens::{self, TokenTable},
    values::{Delay, Named, Period, Text},
};
use crate::{
    Error,
    post::Clients,
    server::{Limits, TlsConfig},
};

/// Everything that a gateway runs on, checked and with its secrets read. Making one changes nothing
/// that runs, so a reload can make a second and then swap it in or drop it.
///
/// A setting that is `None` keeps the inbox's own default.
pub(crate) struct Settings {
    pub(crate) listen: SocketAddr,
    pub(crate) tls: Option<TlsConfig>,
    pub(crate) database: Database,
    pub(crate) open_options: OpenOptions,
    pub(crate) consumer: String,
    pub(super) master_key: Option<MasterKey>,
    pub(crate) retention: Duration,
    pub(crate) body_retention: Option<Duration>,
    pub(crate) unhandled_retention: Duration,
    pub(crate) lease: Option<Duration>,
    pub(crate) grace: Duration,
    pub(crate) json_logs: bool,
    pub(crate) limits: Limits,
    pub(crate) admin: Option<AdminConfig>,
    pub(crate) sources: Vec<SourceConfig>,
    pub(crate) destinations: Vec<DestinationConfig>,
    pub(crate) warnings: Vec<String>,
    /// `None` without a file.
    pub(super) outline: Option<Outline>,
}

pub(crate) struct AdminConfig {
    pub(crate) listen: SocketAddr,
    pub(crate) tls: Option<TlsConfig>,
    pub(crate) password: Option<Zeroizing<String>>,
    /// Where people reach the page, if the file says so.
    url: Option<String>,
    pub(crate) tokens: Access,
    pub(crate) read_only: bool,
    pub(crate) hide_bodies: bool,
}

impl AdminConfig {
    /// Where people reach the page, which listens on `address`.
    pub(crate) fn page_url(&self, address: SocketAddr) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        match (&self.url, whoami::hostname()) {
            (Some(url), _) => url.clone(),
            (None, Ok(host)) if address.ip().is_unspecified() => {
                format!("{scheme}://{host}:{}/", address.port())
            }
            (None, _) => format!("{scheme}://{address}/"),
        }
    }
}

impl Settings {
    /// The defaults, with the database in `folder`.
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            tls: None,
            database: Database::Sqlite(folder.join("hookwell.db")),
            open_options: OpenOptions::new(),
            consumer: "gateway".into(),
            master_key: None,
            retention: Duration::from_hours(35 * 24),
            body_retention: None,
            unhandled_retention: Duration::from_hours(30 * 24),
            lease: None,
            grace: Duration::from_secs(20),
            json_logs: false,
            limits: Limits::default(),
            admin: None,
            sources: Vec::new(),
            destinations: Vec::new(),
            warnings: Vec::new(),
            outline: None,
        }
    }

    /// With `listen`, the file's own `listen` is not read.
    pub(super) fn read(document: &Document, listen: Option<SocketAddr>) -> Result<Self, Error> {
        let settings = document.deserialize::<File>()?.build(listen, &document.top())?;
        Ok(Self { outline: Some(document.outline()?), ..settings })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// The IP address and port for senders, or `{ env = "NAME" }`. Port 0 picks a free one.
    ///
    /// Default: `"127.0.0.1:8080"`
    listen: Option<Value>,
    /// A certificate, to serve `https`.
    tls: Option<TlsTable>,
    /// A SQLite path or a `postgres://` URL, of [a supported version](stores.md#what-each-needs).
    ///
    /// Default: `"hookwell.db"`
    database: Option<Value>,
    /// The most connections to the database, at least 2. SQLite has one more, for writing.
    ///
    /// Default: `10`; on SQLite `4`
    pool_size: Option<u32>,
    /// The name that keeps its events apart from other programs' in the database.
    ///
    /// Default: `"gateway"`
    consumer: Option<Text>,
    /// The secret that [seals stored tenants](tenants.md#the-master-key): 32 bytes in base64.
    master_key: Option<Vec<Value>>,
    /// How long a finished event's id is kept.
    ///
    /// Default: `"35d"`
    retention: Option<Period>,
    /// How long its body is kept, at most `retention`.
    ///
    /// Default: `"7d"`
    body_retention: Option<Delay>,
    /// How long an event that no destination has selected is kept.
    ///
    /// Default: `"30d"`
    unhandled_retention: Option<Period>,
    /// How long until other replicas take over a dead one's events.
    ///
    /// Default: `"30s"`
    lease: Option<Period>,
    /// How long running attempts may take at a shutdown.
    ///
    /// Default: `"20s"`
    grace: Option<Delay>,
    /// Or `"json"`, for one object a line.
    ///
    /// Default: `"text"`
    log_format: Option<LogFormat>,
    /// Limits on senders' connections.
    #[serde(default)]
    limits: LimitsTable,
    /// The port for operators.
    admin: Option<AdminTable>,
    /// Where events come from.
    #[serde(default)]
    sources: Named<SourceTable>,
    /// Where they go.
    #[serde(default)]
    destinations: Named<DestinationTable>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum LogFormat {
    Text,
    Json,
}

impl File {
    fn build(&self, listen: Option<SocketAddr>, at: &Place<'_>) -> Result<Settings, Error> {
        let usual = Settings::new(at.folder());
        let mut warnings = Vec::new();
        let mut sources = self.sources(&at.key("sources"), &mut warnings)?;
        let mut destinations =
            self.destinations(&sources, &at.key("destinations"), &mut warnings)?;
        for source in &sources {
            let at = at.key("sources").key(&source.name).key("reply");
            reply::link(source, &mut destinations, &at, &mut warnings)?;
        }
        keep_unsigned_queries(&mut sources, &destinations);

        let listen = match (listen, &self.listen) {
            (Some(address), _) => address,
            (None, Some(value)) => value.address(&at.key("listen"))?,
            (None, None) => usual.listen,
        };
        let admin = self.admin.as_ref().map(|table| table.build(listen, &at.key("admin")));
        let database = match &self.database {
            Some(value) => {
                let at = at.key("database");
                Database::parse(&value.text(&at)?, at.folder()).map_err(|why| at.fault(why))?
            }
            None => usual.database,
        };
        let open_options = match self.pool_size {
            Some(..2) => return Err(at.key("pool_size").fault("it must be at least 2")),
            Some(connections) => usual.open_options.with_pool_size(connections),
            None => usual.open_options,
        };
        let retention = self.retention.map_or(usual.retention, |period| period.0);
        let body_retention = self.body_retention.map(|delay| delay.0);
        if body_retention.is_some_and(|bodies| bodies > retention) {
            return Err(at.key("body_retention").fault(
                "it is longer than `retention`, but a body goes with its id; raise that too",
            ));
        }
        Ok(Settings {
            listen,
            tls: self.tls.as_ref().map(|table| table.build(&at.key("tls"))).transpose()?,
            database,
            open_options,
            consumer: self.consumer.as_deref().map_or(usual.consumer, String::from),
            master_key: tenants::master_key(self.master_key.as_deref(), &sources, at)?,
            retention,
            body_retention,
            unhandled_retention: self
                .unhandled_retention
                .map_or(usual.unhandled_retention, |period| period.0),
            lease: self.lease.map(|period| period.0),
            grace: self.grace.map_or(usual.grace, |delay| delay.0),
            json_logs: self.log_format == Some(LogFormat::Json),
            limits: self.limits.build(),
            admin: admin.transpose()?,
            sources,
            destinations,
            warnings,
            outline: None,
        })
    }

    fn sources(
        &self,
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<SourceConfig>, Error> {
        if self.sources.is_empty() {
            return Err(at.fault("missing; add a table such as [sources.stripe]"));
        }
        let mut sources = Vec::new();
        let mut routes = HashMap::new();
        for (name, table) in self.sources.iter() {
            let at = at.key(name);
            let source = table.build(name, &at, warnings)?;
            if let Some((route, _)) = &source.endpoint
                && let Some(other) = routes.insert(route.clone(), name)
            {
                return Err(at.fault(format!("its `path` is that of the source {other}")));
            }
            sources.push(source);
        }
        for (route, name) in &routes {
            let Some(above) = route.parent().and_then(|parent| routes.get(&parent)) else {
                continue;
            };
            if let Some(other) = sources.iter().find(|other| other.name == **above)
                && other.tenants.is_some()
            {
                let problem =
                    format!("its `path` is that of a tenant of the source {}", other.name);
                return Err(at.key(name).fault(problem));
            }
        }
        Ok(sources)
    }

    fn destinations(
        &self,
        sources: &[SourceConfig],
        at: &Place<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<DestinationConfig>, Error> {
        let by_name: SourcesByName<'_> =
            sources.iter().map(|source| (source.name.as_str(), source)).collect();
        let clients = Clients::default();
        let mut destinations = Vec::new();
        for (name, table) in self.destinations.iter() {
            destinations.push(table.build(name, &by_name, &clients, &at.key(name), warnings)?);
        }
        let taken: HashSet<_> =
            destinations.iter().flat_map(|destination| destination.sources.keys()).collect();
        for SourceConfig { name, .. } in sources {
            if !taken.contains(name) {
                warnings
                    .push(format!("no destination takes the source {name}; its events are kept"));
            }
        }
        Ok(destinations)
    }
}

/// A request's head, which is its first line and its headers, may have 32 KiB. Incoming bodies over
/// 64 KiB share 160 MiB across all sources. When that is full they get 503, while smaller ones are
/// still served.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    /// The most open connections, and at most half the limit on open files. A further one closes
    /// the oldest idle or slow one.
    ///
    /// Default: `2048`
    connections: Option<NonZeroU32>,
    /// From connecting until a request's head has arrived.
    ///
    /// Default: `"10s"`
    head_timeout: Option<Period>,
    /// From an answer until the next head has arrived. It should outlast a load balancer's idle
    /// connections.
    ///
    /// Default: `"11m"`
    idle_timeout: Option<Period>,
}

impl LimitsTable {
    fn build(&self) -> Limits {
        let usual = Limits::default();
        Limits {
            connections: self.connections.map_or(usual.connections, NonZeroU32::get),
            head_timeout: self.head_timeout.map_or(usual.head_timeout, |period| period.0),
            idle_timeout: self.idle_timeout.map_or(usual.idle_timeout, |period| period.0),
        }
    }
}

/// This port serves [the web page](operating.md#the-web-page), [the API](api.md) and these paths:
///
/// - `/livez` is 200 while the process runs.
/// - `/readyz` and `/healthz` are 200 while the gateway can store events and isn't stopping, and
///   otherwise 503. The body is `ok`, `degraded` or `unavailable`, and then a line for each
///   problem.
/// - `/metrics` is for [Prometheus](monitoring.md#metrics).
///
/// The metrics and the problems need the password, by HTTP Basic, unless both the port and the
/// request's `Host` are loopback.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AdminTable {
    /// Its IP address and port, or `{ env = "NAME" }`.
    ///
    /// Default: required
    listen: Option<Value>,
    /// A certificate, to serve `https`.
    tls: Option<TlsTable>,
    /// A secret, for the user `admin`. Required unless `listen` is a loopback address.
    password: Option<Value>,
    /// The page's address, for links in alerts.
    ///
    /// Default: from `listen`
    url: Option<Value>,
    /// The tokens of the API.
    #[serde(default)]
    tokens: Named<TokenTable>,
    /// Refuses all changes through the page and the API.
    ///
    /// Default: `false`
    #[serde(default)]
    read_only: bool,
    /// Hides bodies there, and errors, which often quote them.
    ///
    /// Default: `false`
    #[serde(default)]
    hide_bodies: bool,
}

impl AdminTable {
    fn build(&self, senders: SocketAddr, at: &Place<'_>) -> Result<AdminConfig, Error> {
        let listen =
            self.listen.as_ref().ok_or_else(|| at.lacks("listen", r#""127.0.0.1:8081""#))?;
        let listen = listen.address(&at.key("listen"))?;
        if listen == senders && listen.port() != 0 {
            return Err(at.fault("its `listen` must differ from the senders' address"));
        }
        let tls = self.tls.as_ref().map(|table| table.build(&at.key("tls"))).transpose()?;
        let url = self.url.as_ref().map(|url| page_url(url, &at.key("url"))).transpose()?;
        let tokens = tokens::access(&self.tokens, &at.key("tokens"))?;
        let at = at.key("password");
        let password = match &self.password {
            Some(value) => Some(value.secret(&at)?.text),
            None if listen.ip().is_loopback() => None,
            None => {
                let advice = r#"add `password = { env = "ADMIN_PASSWORD" }`"#;
                return Err(at.fault(format!("required off loopback; {advice}")));
            }
        };
        Ok(AdminConfig {
            listen,
            tls,
            password,
            url,
            tokens,
            read_only: self.read_only,
            hide_bodies: self.hide_bodies,
        })
    }
}

/// Alerts show it, so it must hold no login.
fn page_url(value: &Value, at: &Place<'_>) -> Result<String, Error> {
    match reqwest::Url::parse(value.text(at)?.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && !url.authority().contains('@') => {
            Ok(url.into())
        }
        _ => Err(at.fault("wanted a URL that starts with http:// or https://, with no login")),
    }
}

/// A query often holds a token, so a source stores it only if a destination asks for it.
fn keep_unsigned_queries(sources: &mut [SourceConfig], destinations: &[DestinationConfig]) {
    let asking = destinations.iter().filter(|destination| destination.sink.passes_unsigned_query());
    let wanted: HashSet<_> = asking.flat_map(|destination| destination.sources.keys()).collect();
    for source in sources {
        source.keeps_unsigned_query = wanted.contains(&source.name);
    }
}
