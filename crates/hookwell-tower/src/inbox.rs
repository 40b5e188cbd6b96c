//! Inbox mode.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use hookwell_receiver::{
    Receiver,
    adapter::{self, Intake},
};
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use tower_service::Service;

use crate::request::{chunks, head};

/// A route that verifies each request, commits its events to an inbox, and then answers.
///
/// ```
/// # mod hookwell { pub use {hookwell_core::*, hookwell_inbox::Inbox, hookwell_receiver::*, hookwell_tower as tower}; }
/// use axum::{Router, routing::post_service};
/// use hookwell::{Inbox, Verifier};
/// use hookwell::tower::InboxService;
///
/// fn app(inbox: &Inbox, verifier: Verifier) -> Router {
///     Router::new().route("/hooks/clemta", post_service(InboxService::new(inbox, verifier)))
/// }
/// ```
#[derive(Debug, Clone)]
pub struct InboxService {
    inbox: Arc<dyn Intake>,
    receiver: Receiver,
}

impl InboxService {
    /// A route for a verifier, or for a [`Receiver`] with more settings.
    ///
    /// # Panics
    ///
    /// If Ed25519 keys must be fetched, as fal's are, with neither the `fetch` feature nor
    /// [a fetcher](Receiver::fetch_with). The features for other kinds of key bring one.
    #[track_caller]
    pub fn new(inbox: &(impl Intake + Clone), receiver: impl Into<Receiver>) -> Self {
        let receiver = receiver.into();
        Self { inbox: adapter::connect(inbox, &receiver), receiver }
    }
}

impl<B: Body + Send + 'static> Service<Request<B>> for InboxService {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let Self { inbox, receiver } = self.clone();
        let (parts, body) = request.into_parts();
        Box::pin(async move {
            Ok(adapter::store(&receiver, &*inbox, head(&parts), chunks(body)).await.map(Full::new))
        })
    }
}
