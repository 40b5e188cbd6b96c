//! An HTTP server that records its requests, and can be made to misbehave.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, Method},
    response::{IntoResponse, Response},
};
use tokio::{net::TcpListener, sync::watch, time::Instant};

#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) params: Vec<(String, String)>,
    pub(crate) headers: HeaderMap,
    pub(crate) at: Instant,
}

impl Seen {
    pub(crate) fn param(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }
}

type Fault = Box<dyn FnMut(usize) -> Option<Response> + Send>;

#[derive(Default)]
struct State {
    seen: Vec<Seen>,
    fault: Option<Fault>,
    behind: Duration,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
    /// How many requests may be answered.
    allowed: Arc<watch::Sender<usize>>,
}

impl Server {
    pub(crate) async fn start<R: IntoResponse>(
        answer: impl Fn(&Seen) -> R + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server =
            Self { url, state: Arc::default(), allowed: watch::Sender::new(usize::MAX).into() };
        let this = server.clone();
        let route = move |request: Request| async move {
            let url = reqwest::Url::parse(&format!("{}{}", this.url, request.uri())).unwrap();
            let seen = Seen {
                method: request.method().clone(),
                path: url.path().into(),
                params: url.query_pairs().into_owned().collect(),
                headers: request.headers().clone(),
                at: Instant::now(),
            };
            this.state.lock().unwrap().seen.push(seen.clone());
            let number = this.count();
            _ = this.allowed.subscribe().wait_for(|allowed| number <= *allowed).await;

            let mut state = this.state.lock().unwrap();
            let fault = state.fault.as_mut().and_then(|fault| fault(number));
            let mut response = fault.unwrap_or_else(|| answer(&seen).into_response());
            let date = httpdate::fmt_http_date(SystemTime::now() - state.behind);
            response.headers_mut().insert("date", date.parse().unwrap());
            response
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(route)).into_future());
        server
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.state.lock().unwrap().seen.clone()
    }

    pub(crate) fn count(&self) -> usize {
        self.state.lock().unwrap().seen.len()
    }

    /// Lets `fault` answer instead. It gets each request's number, counted from 1 as of now.
    pub(crate) fn fail<R: IntoResponse>(
        &self,
        mut fault: impl FnMut(usize) -> Option<R> + Send + 'static,
    ) {
        let before = self.count();
        let fault = move |number: usize| fault(number.checked_sub(before)?).map(R::into_response);
        self.state.lock().unwrap().fault = Some(Box::new(fault));
    }

    /// Answers `more` requests, and leaves the rest waiting until it recovers.
    pub(crate) fn stall_after(&self, more: usize) {
        self.allowed.send_replace(self.count() + more);
    }

    pub(crate) fn recover(&self) {
        self.state.lock().unwrap().fault = None;
        self.allowed.send_replace(usize::MAX);
    }

    /// Sets the server's clock back, which is to say that the client's is fast.
    pub(crate) fn set_behind(&self, behind: Duration) {
        self.state.lock().unwrap().behind = behind;
    }
}
