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
//! # mod hookwell { pub use {hookwell_receiver::*, hookwell_reconcile as reconcile}; }
//! use hookwell::Inbox;
//! use hookwell::reconcile::{Error, Reconciler, feeds};
//!
//! async fn catch_up(inbox: &Inbox, api_url: &str, api_key: &str) -> Result<(), Error> {
//!     let report = Reconciler::new(feeds::clemta(api_url, api_key), inbox).run_once().await?;
//!     println!("{} events had never arrived", report.recovered());
//!     Ok(())
//! }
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
