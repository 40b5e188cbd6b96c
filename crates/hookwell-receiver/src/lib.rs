//! The path of a webhook from request to handler, for any framework and any store.
//!
//! Applications use this crate through `hookwell`. A [`Receiver`] verifies requests and decides
//! every answer. With a [`Dedupe`] it runs a route once per event, and with an inbox it
//! stores events for workers. [`adapter`] is the side that frameworks see, and [`store`] the side
//! that databases see.

mod allowance;
mod dedupe;
mod event;
mod failure;
mod fetch;
mod lease;
mod origin;
mod random;
mod receiver;
mod selector;
pub mod source;
pub mod store;
mod timeout;

pub use dedupe::{Dedupe, RunError};
pub use event::{ByType, DecodeError, Event, Payload, Raw};
pub use failure::{Failure, Retry};
pub use fetch::Fetcher;
pub use receiver::{
    Answer, Outcome, QuarantineError, Receiver, ReceiverStats, Refusal, Tenant, TenantFrom,
    TenantFromError, Tenants, adapter,
};
pub use selector::{Labels, Selector};
pub use store::memory::MemoryStore;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
