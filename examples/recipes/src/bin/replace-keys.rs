//! Takes a new secret while serving, by rereading a mounted file. During a rotation the file
//! holds both secrets, one to a line, and each event says which of them matched.

use std::{env::var, time::Duration};

use axum::{Router, routing::post};
use hookwell::tower::{Webhook, WebhookLayer};
use hookwell::{Keys, MemoryStore, Receiver, Verifier, providers};

async fn handle(Webhook(event): Webhook) {
    println!("handled {:?}, with key {}", event.id(), event.key_label().unwrap_or_default());
}

/// Clones of a verifier share their keys, so this reaches the one that is serving.
async fn reread(verifier: Verifier, path: String) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Err(error) = Keys::from_file(&path).and_then(|keys| verifier.replace_keys(keys)) {
            eprintln!("keeping the old keys: {error}");
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let path = var("CLEMTA_WEBHOOK_SECRET_FILE")?;
    let verifier = Verifier::new(providers::clemta(), Keys::from_file(&path)?)?;
    tokio::spawn(reread(verifier.clone(), path));

    let layer = WebhookLayer::new(Receiver::new(verifier).dedupe(MemoryStore::new()));
    let app = Router::new().route("/hook", post(handle).layer(layer));
    let listener = tokio::net::TcpListener::bind(var("ADDRESS")?).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
