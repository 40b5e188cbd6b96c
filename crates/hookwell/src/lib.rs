//! Receive webhooks: every genuine event reaches your handler, once, and nothing else does.
//!
//! | To | Use | Features |
//! |---|---|---|
//! | check a signature, anywhere | [`Verifier`] and [`providers`] | |
//! | guard a route, and run it once per event | [`Receiver`] in a `WebhookLayer` or `WebhookMiddleware` | `tower`, `axum` or `actix` |
//! | store events, answer at once, and handle them later | `Inbox` behind an `InboxService` | also `sqlite` or `postgres` |
//! | recover events that never arrived | `reconcile::Reconciler` | `reconcile` |
//! | look into an inbox and repair it, in a browser or over HTTP | `ui::Ui`, `ui::Api` | `ui` |
//! | add tenants at run time, with their secrets in the inbox's database | `StoredTenants` | `tenants` |
//! | read the bodies of Clemta, Clement, Dual and Stripe | `events` | `events` |
//! | stop properly on SIGTERM and Ctrl-C | `Shutdown` | `shutdown` |
//!
//! ```
//! use hookwell::{Keys, Message, Signer, Verifier, providers};
//!
//! # let keys = Keys::generate(&providers::clemta())?.into_keys();
//! # let request = Signer::new(providers::clemta(), keys.clone())?
//! #     .sign(&Message::new(r#"{"type":"company.created"}"#))?;
//! # let (headers, body) = (request.headers().clone(), request.body().clone());
//! let verifier = Verifier::new(providers::clemta(), keys)?;
//! let delivery = verifier.verify(&headers, &body)?;
//! assert_eq!(delivery.event_type().as_deref(), Some("company.created"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Other features
//!
//! None is on by default.
//!
//! | Feature | Brings |
//! |---|---|
//! | `inbox` | the inbox with no store, for a crate that only writes handlers |
//! | `redis` | `RedisStore`, for inline dedupe and checkpoints |
//! | `sqlite-unbundled` | `sqlite`, linked to the system's library |
//! | `fetch` | an HTTPS client for the providers whose public keys are fetched; a framework's feature with `p256`, `rsa` or `x509` brings it too |
//! | `rustls` | TLS for Postgres and Redis; their crates' own TLS features do as well |
//! | `toml` | scheme files |
//! | `sha1`, `p256`, `rsa`, `x509`, `nfkd` | what some providers sign with; each preset names the one that it needs |
//! | `gzip` | inflating compressed bodies, and a hint for those compressed after signing |
//!
//! # Moving from `svix` or `standardwebhooks`
//!
//! Your secret and your headers stay as they are. `providers::svix()` reads both `svix-` and
//! `webhook-` names, and `providers::standard()` only the latter.
//!
//! | There | Here |
//! |---|---|
//! | `Webhook::new(secret)` | `Verifier::new(providers::svix(), Keys::new(secret))` |
//! | `webhook.verify(&body, &headers)` | `verifier.verify(&headers, &body)` |
//! | `Webhook::from_bytes(key)` | `Keys::new` with the key in base64 |
//! | `webhook.sign(id, time, body)` | `Signer::sign` with a `Message`, which gives the whole request |
//! | `verify_ignoring_timestamp` | `Verifier::with_clock`, set to when the request arrived |
//! | `WebhookError` | `SetupError` at start-up, and `VerifyError` for a request |
//! | a second `Webhook` for a rotation | `Keys::new(new).and(Keys::new(old))` |
//!
//! hookwell also refuses a secret that decodes to under 16 bytes, an id that contains a `.`, and a
//! request with two different ids or timestamps.
//!
//! To replace your own dedupe table, use inline mode or the inbox. Keep your check for the month in
//! which the sender can still redeliver the events in it.

#[cfg(feature = "shutdown")]
mod shutdown;

#[cfg(feature = "actix")]
#[doc(inline)]
pub use hookwell_actix as actix;
pub use hookwell_core::{
    AccessToken, Algorithm, Delivery, Encoding, Fetched, FetchedKeys, Field, Fields, GeneratedKey,
    Handshake, Headers, Help, Hint, KeyFormat, KeyRequest, KeySource, Keys, Message, Request,
    Requirement, Scheme, Setting, SetupError, SignError, Signature, Signer, TimeFormat, UrlParts,
    Verifier, VerifyError, json, providers, reply,
};
#[cfg(feature = "events")]
#[doc(inline)]
pub use hookwell_events as events;
#[cfg(feature = "inbox")]
#[doc(inline)]
pub use hookwell_inbox as inbox;
#[cfg(any(feature = "postgres", feature = "sqlite", feature = "sqlite-unbundled"))]
#[doc(inline)]
pub use hookwell_inbox::sql;
#[cfg(feature = "postgres")]
pub use hookwell_inbox::sql::PostgresStore;
#[cfg(any(feature = "sqlite", feature = "sqlite-unbundled"))]
pub use hookwell_inbox::sql::SqliteStore;
#[cfg(feature = "inbox")]
pub use hookwell_inbox::{Inbox, Store, Subscriber};
#[cfg(feature = "tenants")]
pub use hookwell_inbox::{MasterKey, StoredTenants, TenantSecrets, TenantSource};
pub use hookwell_receiver::{
    Answer, ByType, DecodeError, Dedupe, Event, Failure, Fetcher, Labels, MemoryStore, Outcome,
    Payload, QuarantineError, Raw, Receiver, ReceiverStats, Refusal, Retry, RunError, Selector,
    Tenant, TenantFrom, TenantFromError, Tenants, adapter, source, store,
};
#[cfg(feature = "reconcile")]
#[doc(inline)]
pub use hookwell_reconcile as reconcile;
#[cfg(feature = "redis")]
pub use hookwell_redis::{RedisStore, redis};
#[cfg(feature = "tower")]
#[doc(inline)]
pub use hookwell_tower as tower;
#[cfg(feature = "ui")]
#[doc(inline)]
pub use hookwell_ui as ui;

#[cfg(feature = "shutdown")]
pub use self::shutdown::Shutdown;
