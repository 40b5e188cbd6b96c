//! Between actix-web's types and a receiver's.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header::HeaderMap},
};
use hookwell_core::{Headers, Request};
use hookwell_receiver::Answer;

/// An actix-web request's head as a verifier takes it, for checking by hand.
///
/// ```
/// # mod hookwell { pub use {hookwell_actix as actix, hookwell_core::*}; }
/// use actix_web::{HttpRequest, test::TestRequest};
/// use hookwell::actix::Head;
/// use hookwell::{Keys, Verifier, providers};
///
/// let verifier = Verifier::new(providers::stripe(), Keys::new("whsec_example"))?;
/// let (request, body): (HttpRequest, _) = (TestRequest::post().to_http_request(), b"{}");
/// let error = verifier.verify(&Head::of(&request), body).unwrap_err();
/// assert_eq!(error.code(), "missing_header");
/// # Ok::<(), hookwell_core::SetupError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Head<'a> {
    method: &'a str,
    target: &'a str,
    headers: &'a HeaderMap,
}

impl<'a> Head<'a> {
    /// The head of `request`.
    pub fn of(request: &'a HttpRequest) -> Self {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        Self { method: request.method().as_str(), target, headers: request.headers() }
    }

    /// The request with its method and query, and an empty body to [replace](Request::with_body).
    pub fn request(&self) -> Request<'_> {
        self.request_with(self)
    }

    /// The header lines in a list. A receiver looks for about ten names, and a pass over this is
    /// far quicker than one over actix-web's hash table.
    pub(crate) fn lines(&self) -> Vec<(&'a str, &'a [u8])> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect()
    }

    pub(crate) fn request_with(&self, headers: &'a dyn Headers) -> Request<'a> {
        Request::new(headers, &[]).with_method(self.method).with_target(self.target)
    }
}

impl std::fmt::Debug for Head<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Head").field("method", &self.method).finish_non_exhaustive()
    }
}

impl Headers for Head<'_> {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        // `get_all` would parse the name, and allocate it, on every call.
        let named =
            self.headers.iter().filter(|(other, _)| other.as_str().eq_ignore_ascii_case(name));
        named.for_each(|(_, value)| visit(value.as_bytes()));
    }

    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        let lines = self.headers.iter();
        Some(lines.map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect())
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
