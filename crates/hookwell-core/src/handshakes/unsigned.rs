//! Handshakes that carry no signature. Anyone can send them, so no answer gives anything away.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use http::StatusCode;
use serde::de::IgnoredAny;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::respond::{self, Response};
use crate::{
    Algorithm, Encoding, Field, Request, Scheme, form,
    keys::{Key, hmac_sha256, is_same_secret},
    scheme::{HandshakeKind as Kind, Place},
};

const FORM: &[u8] = b"application/x-www-form-urlencoded";
const CHALLENGE: &str = "webhook-challenge";
const ORIGIN: &str = "webhook-request-origin";
/// A ping has one short field.
const LONGEST_PING: usize = 1024;

/// Whether this head could belong to a handshake that needs no signature.
pub(crate) fn may_be_unsigned(scheme: &Scheme, head: Request<'_>) -> bool {
    scheme.handshakes.iter().any(|handshake| fits_head(&handshake.0, head))
}

fn fits_head(kind: &Kind, head: Request<'_>) -> bool {
    let is_get_with = |name| head.method() == "GET" && query(head, name).is_some();
    match kind {
        Kind::StandardChallenge {} => head.header(CHALLENGE).is_some(),
        Kind::HubChallenge {} => is_get_with("hub.mode"),
        Kind::CrcToken {} => is_get_with("crc_token"),
        Kind::Ebay {} => is_get_with("challenge_code"),
        Kind::SslCheck {} => (head.header("content-type"))
            .and_then(|kind| kind.get(..FORM.len()))
            .is_some_and(|kind| kind.eq_ignore_ascii_case(FORM)),
        Kind::Head {} => head.method() == "HEAD",
        Kind::CloudEvents {} => head.method() == "OPTIONS" && head.header(ORIGIN).is_some(),
        Kind::UnsignedEcho { method, challenge }
        | Kind::UnsignedEchoJson { method, challenge, .. } => {
            head.method().eq_ignore_ascii_case(method) && text_of(challenge, head).is_some()
        }
        Kind::UnsignedEchoHeader { name } => head.header(name).is_some(),
        Kind::UnsignedPing { .. } => {
            let length = head.header("content-length").and_then(|bytes| str::from_utf8(bytes).ok());
            let length = length.and_then(|text| text.parse::<usize>().ok());
            length.is_none_or(|length| length <= LONGEST_PING)
        }
        _ => false,
    }
}

/// The answer to a request that needs no signature. `keys` are the live ones, newest first.
pub(crate) fn answer_unsigned(
    scheme: &Scheme,
    request: Request<'_>,
    keys: &[Arc<Key>],
) -> Option<Response> {
    let kinds = scheme.handshakes.iter().map(|handshake| &handshake.0);
    kinds.filter(|kind| fits_head(kind, request)).find_map(|kind| {
        let answer = match kind {
            // Only the body tells these two from an event.
            Kind::SslCheck {} if form::encoded_value(request.body(), "ssl_check")? != "1" => {
                return None;
            }
            Kind::UnsignedPing { field } if !holds_only(request, field) => return None,
            Kind::StandardChallenge {} => standard_challenge(scheme, request, keys),
            Kind::HubChallenge {} => hub_challenge(scheme, request),
            Kind::CrcToken {} => crc_token(request, keys),
            Kind::Ebay {} => ebay(scheme, request),
            Kind::CloudEvents {} => cloud_events(request),
            Kind::UnsignedEcho { challenge, .. } => text_of(challenge, request).map(respond::text),
            Kind::UnsignedEchoJson { challenge, member, .. } => {
                text_of(challenge, request).map(|text| respond::json(json!({ member: text })))
            }
            Kind::UnsignedEchoHeader { name } => {
                respond::with_header(name, request.header(name)?, respond::text(""))
            }
            _ => Some(respond::text("")),
        };
        Some(answer.unwrap_or_else(respond::refusal))
    })
}

