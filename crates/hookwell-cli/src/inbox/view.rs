//! Printing what an inbox holds.

use std::time::SystemTime;

use base64::prelude::*;
use futures_util::TryStreamExt;
use hookwell::{
    Inbox, Selector,
    inbox::{Filter, State, StoredEvent},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::{
    fault::{Fault, Outcome},
    output::{self, safe},
    table::Table,
};

pub(super) async fn stats(inbox: &Inbox, filter: &Filter, as_json: bool) -> Outcome {
    let (stats, pauses) = (inbox.stats(filter).await?, inbox.pauses().await?);
    let oldest = stats.oldest_pending().map(|age| age.as_secs());
    if as_json {
        let paused = pauses.iter().map(|it| json!({"source": it.source(), "type": it.types()[0]}));
        let mut object = json!({"oldest_pending_secs": oldest, "paused": Vec::from_iter(paused)});
        State::ALL.iter().for_each(|state| object[state.as_str()] = stats.count(*state).into());
        output::print_json(&object);
        return Ok(true);
    }
    let mut table = Table::new(["STATE", "EVENTS"]);
    State::ALL.iter().for_each(|it| table.add([it.as_str(), &stats.count(*it).to_string()]));
    table.flush();
    if let Some(seconds) = oldest {
        let age = SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX));
        output::print(&format!("the oldest pending event arrived {age:#} ago"));
    }
    for pause in &pauses {
        output::print(&format!("paused: {}", safe(&describe_pause(pause))));
    }
    Ok(true)
}

pub(super) fn describe_pause(selector: &Selector) -> String {
    let source = selector.source().unwrap_or("any source");
    format!("type {} from {source}", selector.types().join(", "))
}

pub(super) async fn list(inbox: &Inbox, filter: &Filter, as_json: bool) -> Outcome {
    let headings = ["RECEIVED", "SOURCE", "ID", "TYPE", "STATE", "ATTEMPTS", "LAST ERROR"];
    let (mut events, mut table) = (inbox.list(filter), Table::new(headings));
    while output::is_open()
        && let Some(stored) = events.try_next().await?
    {
        if as_json {
            output::print_json(&summary(&stored));
            continue;
        }
        let (event, error) = (stored.event(), stored.last_error().unwrap_or_default());
        let (shown, cut) = error.split_at(error.floor_char_boundary(100));
        table.add([
            &timestamp(event.received_at()).map(|it| format!("{it:.0}")).unwrap_or_default(),
            event.source(),
            event.id(),
            event.event_type().unwrap_or("-"),
            stored.state().as_str(),
            &event.attempt().to_string(),
            &format!("{shown}{}", if cut.is_empty() { "" } else { "…" }),
        ]);
    }
    if !as_json {
        table.flush();
    }
    Ok(true)
}

pub(super) async fn show(inbox: &Inbox, filter: &Filter, as_json: bool) -> Outcome {
    let (mut events, mut found) = (inbox.read(filter), false);
    while output::is_open()
        && let Some(stored) = events.try_next().await?
    {
        if as_json {
            output::print_json(&whole(&stored));
        } else {
            if found {
                output::print("");
            }
            describe(&stored);
        }
        found = true;
    }
    if found { Ok(true) } else { Err(Fault::failed("no event matches")) }
}

fn summary(stored: &StoredEvent) -> Value {
    let event = stored.event();
    let text = |time| timestamp(time).map(|time| time.to_string());
    json!({
        "source": event.source(),
        "id": event.id(),
        "type": event.event_type(),
        "state": stored.state().as_str(),
        "attempts": event.attempt(),
        "received_at": text(event.received_at()),
        "created_at": event.created_at().and_then(text),
        "key": event.key_label(),
        "test": event.is_test(),
        "has_body": stored.has_body(),
        "last_error": stored.last_error(),
    })
}

fn whole(stored: &StoredEvent) -> Value {
    let mut headers = Map::new();
    for (name, value) in stored.event().headers() {
        let earlier = headers.get(name).and_then(Value::as_str).map(|it| format!("{it}, "));
        let value = earlier.unwrap_or_default() + &String::from_utf8_lossy(value);
        headers.insert(name.into(), value.into());
    }
    let (mut object, body) = (summary(stored), stored.event().body());
    object["headers"] = headers.into();
    match std::str::from_utf8(body) {
        _ if !stored.has_body() => object["body"] = Value::Null,
        Ok(text) => object["body"] = text.into(),
        Err(_) => object["body_base64"] = BASE64_STANDARD.encode(body).into(),
    }
    object
}

fn describe(stored: &StoredEvent) {
    let object = whole(stored);
    let field = |name: &str, text: &str| output::print(&format!("{name:<12} {}", safe(text)));
    let names = "source id type state attempts received_at created_at key test last_error";
    for name in names.split(' ') {
        match &object[name] {
            Value::Null | Value::Bool(false) => {}
            Value::String(text) => field(name, text),
            other => field(name, &other.to_string()),
        }
    }
    for (name, value) in stored.event().headers() {
        field("header", &format!("{name}: {}", String::from_utf8_lossy(value)));
    }
    match (object["body"].as_str(), object["body_base64"].as_str()) {
        // Indented, so that a body's lines can't pass for fields.
        (Some(text), _) => {
            (text.split('\n').enumerate())
                .for_each(|(index, line)| field(if index == 0 { "body" } else { "" }, line));
        }
        (_, Some(text)) => field("body_base64", text),
        _ => field("body", "(not stored: purged, expired or handled inline)"),
    }
}

fn timestamp(time: SystemTime) -> Option<Timestamp> {
    Timestamp::try_from(time).ok()
}
