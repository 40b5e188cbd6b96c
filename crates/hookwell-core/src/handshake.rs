//! Requests that a provider sends to prove an endpoint, and their answers.

use http::{HeaderName, HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    Algorithm, Encoding, Field, Fields, Request, Scheme, Verifier,
    keys::{Key, hmac_sha256},
    scheme::form_value,
};

const JSON: &str = "application/json";
const TEXT: &str = "text/plain";
const FORM: &[u8] = b"application/x-www-form-urlencoded";
const BAD_HANDSHAKE: &str = r#"{"code":"bad_handshake"}"#;
const CHALLENGE: &str = "webhook-challenge";

/// A request that is answered for the application and never handled as an event.
///
/// In a scheme file it is a `[[handshakes]]` table. Its `kind` is the constructor's name with
/// hyphens, and its other keys are the constructor's arguments.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct Handshake(Kind);

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
enum Kind {
    Acknowledge { when: Field, equals: String },
    Reply { when: Field, equals: String, json: String },
    Echo { challenge: Field },
    EchoJson { when: Field, equals: String, challenge: Field },
    Zoom {},
    StandardChallenge {},
    HubChallenge {},
    SslCheck {},
}

impl Handshake {
    /// Answers a verified request whose `when` reads `equals` with the scheme's success status.
    pub fn acknowledge(when: Field, equals: impl Into<String>) -> Self {
        Self(Kind::Acknowledge { when, equals: equals.into() })
    }

    /// Answers a verified request whose `when` reads `equals` with fixed JSON.
    pub fn reply(when: Field, equals: impl Into<String>, json: impl Into<String>) -> Self {
        Self(Kind::Reply { when, equals: equals.into(), json: json.into() })
    }

    /// Answers a verified request that has a `challenge` with that text.
    pub fn echo(challenge: Field) -> Self {
        Self(Kind::Echo { challenge })
    }

    /// Answers a verified request whose `when` reads `equals` with `{"challenge":…}`.
    pub fn echo_json(when: Field, equals: impl Into<String>, challenge: Field) -> Self {
        Self(Kind::EchoJson { when, equals: equals.into(), challenge })
    }

    /// Zoom's URL validation. The answer is a MAC of the caller's text under the signing key,
    /// so only a verified request gets it.
    pub fn zoom() -> Self {
        Self(Kind::Zoom {})
    }

    /// Standard Webhooks' `webhook-challenge`. It needs no signature, because the answer is made
    /// with a derived key that signs nothing else.
    pub fn standard_challenge() -> Self {
        Self(Kind::StandardChallenge {})
    }

    /// An unsigned `GET` with `hub.challenge`, echoed if it has the
    /// [verify token](Scheme::with_verify_token).
    pub fn hub_challenge() -> Self {
        Self(Kind::HubChallenge {})
    }

    /// Slack's unsigned certificate check: a form with `ssl_check=1`.
    pub fn ssl_check() -> Self {
        Self(Kind::SslCheck {})
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        let fields = match &self.0 {
            Kind::Acknowledge { when, .. } | Kind::Reply { when, .. } => [Some(when), None],
            Kind::Echo { challenge } => [Some(challenge), None],
            Kind::EchoJson { when, challenge, .. } => [Some(when), Some(challenge)],
            _ => [None, None],
        };
        fields.into_iter().flatten()
    }

