//! The provider's list of events, which the reconciler polls.

use std::sync::Arc;

use anyhow::Result;
use axum::{Router, extract::State, routing::get};
use hookwell::Message;
use tokio::{net::TcpListener, sync::Mutex};

#[derive(Clone)]
pub(crate) struct EventList {
    pub(crate) url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl EventList {
    pub(crate) async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let list =
            Self { url: format!("http://{}", listener.local_addr()?), bodies: Arc::default() };
        let app = Router::new().route("/events", get(page)).with_state(list.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        Ok(list)
    }

    pub(crate) async fn add(&self, event: &Message) {
        self.bodies.lock().await.push(String::from_utf8_lossy(event.body()).into());
    }
}

/// The whole day fits in one page.
async fn page(State(list): State<EventList>) -> String {
    format!(r#"{{"data":[{}],"has_next_page":false}}"#, list.bodies.lock().await.join(","))
}
