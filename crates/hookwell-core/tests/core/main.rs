//! The crate's behaviour, through its public API.

mod batches;
mod fixtures;
mod handshakes;
mod hints;
mod keys;
mod presets;
mod properties;
mod requests;
mod rotation;
mod schemes;
mod support;
mod vectors;
