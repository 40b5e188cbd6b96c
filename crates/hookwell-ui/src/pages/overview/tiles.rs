//! The overview's headline figures.

use hookwell_inbox::{ActivityKind, Backlog};
use maud::{Markup, html};

use super::facts::Facts;
use crate::{
    html::{parts::Tone, words},
    visit::Visit,
};

pub(super) fn render(visit: &Visit, facts: &Facts) -> Markup {
    let today = |label, kind, note, link| {
        let total = words::number(facts.day.total(kind));
        tile(label, &total, Tone::Plain, note, link)
    };
    let now = |label: &str, count: fn(&Backlog) -> u64, tone, note, (field, value)| {
        let copies = if facts.is_of_copies(count) { " copies" } else { "" };
        tile(
            &format!("{label}{copies}"),
            &facts.total(count),
            tone,
            note,
            visit.events(field, value),
        )
    };
    let oldest = facts.oldest_pending().map(|age| format!("the oldest for {}", words::span(age)));
    let oldest = oldest.as_deref().unwrap_or("nothing waits");
    let tiles = [
        today("Arrived", ActivityKind::Arrived, "in 24 hours", visit.events("since", "24h")),
        now("Pending", |backlog| backlog.pending, Tone::Plain, oldest, ("state", "pending")),
        now(
            "Failing",
            |backlog| backlog.failing,
            Tone::Warn,
            "will be tried again",
            ("failing", "1"),
        ),
        now("Dead", |backlog| backlog.dead, Tone::Bad, "wait for an operator", ("state", "dead")),
        today("Refused", ActivityKind::Refused, "in 24 hours", "#refusals".to_owned()),
    ];
    html! { div.tiles { @for tile in tiles { (tile) } } }
}

fn tile(label: &str, value: &str, tone: Tone, note: &str, link: String) -> Markup {
    let tone = if value == "0" { Tone::Plain } else { tone };
    html! {
        a.tile.(tone.class()) href=(link) { span { (label) } strong { (value) } small { (note) } }
    }
}
