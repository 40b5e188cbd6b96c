//! `hookwell serve` and `hookwell inbox forward`, as processes between real sockets.
#![cfg(unix)]

mod admin;
mod alerts;
mod answers;
mod api;
#[cfg(target_os = "linux")]
mod chaos;
mod connections;
mod deploy;
mod fetched_keys;
mod file;
mod forward;
mod listen;
mod outages;
mod pull;
mod python;
mod quarantine;
mod queues;
mod rate_limits;
mod recovery;
mod reload;
mod reply;
mod routing;
mod rules;
mod sdks;
mod shop;
mod short_form;
mod signals;
mod signing;
mod sources;
mod support;
mod tenant_labels;
mod tenant_polls;
mod tenants;
mod tls;
mod traces;
