//! The side of a [`Receiver`] that a framework's adapter sees.
//!
//! An adapter turns a request into a head and a stream of chunks, and an [`Answer`] into a
//! response. It decides nothing.

// Large futures are pinned where they are made, since each wrapper that took one by value would
// copy it.

use std::{
    fmt,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Poll, ready},
    time::Instant,
};

use bytes::Bytes;
use futures_util::Stream;
use hookwell_core::{KeyRequest, Request, Verifier};
use tracing::{Span, field::Empty};

use super::{
    admit::Admission,
    body::Body,
    check::Genuine,
    commit::Committer,
    endpoint::Receiver,
    outcome::{End, Reply},
    published::no_key,
    refusal::{Answer, Refusal},
    settings::{Origins, Settings},
};
pub use super::{
    held::Held,
    intake::{Endpoint, Intake, connect},
    quarantine::{Quarantine, Verdict},
};
use crate::{
    Event, Payload, RunError,
    fetch::{Client, KeyCache},
};

/// Inline mode, first half: verifies a request.
///
/// # Errors
///
/// The answer to send, if the route is not to run.
pub async fn admit<E>(
    receiver: Receiver,
    head: Request<'_>,
    body: impl Stream<Item = Result<Bytes, E>>,
) -> Result<Admitted, Answer> {
    let settings = &receiver.0;
    let span = delivery_span(settings);
    let admission = Admission { settings, inbox: None, head, span: &span };
    let admitted = in_span(&span, pin!(admission.admit(body))).await;
    match admitted {
        Ok((Genuine { event, unwrapped, content_type, .. }, body)) => {
            Ok(Admitted { receiver, event, unwrapped, content_type, span, _body: body })
        }
        Err(end) => Err(span.in_scope(|| settings.answer(end))),
    }
}

/// Inbox mode: verifies a request, commits its events, and gives the answer.
pub async fn store<E>(
    receiver: &Receiver,
    inbox: &dyn Intake,
    head: Request<'_>,
    body: impl Stream<Item = Result<Bytes, E>>,
) -> Answer {
    let settings = &receiver.0;
    let span = delivery_span(settings);
    let admission = Admission { settings, inbox: Some(inbox), head, span: &span };
    let end = async {
        match admission.admit(body).await {
            Ok((genuine, _body)) => commit(settings, inbox, genuine).await,
            Err(end) => end,
        }
    };
    let end = in_span(&span, pin!(end)).await;
    if let Reply::Refusal(refusal) = &end.reply {
        let hint = settings.hints.presume(refusal, end.hint.as_deref());
        inbox.count_refusal(&settings.source, refusal.code(), hint);
    }
    span.in_scope(|| settings.answer(end))
}

async fn commit(settings: &Arc<Settings>, inbox: &dyn Intake, genuine: Genuine) -> End {
    let Genuine { event, items, .. } = genuine;
    let new = async {
        let Some(room) = Committer::room_for(event.body().len(), items) else {
            return Committer::commit(inbox, settings.selected_items(&event)?).await;
        };
        let own_settings = settings.clone();
        let event = event.clone();
        let split = move || own_settings.selected_items(&event);
        Box::pin(settings.committer.commit_large(inbox, room, split)).await
    };
    let reply = match new.await {
        Ok(0) => Reply::Success("duplicate"),
        Ok(_) => Reply::Success("stored"),
        Err(refusal) => Reply::Refusal(refusal),
    };
    reply.about(event)
}

/// A sender counts a late answer as a failure, and some then drop events without saying so.
fn report_if_late(settings: &Settings, event: &Event) {
    let Some(deadline) = settings.origins.scheme().deadline() else { return };
    if event.received_at().elapsed().is_ok_and(|taken| taken > deadline) {
        let labels =
            [("provider", settings.provider.to_string()), ("source", settings.source.to_string())];
        metrics::counter!("hookwell_late_answers_total", &labels).increment(1);
        tracing::warn!(?deadline, "answered after the sender's deadline; use an inbox");
    }
}

fn delivery_span(settings: &Settings) -> Span {
    let provider = &*settings.provider;
    // A tenant's source is recorded once it has been looked up.
    let source = matches!(settings.origins, Origins::One(_)).then_some(&*settings.source);
    tracing::info_span!("delivery", provider, source, id = Empty, key = Empty)
}

/// Unlike `instrument`, it borrows the span, and does nothing if no subscriber wants that.
fn in_span<T>(
    span: &Span,
    mut future: Pin<&mut impl Future<Output = T>>,
) -> impl Future<Output = T> {
    poll_fn(move |cx| {
        let _entered = (!span.is_disabled()).then(|| span.enter());
        future.as_mut().poll(cx)
    })
}

