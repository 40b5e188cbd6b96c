//! Providers that sign with a private key and publish the public one.

use std::time::Duration;

use http::StatusCode;

use crate::{Algorithm, Encoding, Field, Handshake, KeyFormat, Scheme, Signature, TimeFormat};

/// The tolerance covers Discord's 10 minutes of retries.
fn discord_signature(name: &str) -> Scheme {
    Scheme::new(name, Field::header("x-signature-ed25519"))
        .with_signature(Signature::new(Algorithm::Ed25519, Encoding::Hex, "{timestamp}{body}"))
        .with_key_format(KeyFormat::Hex)
        .with_timestamp(Field::header("x-signature-timestamp"), TimeFormat::Seconds)
        .with_tolerance(Duration::from_mins(15))
}

/// Discord interactions. The reply is the interaction's response, so handle them inline.
pub fn discord() -> Scheme {
    discord_signature("discord")
        .with_event_id(Field::json("/id"))
        .with_event_type(Field::json("/type"))
        .with_handshake(Handshake::reply(Field::json("/type"), "1", r#"{"type":1}"#))
}

/// Discord's webhook events, which are answered with 204. The id is the body's digest.
pub fn discord_events() -> Scheme {
    discord_signature("discord-events")
        .with_event_id(Field::body_digest())
        .with_event_type(Field::json("/event/type"))
        .with_created_at(Field::json("/event/timestamp"))
        .with_success_status(StatusCode::NO_CONTENT)
        .with_handshake(Handshake::acknowledge(Field::json("/type"), "0"))
}

/// Telnyx.
pub fn telnyx() -> Scheme {
    let wrapped_or_not = |name| [format!("/data/{name}"), format!("/{name}")].map(Field::json);
    Scheme::new("telnyx", Field::header("telnyx-signature-ed25519"))
        .with_signature(Signature::new(Algorithm::Ed25519, Encoding::Base64, "{timestamp}|{body}"))
        .with_key_format(KeyFormat::Base64)
        .with_timestamp(Field::header("telnyx-timestamp"), TimeFormat::Seconds)
        // Without the wrapper, `id` may name the resource, which would merge its events.
        .with_event_id(Field::json("/data/id"))
        .with_event_type(wrapped_or_not("event_type"))
        .with_created_at(wrapped_or_not("occurred_at"))
}

/// SendGrid's event batches. The tolerance covers 24 hours of retries. Needs the `p256` feature.
#[cfg(feature = "p256")]
pub fn sendgrid() -> Scheme {
    let header = |what| Field::header(format!("x-twilio-email-event-webhook-{what}"));
    Scheme::new("sendgrid", header("signature"))
        .with_signature(Signature::new(Algorithm::EcdsaP256, Encoding::Base64, "{timestamp}{body}"))
        .with_key_format(KeyFormat::Base64)
        .with_timestamp(header("timestamp"), TimeFormat::Seconds)
        .with_tolerance(Duration::from_hours(25))
        .with_batches()
        .with_event_id(Field::json("/sg_event_id"))
        .with_event_type(Field::json("/event"))
        .with_created_at(Field::json("/timestamp"))
}
