//! The four list APIs. Each refuses what its documentation doesn't allow.

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::http::StatusCode;
use hookwell_reconcile::{ListApi, feeds};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::server::{Seen, Server};

pub(crate) const NAMES: [&str; 4] = ["clemta", "stripe", "paddle", "workos"];
pub(crate) const KEY: &str = "sk_test_never_shown";
/// The server's own limit, below any that a feed asks for.
const PAGE: usize = 3;

#[derive(Clone)]
struct Listed {
    id: String,
    kind: String,
    created: SystemTime,
}

pub(crate) struct Provider {
    name: &'static str,
    server: Server,
    /// Oldest first.
    events: Arc<Mutex<Vec<Listed>>>,
}

impl Deref for Provider {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Provider {
    pub(crate) async fn start(name: &'static str) -> Self {
        let events = Arc::<Mutex<Vec<Listed>>>::default();
        let listed = events.clone();
        let server = Server::start(move |request| {
            let (header, prefix) =
                if name == "clemta" { ("x-api-key", "") } else { ("authorization", "Bearer ") };
            if request.headers.get(header).is_none_or(|key| *key != format!("{prefix}{KEY}")) {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let events = listed.lock().unwrap().clone();
            let page = match (name, &*request.path) {
                ("clemta", "/events") => clemta(request, events),
                ("stripe", "/v1/events") => stripe(request, events),
                ("paddle", "/events") => paddle(request, events),
                ("workos", "/events") => workos(request, events),
                _ => return Err(StatusCode::NOT_FOUND),
            };
            page.map(|page| page.to_string()).ok_or(StatusCode::BAD_REQUEST)
        });
        Self { name, server: server.await, events }
    }

    pub(crate) fn feed(&self) -> ListApi {
        feeds::by_name(self.name, &self.url, KEY).unwrap()
    }

    pub(crate) fn add(&self, id: &str, created: SystemTime) {
        self.add_typed(id, "a.one", created);
    }

    pub(crate) fn add_typed(&self, id: &str, kind: &str, created: SystemTime) {
        let mut events = self.events.lock().unwrap();
        events.push(Listed { id: id.into(), kind: kind.into(), created });
        events.sort_by_key(|event| event.created);
    }

    /// Adds events `step` apart, and returns their ids.
    pub(crate) fn add_many(&self, count: u32, first: SystemTime, step: Duration) -> Vec<String> {
        let ids = Vec::from_iter((0..count).map(|n| format!("evt_{n:03}")));
        (0..count).zip(&ids).for_each(|(n, id)| self.add(id, first + step * n));
        ids
    }
}

pub(crate) fn text(time: SystemTime) -> String {
    Timestamp::try_from(time).unwrap().to_string()
}

pub(crate) fn time(text: &str) -> SystemTime {
    let seconds = text.parse().map(|seconds| Timestamp::from_second(seconds).unwrap());
    seconds.unwrap_or_else(|_| text.parse().unwrap()).try_into().unwrap()
}

/// The page after the item `cursor`, of the events that are `wanted`, and whether more follow.
fn page(
    events: &[Listed],
    cursor: Option<&str>,
    wanted: impl Fn(&Listed) -> bool,
) -> Option<(Vec<Listed>, bool)> {
    let start = match cursor {
        Some(id) => events.iter().position(|event| event.id == id)? + 1,
        None => 0,
    };
    let mut rest = events[start..].iter().filter(|event| wanted(event)).cloned();
    Some((rest.by_ref().take(PAGE).collect(), rest.next().is_some()))
}

fn is_among(list: Option<&str>, event: &Listed) -> bool {
    list.is_none_or(|list| list.split(',').any(|kind| kind == event.kind))
}

fn clemta(request: &Seen, events: Vec<Listed>) -> Option<Value> {
    request.param("sort").filter(|sort| *sort == "created_at")?;
    let since = time(request.param("created_at[gte]")?);
    let cursor = request.param("after").map(|cursor| cursor.strip_prefix("c+/=&").unwrap());
    let (page, more) = page(&events, cursor, |event| event.created >= since)?;
    let item = |it: &Listed| json!({"id": it.id, "type": it.kind, "created_at": text(it.created)});
    let end = page.last().map(|last| format!("c+/=&{}", last.id));
    let data = Vec::from_iter(page.iter().map(item));
    Some(json!({"data": data, "has_next_page": more, "end_cursor": end}))
}

fn stripe(request: &Seen, mut events: Vec<Listed>) -> Option<Value> {
    let since = time(request.param("created[gte]")?);
    let types = Vec::from_iter(request.params.iter().filter(|(name, _)| name == "types[]"));
    let wanted = |event: &Listed| {
        event.created >= since && (types.is_empty() || types.iter().any(|it| it.1 == event.kind))
    };
    let (page, more) = match (request.param("starting_after"), request.param("ending_before")) {
        (after, None) if types.len() <= 20 => {
            events.reverse();
            page(&events, after, wanted)?
        }
        (None, before @ Some(_)) => {
            let (page, more) = page(&events, before, wanted)?;
            (page.into_iter().rev().collect(), more)
        }
        _ => return None,
    };
    let data = Vec::from_iter(page.iter().map(|it| {
        let created = it.created.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
        json!({"id": it.id, "type": it.kind, "created": created})
    }));
    Some(json!({"object": "list", "data": data, "has_more": more}))
}

fn paddle(request: &Seen, mut events: Vec<Listed>) -> Option<Value> {
    match request.param("order_by")? {
        "id[DESC]" => events.reverse(),
        "id[ASC]" => {}
        _ => return None,
    }
    let wanted = |event: &Listed| is_among(request.param("event_type"), event);
    let (page, more) = page(&events, request.param("after"), wanted)?;
    let last = page.last().map_or("", |last| &last.id);
    let next = format!("http://{}/events?after={last}", request.headers["host"].to_str().unwrap());
    let data = Vec::from_iter(page.iter().map(
        |it| json!({"event_id": it.id, "event_type": it.kind, "occurred_at": text(it.created)}),
    ));
    Some(json!({"data": data, "meta": {"pagination": {"next": next, "has_more": more}}}))
}

fn workos(request: &Seen, events: Vec<Listed>) -> Option<Value> {
    request.param("order").filter(|order| *order == "asc")?;
    let (start, end) =
        (request.param("range_start").map(time), request.param("range_end").map(time));
    let long = start.map(|start| end.unwrap_or_else(SystemTime::now).duration_since(start));
    if long.is_some_and(|long| long.unwrap_or_default() > Duration::from_hours(30 * 24))
        || start.is_some() == request.param("after").is_some()
    {
        return None;
    }
    let (page, more) = page(&events, request.param("after"), |event| {
        start.is_none_or(|start| event.created >= start)
            && end.is_none_or(|end| event.created < end)
            && is_among(request.param("events"), event)
    })?;
    let after = page.last().filter(|_| more).map(|last| &last.id);
    let item = |it: &Listed| json!({"id": it.id, "event": it.kind, "created_at": text(it.created)});
    Some(json!({"data": Vec::from_iter(page.iter().map(item)), "list_metadata": {"after": after}}))
}
