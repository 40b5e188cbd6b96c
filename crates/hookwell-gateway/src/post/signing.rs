//! The request that a destination gets. It is signed anew for each attempt, since the provider's
//! own timestamp has expired by the time of a retry.

use bytes::Bytes;
use hookwell::{
    Event, Keys, Message, Scheme, SetupError, SignError, Signer, providers,
    source::{family, tenant_of},
};
use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use sha2::{Digest, Sha256};

use super::{answer::Answer, target::Target};
use crate::traces;

#[derive(Debug, Clone)]
pub(crate) enum Signing {
    Standard(Signer),
    Provider(Signer),
    None,
}

pub(crate) struct Signed {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Signing {
    /// As Standard Webhooks, whatever the event's source.
    pub(crate) fn standard(keys: Keys) -> Result<Self, SetupError> {
        Signer::new(providers::standard(), keys).map(Self::Standard)
    }

    /// As the provider would sign, if it sent to `target` itself.
    pub(crate) fn as_provider(
        scheme: Scheme,
        keys: Keys,
        target: &Target,
    ) -> Result<Self, SetupError> {
        Signer::new(scheme.with_url(target.url()), keys).map(Self::Provider)
    }

    pub(crate) fn is_as_provider(&self) -> bool {
        matches!(self, Self::Provider(_))
    }

    /// Signs `event` and posts it.
    pub(crate) async fn send(&self, event: &Event, target: &Target) -> Result<Answer, SignError> {
        let Signed { url, headers, body } = self.request(event, target)?;
        Ok(target.post(url, headers, body).await)
    }

    /// What [`send`](Self::send) would post, without the target's extra headers.
    pub(crate) fn request(&self, event: &Event, target: &Target) -> Result<Signed, SignError> {
        let url = url_for(event, target);
        match self {
            Self::Standard(signer) => sign_as_standard(signer, event, url),
            Self::Provider(signer) => sign_as_provider(signer, event, url),
            Self::None => {
                Ok(Signed { url, headers: unsigned_headers(event), body: event.body().clone() })
            }
        }
    }
}

fn sign_as_standard(signer: &Signer, event: &Event, url: Url) -> Result<Signed, SignError> {
    let mut headers = kept_headers(event);
    // Svix's libraries would read these in place of our `webhook-id` and timestamp.
    for stale in ["svix-id", "svix-timestamp"] {
        headers.remove(stale);
    }
    let mut message = Message::new(event.body().to_vec()).with_id(webhook_id(event));
    if let Some(content_type) = event.header("content-type") {
        message = message.with_header("content-type", content_type);
    }
    headers.extend(signer.sign(&message)?.into_parts().0.headers);
    headers.extend(description(event));
    Ok(Signed { url, headers, body: event.body().clone() })
}

/// A provider's format can sign the URL, add to it, and write into the body.
fn sign_as_provider(signer: &Signer, event: &Event, url: Url) -> Result<Signed, SignError> {
    // The scheme picks from the headers, and leaves out the old timestamp.
    let message = event.to_message(signer.scheme()).with_url(url.as_str());
    let (mut head, body) = signer.sign(&message)?.into_parts();
    head.headers.extend(description(event));
    Ok(Signed {
        url: Url::parse(&head.uri.to_string()).unwrap_or(url),
        headers: head.headers,
        // Sharing the stored bytes keeps one copy of a large body in memory, and not two.
        body: if *event.body() == body { event.body().clone() } else { body.into() },
    })
}

/// With no signature there is still a `webhook-id`, by which the destination can skip a repeat.
pub(super) fn unsigned_headers(event: &Event) -> HeaderMap {
    let mut headers = kept_headers(event);
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    if let Ok(id) = HeaderValue::try_from(webhook_id(event)) {
        headers.insert("webhook-id", id);
    }
    headers.extend(description(event));
    headers
}

/// The target's URL with the event's query.
fn url_for(event: &Event, target: &Target) -> Url {
    let unsigned = event.unsigned_query().filter(|_| target.passes_unsigned_query);
    target.url_with(event.signed_query().into_iter().chain(unsigned))
}

/// Whether a header is the gateway's or HTTP's own, so that the file can't set it.
pub(crate) fn is_reserved(name: &str) -> bool {
    const SIGNED: [&str; 4] =
        ["content-type", "webhook-id", "webhook-timestamp", "webhook-signature"];
    SIGNED.contains(&name) || is_ours_or_framing(name)
}

fn is_ours_or_framing(name: &str) -> bool {
    name.starts_with("hookwell-")
        || matches!(name, "content-length" | "transfer-encoding" | "connection")
}

/// The signed id names the source, because `hookwell-source` is not signed. The event's own id
/// goes in as a digest, since it may be long or hold a dot, which the format forbids.
pub(super) fn webhook_id(event: &Event) -> String {
    // No two tenants may share a spelling, or one's ids could suppress another's at the destination.
    const UNFIT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

    let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let mut source = family(event.source()).replace(is_unfit, "-");
    if let Some(tenant) = tenant_of(event.source()) {
        source = format!("{source}/{}", utf8_percent_encode(tenant, UNFIT));
    }
    format!("{source}_{}", const_hex::encode(&Sha256::digest(event.id())[..16]))
}

fn kept_headers(event: &Event) -> HeaderMap {
    let headers = event.headers().filter_map(|(name, value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    });
    headers.filter(|(name, _)| !is_ours_or_framing(name.as_str())).collect()
}

/// The `hookwell-*` headers, and the trace's.
fn description(event: &Event) -> HeaderMap {
    let attempt = event.attempt().max(1).to_string();
    let traceparent = traces::outgoing(event);
    let values = [
        ("hookwell-source", Some(event.source())),
        ("hookwell-tenant", event.tenant()),
        ("hookwell-event-id", Some(event.id())),
        ("hookwell-event-type", event.event_type()),
        ("hookwell-attempt", Some(&attempt)),
        ("hookwell-test", event.is_test().then_some("true")),
        (traces::TRACEPARENT, traceparent.as_deref()),
        ("hookwell-rerun", event.is_rerun().then_some("true")),
    ];
    let headers = values.into_iter().filter_map(|(name, value)| {
        Some((HeaderName::from_static(name), HeaderValue::try_from(encode(value?)).ok()?))
    });
    headers.collect()
}

/// Percent-encodes what a header can't hold. `%` is encoded too, so that decoding is always right,
/// and so is a space, which would be trimmed at either end.
fn encode(text: &str) -> String {
    const UNFIT: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
    utf8_percent_encode(text, UNFIT).to_string()
}