    /// Whether the answer is safe and well-formed under `scheme`.
    pub(crate) fn suits(&self, scheme: &Scheme) -> Result<(), &'static str> {
        match &self.0 {
            Kind::Zoom {} if !scheme.signs_body() => {
                Err("answers with a MAC of text from the body, so the body must be signed")
            }
            Kind::Reply { json, .. } if crate::json::raw_at(json.as_bytes(), "").is_none() => {
                Err("`json` is not JSON")
            }
            _ => Ok(()),
        }
    }

    /// Whether this head could belong to a handshake that needs no signature.
    pub(crate) fn may_skip_check(&self, head: Request<'_>) -> bool {
        match self.0 {
            Kind::StandardChallenge {} => head.header(CHALLENGE).is_some(),
            Kind::HubChallenge {} => head.method() == "GET" && query(head, "hub.mode").is_some(),
            Kind::SslCheck {} => (head.header("content-type"))
                .and_then(|kind| kind.get(..FORM.len()))
                .is_some_and(|kind| kind.eq_ignore_ascii_case(FORM)),
            _ => false,
        }
    }

    pub(crate) fn answer_signed(
        &self,
        scheme: &Scheme,
        fields: Fields<'_>,
        key: &Key,
    ) -> Option<Response<Vec<u8>>> {
        let reads = |field, value: &str| fields.get(field).is_some_and(|seen| seen == value);
        let json = |body: String| respond(StatusCode::OK, JSON, body);
        match &self.0 {
            Kind::Acknowledge { when, equals } if reads(when, equals) => {
                Some(respond(scheme.success_status, JSON, ""))
            }
            Kind::Reply { when, equals, json: body } if reads(when, equals) => {
                Some(json(body.clone()))
            }
            Kind::Echo { challenge } => {
                Some(respond(StatusCode::OK, TEXT, &*fields.get(challenge)?))
            }
            Kind::EchoJson { when, equals, challenge } if reads(when, equals) => {
                Some(json(json!({ "challenge": fields.get(challenge)? }).to_string()))
            }
            Kind::Zoom {}
                if crate::json::text_at(fields.body(), "/event")? == "endpoint.url_validation" =>
            {
                let token = crate::json::text_at(fields.body(), "/payload/plainToken")?;
                let mac = Encoding::Hex.encode(&hmac_sha256(&key.material.bytes, token.as_bytes()));
                Some(json(json!({ "plainToken": token, "encryptedToken": mac }).to_string()))
            }
            _ => None,
        }
    }
}

impl Verifier {
    /// The answer to a handshake that carries no signature. Ask before verifying: such a request
    /// is never an event, and [`Delivery::handshake`](crate::Delivery::handshake) has the rest.
    pub fn unsigned_handshake(&self, request: Request<'_>) -> Option<Response<Vec<u8>>> {
        let mut handshakes = self.scheme.handshakes.iter().filter(|it| it.may_skip_check(request));
        handshakes.find_map(|handshake| match handshake.0 {
            Kind::StandardChallenge {} => Some(self.answer_challenge(request.header(CHALLENGE)?)),
            Kind::HubChallenge {} => Some(self.answer_hub(request)),
            _ => (form_value(request.body(), "ssl_check")? == "1")
                .then(|| respond(StatusCode::OK, TEXT, "")),
        })
    }

    fn answer_challenge(&self, challenge: &[u8]) -> Response<Vec<u8>> {
        let (keys, now) = (self.keys.load(), (self.clock)());
        let proof = keys.ready.iter().filter(|key| key.is_live(now)).find_map(|key| {
            let bytes = &key.material.bytes;
            let (label, derived) = match (key.material.algorithm, &self.scheme.endpoint_id) {
                (Algorithm::HmacSha256, _) => ("v1", hmac_sha256(bytes, b"wev-v1")),
                (Algorithm::Ed25519Sha256, Some(endpoint)) => (
                    "v2a",
                    hmac_sha256(&[bytes, &b"."[..], endpoint.as_bytes()].concat(), b"wev-v1"),
                ),
                _ => return None,
            };
            let proof = Encoding::Base64.encode(&hmac_sha256(&derived, challenge));
            HeaderValue::try_from(format!("{label},{proof}")).ok()
        });
        let Some(proof) = proof else {
            return respond(StatusCode::BAD_REQUEST, JSON, BAD_HANDSHAKE);
        };
        let mut response = respond(StatusCode::NO_CONTENT, TEXT, "");
        response.headers_mut().insert(HeaderName::from_static("webhook-challenge-response"), proof);
        response
    }

    fn answer_hub(&self, request: Request<'_>) -> Response<Vec<u8>> {
        let tokens = self.scheme.verify_token.as_ref().zip(query(request, "hub.verify_token"));
        let subscribes = query(request, "hub.mode").is_some_and(|mode| mode == "subscribe")
            && tokens.is_some_and(|(ours, theirs)| {
                Sha256::digest(ours.text()).as_slice().ct_eq(&Sha256::digest(&*theirs)).into()
            });
        match query(request, "hub.challenge").filter(|_| subscribes) {
            Some(challenge) => respond(StatusCode::OK, TEXT, &*challenge),
            None => respond(StatusCode::BAD_REQUEST, JSON, BAD_HANDSHAKE),
        }
    }
}

fn query<'a>(request: Request<'a>, name: &str) -> Option<std::borrow::Cow<'a, str>> {
    form_value(request.query()?.as_bytes(), name)
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<Vec<u8>>) -> Response<Vec<u8>> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
