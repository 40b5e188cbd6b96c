//! The axum extractor.

use axum_core::{
    body::Body,
    extract::FromRequestParts,
    response::{IntoResponse, Response},
};
use hookwell_receiver::{Event, Payload, Raw, Refusal, adapter};
use http::request::Parts;

/// Extracts the event that a [`WebhookLayer`](crate::WebhookLayer) has verified.
///
/// `T` is the whole body. Leave it out to keep the bytes.
///
/// ```
/// # mod hookwell { pub use hookwell_tower as tower; }
/// use hookwell::tower::Webhook;
///
/// #[derive(serde::Deserialize)]
/// struct Payment { cents: u64 }
///
/// async fn handle(Webhook(payment): Webhook<Payment>) {
///     println!("{} paid {} cents", payment.id(), payment.cents);
/// }
/// # let _: axum::routing::MethodRouter = axum::routing::post(handle);
/// ```
#[derive(Debug, Clone)]
pub struct Webhook<T = Raw>(pub Event<T>);

impl<T: Payload, S: Sync> FromRequestParts<S> for Webhook<T> {
    type Rejection = WebhookRejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, WebhookRejection> {
        adapter::extract(parts.extensions.get()).map(Self).map_err(WebhookRejection)
    }
}

/// A 500: the route has no layer, or the body doesn't fit the type.
#[derive(Debug, Clone)]
pub struct WebhookRejection(Refusal);

impl IntoResponse for WebhookRejection {
    fn into_response(self) -> Response {
        self.0.answer().map(Body::from)
    }
}

impl std::fmt::Display for WebhookRejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for WebhookRejection {}
