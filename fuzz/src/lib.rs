//! What the fuzz targets share.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use hookwell_core::{Delivery, Scheme, providers};

/// Every preset, with the settings that some of them need.
pub static PRESETS: LazyLock<Vec<Scheme>> =
    LazyLock::new(|| providers::all().into_iter().map(configured).collect());

/// `scheme` with a URL, an endpoint id and a verify token.
pub fn configured(scheme: Scheme) -> Scheme {
    scheme.with_url("https://example.com/hook").with_endpoint_id("ep_1").with_verify_token("token")
}

/// A fixed time, so that a finding can be replayed.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

/// Reads everything that a receiver reads from a delivery.
pub fn read(delivery: &Delivery<'_>) {
    let whole = delivery.fields();
    for fields in whole.items().unwrap_or_default().into_iter().chain([whole]) {
        let _ = (fields.id(), fields.event_type(), fields.created_at(), fields.is_test());
    }
    let _ = (delivery.handshake(), delivery.fingerprints());
}
