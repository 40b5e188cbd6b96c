//! Providers that sign the body alone. With no timestamp, a captured request never goes stale.

use super::{base64_hmac, hex_hmac, with_action};
use crate::{Field, Handshake, Request, Scheme};

fn hub_signature(name: &str) -> Scheme {
    Scheme::new(name, Field::header("x-hub-signature-256"))
        .with_signature(hex_hmac("{body}").with_prefix("sha256="))
}

/// GitHub, as JSON or a form. Types read like `push` or `issues.opened`. Neither the id nor the
/// first half of the type is signed.
pub fn github() -> Scheme {
    const EVENT: &str = "x-github-event";
    let both = |request: Request<'_>| {
        with_action(&String::from_utf8_lossy(request.header(EVENT)?), request)
    };
    hub_signature("github")
        .with_event_id(Field::header("x-github-delivery"))
        .with_event_type([Field::computed(both), Field::header(EVENT)])
        .with_kept_headers(["x-github-hook-id", "x-github-hook-installation-target-id"])
        .with_form_payload("payload")
        .with_max_body(25 << 20)
}

/// Meta. Its handshake needs a [verify token](Scheme::with_verify_token). A delivery is one
/// event, whose id is the body's digest and whose type is the kind of object.
pub fn meta() -> Scheme {
    hub_signature("meta")
        .with_event_id(Field::body_digest())
        .with_event_type(Field::json("/object"))
        .with_created_at(Field::json("/entry/0/time"))
        .with_handshake(Handshake::hub_challenge())
}

/// Shopify, under header names with or without `X-`. Neither the id nor the topic is signed.
pub fn shopify() -> Scheme {
    let names = |what| [format!("x-shopify-{what}"), format!("shopify-{what}")];
    let header = |what| names(what).map(Field::header);
    Scheme::new("shopify", header("hmac-sha256"))
        .with_signature(base64_hmac("{body}"))
        .with_event_id(header("webhook-id"))
        .with_event_type(header("topic"))
        .with_created_at(header("triggered-at"))
        .with_kept_headers(["event-id", "shop-domain", "api-version"].into_iter().flat_map(names))
}

/// Lemon Squeezy. The id is the body's digest.
pub fn lemonsqueezy() -> Scheme {
    Scheme::new("lemonsqueezy", Field::header("x-signature"))
        .with_signature(hex_hmac("{body}"))
        .with_event_id(Field::body_digest())
        .with_event_type([Field::json("/meta/event_name"), Field::header("x-event-name")])
        .with_created_at(Field::json("/data/attributes/updated_at"))
}

/// Razorpay. The id header isn't signed.
pub fn razorpay() -> Scheme {
    Scheme::new("razorpay", Field::header("x-razorpay-signature"))
        .with_signature(hex_hmac("{body}"))
        .with_event_id(Field::header("x-razorpay-event-id"))
        .with_event_type(Field::json("/event"))
        .with_created_at(Field::json("/created_at"))
}

/// Typeform.
pub fn typeform() -> Scheme {
    Scheme::new("typeform", Field::header("typeform-signature"))
        .with_signature(base64_hmac("{body}").with_prefix("sha256="))
        .with_event_id(Field::json("/event_id"))
        .with_event_type(Field::json("/event_type"))
        .with_created_at(Field::json("/form_response/submitted_at"))
}
