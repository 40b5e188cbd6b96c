//! `hookwell tenants`. Like `hookwell inbox`, it is a client of the JSON API.

use std::{
    env::{self, VarError},
    path::PathBuf,
    time::SystemTime,
};

use clap::ValueEnum;
use hookwell::inbox::{RemovedTenant, Resealed, StoredTenant, TenantPage};
use hookwell_gateway::Config;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::{
    fault::{Fault, Outcome},
    inbox::{self, Client, DATABASE, Remote, consumer},
    input::{SECRET_VARIABLE, read_secret, setting},
    output::{self, count, remark, safe},
    table::Table,
};

const API_KEY_VARIABLE: &str = "HOOKWELL_API_KEY";

const HELP: &str = "\
`put` takes the secret from HOOKWELL_SECRET and the API key from HOOKWELL_API_KEY, unless a flag
names a file. It drops what it isn't given, unless it has --keep. For PayPal and Dwolla, the API
key is `CLIENT_ID:SECRET`.

`erase` takes 5 s for a stored tenant, by when no replica can still be storing its events. If that
is cut short, `list` says so, and you must erase it again before the name can be reused. Any other
tenant is erased at once, so stop its webhooks and polls first.

Examples:
  HOOKWELL_SECRET=whsec_… hookwell tenants put shop 42 --config hookwell.toml
  hookwell tenants put shop 42 --config hookwell.toml --secret-file - --overlap 24h --keep
  HOOKWELL_TOKEN=… hookwell tenants list shop --remote https://hooks.internal:8081
  hookwell tenants erase shop 42 --database hookwell.db --reason 'asked to be forgotten'";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// What to do
    #[arg(ignore_case = true)]
    action: Command,
    /// The source that has the tenants
    source: Option<String>,
    /// The tenant's name
    tenant: Option<String>,
    /// The gateway's file
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = ["remote", "consumer"])]
    config: Option<PathBuf>,
    /// Work through the API of a gateway or an application, with HOOKWELL_TOKEN
    #[arg(long, value_name = "URL", conflicts_with = "consumer")]
    remote: Option<String>,
    /// A postgres:// URL, a sqlite:// URL or a path, for list, remove and erase
    #[arg(long, value_name = "URL", env = DATABASE, hide_env_values = true)]
    database: Option<String>,
    /// The application, where several share the database [default: the only one, or `default`]
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Don't ask before erasing
    #[arg(long, short)]
    yes: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Who, for the audit trail [default: user@host]
    #[arg(long, value_name = "NAME", env = "HOOKWELL_ACTOR")]
    actor: Option<String>,
    #[command(flatten)]
    put: PutArgs,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Putting")]
struct PutArgs {
    /// A file that holds a secret or key; - is standard input; repeats
    #[arg(long, value_name = "FILE")]
    secret_file: Vec<PathBuf>,
    /// A file that holds the key for the provider's API, with which the tenant is polled
    #[arg(long, value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// For how long its earlier secrets still count, such as 24h [default: they end at once]
    #[arg(long, value_name = "DURATION")]
    overlap: Option<String>,
    /// Keep the stored values that aren't given now
    #[arg(long)]
    keep: bool,
    /// Its public URL, for a provider that signs it [default: the source's `url`, / and its name]
    #[arg(long)]
    url: Option<String>,
    /// Its endpoint's id, for Standard Webhooks' v2a
    #[arg(long, value_name = "ID")]
    endpoint_id: Option<String>,
    /// Its own value for one of the preset's settings; repeats
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// The same, for a value that is a secret; repeats
    #[arg(long = "set-file", value_name = "NAME=FILE", value_parser = setting)]
    setting_files: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Command {
    /// List a source's tenants, without their secrets
    List,
    /// Add a tenant, or replace its secrets
    Put,
    /// Refuse a tenant from now on, and keep its events
    Remove,
    /// Remove a tenant, and delete its events and records
    Erase,
    /// Seal all tenants under the first master key
    Reseal,
}

pub(crate) async fn run(args: Args) -> Outcome {
    if args.action != Command::Put && args.put != PutArgs::default() {
        return Err(Fault::usage("the flags under \"Putting\" belong to put; see --help"));
    }
    let route = args.route()?;
    match args.action {
        Command::List => list(&args.open().await?, &route, args.json).await,
        Command::Put => put(&args, &route).await,
        Command::Remove | Command::Erase => remove(&args, &route).await,
        Command::Reseal => reseal(&args, &route).await,
    }
}

impl Args {
    fn route(&self) -> Result<String, Fault> {
        let segment = |name: &Option<String>| match name.as_deref() {
            // A URL has no way to say the last two.
            Some("" | "." | "..") => Err(Fault::usage("a name is empty, or only dots")),
            name => Ok(name.map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string())),
        };
        let mistake = match (self.action, segment(&self.source)?, segment(&self.tenant)?) {
            (Command::Reseal, None, _) => return Ok("/tenants/reseal".into()),
            (Command::Reseal, ..) => "reseal takes no source, since all share the master key",
            (Command::List, Some(source), None) => return Ok(format!("/sources/{source}/tenants")),
            (Command::List, ..) => "list takes one source, as in `list shop`",
            (_, Some(source), Some(name)) => {
                return Ok(format!("/sources/{source}/tenants/{name}"));
            }
            _ => "give the source and the tenant's name, as in `shop 42`",
        };
        Err(Fault::usage(mistake))
    }

