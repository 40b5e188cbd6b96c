//! Inline mode.

use std::{
    future::{Ready, ready},
    rc::Rc,
};

use actix_web::{
    Error, HttpMessage,
    body::EitherBody,
    dev::{Extensions, Service, ServiceRequest, ServiceResponse, Transform, forward_ready},
    error::{ErrorInternalServerError, InternalError},
    http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
    web::{Data, JsonConfig, PayloadConfig},
};
use futures_util::future::{LocalBoxFuture, poll_immediate};
use hookwell_receiver::{Receiver, adapter};

use crate::{
    body::let_body_arrive,
    convert::{Head, response},
};

/// Lets only genuine events reach a route, and with a dedupe store only once.
///
/// A 2xx from the route marks the event as done. Anything else, a panic too, lets the sender's
/// retry run it again. The route runs to its end even if the sender hangs up, but actix-web ends
/// it with its worker, so call [`Receiver::drain`] before the server stops.
///
/// The route gets the verified bytes, and `Bytes` and `Json` can read them whatever their size,
/// unless the application configures those itself. The [crate's page](crate) has an example.
#[derive(Debug, Clone)]
pub struct WebhookMiddleware {
    receiver: Receiver,
}

impl WebhookMiddleware {
    /// Middleware for a [`Receiver`], or for a bare verifier.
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

impl<S, B> Transform<S, ServiceRequest> for WebhookMiddleware
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
    B: 'static,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Transform = WebhookService<S>;
    type InitError = ();
    type Future = Ready<Result<WebhookService<S>, ()>>;

    fn new_transform(&self, route: S) -> Self::Future {
        ready(Ok(WebhookService { receiver: self.receiver.clone(), route: Rc::new(route) }))
    }
}

/// A route behind a [`WebhookMiddleware`].
#[derive(Debug)]
pub struct WebhookService<S> {
    receiver: Receiver,
    route: Rc<S>,
}

impl<S, B> Service<ServiceRequest> for WebhookService<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
    B: 'static,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self::Response, Error>>;

    forward_ready!(route);

    fn call(&self, mut request: ServiceRequest) -> Self::Future {
        let receiver = self.receiver.clone();
        let route = self.route.clone();
        Box::pin(async move {
            let_body_arrive().await;
            // These are the bytes on the wire, since only actix-web's extractors decompress.
            let body = request.take_payload();
            let head = Head::of(request.request());
            let admitted = adapter::admit(receiver, head.request_with(&head.lines()), body).await;
            let admitted = match admitted {
                Ok(admitted) => admitted,
                Err(answer) => {
                    return Ok(request.into_response(response(answer)).map_into_right_body());
                }
            };
            refill(&mut request, &admitted);

            // actix-web drops this future if the sender hangs up, so a route that has to wait for
            // something goes on in a task of its own.
            let mut running = Box::pin(run(admitted, route, request));
            match poll_immediate(&mut running).await {
                Some(response) => response,
                None => actix_web::rt::spawn(running).await.map_err(ErrorInternalServerError)?,
            }
        })
    }
}

async fn run<B>(
    admitted: adapter::Admitted,
    route: Rc<impl Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>>,
    request: ServiceRequest,
) -> Result<ServiceResponse<EitherBody<B>>, Error> {
    // Answering a duplicate needs the request, and actix-web's routers panic if it has a clone.
    // So the request stays here until the route starts.
    let mut unrouted = Some(request);
    let routed = async { route.call(unrouted.take().expect("the route starts once")).await };
    let result = admitted
        .run(routed, |routed| routed.as_ref().is_ok_and(|response| response.status().is_success()));
    match (result.await, unrouted) {
        (Ok(routed), _) => routed.map(ServiceResponse::map_into_left_body),
        (Err(answer), Some(request)) => {
            Ok(request.into_response(response(answer)).map_into_right_body())
        }
        (Err(answer), None) => {
            Err(InternalError::from_response("the route didn't finish", response(answer)).into())
        }
    }
}

/// Gives the route the verified body and the event.
fn refill(request: &mut ServiceRequest, admitted: &adapter::Admitted) {
    // The limits that actix-web's extractors have by default.
    const BYTES_LIMIT: usize = 256 << 10;
    const JSON_LIMIT: usize = 2 << 20;

    let body = admitted.body();
    if admitted.is_unwrapped() {
        request.headers_mut().remove(CONTENT_ENCODING);
        request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
    }
    if let Some(content_type) = admitted.content_type() {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    if body.len() > BYTES_LIMIT {
        let mut limits = Extensions::new();
        unless_configured(request, &mut limits, PayloadConfig::new(body.len()));
        let json = JsonConfig::default().limit(body.len().max(JSON_LIMIT));
        unless_configured(request, &mut limits, json);
        request.add_data_container(Rc::new(limits));
    }
    request.extensions_mut().insert(admitted.event());
    request.set_payload(body.into());
}

fn unless_configured<T: 'static>(request: &ServiceRequest, limits: &mut Extensions, config: T) {
    if request.app_data::<T>().is_none() && request.app_data::<Data<T>>().is_none() {
        limits.insert(config);
    }
}
