//! Webhooks for actix-web.
//!
//! [`WebhookMiddleware`] guards a route that you already have, and [`InboxService`] is a whole
//! route that stores events. Every answer is decided by the
//! [`Receiver`](hookwell_receiver::Receiver).
//!
//! Make the receiver outside `HttpServer::new`, or each worker gets a memory store of its own.
//!
//! ```
//! use actix_web::{App, HttpResponse, HttpServer, web};
//! use hookwell_actix::{Webhook, WebhookMiddleware};
//! use hookwell_core::{Keys, Verifier, providers};
//! use hookwell_receiver::{MemoryStore, Receiver};
//!
//! async fn handle(Webhook(event): Webhook) -> HttpResponse {
//!     println!("{} is genuine and new", event.id());
//!     HttpResponse::Ok().finish()
//! }
//!
//! let verifier = Verifier::new(providers::stripe(), Keys::new("whsec_example"))?;
//! let guard = WebhookMiddleware::new(Receiver::new(verifier).dedupe(MemoryStore::new()));
//! let server = HttpServer::new(move || {
//!     App::new().service(web::resource("/hooks/stripe").wrap(guard.clone()).post(handle))
//! });
//! # Ok::<(), hookwell_core::SetupError>(())
//! ```

mod convert;
mod extract;
mod inbox;
mod middleware;

pub use extract::Webhook;
pub use inbox::InboxService;
pub use middleware::{WebhookMiddleware, WebhookService};