    /// The other two flags win over the variable for the database, but not over its flag.
    async fn open(&self) -> Result<Client, Fault> {
        let has_flag = self.database.is_some() && self.database != env::var(DATABASE).ok();
        if has_flag && (self.remote.is_some() || self.config.is_some()) {
            return Err(Fault::usage("give only one of --config, --remote and --database"));
        }
        let seals = matches!(self.action, Command::Put | Command::Reseal);
        let inbox = match (&self.remote, &self.config, &self.database) {
            (Some(url), ..) => return Ok(Client::Remote(Remote::new(url)?)),
            (_, Some(file), _) if seals => {
                Config::from_file(file)?.open_inbox_with_tenants().await?
            }
            (_, Some(file), _) => Config::from_file(file)?.open_inbox().await?,
            _ if seals => {
                return Err(Fault::usage(
                    "this needs the master key, so give --config or --remote",
                ));
            }
            (.., Some(url)) => consumer::open(url, self.consumer.as_deref()).await?,
            _ => return Err(Fault::usage("missing --config, --remote or --database")),
        };
        Ok(Client::local(&inbox, inbox::actor(self.actor.as_deref())))
    }

    fn whom(&self) -> String {
        let [source, tenant] =
            [&self.source, &self.tenant].map(|name| name.as_deref().unwrap_or(""));
        safe(&format!("{source}/{tenant}"))
    }

    fn report(&self, reply: Value, text: &str) {
        if self.json { output::print_json(&reply) } else { output::print(text) }
    }
}

async fn list(client: &Client, route: &str, as_json: bool) -> Outcome {
    let mut table = Table::new(["TENANT", "CHANGED", "API KEY", "MASTER KEY", "NOTE"]);
    let (mut after, mut total) = (None, 0);
    loop {
        let page: TenantPage = client.get(route, &json!({"after": after, "limit": 1000})).await?;
        total += page.items.len();
        for tenant in &page.items {
            if as_json {
                output::print_json(&json!(tenant));
                continue;
            }
            let api_key = if tenant.has_api_key { "yes" } else { "no" };
            let master = tenant.sealed_under.as_deref().unwrap_or("-");
            table.add([&tenant.name, &time(tenant.changed_at), api_key, master, &note(tenant)]);
        }
        after = page.next;
        if after.is_none() || !output::is_open() {
            break;
        }
    }
    if total == 0 {
        remark("note", "no tenant is stored for a source of that name");
    } else if !as_json {
        table.flush();
    }
    Ok(true)
}

fn time(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}

fn note(tenant: &StoredTenant) -> String {
    match tenant.overlap_until {
        _ if tenant.is_erasing => "its erasure hasn't ended".into(),
        Some(end) => format!("earlier secrets count until {}", time(end)),
        None => String::new(),
    }
}

async fn put(args: &Args, route: &str) -> Outcome {
    let mut request = args.put.request()?;
    request["reason"] = args.reason.clone().into();
    let tenant: StoredTenant = args.open().await?.put(route, &request).await?;
    let verb = if tenant.created_at == tenant.changed_at { "added" } else { "changed" };
    let api_key = if tenant.has_api_key { "an API key" } else { "no API key" };
    let text = format!("{verb} {}, with {api_key}; {}", args.whom(), note(&tenant));
    args.report(json!(tenant), text.trim_end_matches("; "));
    Ok(true)
}

impl PutArgs {
    fn request(&self) -> Result<Value, Fault> {
        let files = self.secret_file.iter().map(|file| read_secret("--secret-file", file));
        let mut secrets = files.collect::<Result<Vec<_>, _>>()?;
        if secrets.is_empty() {
            secrets.extend(variable(SECRET_VARIABLE)?);
        }
        let api_key = match &self.api_key_file {
            Some(file) => Some(read_secret("--api-key-file", file)?),
            None => variable(API_KEY_VARIABLE)?,
        };
        let given = self.settings.iter().map(|(name, value)| (name.clone(), json!(value)));
        let mut settings: Map<_, _> = given.collect();
        for (name, file) in &self.setting_files {
            settings.insert(name.clone(), read_secret("--set-file", file.as_ref())?.into());
        }
        Ok(json!({
            "secrets": secrets,
            "api_key": api_key,
            "url": self.url,
            "endpoint_id": self.endpoint_id,
            "settings": settings,
            "overlap": self.overlap,
            "keep": self.keep,
        }))
    }
}

fn variable(name: &str) -> Result<Option<String>, Fault> {
    match env::var(name) {
        Ok(text) => Ok(Some(text)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Fault::usage(format!("{name} is not UTF-8"))),
    }
}

async fn remove(args: &Args, route: &str) -> Outcome {
    let (client, whom, erases) = (args.open().await?, args.whom(), args.action == Command::Erase);
    if erases && !args.yes && inbox::is_at_terminal() {
        let warning = "its unfinished events are erased too, and repeats of any would count as new";
        inbox::confirm(warning, &format!("Erase {whom}?"))?;
    }
    let done: RemovedTenant =
        client.delete(route, &json!({"erase": erases, "reason": args.reason})).await?;
    let was_found = done.removed || done.erased > 0;
    let text = match (erases, was_found) {
        (true, false) => format!("{whom} is not stored and has no events; check the name"),
        (true, true) => format!("erased {whom}, with {}", count(done.erased, "event")),
        (false, true) => format!("removed {whom}"),
        (false, false) => format!("{whom} is not stored, so nothing was removed"),
    };
    args.report(json!(done), &text);
    Ok(was_found)
}

async fn reseal(args: &Args, route: &str) -> Outcome {
    let done: Resealed = args.open().await?.post(route, &json!({"reason": args.reason})).await?;
    args.report(json!(done), &format!("sealed {} again", count(done.count, "tenant")));
    if done.unreadable > 0 {
        let advice = "`list` shows their master key; put each again, or remove it";
        remark("error", &format!("{} can't be opened; {advice}", count(done.unreadable, "tenant")));
    }
    Ok(done.unreadable == 0)
}
