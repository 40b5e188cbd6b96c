//! Handshakes that are answered only after they have been verified.

use serde_json::json;

use super::respond::{self, Response};
use crate::{
    Encoding, Fields, Request, Scheme, VerifyError, json,
    keys::{Key, hmac_sha256},
    scheme::HandshakeKind as Kind,
};

/// The answer to a verified request, if it is a handshake. `key` is the key that matched.
pub(crate) fn answer_signed(scheme: &Scheme, fields: Fields<'_>, key: &Key) -> Option<Response> {
    let reads = |field, value: &str| fields.get(field).is_some_and(|seen| seen == value);
    let member = |pointer| json::text_at(fields.body(), pointer);
    scheme.handshakes.iter().find_map(|handshake| match &handshake.0 {
        Kind::Acknowledge { when, equals } | Kind::Confirm { when, equals, .. }
            if reads(when, equals) =>
        {
            Some(acknowledge(scheme))
        }
        Kind::EmptyBatch {} if fields.is_empty_batch() => Some(acknowledge(scheme)),
        Kind::Reply { when, equals, json } if reads(when, equals) => Some(respond::json(json)),
        Kind::Echo { challenge } => Some(respond::text(&*fields.get(challenge)?)),
        Kind::EchoJson { when, equals, challenge } if reads(when, equals) => {
            Some(respond::json(json!({ "challenge": fields.get(challenge)? })))
        }
        Kind::Zoom {} if member("/event")? == "endpoint.url_validation" => {
            let token = member("/payload/plainToken")?;
            let mac = Encoding::Hex.encode(&hmac_sha256(&key.material.bytes, token.as_bytes()));
            Some(respond::json(json!({ "plainToken": token, "encryptedToken": mac })))
        }
        // A publisher could give its own event this type, so a batch of several is never one.
        Kind::EventGrid {}
            if member("/0/eventType")? == "Microsoft.EventGrid.SubscriptionValidationEvent"
                && fields.item_count() == 1 =>
        {
            Some(respond::json(json!({ "validationResponse": member("/0/data/validationCode")? })))
        }
        _ => None,
    })
}

pub(crate) fn acknowledge(scheme: &Scheme) -> Response {
    respond::with_status(scheme.success_status, respond::json(""))
}

/// Refuses a handshake that doesn't name us. Any customer of the provider can have one signed.
#[inline]
pub(crate) fn refuse_foreign(scheme: &Scheme, request: &Request<'_>) -> Result<(), VerifyError> {
    if scheme.requirements.is_empty() { Ok(()) } else { check_waived(scheme, *request) }
}

fn check_waived(scheme: &Scheme, request: Request<'_>) -> Result<(), VerifyError> {
    for requirement in &scheme.requirements {
        if !requirement.is_waived.is_some_and(|is_waived| is_waived(request)) {
            continue;
        }
        let place = &requirement.at[0];
        let named = place.read(request)?;
        let mut ours = requirement.one_of.iter().flat_map(|text| scheme.texts(text, request));
        if !ours.any(|text| named.as_deref() == Some(&text)) {
            let name = requirement.one_of.iter().find_map(|text| text.settings().next());
            let setting = format!("the setting `{}`", name.unwrap_or_default());
            return Err(VerifyError::WrongRecipient { place: place.to_string(), setting });
        }
    }
    Ok(())
}

/// The address that the request asks us to visit, if it asks for that. An address that isn't the
/// provider's is an error.
pub(crate) fn confirmation_url(
    scheme: &Scheme,
    request: Request<'_>,
) -> Option<Result<String, VerifyError>> {
    scheme.handshakes.iter().find_map(|handshake| match &handshake.0 {
        Kind::Confirm { when, equals, url, starts_with } if when.reads(request, equals) => {
            let start = scheme.address(starts_with);
            let vetted = url.read(request).ok().flatten().and_then(|url| {
                let url = String::from_utf8(url.into_owned()).ok()?;
                let is_plain = url.parse::<http::Uri>().is_ok() && !url.contains(['#', '\\']);
                (is_plain && url.starts_with(&start?)).then_some(url)
            });
            Some(vetted.ok_or(VerifyError::malformed(url, "is not an address of the provider's")))
        }
        _ => None,
    })
}
