//! The application behind the gateway. It does what a body asks, as `test-receiver` would.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hookwell::{Request, Verifier};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::{PUSHED, REPLICA, SOURCE, pullers::Vanishing};
use crate::{chaos::product::Effect, script::Asks, serve::Server};

/// Under its rate limit, it takes one request in this time.
const GAP: Duration = Duration::from_millis(200);

/// How it answers what is posted to it.
#[derive(Clone, Copy, Default)]
pub(in crate::chaos) enum Mood {
    #[default]
    Willing,
    Limiting {
        says_how_long: bool,
    },
    Down,
}

#[derive(Clone)]
pub(in crate::chaos) struct Application {
    pub(super) url: String,
    verifier: Verifier,
    state: Arc<Mutex<State>>,
    pub(super) vanishing: Arc<Mutex<Vanishing>>,
}

#[derive(Default)]
struct State {
    mood: Mood,
    last_admitted: Option<Instant>,
    effects: HashMap<&'static str, Vec<Effect>>,
}

#[derive(Deserialize)]
struct Credit {
    id: String,
    amount: i64,
}

impl Application {
    pub(super) async fn start(verifier: Verifier) -> Self {
        let listener = TcpListener::bind(Server::ANY_PORT).await.unwrap();
        let application = Self {
            url: format!("http://{}/hook", listener.local_addr().unwrap()),
            verifier,
            state: Arc::default(),
            vanishing: Arc::default(),
        };
        let served = application.clone();
        let answer =
            async move |headers: HeaderMap, body: Bytes| served.answer(headers, body).await;
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        application
    }

    async fn answer(&self, headers: HeaderMap, body: Bytes) -> Response {
        if let Some(refusal) = self.refusal() {
            refusal
        } else if self.handle(PUSHED.name, &headers, &body).await {
            StatusCode::OK.into_response()
        } else {
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }

    fn refusal(&self) -> Option<Response> {
        let mut state = self.state.lock();
        match state.mood {
            Mood::Down => Some(StatusCode::SERVICE_UNAVAILABLE.into_response()),
            Mood::Limiting { says_how_long }
                if state.last_admitted.is_some_and(|last| last.elapsed() < GAP) =>
            {
                let header = says_how_long.then_some([("retry-after", "1")]);
                Some((StatusCode::TOO_MANY_REQUESTS, header, ()).into_response())
            }
            _ => {
                state.last_admitted = Some(Instant::now());
                None
            }
        }
    }

    /// Returns whether it has succeeded. A request that the gateway shouldn't have made leaves an
    /// effect that no event has, which fails the run.
    pub(super) async fn handle(
        &self,
        subscriber: &'static str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> bool {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let asks = Asks::of(body, Some(subscriber));
        let attempt = header("hookwell-attempt").and_then(|number| number.parse().ok());
        if !asks.linger(header(REPLICA).unwrap_or_default()).await
            || attempt.is_some_and(|attempt: u64| attempt <= asks.fail_first.max(asks.panic_first))
        {
            return false;
        }
        let is_signed = self.verifier.verify_request(Request::new(headers, body)).is_ok();
        let effect = match serde_json::from_slice(body) {
            Ok(Credit { id, amount })
                if is_signed && header("webhook-id") == Some(&key_of(&id)) =>
            {
                Effect { id, amount: Some(amount) }
            }
            _ => Effect { id: format!("{headers:?} {}", body.escape_ascii()), amount: None },
        };
        self.state.lock().effects.entry(subscriber).or_default().push(effect);
        // A fault may come between the effect and the answer too.
        asks.linger("").await
    }

    pub(super) fn effects(&self, subscriber: &str) -> Vec<Effect> {
        self.state.lock().effects.get(subscriber).cloned().unwrap_or_default()
    }

    pub(in crate::chaos) fn set_mood(&self, mood: Mood) {
        self.state.lock().mood = mood;
    }
}

/// The `webhook-id` by which an application knows a repeat.
fn key_of(id: &str) -> String {
    format!("{SOURCE}_{}", const_hex::encode(&Sha256::digest(id)[..16]))
}
