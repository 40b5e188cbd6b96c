//! Providers whose HMAC covers a timestamp.

use std::time::Duration;

use super::{hex_hmac, with_action};
use crate::{Field, Handshake, KeyFormat, Request, Scheme, TimeFormat, json};

/// `t=<time>,v1=<hex>` in one header.
fn t_and_v1(name: &str, header: &str, format: TimeFormat) -> Scheme {
    Scheme::new(name, Field::header(header))
        .with_signature(hex_hmac("{timestamp}.{body}").with_prefix("v1="))
        .with_timestamp(Field::entry("t="), format)
}

/// Clement. The secret is used as text, and the id header isn't signed.
pub fn clement() -> Scheme {
    let (in_body, in_header) = (Field::json("/type"), Field::header("clement-event-type"));
    t_and_v1("clement", "clement-signature", TimeFormat::Seconds)
        .with_key_format(KeyFormat::WhsecText)
        .with_event_id(Field::header("clement-event-id"))
        .with_event_type([in_body, in_header])
        .with_created_at(Field::json("/created_at"))
        .with_test_flag(Field::json("/metadata/test"))
        .with_kept_headers(["clement-delivery-id", "clement-delivery-attempt"])
        .with_handshake(Handshake::acknowledge(
            Field::computed(clement_type),
            "webhook.verification",
        ))
}

/// The header counts only where the body names no type, so it can't turn an event into a handshake.
fn clement_type(request: Request<'_>) -> Option<String> {
    let in_header = || request.header("clement-event-type").map(String::from_utf8_lossy);
    json::text_at(request.body(), "/type").or_else(in_header).map(Into::into)
}

/// The sender that uses `X-Webhook-Signature`. The key is hex, and the id header isn't signed.
pub fn x_webhook() -> Scheme {
    t_and_v1("x-webhook", "x-webhook-signature", TimeFormat::Seconds)
        .with_key_format(KeyFormat::Hex)
        .with_event_id(Field::header("x-event-id"))
        .with_event_type(Field::json("/type"))
        .with_created_at(Field::json("/when_created"))
        .with_kept_headers(["x-webhook-id"])
}

/// Stripe. The `whsec_` secret is used as text.
pub fn stripe() -> Scheme {
    t_and_v1("stripe", "stripe-signature", TimeFormat::Seconds)
        .with_key_format(KeyFormat::WhsecText)
        .with_event_id(Field::json("/id"))
        .with_event_type(Field::json("/type"))
        .with_created_at(Field::json("/created"))
}

/// WorkOS.
pub fn workos() -> Scheme {
    t_and_v1("workos", "workos-signature", TimeFormat::Milliseconds)
        .with_separator(", ")
        .with_event_id(Field::json("/id"))
        .with_event_type(Field::json("/event"))
        .with_created_at(Field::json("/created_at"))
}

/// Paddle Billing.
pub fn paddle() -> Scheme {
    Scheme::new("paddle", Field::header("paddle-signature"))
        .with_signature(hex_hmac("{timestamp}:{body}").with_prefix("h1="))
        .with_separator(";")
        .with_timestamp(Field::entry("ts="), TimeFormat::Seconds)
        .with_event_id(Field::json("/event_id"))
        .with_event_type(Field::json("/event_type"))
        .with_created_at(Field::json("/occurred_at"))
}

fn v0(name: &str, stem: &str) -> Scheme {
    Scheme::new(name, Field::header(format!("{stem}-signature")))
        .with_signature(hex_hmac("v0:{timestamp}:{body}").with_prefix("v0="))
        .with_timestamp(Field::header(format!("{stem}-request-timestamp")), TimeFormat::Seconds)
}

/// Slack's events, commands and interactions. Only events have an id.
pub fn slack() -> Scheme {
    let (kind, challenge) = (Field::json("/type"), Field::json("/challenge"));
    v0("slack", "x-slack")
        .with_event_id(Field::json("/event_id"))
        .with_event_type([Field::json("/event/type"), kind.clone()])
        .with_created_at(Field::json("/event_time"))
        .with_kept_headers(["x-slack-retry-num", "x-slack-retry-reason"])
        .with_handshake(Handshake::echo_json(kind, "url_verification", challenge))
        .with_handshake(Handshake::ssl_check())
}

/// Zoom. The id is the body's digest, and the tolerance covers 85 minutes of retries.
pub fn zoom() -> Scheme {
    v0("zoom", "x-zm")
        .with_tolerance(Duration::from_mins(90))
        .with_event_id(Field::body_digest())
        .with_event_type(Field::json("/event"))
        .with_created_at(Field::json("/event_ts"))
        .with_kept_headers(["x-zm-trackingid"])
        .with_handshake(Handshake::zoom())
}

/// Twitch EventSub. A revoked subscription arrives as an event of type `revocation`.
pub fn twitch() -> Scheme {
    let header = |what| Field::header(format!("twitch-eventsub-message-{what}"));
    Scheme::new("twitch", header("signature"))
        .with_signature(hex_hmac("{id}{timestamp}{body}").with_prefix("sha256="))
        .with_timestamp(header("timestamp"), TimeFormat::Rfc3339)
        .with_tolerance(Duration::from_mins(10))
        .with_event_id(header("id"))
        .with_event_type([Field::computed(twitch_revocation), Field::json("/subscription/type")])
        .with_created_at(header("timestamp"))
        .with_kept_headers(["twitch-eventsub-message-type", "twitch-eventsub-message-retry"])
        .with_handshake(Handshake::echo(Field::json("/challenge")))
}

/// Read from the body, because the header that says so isn't signed.
fn twitch_revocation(request: Request<'_>) -> Option<String> {
    let status = json::text_at(request.body(), "/subscription/status")?;
    let has = |pointer| json::raw_at(request.body(), pointer).is_some();
    let revoked = status != "enabled" && !["/event", "/events", "/challenge"].into_iter().any(has);
    revoked.then(|| "revocation".to_owned())
}

/// Linear. Types read like `Issue.create`. The id header isn't signed.
pub fn linear() -> Scheme {
    let both =
        |request: Request<'_>| with_action(&json::text_at(request.body(), "/type")?, request);
    Scheme::new("linear", Field::header("linear-signature"))
        .with_signature(hex_hmac("{body}"))
        .with_timestamp(Field::json("/webhookTimestamp"), TimeFormat::Milliseconds)
        .with_event_id(Field::header("linear-delivery"))
        .with_event_type([
            Field::computed(both),
            Field::json("/type"),
            Field::header("linear-event"),
        ])
        .with_created_at(Field::json("/createdAt"))
}

/// Mailgun, as JSON or a URL-encoded form. **The body isn't signed.** The tolerance covers
/// 8 hours of retries.
pub fn mailgun() -> Scheme {
    let block = |name| [Field::json(format!("/signature/{name}")), Field::form(name)];
    let parent = Field::json("/signature/parent-signature");
    Scheme::new("mailgun", block("signature").into_iter().chain(parent))
        .with_signature(hex_hmac("{timestamp}{nonce}"))
        .with_unsigned_body()
        .with_timestamp(block("timestamp"), TimeFormat::Seconds)
        .with_tolerance(Duration::from_hours(9))
        .with_nonce(block("token"))
        .with_event_id([Field::json("/event-data/id"), Field::body_digest()])
        .with_event_type(Field::json("/event-data/event"))
        .with_created_at(Field::json("/event-data/timestamp"))
}
