//! The one set of filters.

use std::time::{Duration, SystemTime};

use hookwell::{
    Selector,
    inbox::{Filter, State},
};
use jiff::{Span, SpanRelativeTo, Timestamp, civil::Date};

use crate::fault::Fault;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this source
    #[arg(long, value_name = "S")]
    source: Option<String>,
    /// Only this type, or these types if it ends in *
    #[arg(long = "type", value_name = "T")]
    event_type: Option<String>,
    /// Only pending, running, done, dead or unhandled events; repeats
    #[arg(long, value_delimiter = ',', value_parser = state)]
    state: Vec<State>,
    /// Only this id
    #[arg(long, allow_hyphen_values = true)]
    id: Option<String>,
    /// Only what arrived from then on: 2026-03-01T09:30:00Z, 2026-03-01, or 2h (ago)
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time(text, false))]
    since: Option<SystemTime>,
    /// Only what arrived up to then; a date takes in its whole day, in UTC
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time(text, true))]
    until: Option<SystemTime>,
    /// Only bodies with this value at a JSON pointer, such as /data/email=a@example.com
    #[arg(long = "where", value_name = "POINTER=VALUE", value_parser = pointer_and_value)]
    value: Option<(String, String)>,
}

impl FilterArgs {
    pub(super) fn filter(&self) -> Result<Filter, Fault> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Fault::usage("--since is later than --until"));
        }
        let mut filter = self.state.iter().copied().fold(Filter::new(), Filter::with_state);
        filter = self.source.iter().fold(filter, Filter::with_source);
        filter = self.event_type.iter().map(|it| it.trim()).fold(filter, Filter::with_event_type);
        filter = self.id.iter().fold(filter, Filter::with_id);
        filter = self.since.into_iter().fold(filter, Filter::with_since);
        filter = self.until.into_iter().fold(filter, Filter::with_until);
        Ok(self.value.iter().fold(filter, |it, (pointer, value)| it.with_value(pointer, value)))
    }

    /// Refuses the other filters, since ignoring one would pause more than was meant.
    pub(super) fn selector(&self) -> Result<Selector, Fault> {
        let has_time = self.since.or(self.until).is_some();
        if has_time || !self.state.is_empty() || self.id.is_some() || self.value.is_some() {
            return Err(Fault::usage("pause and resume take only --source and --type"));
        }
        let types = self.event_type.as_deref().map_or_else(Selector::any, Selector::from);
        Ok(self.source.iter().fold(types, Selector::with_source))
    }
}

fn state(text: &str) -> Result<State, String> {
    let names = || Vec::from_iter(State::ALL.iter().map(|state| state.as_str())).join(", ");
    State::from_name(text).ok_or_else(|| format!("wanted one of {}", names()))
}

fn pointer_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (pointer, value) = text.split_once('=').ok_or("wanted a pointer, `=` and a value")?;
    Ok((pointer.trim().into(), value.into()))
}

fn time(text: &str, end_of_day: bool) -> Result<SystemTime, &'static str> {
    let text = text.trim();
    let since_epoch = |time: Timestamp| {
        // Nothing arrived before 1970.
        SystemTime::UNIX_EPOCH + Duration::try_from(time.as_duration()).unwrap_or_default()
    };
    let exact = || text.parse().ok().map(since_epoch);
    let date = || {
        let date = Date::strptime("%Y-%m-%d", text).ok()?;
        let clock = if end_of_day { "23:59:59.999999" } else { "00:00:00" };
        format!("{date}T{clock}Z").parse().ok().map(since_epoch)
    };
    // Fewer digits could be a date or an age, and would select everything since 1970.
    let unix = || {
        let seconds =
            text.parse().ok().filter(|it| (1_000_000_000..10_000_000_000).contains(it))?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    };
    let ago = || {
        let span: Span = text.to_ascii_lowercase().parse().ok()?;
        let age = span.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(age).ok().map(since_epoch)
    };
    exact().or_else(date).or_else(unix).or_else(ago).ok_or(
        "wanted a time with its offset (2026-03-01T09:30:00Z), a date (2026-03-01), Unix seconds \
         or an age (90s, 15m, 2h, 7d)",
    )
}
