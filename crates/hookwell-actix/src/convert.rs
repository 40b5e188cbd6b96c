//! Between actix-web's types and a receiver's.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header::HeaderMap},
};
use hookwell_core::{Headers, Request};
use hookwell_receiver::Answer;

pub(crate) struct Head<'a> {
    method: &'a str,
    target: &'a str,
    headers: &'a HeaderMap,
}

impl<'a> Head<'a> {
    pub(crate) fn of(request: &'a HttpRequest) -> Self {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        Self { method: request.method().as_str(), target, headers: request.headers() }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request::new(self, &[]).with_method(self.method).with_target(self.target)
    }
}

impl Headers for Head<'_> {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        self.headers.get_all(name).for_each(|value| visit(value.as_bytes()));
    }
}

/// actix-web is on another major version of `http`, so the parts are carried over as bytes.
pub(crate) fn response(answer: Answer) -> HttpResponse {
    let status = StatusCode::from_u16(answer.status().as_u16());
    let mut response = HttpResponse::build(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR));
    for (name, value) in answer.headers() {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    response.body(answer.into_body())
}
