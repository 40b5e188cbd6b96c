//! Recovers webhook events that never arrived.
//!
//! | The provider has | Read it with | In a |
//! |---|---|---|
//! | a list of events | [`ListApi`] | [`Reconciler`] |
//! | only a way to redeliver | [`DeliveryLog`] | [`Redeliverer`] |
//!
//! Both use the ids that the webhooks use, so an event runs once whichever way it comes. Any
//! number of replicas may run them, and together they sweep once an interval. Seventeen providers
//! are built in, and a [`Description`] adds another.
//!
//! ```
//! # mod hookwell { pub use {hookwell_inbox::Inbox, hookwell_receiver::*, hookwell_reconcile as reconcile}; }
//! use hookwell::Inbox;
//! use hookwell::reconcile::{Error, ListApi, Reconciler};
//!
//! async fn catch_up(inbox: &Inbox, api_key: &str) -> Result<(), Error> {
//!     let report = Reconciler::new(ListApi::clemta(api_key), inbox).run_once().await?;
//!     println!("{} events had never arrived", report.recovered());
//!     Ok(())
//! }
//! ```
//!
#![doc = include_str!("jobs.md")]

mod api;
mod checkpoint;
mod cycle;
pub mod description;
mod error;
mod feed;
mod inbox;
mod job;
mod list;
mod per_runtime;
mod redeliver;
mod report;
mod schedule;
mod sweep;
#[cfg(feature = "tenants")]
mod tenants;
mod time;

pub use description::Description;
pub use error::{Error, ErrorKind};
pub use feed::{Feed, Page, Query};
pub use job::{Running, Scheduler};
pub use list::ListApi;
pub use redeliver::{DeliveryLog, Redeliverer};
pub use report::{Report, Stats};
/// The version of reqwest whose `ClientBuilder` [`ListApi::with_client`] takes.
pub use reqwest;
pub use sweep::{Proof, Reconciler, Unfinished};
#[cfg(feature = "tenants")]
pub use tenants::TenantJobs;
