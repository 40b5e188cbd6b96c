//! Takes payloads' types from async-stripe and octocrab. The same `T` works in an inbox's `Event<T>`.
//!
//! Both crates insist on members that change between API versions, and a body that doesn't fit is
//! refused, or in an inbox is a dead letter. So give the Stripe endpoint the API version that your
//! async-stripe was made for.

#[cfg(test)]
mod tests;

use std::env::var;

use axum::{Router, routing::post};
use hookwell::events::stripe;
use hookwell::tower::{Webhook, WebhookLayer};
use hookwell::{Keys, MemoryStore, Receiver, Shutdown, Verifier, providers};
use octocrab::models::webhook_events::payload::PushWebhookEventPayload;
use stripe_shared::Refund;

/// hookwell's envelope holds async-stripe's object.
async fn refunded(Webhook(refund): Webhook<stripe::Event<Refund>>) -> String {
    format!("{} gave back {} {}", refund.id, refund.amount, refund.currency)
}

/// octocrab has a type for each event's whole body.
async fn pushed(Webhook(push): Webhook<PushWebhookEventPayload>) -> String {
    format!("{} moved {} to {}", push.pusher.user.name, push.r#ref, push.after)
}

fn app(stripe: Keys, github: Keys) -> anyhow::Result<(Router, Shutdown)> {
    let store = MemoryStore::new();
    let stripe = Receiver::new(Verifier::new(providers::stripe(), stripe)?);
    let stripe = stripe.dedupe(store.clone()).only("refund.created");
    let github = Receiver::new(Verifier::new(providers::github(), github)?);
    let github = github.dedupe(store).only("push");
    let shutdown = Shutdown::of(&stripe).and(&github);
    let app = Router::new()
        .route("/stripe", post(refunded).layer(WebhookLayer::new(stripe)))
        .route("/github", post(pushed).layer(WebhookLayer::new(github)));
    Ok((app, shutdown))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (app, shutdown) =
        app(Keys::from_env("STRIPE_WEBHOOK_SECRET")?, Keys::from_env("GITHUB_WEBHOOK_SECRET")?)?;
    let listener = tokio::net::TcpListener::bind(var("ADDRESS")?).await?;
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown.on_signal()?).await?)
}
