//! A webhook gateway, for applications in any language. `hookwell serve` runs it.
//!
//! It verifies each delivery from a *source*, stores it, and answers. It then posts the event,
//! freshly signed, to each *destination* that selects it, until that destination accepts it.
//!
//! ```no_run
//! use hookwell_gateway::{Config, Error, Gateway};
//!
//! async fn serve(stop: impl Future<Output = ()>) -> Result<(), Error> {
//!     let gateway = Gateway::start(Config::from_file("hookwell.toml")?).await?;
//!     println!("listening on {}", gateway.address());
//!     stop.await;
//!     gateway.shutdown().await;
//!     Ok(())
//! }
//! ```
//!
//! The gateway reports through `tracing`. Each delivery and each attempt is a `DEBUG` event.
//!
#![doc = include_str!("delivery.md")]

mod admin;
mod config;
mod destination;
mod error;
mod forwarder;
mod gateway;
mod generation;
mod page;
mod post;
mod preview;
mod prove;
mod pull;
mod reply;
mod rules;
mod server;
mod source;
mod traces;

pub use self::{
    config::{Config, SingleSource},
    error::Error,
    forwarder::Forwarder,
    gateway::Gateway,
    page::PageServer,
    preview::{Fate, Sample},
    pull::{Heard, Listener},
    traces::Traces,
};
