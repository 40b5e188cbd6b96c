//! Recovers webhook events that never arrived.
//!
//! | The provider has | Use | Presets |
//! |---|---|---|
//! | a list of events | [`Reconciler`] | [`feeds`]: Clemta, Stripe, Paddle, WorkOS |
//! | only a way to redeliver | [`Redeliverer`] | [`deliveries`]: Clement, GitHub, `x-webhook` |
//!
//! Both use the ids that the webhooks use, so an event runs once whichever way it comes. Any
//! number of replicas may run them, and one sweeps at a time. An `https` URL needs the `rustls`
//! feature.
//!
//! ```
//! # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
//! use hookwell_receiver::{Event, MemoryStore};
//! use hookwell_reconcile::{ErrorKind, Reconciler, feeds};
//!
//! let feed = feeds::stripe("https://api.stripe.com", "");
//! let reconciler = Reconciler::inline(feed, MemoryStore::new(), |event: Event| async move {
//!     println!("recovered {}", event.id());
//!     Ok(())
//! });
//! let error = reconciler.run_once().await.unwrap_err();
//! assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Setup, "the API key is empty"));
//! # });
//! ```

mod api;
mod cycle;
pub mod deliveries;
mod error;
mod feed;
pub mod feeds;
mod job;
mod list;
mod redeliver;
mod report;
mod sweep;
mod time;

pub use error::{Error, ErrorKind};
pub use feed::{Feed, Page, Query};
pub use job::Running;
pub use list::ListApi;
pub use redeliver::{DeliveryLog, Redeliverer};
pub use report::{Report, Stats};
pub use sweep::Reconciler;
