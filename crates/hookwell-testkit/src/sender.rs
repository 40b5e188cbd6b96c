//! A provider's side of a delivery.

use std::{
    fmt,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use hookwell_core::{Keys, Message, Scheme, UrlParts};
use http_body_util::Full;
use reqwest::Url;

use crate::{
    Attempt, Error, Variant, attempt::Answer, error::root_cause, handler::new_id, signers::Signers,
};

/// The longest wait between attempts, whatever the backoff or the endpoint asks for.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

/// Plays a provider against one endpoint. Like a real one, it follows no redirect.
///
/// ```no_run
/// # use hookwell_core as hookwell;
/// use hookwell::{Keys, providers};
/// use hookwell_testkit::{Sender, Variant};
///
/// # async fn run() -> Result<(), hookwell_testkit::Error> {
/// let url = "http://127.0.0.1:3000/hook";
/// let stripe = Sender::new(providers::stripe(), Keys::new("whsec_example"), url)?;
/// let message = stripe.example("invoice.paid");
/// assert!(!stripe.send_as(Variant::Forged, &message).await?.is_accepted());
/// assert!(stripe.send(&message).await?.is_accepted());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Sender {
    signers: Arc<Signers>,
    /// Made at the first attempt, when the destination is known.
    client: Arc<OnceLock<Result<reqwest::Client, Error>>>,
    destination: Url,
    retries: u32,
    backoff: Duration,
    timeout: Duration,
    on_attempt: Arc<dyn Fn(&Attempt) + Send + Sync>,
}

impl Sender {
    /// A sender that signs with all of `keys`, for the endpoint at `url`.
    ///
    /// # Errors
    ///
    /// If the scheme or the URL is unusable, or no key can sign.
    pub fn new(scheme: Scheme, keys: Keys, url: impl AsRef<str>) -> Result<Self, Error> {
        let destination = parse_url(url.as_ref())?;
        // A provider signs the URL as it was registered, and not a normalised one.
        let url = if scheme.signs_url() { url.as_ref() } else { destination.as_str() };
        let signers = Arc::new(Signers::new(scheme.with_url(url), keys)?);
        Ok(Self {
            signers,
            client: Arc::default(),
            destination,
            retries: 2,
            backoff: Duration::from_secs(1),
            timeout: Duration::from_secs(15),
            on_attempt: Arc::new(|_| ()),
        })
    }

    /// Sends to `url` while still signing for the public URL, as if through a proxy. The query
    /// stays that of the public URL.
    ///
    /// # Errors
    ///
    /// If the URL is unusable.
    pub fn connect_to(self, url: impl AsRef<str>) -> Result<Self, Error> {
        let destination = parse_url(url.as_ref())?;
        // A client is made for a scheme and a domain. Otherwise it is kept, with its connections.
        let keeps_client = destination.scheme() == self.destination.scheme()
            && destination.domain() == self.destination.domain();
        let client = if keeps_client { self.client } else { Arc::default() };
        Ok(Self { destination, client, ..self })
    }

    /// Sets how often a genuine delivery is retried. The default is twice.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Sets the wait before the first retry, which then doubles. The default is 1 s. An answer's
    /// `Retry-After` takes its place, and no wait is over an hour.
    #[must_use]
    pub fn backoff(self, backoff: Duration) -> Self {
        Self { backoff, ..self }
    }

    /// Sets how long an attempt may take. The default is 15 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Calls `callback` as each attempt ends.
    #[must_use]
    pub fn on_attempt(self, callback: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        Self { on_attempt: Arc::new(callback), ..self }
    }

    /// The scheme that it follows.
    pub fn scheme(&self) -> &Scheme {
        self.signers.scheme()
    }

    /// A small event of this type, with a new id.
    pub fn example(&self, event_type: &str) -> Message {
        Message::example(self.scheme(), &new_id(), event_type)
    }

    /// Signs a request without sending it.
    ///
    /// # Errors
    ///
    /// If the scheme can't have the variant, or can't sign the message.
    pub fn sign(
        &self,
        variant: Variant,
        message: &Message,
    ) -> Result<http::Request<Vec<u8>>, Error> {
        self.signers.sign(variant, message)
    }

