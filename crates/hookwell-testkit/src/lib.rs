//! Tools for testing what receives webhooks.
//!
//! | To test | Use |
//! |---|---|
//! | a handler | [`event`], or [`exported`] for real ones |
//! | a route, in process | [`Sender::request`] |
//! | an inbox | [`run_until_idle`] |
//! | a running server | [`Sender::send`], [`Sender::play`] and [`Sender::check`] |
//! | a store of your own | the `conformance` module |
//!
//! ```
//! # use hookwell_core as hookwell;
//! use hookwell::{Keys, Verifier, providers};
//! use hookwell_testkit::{Sender, Variant};
//!
//! let keys = Keys::new("whsec_example");
//! let stripe = Sender::new(providers::stripe(), keys.clone(), "http://localhost/hook")?;
//! let verifier = Verifier::new(providers::stripe(), keys)?;
//!
//! let message = stripe.example("invoice.paid");
//! assert!(verifier.verify_request(&stripe.sign(Variant::Genuine, &message)?).is_ok());
//! assert!(verifier.verify_request(&stripe.sign(Variant::Forged, &message)?).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - To choose an event's id, source, attempt or time, start from `Event::new` and end with
//!   `decode`. `Message::new(body)` signs a body of your own.
//! - Make an inbox with `build`, which starts no workers. With `Backoff::fixed(Duration::ZERO)`,
//!   one call of [`run_until_idle`] runs the retries too.
//! - With the feature `actix`, pass `sender.actix_request(variant, &message).to_request()` to
//!   `test::call_service`.
//! - Where keys are fetched, generated keys take the place of `Keys::published()`. To test the
//!   fetching too, serve `GeneratedKey::public_jwk` from a `Fetcher`, and give that to
//!   `Receiver::fetch_with`.
//! - An `https` URL needs the feature `rustls`. Where the provider signs the URL, give the public
//!   one to [`Sender::new`], and the server's own to [`Sender::connect_to`].

mod attempt;
mod check;
#[cfg(feature = "conformance")]
pub mod conformance;
mod error;
mod exported;
mod handler;
mod other_signers;
mod play;
mod sender;
mod signers;
mod variant;

pub use attempt::Attempt;
pub use check::{Check, Verdict};
pub use error::Error;
pub use exported::exported;
pub use handler::{event, run_until_idle};
pub use play::{Plan, Summary};
pub use sender::Sender;
pub use variant::Variant;
