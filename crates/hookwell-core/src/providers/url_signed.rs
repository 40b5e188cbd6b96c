//! Providers that sign the endpoint's public URL, which [`Scheme::with_url`] must give.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::base64_hmac;
use crate::{Field, Request, Scheme, TimeFormat};

/// Square. Needs the [public URL](Scheme::with_url).
pub fn square() -> Scheme {
    Scheme::new("square", Field::header("x-square-hmacsha256-signature"))
        .with_signature(base64_hmac("{url}{body}"))
        .with_event_id(Field::json("/event_id"))
        .with_event_type(Field::json("/type"))
        .with_created_at(Field::json("/created_at"))
        .with_kept_headers(["square-environment", "square-retry-number"])
}

/// HubSpot's version 3 signatures, over batches. Needs the [public URL](Scheme::with_url).
pub fn hubspot() -> Scheme {
    Scheme::new("hubspot", Field::header("x-hubspot-signature-v3"))
        .with_signature(base64_hmac("{method}{custom}{body}{timestamp}"))
        .with_custom_part(hubspot_url)
        .with_url_required()
        .with_timestamp(Field::header("x-hubspot-request-timestamp"), TimeFormat::Milliseconds)
        .with_batches()
        .with_event_id(Field::computed(hubspot_id))
        .with_event_type([Field::json("/subscriptionType"), Field::json("/eventType")])
        .with_created_at(Field::json("/occurredAt"))
}

/// HubSpot decodes these characters, and no others, before it signs.
fn hubspot_url(url: &str, request: Request<'_>) -> Vec<Vec<u8>> {
    let decoded = ":/?@!$'()*,;".chars().fold(with_sent_query(url, request), |url, c| {
        url.replace(&format!("%{:02X}", u32::from(c)), &c.to_string())
    });
    vec![decoded.into_bytes()]
}

/// `eventId` isn't unique, and `attemptNumber` changes with each retry.
fn hubspot_id(item: Request<'_>) -> Option<String> {
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_slice(item.body()).ok()?;
    members.remove("attemptNumber");
    Some(const_hex::encode(Sha256::digest(serde_json::to_vec(&members).ok()?)))
}

/// The public URL with this request's query, which differs from one request to the next.
pub(super) fn with_sent_query(url: &str, request: Request<'_>) -> String {
    match request.query() {
        Some(query) => format!("{}?{query}", url.split('?').next().unwrap_or(url)),
        None => url.to_owned(),
    }
}
