//! Standard Webhooks, and the providers that follow it.

use super::base64_hmac;
use crate::{Algorithm, Encoding, Field, Handshake, KeyFormat, Scheme, Signature, TimeFormat};

const SIGNED: &str = "{id}.{timestamp}.{body}";

/// The `v1` scheme, under headers that start with one of `stems`.
fn v1(name: &str, stems: &[&str]) -> Scheme {
    let headers = |what| stems.iter().map(move |stem| Field::header(format!("{stem}-{what}")));
    Scheme::new(name, headers("signature"))
        .with_signature(base64_hmac(SIGNED).with_prefix("v1,"))
        .with_separator(" ")
        .with_key_format(KeyFormat::Whsec)
        .with_timestamp(headers("timestamp"), TimeFormat::Seconds)
        .with_event_id(headers("id"))
        .with_event_type(Field::json("/type"))
        .with_created_at([Field::json("/created_at"), Field::json("/timestamp")])
}

fn v1a() -> Signature {
    Signature::new(Algorithm::Ed25519, Encoding::Base64, SIGNED).with_prefix("v1a,")
}

fn v2a() -> Signature {
    let template = format!("{{endpoint_id}}.{SIGNED}");
    Signature::new(Algorithm::Ed25519Sha256, Encoding::Base64, template).with_prefix("v2a,")
}

/// Standard Webhooks: `v1`, `v1a`, `v2a` given an [endpoint id](Scheme::with_endpoint_id), and
/// the `webhook-challenge` extension.
pub fn standard() -> Scheme {
    v1("standard", &["webhook"])
        .with_signature(v2a())
        .with_signature(v1a())
        .with_handshake(Handshake::standard_challenge())
}

/// Clemta: `v1` with a `whsec_` secret, or `v1a` with a `whpk_` public key. It delivers in order.
pub fn clemta() -> Scheme {
    v1("clemta", &["clemta-webhook"]).with_signature(v1a()).with_in_order_delivery()
}

fn svix_customer(name: &str) -> Scheme {
    v1(name, &["svix", "webhook"]).with_signature(v2a()).with_signature(v1a())
}

/// Svix, under `svix-` or `webhook-` header names.
pub fn svix() -> Scheme {
    svix_customer("svix")
}

/// Clerk, which sends through Svix.
pub fn clerk() -> Scheme {
    svix_customer("clerk")
}

/// Resend, which sends through Svix.
pub fn resend() -> Scheme {
    svix_customer("resend")
}

/// OpenAI. Like its SDK, this also takes a signature without `v1,`.
pub fn openai() -> Scheme {
    v1("openai", &["webhook"])
        .with_signature(base64_hmac(SIGNED))
        .with_key_format(KeyFormat::WhsecOrText)
}

/// Polar. Older secrets are used as text and newer ones decoded, and both look alike.
pub fn polar() -> Scheme {
    v1("polar", &["webhook"]).with_key_format(KeyFormat::WhsecAndText)
}

fn gitlab_events(scheme: Scheme) -> Scheme {
    scheme
        .with_event_type([Field::json("/object_kind"), Field::header("x-gitlab-event")])
        .with_kept_headers(["x-gitlab-event-uuid", "x-gitlab-webhook-uuid", "x-gitlab-instance"])
        .with_max_body(25 << 20)
}

/// GitLab with a signing token.
pub fn gitlab() -> Scheme {
    gitlab_events(v1("gitlab", &["webhook"]))
}

/// GitLab with a secret token, which is sent in the clear and signs nothing.
pub fn gitlab_token() -> Scheme {
    gitlab_events(Scheme::new("gitlab-token", Field::header("x-gitlab-token")))
        .with_signature(Signature::new(Algorithm::Token, Encoding::Plain, ""))
        .with_unsigned_body()
        .with_event_id([Field::header("idempotency-key"), Field::header("webhook-id")])
}
