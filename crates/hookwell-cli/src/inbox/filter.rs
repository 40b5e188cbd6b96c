//! The one set of filters.

use std::time::SystemTime;

use hookwell::{
    Subscriber,
    inbox::{Filter, GroupKey, ParseError, Pause, RecordFilter, State, ValueAt},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this source with its tenants, or these sources if it ends in *
    #[arg(long, value_name = "NAME")]
    pub(super) source: Option<String>,
    /// Only this tenant's events
    #[arg(long, value_name = "NAME", value_parser = some_text)]
    tenant: Option<String>,
    /// Only this type, or these types if it ends in *
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Only pending, running, done, dead or unhandled events; repeats
    #[arg(long, value_delimiter = ',', value_parser = state)]
    state: Vec<State>,
    /// Only this id
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// Only what arrived from then on: 2026-03-01T09:30:00Z, 2026-03-01, or 2h (ago)
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_since)]
    pub(super) since: Option<SystemTime>,
    /// Only what arrived up to then; a date takes in its whole day, in UTC
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_until)]
    pub(super) until: Option<SystemTime>,
    /// Only pending or running events that have an error
    #[arg(long)]
    failing: bool,
    /// Only events whose last error holds this text
    #[arg(long, value_name = "TEXT", value_parser = some_text)]
    error: Option<String>,
    /// Only the copies in this group from `errors`
    #[arg(long)]
    group: Option<GroupKey>,
    /// Only the copies that wait in line behind the event with this id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    behind: Option<String>,
    /// Only events with this text in their body, headers or errors, in any letter case or escapes
    #[arg(long, value_name = "TEXT", value_parser = some_text)]
    pub(super) contains: Option<String>,
    /// Only bodies with this value at a JSON pointer, such as /data/email=a@example.com; repeats
    #[arg(long = "where", value_name = "POINTER=VALUE")]
    values: Vec<ValueAt>,
    /// Only this subscriber's copies; - is the inbox's own handlers
    #[arg(long, value_name = "NAME", value_parser = |name: &str| some_text(name.trim()))]
    pub(super) subscriber: Option<String>,
    /// Let retry repeat several subscribers' finished work, and resume lift their own pauses
    #[arg(long, conflicts_with = "subscriber")]
    pub(super) all_subscribers: bool,
    /// Newest first
    #[arg(long)]
    pub(super) newest: bool,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = limit)]
    pub(super) limit: Option<usize>,
}

impl FilterArgs {
    pub(super) fn filter(&self) -> Filter {
        let mut filter = Filter::new();
        if let Some(source) = &self.source {
            filter = filter.with_source(source);
        }
        if let Some(tenant) = &self.tenant {
            filter = filter.with_tenant(tenant);
        }
        if let Some(pattern) = &self.event_type {
            filter = filter.with_event_type(pattern.trim());
        }
        for state in &self.state {
            filter = filter.with_state(*state);
        }
        if let Some(id) = &self.id {
            filter = filter.with_id(id);
        }
        if let Some(since) = self.since {
            filter = filter.with_since(since);
        }
        if let Some(until) = self.until {
            filter = filter.with_until(until);
        }
        if self.failing {
            filter = filter.with_failing();
        }
        if let Some(text) = &self.error {
            filter = filter.with_error(text);
        }
        if let Some(key) = self.group {
            filter = filter.with_group(key);
        }
        if let Some(id) = &self.behind {
            filter = filter.with_behind(id);
        }
        if let Some(text) = &self.contains {
            filter = filter.with_contains(text);
        }
        for ValueAt { pointer, value } in &self.values {
            filter = filter.and_value(pointer, value);
        }
        if let Some(name) = &self.subscriber {
            filter = filter.with_subscriber(name);
        }
        if let Some(limit) = self.limit {
            filter = filter.with_limit(limit);
        }
        if self.newest {
            filter = filter.with_newest_first();
        }
        filter
    }

    pub(super) fn records(&self) -> RecordFilter {
        let &Self { since, until, newest, limit, .. } = self;
        RecordFilter { source: self.source.clone(), since, until, newest, limit }
    }

    pub(super) fn pause(&self) -> Pause {
        Pause {
            subscriber: self.subscriber.clone(),
            source: self.source.clone(),
            tenant: self.tenant.clone(),
            ..self.event_type.as_deref().map(Pause::new).unwrap_or_default()
        }
    }

    /// `--subscriber`, unless it stands for the inbox's own handlers.
    pub(super) fn named_subscriber(&self) -> Option<&str> {
        self.subscriber.as_deref().filter(|name| *name != Subscriber::OWN)
    }

    /// The flags that were given and that narrow or order what an action gets.
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--source", self.source.is_some()),
            ("--tenant", self.tenant.is_some()),
            ("--type", self.event_type.is_some()),
            ("--state", !self.state.is_empty()),
            ("--id", self.id.is_some()),
            ("--since", self.since.is_some()),
            ("--until", self.until.is_some()),
            ("--failing", self.failing),
            ("--error", self.error.is_some()),
            ("--group", self.group.is_some()),
            ("--behind", self.behind.is_some()),
            ("--contains", self.contains.is_some()),
            ("--where", !self.values.is_empty()),
            ("--subscriber", self.subscriber.is_some()),
            ("--newest", self.newest),
            ("--limit", self.limit.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

fn state(text: &str) -> Result<State, ParseError> {
    text.trim().parse()
}

/// An unset shell variable gives an empty text, which would select every event.
fn some_text(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the text is empty") } else { Ok(text.into()) }
}

fn limit(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|limit| *limit > 0).ok_or("wanted a whole number from 1 up")
}
