//! The crate's behaviour, through its public API.

mod batches;
mod chains;
mod endpoint_checks;
mod event_bytes;
mod fetching;
mod fixtures;
mod handshakes;
mod hints;
mod keys;
mod presets;
mod previews;
mod properties;
mod quirks;
mod requests;
mod rotation;
mod schemes;
mod senders;
mod signing;
mod support;
mod times;
mod tokens_and_keys;
mod vectors;
