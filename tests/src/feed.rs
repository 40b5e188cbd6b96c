//! An event list like Stripe's, for a reconciler to sweep.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::{Query, State},
    routing::get,
};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::serve::Server;

/// Oldest first.
type Events = Arc<Mutex<Vec<Value>>>;

/// Serves `GET /v1/events` on loopback.
#[derive(Debug)]
pub struct Feed {
    events: Events,
    server: Server,
}

#[derive(Deserialize)]
struct Asked {
    #[serde(rename = "created[gte]")]
    since: i64,
    starting_after: Option<String>,
    ending_before: Option<String>,
}

impl Feed {
    /// An empty list that answers to `api_key`.
    pub fn start(api_key: &str) -> Self {
        let (events, bearer) = (Events::default(), format!("Bearer {api_key}"));
        let list = async move |headers: HeaderMap, State(events), Query(asked)| {
            let allowed = headers.get("authorization").is_some_and(|it| *it == bearer);
            if allowed { Ok(Json(page(events, asked))) } else { Err(StatusCode::UNAUTHORIZED) }
        };
        let app = Router::new().route("/v1/events", get(list)).with_state(events.clone());
        Self { events, server: Server::axum(Server::ANY_PORT, app).expect("a free port") }
    }

    /// The API's base URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// Lists an event as created now, and returns it with that time.
    pub fn publish(&self, mut event: Value) -> Value {
        let mut events = self.events.lock().expect("no panic while listing");
        event["created"] = jiff::Timestamp::now().as_second().into();
        events.push(event.clone());
        event
    }
}

fn page(events: Events, asked: Asked) -> Value {
    const LIMIT: usize = 100;

    let events = events.lock().expect("no panic while listing");
    let events = &events[events.partition_point(|it| it["created"].as_i64() < Some(asked.since))..];
    let position = |id: String| events.iter().position(|event| event["id"] == id);
    let (page, has_more) = match asked.ending_before {
        Some(cursor) => {
            let newer = &events[position(cursor).map_or(0, |at| at + 1)..];
            (&newer[..newer.len().min(LIMIT)], newer.len() > LIMIT)
        }
        None => {
            let older = &events[..asked.starting_after.and_then(position).unwrap_or(events.len())];
            (&older[older.len().saturating_sub(LIMIT)..], older.len() > LIMIT)
        }
    };
    json!({ "object": "list", "data": Vec::from_iter(page.iter().rev()), "has_more": has_more })
}
