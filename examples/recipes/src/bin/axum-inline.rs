//! Guards an axum route: only genuine events reach it, each once, while the sender waits.

use std::env::var;

use axum::{Router, http::StatusCode, routing::post};
use hookwell::tower::{Webhook, WebhookLayer};
use hookwell::{Keys, MemoryStore, Receiver, Verifier, providers};
use tokio::signal::unix::{SignalKind, signal};

#[derive(serde::Deserialize)]
struct CompanyCreated {
    created_at: String,
}

/// Anything but a 2xx lets the sender's retry run this again.
async fn handle(Webhook(event): Webhook<CompanyCreated>) -> StatusCode {
    println!("handled {:?}, created at {:?}", event.id(), event.created_at);
    StatusCode::OK
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let verifier = Verifier::new(providers::clemta(), Keys::from_env("CLEMTA_WEBHOOK_SECRET")?)?;
    let receiver = Receiver::new(verifier).dedupe(MemoryStore::new()).only("company.created");
    let app = Router::new().route("/hook", post(handle).layer(WebhookLayer::new(receiver.clone())));

    let listener = tokio::net::TcpListener::bind(var("ADDRESS")?).await?;
    println!("listening on {}", listener.local_addr()?);
    let mut terminate = signal(SignalKind::terminate())?;
    let shutdown = async move {
        terminate.recv().await;
        receiver.drain().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown).await?)
}