/// An event may well contain the field's name, so nothing else may be there.
fn holds_only(request: Request<'_>, field: &Field) -> bool {
    let body = request.body();
    let count = || match field.0 {
        Place::Json(_) => serde_json::from_slice(body)
            .map_or(0, |members: BTreeMap<String, IgnoredAny>| members.len()),
        _ => form_urlencoded::parse(body).count(),
    };
    body.len() <= LONGEST_PING && count() == 1 && text_of(field, request).is_some()
}

fn standard_challenge(
    scheme: &Scheme,
    request: Request<'_>,
    keys: &[Arc<Key>],
) -> Option<Response> {
    let (label, secret) = keys.iter().find_map(|key| {
        let bytes = &key.material.bytes;
        match (key.material.algorithm, &scheme.endpoint_id) {
            (Algorithm::HmacSha256, _) => Some(("v1", bytes.clone())),
            (Algorithm::Ed25519Sha256, Some(endpoint)) => {
                Some(("v2a", [bytes, &b"."[..], endpoint.as_bytes()].concat().into()))
            }
            _ => None,
        }
    })?;
    let proof = hmac_sha256(&hmac_sha256(&secret, b"wev-v1"), request.header(CHALLENGE)?);
    let proof = format!("{label},{}", Encoding::Base64.encode(&proof));
    let empty = respond::with_status(StatusCode::NO_CONTENT, respond::text(""));
    respond::with_header("webhook-challenge-response", proof.as_bytes(), empty)
}

fn hub_challenge(scheme: &Scheme, request: Request<'_>) -> Option<Response> {
    let ours = scheme.verify_token.as_ref()?;
    let theirs = query(request, "hub.verify_token")?;
    let challenge = query(request, "hub.challenge")?;
    let subscribes = query(request, "hub.mode")? == "subscribe";
    (subscribes && is_same_secret(ours.text().as_bytes(), theirs.as_bytes()))
        .then(|| respond::text(&*challenge))
}

fn crc_token(request: Request<'_>, keys: &[Arc<Key>]) -> Option<Response> {
    let token = query(request, "crc_token").filter(|token| is_crc_token(token.as_bytes()))?;
    let mac =
        Encoding::Base64.encode(&hmac_sha256(&keys.first()?.material.bytes, token.as_bytes()));
    Some(respond::json(json!({ "response_token": format!("sha256={mac}") })))
}

/// Whether anyone could have got a signature for `body`, by sending it as a `crc_token`.
#[inline]
pub(crate) fn could_be_crc_token(scheme: &Scheme, body: &[u8]) -> bool {
    scheme.handshakes.iter().any(|handshake| matches!(handshake.0, Kind::CrcToken {}))
        && is_crc_token(body)
}

/// Base64 in either alphabet, so never a JSON object or array.
fn is_crc_token(text: &[u8]) -> bool {
    (1..=512).contains(&text.len())
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte))
}

fn ebay(scheme: &Scheme, request: Request<'_>) -> Option<Response> {
    let code = query(request, "challenge_code")?;
    let token = scheme.setting("verification_token")?;
    let digest = Sha256::digest([&code, token, scheme.url()?].concat());
    Some(respond::json(json!({ "challengeResponse": const_hex::encode(digest) })))
}

fn cloud_events(request: Request<'_>) -> Option<Response> {
    let response = respond::with_header("allow", b"POST", respond::text(""))?;
    let response = respond::with_header("webhook-allowed-rate", b"*", response)?;
    respond::with_header("webhook-allowed-origin", request.header(ORIGIN)?, response)
}

fn text_of(field: &Field, request: Request<'_>) -> Option<String> {
    String::from_utf8(field.read(request).ok()??.into_owned()).ok()
}

fn query<'a>(request: Request<'a>, name: &str) -> Option<Cow<'a, str>> {
    form::encoded_value(request.query()?.as_bytes(), name)
}
