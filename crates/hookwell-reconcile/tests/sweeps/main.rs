//! Sweeps against a local server that pages as each provider documents.

mod app;
mod checkpoint;
mod credentials;
mod feeds;
mod jobs;
mod polling;
mod provider;
mod redelivery;
mod replies;
mod server;
