//! Webhooks for tower, hyper and axum.
//!
//! [`WebhookLayer`] guards a route that you already have, and [`InboxService`] is a whole route
//! that stores events. Every answer is decided by the [`Receiver`](hookwell_receiver::Receiver).
//!
//! ```
//! # mod hookwell { pub use {hookwell_core::*, hookwell_receiver::*, hookwell_tower as tower}; }
//! use axum::{Router, body::Bytes, routing::post};
//! use hookwell::{Keys, MemoryStore, Receiver, Verifier, providers};
//! use hookwell::tower::WebhookLayer;
//!
//! async fn handle(body: Bytes) {
//!     println!("a genuine, new event of {} bytes", body.len());
//! }
//!
//! let verifier = Verifier::new(providers::stripe(), Keys::new("whsec_example"))?;
//! let layer = WebhookLayer::new(Receiver::new(verifier).dedupe(MemoryStore::new()));
//! let app: Router = Router::new().route("/hooks/stripe", post(handle).layer(layer));
//! # Ok::<(), hookwell_core::SetupError>(())
//! ```

mod detach;
#[cfg(feature = "axum")]
mod extract;
mod inbox;
mod layer;
mod request;

#[cfg(feature = "axum")]
pub use extract::{Webhook, WebhookRejection};
pub use inbox::InboxService;
pub use layer::{WebhookLayer, WebhookService};
