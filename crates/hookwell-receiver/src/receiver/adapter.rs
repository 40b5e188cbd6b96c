//! The side of a [`Receiver`] that a framework's adapter sees.
//!
//! An adapter turns a request into a head and a stream of chunks, and an [`Answer`] into a
//! response. It decides nothing.
//!
//! Large futures are pinned where they are made. Passed by value, each wrapper would copy them.
//! The route is the exception: it goes by value, so that its timeout can drop it.

use std::{pin::pin, time::Instant};

use bytes::Bytes;
use futures_util::Stream;
use hookwell_core::Request;
use tracing::{Instrument, Span};

use super::{Answer, Receiver, Refusal, admit::Genuine, answer::End};
use crate::{Event, Inbox, Payload, RunError};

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
    let (settings, span) = (&*receiver.0, receiver.0.span());
    let memory = settings.dedupe.store.as_deref().map(|store| (store, &settings.dedupe.terms));
    let genuine = pin!(settings.admit(head, body, memory)).instrument(span.clone()).await;
    match genuine {
        Ok(Genuine { event, unwrapped }) => Ok(Admitted { receiver, event, unwrapped, span }),
        Err(end) => Err(span.in_scope(|| settings.answer(end))),
    }
}

/// Inbox mode: verifies a request, commits its events, and gives the answer.
pub async fn store<E>(
    receiver: &Receiver,
    inbox: &Inbox,
    head: Request<'_>,
    body: impl Stream<Item = Result<Bytes, E>>,
) -> Answer {
    let settings = &*receiver.0;
    let stored = async {
        let Genuine { event, .. } = settings.admit(head, body, Some(inbox.memory())).await?;
        let mut events = event.items();
        events.retain(|item| settings.wants(item));
        events.iter().try_for_each(|item| settings.check_id(item))?;
        let started = Instant::now();
        let new = inbox.accept(events).await.map_err(Refusal::unavailable)?;
        metrics::histogram!("hookwell_commit_seconds").record(started.elapsed());
        Ok(End::Acknowledged(if new > 0 { "stored" } else { "duplicate" }))
    };
    async { settings.answer(stored.await.unwrap_or_else(|end: End| end)) }
        .instrument(settings.span())
        .await
}

/// A genuine event on its way to a route.
#[derive(Debug)]
pub struct Admitted {
    receiver: Receiver,
    event: Event,
    unwrapped: bool,
    span: Span,
}

impl Admitted {
    /// The body to give the route.
    pub fn body(&self) -> Bytes {
        self.event.body().clone()
    }

    /// Whether the body is the JSON from inside a form, so that its type and length have changed.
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
    pub async fn run<R>(
        self,
        route: impl Future<Output = R>,
        is_success: fn(&R) -> bool,
    ) -> Result<R, Answer> {
        let Self { receiver: Receiver(settings), event, span, .. } = self;
        let route = async {
            let started = Instant::now();
            let response = route.await;
            metrics::histogram!("hookwell_route_seconds").record(started.elapsed());
            if is_success(&response) { Ok(response) } else { Err(response) }
        };
        let result = pin!(settings.dedupe.run(&event, route)).instrument(span.clone()).await;
        let _entered = span.enter();
        let end = match result {
            Ok(result) => {
                settings.count(if result.is_ok() { "handled" } else { "route_failed" });
                return Ok(result.unwrap_or_else(|response| response));
            }
            Err(RunError::Duplicate) => End::Acknowledged("duplicate"),
            Err(RunError::InFlight) => Refusal::InFlight.into(),
            Err(error @ (RunError::Store(_) | RunError::Draining)) => {
                Refusal::unavailable(error).into()
            }
            Err(error @ (RunError::Panicked | RunError::TimedOut)) => {
                Refusal::HandlerFailed { reason: error.to_string() }.into()
            }
        };
        Err(settings.answer(end))
    }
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
    decoded.map_err(|reason| Refusal::HandlerFailed { reason }).inspect_err(Refusal::log)
}
