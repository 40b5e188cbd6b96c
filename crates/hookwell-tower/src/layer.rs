//! Inline mode.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use hookwell_receiver::{
    Answer, Receiver,
    adapter::{self, Admitted},
};
use http::{
    HeaderValue, Request, Response,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
    request::Parts,
};
use http_body::Body;
use http_body_util::{Either, Full};
use tower_layer::Layer;
use tower_service::Service;

use crate::{
    detach::Detach,
    request::{chunks, head},
};

/// Lets only genuine events reach a route, and with a dedupe store only once.
///
/// A 2xx from the route marks the event as done. Anything else, a panic too, lets the sender's
/// retry run it again. The route runs to its end even if the sender hangs up, so call
/// [`Receiver::drain`] before the server stops.
///
/// The route gets the verified bytes as a `Request<Full<Bytes>>`, with the
/// [`Event`](hookwell_receiver::Event) among its extensions. The [crate's page](crate) has an
/// example.
///
/// Readiness is the route's, so a concurrency limit under this layer also counts the requests
/// whose bodies are still arriving.
#[derive(Debug, Clone)]
pub struct WebhookLayer {
    receiver: Receiver,
}

impl WebhookLayer {
    /// A layer for a [`Receiver`], or for a bare verifier.
    ///
    /// # Panics
    ///
    /// If Ed25519 keys must be fetched, as fal's are, with neither the `fetch` feature nor
    /// [a fetcher](Receiver::fetch_with). The features for other kinds of key bring one.
    #[track_caller]
    pub fn new(receiver: impl Into<Receiver>) -> Self {
        Self { receiver: receiver.into().ready_to_serve() }
    }
}

impl<S> Layer<S> for WebhookLayer {
    type Service = WebhookService<S>;

    fn layer(&self, route: S) -> WebhookService<S> {
        WebhookService { receiver: self.receiver.clone(), route }
    }
}

/// A route behind a [`WebhookLayer`].
#[derive(Debug, Clone)]
pub struct WebhookService<S> {
    receiver: Receiver,
    route: S,
}

impl<S, B, R> Service<Request<B>> for WebhookService<S>
where
    S: Service<Request<Full<Bytes>>, Response = Response<R>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    B: Body + Send + 'static,
    R: Send + 'static,
{
    type Response = Response<Either<R, Full<Bytes>>>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.route.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        // `poll_ready` was called on the original route, so this request takes that one.
        let clone = self.route.clone();
        let route = std::mem::replace(&mut self.route, clone);
        let receiver = self.receiver.clone();
        let (parts, body) = request.into_parts();
        Box::pin(async move {
            let running = match adapter::admit(receiver, head(&parts), chunks(body)).await {
                Ok(admitted) => run(admitted, route, parts),
                Err(answer) => return Ok(own(answer)),
            };
            match running.await {
                Ok(routed) => routed.map(|response| response.map(Either::Left)),
                Err(answer) => Ok(own(answer)),
            }
        })
    }
}

/// A function of its own, so that the caller's future keeps no room for these large values.
fn run<S, R>(
    admitted: Admitted,
    mut route: S,
    mut parts: Parts,
) -> impl Future<Output = Result<Result<Response<R>, S::Error>, Answer>>
where
    S: Service<Request<Full<Bytes>>, Response = Response<R>> + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    R: Send + 'static,
{
    let body = admitted.body();
    if admitted.is_unwrapped() {
        parts.headers.remove(CONTENT_ENCODING);
        parts.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    if let Some(content_type) = admitted.content_type() {
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    parts.extensions.insert(admitted.event());
    #[cfg_attr(not(feature = "axum"), expect(unused_mut))]
    let mut request = Request::from_parts(parts, Full::new(body));
    // The scheme's size limit has been applied. axum's default one would refuse more.
    #[cfg(feature = "axum")]
    axum_core::extract::DefaultBodyLimit::disable().apply(&mut request);

    let response = async move { route.call(request).await };
    Detach::new(admitted.run(response, |response| {
        response.as_ref().is_ok_and(|response| response.status().is_success())
    }))
}

fn own<R>(answer: Answer) -> Response<Either<R, Full<Bytes>>> {
    answer.map(|body| Either::Right(Full::new(body)))
}
