//! From a request to a verified event. Both modes start here.

use std::{
    pin::pin,
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::Stream;
use hookwell_core::{Delivery, Request, Scheme, VerifyError};
use sha2::{Digest, Sha256};
use tracing::Span;

use super::{Origin, Origins, Refusal, Settings, answer::End, body::SMALL};
use crate::{
    Event,
    lease::Terms,
    store::{Bind, Binding, DedupeStore, Key},
};

/// Where ids are remembered, if they are.
pub(super) type Memory<'a> = Option<(&'a dyn DedupeStore, &'a Terms)>;

pub(super) struct Genuine {
    pub(super) event: Event,
    /// Whether the event's bytes are the JSON from inside a form.
    pub(super) unwrapped: bool,
}

impl Settings {
    pub(super) fn span(&self) -> Span {
        use tracing::field::Empty;
        tracing::info_span!(
            "delivery",
            provider = &*self.provider,
            source = Empty,
            id = Empty,
            key = Empty
        )
    }

    pub(super) async fn admit<E>(
        &self,
        head: Request<'_>,
        chunks: impl Stream<Item = Result<Bytes, E>>,
        memory: Memory<'_>,
    ) -> Result<Genuine, End> {
        let scheme = self.origins.scheme();
        let promised = self.check_head(head)?;
        let deferred = self.check_signed_headers(head, promised)?;
        let found;
        let origin = match &self.origins {
            Origins::One(origin) => origin,
            Origins::Many(tenants) => {
                // Boxed to keep this future small for everyone else.
                let lookup = Box::pin(tenants.find(head)).await;
                found = lookup.map_err(|refusal| deferred.map_or(refusal, Refusal::from))?;
                &found
            }
        };
        let body = pin!(self.budget.read(chunks, promised, scheme.max_body()));
        let body = tokio::time::timeout(self.body_timeout, body)
            .await
            .map_err(|_| Refusal::BodyTimeout)??;

        let delivery = self.verify(origin, head.with_body(&body))?;
        let unwrapped = !std::ptr::eq(delivery.event_body(), delivery.body());
        let payload =
            if unwrapped { Bytes::copy_from_slice(delivery.event_body()) } else { body.clone() };
        let event = Event::verified(origin, &delivery, head.headers(), payload);
        let span = Span::current();
        if !span.is_disabled() {
            span.record("source", event.source()).record("key", delivery.key_label());
            span.record("id", &event.id()[..event.id().floor_char_boundary(self.max_id)]);
        }

        // Before the filter, or an ignored event's signature would be free for a replay to use.
        if let Some((store, terms)) = memory {
            self.check_id(&event)?;
            bind(scheme, &delivery, &event, store, terms).await?;
        }
        if !self.wants(&event) {
            return Err(End::Acknowledged("ignored"));
        }
        if memory.is_some() && scheme.requires_id() && !event.has_given_id() {
            return Err(Refusal::MissingEventId.into());
        }
        Ok(Genuine { event, unwrapped })
    }

    /// Refuses what can be refused unread, and returns the promised length.
    fn check_head(&self, head: Request<'_>) -> Result<Option<usize>, Refusal> {
        if self.retired {
            return Err(Refusal::Retired);
        }
        if self.dedupe.is_draining() {
            return Err(Refusal::unavailable("shutting down"));
        }
        let promised = head.header("content-length").and_then(|len| std::str::from_utf8(len).ok());
        let promised = promised.and_then(|len| len.parse().ok());
        if promised.is_some_and(|len| len > self.origins.scheme().max_body()) {
            return Err(Refusal::BodyTooLarge);
        }
        Ok(promised)
    }

    /// Gives back, instead of failing with it, an error that has to wait for its hint.
    fn check_signed_headers(
        &self,
        head: Request<'_>,
        promised: Option<usize>,
    ) -> Result<Option<VerifyError>, VerifyError> {
        let checked = match &self.origins {
            Origins::One(origin) => origin.verifier.check_head(head),
            Origins::Many(tenants) => tenants.check_head(head),
        };
        // A hint needs the body, and the full check will fail the same way.
        let explainable = || promised.is_some_and(|len| len <= SMALL) && self.hint_is_due(false);
        match checked {
            Err(error) if !explainable() => Err(error),
            checked => Ok(checked.err()),
        }
    }

    fn verify<'a>(&self, origin: &'a Origin, request: Request<'a>) -> Result<Delivery<'a>, End> {
        if let Some(response) = origin.verifier.unsigned_handshake(request) {
            let is_answered = response.status().is_success();
            return Err(if is_answered {
                End::Handshake(response.into())
            } else {
                Refusal::BadHandshake.into()
            });
        }
        let delivery = origin.verifier.verify_request(request);
        let delivery = delivery.inspect_err(|error| self.log_hints(origin, request, error))?;
        self.count_key(delivery.key_label());
        delivery.handshake().map_or(Ok(delivery), |response| Err(End::Handshake(response.into())))
    }

    fn log_hints(&self, origin: &Origin, request: Request<'_>, error: &VerifyError) {
        if request.body().len() <= SMALL && self.hint_is_due(true) {
            for hint in origin.verifier.explain(request) {
                tracing::warn!(code = error.code(), hint = hint.code(), "{hint}");
            }
        }
    }

    fn hint_is_due(&self, using_it: bool) -> bool {
        self.hinted.as_ref().is_some_and(|last| {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            let due = last.is_none_or(|last| last.elapsed() >= Duration::from_secs(10));
            if due && using_it {
                *last = Some(Instant::now());
            }
            due
        })
    }

    /// Whether the type filter lets the event, or any item of it, through. An event whose type
    /// can't be read may be a wanted one.
    pub(super) fn wants(&self, event: &Event) -> bool {
        self.only.as_ref().is_none_or(|only| {
            let items = event.items();
            items
                .iter()
                .any(|it| it.event_type().is_none() || only.matches(it.source(), it.event_type()))
        })
    }

    pub(super) fn check_id(&self, event: &Event) -> Result<(), Refusal> {
        let too_long = event.has_given_id() && event.id().len() > self.max_id;
        if too_long { Err(Refusal::BadEventId) } else { Ok(()) }
    }
}

/// Keeps a captured request from being replayed with another unsigned id or body while it is fresh.
///
/// The replay is refused rather than merged: if it was the genuine one, its sender retries.
async fn bind(
    scheme: &Scheme,
    delivery: &Delivery<'_>,
    event: &Event,
    store: &dyn DedupeStore,
    terms: &Terms,
) -> Result<(), Refusal> {
    let Some(tolerance) = scheme.tolerance() else { return Ok(()) };
    let unsigned: Arc<str> = if !scheme.signs_body() {
        let id = if event.has_given_id() { event.id() } else { "" };
        format!("{}:{id}", const_hex::encode(Sha256::digest(event.body()))).into()
    } else if !scheme.signs_id() && event.has_given_id() {
        event.shared_id().clone()
    } else {
        return Ok(());
    };
    // A timestamp is fresh on both sides of now, and for the whole of its last second.
    let duration = tolerance.saturating_mul(2).saturating_add(Duration::from_secs(1));
    for fingerprint in delivery.fingerprints() {
        let digest = const_hex::encode(&fingerprint[..16]);
        let signature = Key::new(terms.consumer.clone(), event.shared_source().clone(), digest);
        let binding = Binding::new(signature, unsigned.clone(), duration);
        if terms.call(store.bind(&binding)).await.map_err(Refusal::unavailable)? != Bind::Bound {
            return Err(Refusal::Replayed);
        }
    }
    Ok(())
}
