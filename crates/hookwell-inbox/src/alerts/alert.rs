//! An alert, as its handlers and hooks get it.

use hookwell_receiver::{Event, Selector};
use serde::{Deserialize, Serialize};

use crate::{
    Finding,
    store::{
        db::timestamp,
        episodes::{Episode, Phase},
    },
};

/// The body of an event of the source `@alerts`, which tells that a [`Finding`] above a note has
/// appeared or gone. Its type is `alert.opened` or `alert.resolved`.
///
/// - Findings of one code share an alert for each subscriber or source. It opens again if it
///   becomes critical.
/// - A finding must last, or be gone, for 15 s, though `dead`, `gap` and `look_alike` open at once.
///   Each relapse within 30 minutes doubles the wait for a resolution, up to 16 minutes.
/// - A pause holds alerts back only if it names their source or their subscriber.
///
/// ```
/// # mod hookwell { pub use {hookwell_inbox as inbox, hookwell_inbox::*, hookwell_receiver::*}; }
/// use hookwell::{Event, Subscriber, inbox::Alert};
///
/// let pager = Subscriber::new("pager").on(Alert::selector(), |alert: Event<Alert>| async move {
///     eprintln!("{}", alert.text);
///     Ok(())
/// });
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The finding, as it was when the alert opened or last got worse.
    #[serde(flatten)]
    pub finding: Finding,
    /// The same for an opening and its resolution, and for no other alert.
    pub episode: String,
    /// Whether the finding has gone.
    pub resolved: bool,
    /// The inbox's [web page](crate::Builder::page_url), if it is known.
    pub link: Option<String>,
    /// All of it as a chat message, escaped for Slack.
    pub text: String,
}

impl Alert {
    /// The source of alerts.
    pub const SOURCE: &str = Selector::ALERTS;

    /// Selects all alerts. An inbox makes them only while some handler selects them.
    pub fn selector() -> Selector {
        Selector::any().with_source(Self::SOURCE)
    }

    /// The event for an episode's present phase. Every replica gives it the same id.
    pub(super) fn event(episode: &Episode, link: Option<&str>) -> serde_json::Result<Event> {
        let finding = serde_json::from_str(episode.finding.as_deref().unwrap_or_default())?;
        let resolved = episode.phase == Phase::Resolved;
        let alert = Self {
            text: text(&finding, resolved, link),
            finding,
            episode: format!("{}:{}", episode.name, timestamp(episode.started_at)),
            resolved,
            link: link.map(str::to_owned),
        };
        let change = if resolved { "resolved" } else { "opened" };
        // An alert is opened again when it gets worse.
        let id = format!("{}:{}:{change}", alert.episode, alert.finding.severity);
        Ok(Event::new(Self::SOURCE, id, serde_json::to_vec(&alert)?)
            .with_event_type(&format!("alert.{change}"))
            .with_header_lines("content-type: application/json\n"))
    }
}

fn text(finding: &Finding, is_resolved: bool, link: Option<&str>) -> String {
    let mut lines = Vec::new();
    if is_resolved {
        lines.push(format!("[resolved] {}.", finding.headline().0));
    } else {
        lines.push(format!("[{}] {}", finding.severity, finding.message));
        lines.extend(finding.command.as_ref().map(|command| format!("`{command}`")));
    }
    lines.extend(link.map(str::to_owned));
    // An event's id could otherwise be `<!channel>`, or a link.
    lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
