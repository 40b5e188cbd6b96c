//! The steps from a request to a verified event, in order. Both modes start here.
//!
//! The usual request is small, has arrived whole and needs one HMAC. The futures of the other
//! cases are boxed, so that the usual one doesn't carry them.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{Stream, future::poll_immediate};
use hookwell_core::{Request, VerifyError};
use http::header::CONTENT_LENGTH;
use tokio::time::timeout;
use tracing::Span;

use super::{
    binding::Memory,
    body::{Body, SMALL},
    check::Genuine,
    held::{Held, write_head},
    intake::Intake,
    lane::Lane,
    outcome::{End, Reply},
    published::{key_request, no_key},
    refusal::Refusal,
    settings::{Origins, Settings},
};
use crate::{event::headers::first_line, origin::Origin};

/// How long a request that is already refused may take to send the body that would explain why.
const WAIT_FOR_HINT: Duration = Duration::from_millis(250);

/// One request on its way in.
pub(super) struct Admission<'a> {
    pub(super) settings: &'a Arc<Settings>,
    /// The inbox that the receiver feeds, or `None` in inline mode.
    pub(super) inbox: Option<&'a dyn Intake>,
    pub(super) head: Request<'a>,
    pub(super) span: &'a Span,
}

impl Admission<'_> {
    /// Gives the event, and the body to keep until the answer so that it stays within the budget.
    pub(super) async fn admit<E>(
        &self,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<(Genuine, Body), End> {
        let Settings { origins, budget, .. } = &**self.settings;
        let promised = self.check_length()?;
        let is_small = promised.is_some_and(|len| len <= SMALL);
        let mut reading = pin!(budget.read(chunks, promised, origins.scheme().max_body()));
        let found;
        let (origin, body) = if let Origins::One(origin) = origins
            && is_small
            && let Some(body) = poll_immediate(&mut reading).await
        {
            // There is no reading left to save, and verifying checks the head anyway.
            (origin, body?)
        } else {
            found = Box::pin(self.check_head_and_read(reading, is_small)).await?;
            (&found.0, found.1)
        };

        let genuine = self.verify(origin, &body).await.map_err(|end| {
            if end.lacks_only_key {
                self.hold(origin, &body);
            }
            End { source: Some(origin.source.clone()), ..end }
        })?;
        Ok((self.screen(genuine).await?, body))
    }

    /// Stops a genuine request that is a replay, isn't selected, or lacks its id.
    pub(super) async fn screen(&self, mut genuine: Genuine) -> Result<Genuine, End> {
        let memory = self.memory();
        // Bound before the filter, or an ignored event's signature would be free for a replay.
        if let Some((unsigned, memory)) = genuine.unsigned.take().zip(memory)
            && let Err(refusal) = Box::pin(unsigned.bind(&genuine.event, memory)).await
        {
            return Err(Reply::Refusal(refusal).about(genuine.event));
        }
        if !genuine.is_selected {
            return Err(Reply::Success("ignored").about(genuine.event));
        }
        let requires_id = self.settings.origins.scheme().requires_id();
        if memory.is_some() && requires_id && !genuine.event.has_given_id() {
            return Err(Reply::Refusal(Refusal::MissingEventId).about(genuine.event));
        }
        Ok(genuine)
    }

    /// Gives the request to the inbox's quarantine.
    fn hold(&self, origin: &Origin, body: &Body) {
        let Settings { origins, quarantine, extras, source: endpoint, .. } = &**self.settings;
        let (Some(inbox), Some(period)) = (self.inbox, *quarantine) else { return };
        let Origin { source, verifier } = origin;
        let tenant = match origins {
            Origins::One(_) => None,
            Origins::Many(tenants) => tenants.name(self.head),
        };
        let place = self.settings.tenant_from.as_ref();
        let label = place.and_then(|place| place.name_in(self.head, &body.bytes));
        let (tenant, label) = (tenant.as_deref(), label.as_deref());
        let head = write_head(verifier.scheme(), self.head, tenant, label, extras.unsigned_query);
        if let Some(head) = head {
            let body = body.bytes.clone();
            let held = Held { source: source.clone(), arrived_at: verifier.now(), head, body };
            inbox.hold(endpoint, &held, period);
        }
    }

    /// Refuses what needs no look at the signature, and returns the `Content-Length`.
    fn check_length(&self) -> Result<Option<usize>, Refusal> {
        if self.settings.retired {
            return Err(Refusal::Retired);
        }
        if self.settings.dedupe.is_draining() {
            return Err(Refusal::unavailable("shutting down"));
        }
        let promised = first_line(self.head, &CONTENT_LENGTH);
        let promised = promised.and_then(|len| std::str::from_utf8(len).ok()?.parse().ok());
        if promised.is_some_and(|len| len > self.settings.origins.scheme().max_body()) {
            return Err(Refusal::BodyTooLarge);
        }
        Ok(promised)
    }

    /// Checks the head before waiting for the body or looking up a tenant.
    async fn check_head_and_read(
        &self,
        reading: Pin<&mut impl Future<Output = Result<Body, Refusal>>>,
        is_small: bool,
    ) -> Result<(Arc<Origin>, Body), End> {
        let Settings { origins, body_timeout, .. } = &**self.settings;
        let Err(error) = origins.check_head(self.head) else {
            let origin = origins.find(self.head).await?;
            let has_tenants = matches!(origins, Origins::Many(_));
            if has_tenants {
                self.span.record("source", &*origin.source);
            }
            let found_at = Instant::now();
            let body =
                timeout(*body_timeout, reading).await.map_err(|_| Refusal::BodyTimeout)??;
            // A sender that holds its body back must not outlast its tenant's secret.
            let is_stale = has_tenants && found_at.elapsed() > Duration::from_secs(1);
            return Ok((if is_stale { origins.find(self.head).await? } else { origin }, body));
        };
        // A sender that waits for `100 Continue` shouldn't be asked for a body that can't pass.
        let body_follows = is_small && self.head.header("expect").is_none();
        let mut hint = None;
        if body_follows
            && self.may_explain(&error)
            && let Ok(Ok(body)) = timeout(WAIT_FOR_HINT, reading).await
            && let Ok(origin) = origins.find(self.head).await
        {
            hint =
                self.settings.hints.explain(&error, origin, self.head, &body).await.map(Box::new);
        }
        Err(End { hint, ..Refusal::from(error).into() })
    }

    async fn verify(&self, origin: &Arc<Origin>, body: &Body) -> Result<Genuine, End> {
        if origin.verifier.fetches_keys() {
            return Box::pin(self.verify_with_fetched_keys(origin, body)).await;
        }
        match self.check(origin, body).await {
            Ok(genuine) => Ok(genuine),
            Err(end) => Err(Box::pin(self.follow_up(end, origin, body)).await),
        }
    }

    async fn verify_with_fetched_keys(
        &self,
        keyless: &Arc<Origin>,
        body: &Body,
    ) -> Result<Genuine, End> {
        let Some(wanted) = key_request(keyless, self.head, body).await? else {
            return self.check(keyless, body).await;
        };
        // A key that was given beside the published ones must not depend on their server.
        if keyless.verifier.public_key_checks(self.head.with_body(&body.bytes)) > 0 {
            match self.check(keyless, body).await {
                Ok(genuine) => return Ok(genuine),
                Err(end) if end.lacks_key() => {}
                Err(end) => return Err(self.follow_up(end, keyless, body).await),
            }
        }
        let cache = &self.settings.keys;
        let arrived = Instant::now();
        let mut origin = keyless.with_keys(&cache.get(&wanted).await.map_err(no_key)?);
        let mut checked = self.check(&origin, body).await;
        // Where requests name no key, a mismatch is the only sign that the provider has a new one.
        if wanted.key_id().is_none() && checked.as_ref().is_err_and(End::is_mismatch) {
            origin = keyless.with_keys(&cache.get_again(&wanted, arrived).await.map_err(no_key)?);
            checked = self.check(&origin, body).await;
        }
        match checked {
            Ok(genuine) => Ok(genuine),
            Err(end) => Err(self.follow_up(end, &origin, body).await),
        }
    }

    /// Runs the check in place or, if it is costly, on a lane.
    pub(super) async fn check(&self, origin: &Arc<Origin>, body: &Body) -> Result<Genuine, End> {
        let checks = origin.verifier.public_key_checks(self.head.with_body(&body.bytes));
        let keeps_ids = self.memory().is_some();
        let Some(lane) = Lane::for_work(body.bytes.len(), checks) else {
            let request = self.head.with_body(&body.bytes);
            return self.settings.check(origin, request, body, keeps_ids, self.span);
        };
        let settings = self.settings.clone();
        let origin = origin.clone();
        let span = self.span.clone();
        let check = move |request: Request<'_>, body: &Body| {
            settings.check(&origin, request, body, keeps_ids, &span)
        };
        Box::pin(lane.run(self.head, body, check)).await?
    }

    /// Does what is left after a check that gave no event: a hint, or a confirmation.
    async fn follow_up(&self, mut end: End, origin: &Arc<Origin>, body: &Body) -> End {
        match &end.reply {
            Reply::Refusal(Refusal::Unverified(error))
                if body.is_small() && self.may_explain(error) =>
            {
                let hint =
                    self.settings.hints.explain(error, origin.clone(), self.head, body).await;
                end.hint = hint.map(Box::new);
            }
            Reply::Confirmation(url, _) => match self.settings.keys.client.confirm(url).await {
                Ok(()) => tracing::info!("confirmed the subscription"),
                Err(error) => {
                    end = Refusal::unavailable(format!("can't confirm the subscription: {error}"))
                        .into();
                }
            },
            _ => {}
        }
        end
    }

    fn may_explain(&self, error: &VerifyError) -> bool {
        let Settings { logs_hints, on_outcome, hints, .. } = &**self.settings;
        let has_reader = *logs_hints || on_outcome.is_some() || self.inbox.is_some();
        has_reader && hints.take_turn(error)
    }

    fn memory(&self) -> Option<Memory<'_>> {
        let dedupe = &self.settings.dedupe;
        self.inbox.map(Intake::ids).or_else(|| Some((dedupe.store.as_deref()?, &dedupe.settings)))
    }
}
