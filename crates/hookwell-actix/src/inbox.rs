//! Inbox mode.

use std::sync::Arc;

use actix_web::{Handler, HttpRequest, HttpResponse, web::Payload};
use futures_util::future::LocalBoxFuture;
use hookwell_receiver::{
    Receiver,
    adapter::{self, Intake},
};

use crate::{
    body::let_body_arrive,
    convert::{Head, response},
};

/// A handler that verifies each request, commits its events to an inbox, and then answers.
///
/// ```
/// # mod hookwell { pub use {hookwell_actix as actix, hookwell_core::*, hookwell_inbox::Inbox, hookwell_receiver::*}; }
/// use actix_web::web;
/// use hookwell::actix::InboxService;
/// use hookwell::{Inbox, Verifier};
///
/// fn routes(app: &mut web::ServiceConfig, inbox: &Inbox, verifier: Verifier) {
///     app.route("/hooks/clemta", web::post().to(InboxService::new(inbox, verifier)));
/// }
/// ```
#[derive(Debug, Clone)]
pub struct InboxService {
    inbox: Arc<dyn Intake>,
    receiver: Receiver,
}

impl InboxService {
    /// A handler for a verifier, or for a [`Receiver`] with more settings.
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

impl Handler<(HttpRequest, Payload)> for InboxService {
    type Output = HttpResponse;
    type Future = LocalBoxFuture<'static, HttpResponse>;

    fn call(&self, (request, body): (HttpRequest, Payload)) -> Self::Future {
        let Self { inbox, receiver } = self.clone();
        Box::pin(async move {
            let_body_arrive().await;
            let head = Head::of(&request);
            let lines = head.lines();
            response(adapter::store(&receiver, &*inbox, head.request_with(&lines), body).await)
        })
    }
}