/// A genuine event on its way to a route.
pub struct Admitted {
    receiver: Receiver,
    event: Event,
    unwrapped: bool,
    content_type: Option<&'static str>,
    span: Span,
    /// Kept until the route has finished, so that it counts against the receiver's memory budget.
    _body: Body,
}

impl Admitted {
    /// The body to give the route.
    pub fn body(&self) -> Bytes {
        self.event.body().clone()
    }

    /// The body's media type, if it is not the one that the request gave.
    pub fn content_type(&self) -> Option<&'static str> {
        self.content_type
    }

    /// Whether the body is not the one that was sent, as the JSON from inside a form isn't. The
    /// request's `Content-Length` and `Content-Encoding` are then out of date.
    pub fn is_unwrapped(&self) -> bool {
        self.unwrapped
    }

    /// The event, to put in the request's extensions for [`extract`].
    pub fn event(&self) -> Event {
        self.event.clone()
    }

    /// Inline mode, second half: claims the event and runs `route`, which must do nothing until
    /// it is polled. Drive this future to its end even if the sender hangs up.
    ///
    /// # Errors
    ///
    /// The answer to send, if the route gave none.
    pub fn run<R>(
        self,
        route: impl Future<Output = R>,
        is_success: fn(&R) -> bool,
    ) -> impl Future<Output = Result<R, Answer>> {
        // The route holds the whole request. Boxed here, it is copied only once.
        let mut route = Box::pin(route);
        let mut started = None;
        self.run_pinned(poll_fn(move |cx| {
            let started = *started.get_or_insert_with(Instant::now);
            let response = ready!(route.as_mut().poll(cx));
            metrics::histogram!("hookwell_route_seconds").record(started.elapsed());
            Poll::Ready(if is_success(&response) { Ok(response) } else { Err(response) })
        }))
    }

    async fn run_pinned<R>(
        self,
        route: impl Future<Output = Result<R, R>> + Unpin,
    ) -> Result<R, Answer> {
        let Self { receiver: Receiver(settings), event, span, .. } = &self;
        let result = in_span(span, pin!(settings.dedupe.run_pinned(event, route))).await;
        let _entered = (!span.is_disabled()).then(|| span.enter());
        report_if_late(settings, event);
        let reply = match result {
            Ok(result) => {
                let outcome = if result.is_ok() { "handled" } else { "route_failed" };
                settings.report(outcome, Some(event), None, None);
                return Ok(result.unwrap_or_else(|response| response));
            }
            Err(RunError::Duplicate) => Reply::Success("duplicate"),
            Err(RunError::LookAlike) => Reply::Refusal(Refusal::LookAlike),
            Err(RunError::InFlight) => Reply::Refusal(Refusal::InFlight),
            Err(error @ (RunError::Store(_) | RunError::Draining)) => {
                Reply::Refusal(Refusal::unavailable(error))
            }
            Err(error @ (RunError::Panicked | RunError::TimedOut)) => {
                Reply::Refusal(Refusal::HandlerFailed { reason: error.to_string() })
            }
        };
        Err(settings.answer(reply.about(event.clone())))
    }
}

/// Leaves out the body.
impl fmt::Debug for Admitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admitted").field("event", &self.event).finish_non_exhaustive()
    }
}

/// A verifier with the keys that `wanted` names, for a program that checks a single request. It
/// needs the `fetch` feature. Nothing is kept, so a server uses a [`Receiver`] instead.
///
/// # Errors
///
/// Why the keys couldn't be fetched.
pub async fn fetch_keys_once(
    verifier: &Verifier,
    wanted: &KeyRequest,
) -> Result<Verifier, Refusal> {
    let cache = KeyCache::new(Client::default(), verifier.scheme().name().into());
    let keys = cache.get(wanted).await.map_err(no_key)?;
    Ok(verifier.with_fetched(&keys))
}

/// Gives an extractor its event.
///
/// # Errors
///
/// If the route has no layer, or the body doesn't fit `T`. Both are the application's fault, so
/// the answer is a 500, and the sender retries until it is mended.
pub fn extract<T: Payload>(extension: Option<&Event>) -> Result<Event<T>, Refusal> {
    const NO_LAYER: &str = "`Webhook` is used on a route that nothing verifies; add hookwell's \
        layer (`WebhookLayer`, or `WebhookMiddleware` in actix-web) to the route";

    let decoded = match extension {
        Some(event) => event.decode().map_err(|error| error.to_string()),
        None => Err(NO_LAYER.to_owned()),
    };
    decoded
        .map_err(|reason| Refusal::HandlerFailed { reason })
        .inspect_err(|refusal| refusal.log(extension.map(Event::source)))
}
