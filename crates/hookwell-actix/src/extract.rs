//! The extractor.

use std::future::{Ready, ready};

use actix_web::{Error, FromRequest, HttpMessage, HttpRequest, dev, error::InternalError};
use hookwell_receiver::{Event, Payload, Raw, adapter};

use crate::convert::response;

/// Extracts the event that a [`WebhookMiddleware`](crate::WebhookMiddleware) has verified.
///
/// `T` is the whole body. Leave it out to keep the bytes. The answer is a 500 if the route has no
/// middleware, or the body doesn't fit.
///
/// ```
/// # mod hookwell { pub use hookwell_actix as actix; }
/// use hookwell::actix::Webhook;
///
/// #[derive(serde::Deserialize)]
/// struct Payment { cents: u64 }
///
/// async fn handle(Webhook(payment): Webhook<Payment>) -> String {
///     format!("{} paid {} cents", payment.id(), payment.cents)
/// }
/// # actix_web::web::post().to(handle);
/// ```
#[derive(Debug, Clone)]
pub struct Webhook<T = Raw>(pub Event<T>);

impl<T: Payload> FromRequest for Webhook<T> {
    type Error = Error;
    type Future = Ready<Result<Self, Error>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(adapter::extract(request.extensions().get()).map(Self).map_err(|refusal| {
            let answer = response(refusal.answer());
            InternalError::from_response(refusal, answer).into()
        }))
    }
}