    /// [`sign`](Self::sign), for `tower::ServiceExt::oneshot`.
    ///
    /// # Panics
    ///
    /// Where `sign` fails.
    #[track_caller]
    pub fn request(&self, variant: Variant, message: &Message) -> http::Request<Full<Bytes>> {
        self.must_sign(variant, message).map(Full::from)
    }

    /// [`sign`](Self::sign), for actix-web's test client. Needs the `actix` feature.
    ///
    /// # Panics
    ///
    /// Where `sign` fails.
    #[cfg(feature = "actix")]
    #[track_caller]
    pub fn actix_request(
        &self,
        variant: Variant,
        message: &Message,
    ) -> actix_web::test::TestRequest {
        let (head, body) = self.must_sign(variant, message).into_parts();
        let mut request = actix_web::test::TestRequest::with_uri(&head.uri.to_string())
            .method(head.method.as_str().parse().expect("both crates take the same methods"))
            .set_payload(body);
        for (name, value) in &head.headers {
            request = request.append_header((name.as_str(), value.as_bytes()));
        }
        request
    }

    #[track_caller]
    fn must_sign(&self, variant: Variant, message: &Message) -> http::Request<Vec<u8>> {
        match self.sign(variant, message) {
            Ok(request) => request,
            Err(error) => panic!("{error}"),
        }
    }

    /// Delivers a message, and returns the last attempt. It signs each retry anew, and stops at a
    /// 2xx or a 410.
    ///
    /// # Errors
    ///
    /// If the scheme can't sign the message, or the HTTP client can't start.
    pub async fn send(&self, message: &Message) -> Result<Attempt, Error> {
        self.send_as(Variant::Genuine, message).await
    }

    /// Like [`send`](Self::send), for any variant. One that isn't genuine is retried only if it got no
    /// answer, since it has then tested nothing.
    ///
    /// # Errors
    ///
    /// If the scheme can't have the variant, or can't sign the message.
    pub async fn send_as(&self, variant: Variant, message: &Message) -> Result<Attempt, Error> {
        let client = self.client.get_or_init(|| client_for(&self.destination)).clone()?;
        let mut waits = ExponentialBuilder::new()
            .with_min_delay(self.backoff)
            .with_max_delay(LONGEST_WAIT)
            .with_max_times(self.retries as usize)
            .build();
        let mut number = 1;
        loop {
            let (head, body) = self.sign(variant, message)?.into_parts();
            let mut url = self.destination.clone();
            url.set_query(head.uri.query());
            let request = client.request(head.method, url).headers(head.headers).body(body);
            let start = Instant::now();
            let answer = Answer::to(request.timeout(self.timeout)).await;
            let elapsed = start.elapsed();
            let id = message.id().map(str::to_owned);
            let mut attempt = Attempt { id, variant, number, answer, elapsed, retry_in: None };

            let is_settled = if variant.is_genuine() {
                attempt.is_accepted() || attempt.is_gone()
            } else {
                attempt.status().is_some()
            };
            if !is_settled && let Some(backoff) = waits.next() {
                attempt.retry_in = Some(attempt.retry_after().unwrap_or(backoff).min(LONGEST_WAIT));
            }
            (self.on_attempt)(&attempt);
            let Some(wait) = attempt.retry_in else { return Ok(attempt) };
            tokio::time::sleep(wait).await;
            number = number.saturating_add(1);
        }
    }
}

fn client_for(destination: &Url) -> Result<reqwest::Client, Error> {
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("hookwell/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy();
    // RFC 6761 gives these names to loopback, but many systems' resolvers don't know them.
    if let Some(domain) = destination.domain()
        && domain.trim_end_matches('.').ends_with(".localhost")
    {
        let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        client = client.resolve_to_addrs(domain, &loopback.map(|ip| SocketAddr::new(ip, 0)));
    }
    // Plain HTTP needs none of the system's certificates, which are slow to read.
    #[cfg(feature = "rustls")]
    let client = if destination.scheme() == "http" { client.tls_certs_only([]) } else { client };
    client.build().map_err(|error| Error::Client { problem: root_cause(error) })
}

fn parse_url(text: &str) -> Result<Url, Error> {
    let problem = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Err(error) if UrlParts::parse(text.trim()).is_some() => format!("is not valid: {error}"),
        _ => "must start with http:// or https://".into(),
    };
    Err(Error::Url { problem })
}

/// Leaves out the URL, which may hold a token.
impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("scheme", &self.scheme().name())
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
