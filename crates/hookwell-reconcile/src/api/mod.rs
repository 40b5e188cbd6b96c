//! Calling a provider's API, without ever showing its key to anyone else.

mod reply;

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hookwell_receiver::Failure;
use reqwest::{
    Client, ClientBuilder, Method, Url,
    header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, USER_AGENT},
    redirect,
};
use tokio::time::{sleep, timeout};
use zeroize::Zeroizing;

pub(crate) use self::reply::Reply;
use crate::{Error, ErrorKind, error::quoted};

/// A longer wait ends the sweep, which frees its lease and tells the application.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

/// An address and how to call it. A faulty setting is kept, and is the result of every call.
#[derive(Clone)]
pub(crate) struct Api {
    url: Result<Url, Error>,
    key: Option<Key>,
    headers: Vec<(String, String)>,
    client: Arc<OnceLock<Result<Client, Error>>>,
    pub(crate) timeout: Duration,
    pub(crate) retries: u32,
}

#[derive(Clone)]
struct Key {
    header: String,
    prefix: String,
    text: Zeroizing<String>,
}

fn setup(text: impl Into<String>) -> Error {
    Error::new(ErrorKind::Setup, text)
}

/// Text as it was meant, after a trip through a file or a variable.
pub(crate) fn clean(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}')
}

/// Whether `text` stays a segment of its own in a URL's path, once it is percent-encoded.
pub(crate) fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(char::is_control)
}

/// Redirects are switched off here because reqwest would carry a header such as `X-API-Key` to
/// any host, and a built client can't be told otherwise.
fn build(builder: ClientBuilder) -> Result<Client, Error> {
    let client = builder.redirect(redirect::Policy::none()).build();
    client.map_err(|error| setup(format!("can't make an HTTP client: {}", Failure::from(error))))
}

impl Api {
    pub(crate) fn new(url: &str) -> Self {
        // The text is never quoted: it may be an API key, given in the wrong place.
        let url = match Url::parse(clean(url)) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) => Err(setup("the API's URL must start with https:// or http://")),
            Err(error) => Err(setup(format!("the API's URL is not a full URL: {error}"))),
        };
        let (timeout, retries) = (Duration::from_mins(1), 3);
        Self { url, key: None, headers: Vec::new(), client: Arc::default(), timeout, retries }
    }

    /// Adds segments to the path. Each stays one segment, whatever it holds.
    pub(crate) fn join<'a>(mut self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        self.url = self.url.and_then(|mut url| {
            for segment in segments {
                if !is_segment(segment) {
                    return Err(setup(format!("{segment:?} can't be an id in a URL's path")));
                }
                if let Ok(mut path) = url.path_segments_mut() {
                    path.pop_if_empty().push(segment);
                }
            }
            Ok(url)
        });
        self
    }

    pub(crate) fn set_key(&mut self, text: &str) {
        let (header, prefix) = ("authorization".into(), "Bearer ".into());
        let text = Zeroizing::new(clean(text).to_owned());
        match &mut self.key {
            Some(key) => key.text = text,
            None => self.key = Some(Key { header, prefix, text }),
        }
    }

    pub(crate) fn set_key_header(&mut self, header: &str, prefix: &str) {
        let text = self.key.take().map(|key| key.text).unwrap_or_default();
        self.key = Some(Key { header: clean(header).into(), prefix: prefix.into(), text });
    }

    pub(crate) fn set_header(&mut self, name: &str, value: &str) {
        let name = clean(name).to_ascii_lowercase();
        self.headers.retain(|(old, _)| *old != name);
        self.headers.push((name, clean(value).into()));
        self.headers.sort();
    }

    pub(crate) fn set_client(&mut self, builder: ClientBuilder) {
        self.client = Arc::new(build(builder).into());
    }

    /// All that can choose which events are listed, but for the credentials, which get rotated.
    pub(crate) fn scope(&self) -> String {
        let query = self.url.as_ref().ok().and_then(Url::query);
        serde_json::json!([self.place(), query, self.headers]).to_string()
    }

    /// The URL without its password and its query.
    pub(crate) fn place(&self) -> String {
        let place = |url: &Url| url.origin().ascii_serialization() + url.path();
        self.url.as_ref().map(place).unwrap_or_default()
    }

    /// A provider's text with the key blanked out, since error pages like to repeat the request.
    pub(crate) fn redact(&self, text: &str) -> String {
        match &self.key {
            Some(key) if !key.text.is_empty() => text.replace(&*key.text, "[API key]"),
            _ => text.into(),
        }
    }

    pub(crate) fn excerpt(&self, body: &[u8]) -> String {
        let start = &body[..body.len().min(64 << 10)];
        quoted(self.redact(&String::from_utf8_lossy(start)).trim())
    }

    fn header_map(&self) -> Result<HeaderMap, Error> {
        let agent = concat!("hookwell/", env!("CARGO_PKG_VERSION"));
        let mut map = HeaderMap::new();
        map.insert(ACCEPT, HeaderValue::from_static("application/json"));
        map.insert(USER_AGENT, HeaderValue::from_static(agent));
        let mut add = |name: &str, value: &str| {
            let name = HeaderName::try_from(name)
                .map_err(|_| setup("a header's name has a character that HTTP forbids"))?;
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                setup(format!("the value for {name} has a line break or a control character"))
            })?;
            value.set_sensitive(true);
            map.insert(name, value);
            Ok::<_, Error>(())
        };
        for (name, value) in &self.headers {
            add(name, value)?;
        }
        if let Some(Key { header, prefix, text }) = &self.key {
            if text.is_empty() {
                return Err(setup("the API key is empty"));
            }
            if text.starts_with(['"', '\'']) {
                return Err(setup("the API key is still in quotes"));
            }
            add(header, &Zeroizing::new(format!("{prefix}{}", **text)))?;
        }
        Ok(map)
    }

    /// Gives a successful reply, after as many retries as it takes and is allowed.
    pub(crate) async fn call(
        &self,
        method: Method,
        params: &[(&str, String)],
    ) -> Result<Reply, Error> {
        let mut url = self.url.clone()?;
        if !params.is_empty() {
            url.query_pairs_mut().extend_pairs(params);
        }
        let headers = self.header_map()?;
        let client = self.client.get_or_init(|| build(Client::builder())).clone()?;
        let mut retry = 0;
        loop {
            let mut request = client.request(method.clone(), url.clone()).headers(headers.clone());
            if method == Method::POST {
                request = request.header(reqwest::header::CONTENT_LENGTH, 0);
            }
            let error = match timeout(self.timeout, Reply::fetch(self, request)).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => error,
                Err(_) => {
                    let text = format!("{} gave no full reply in {:?}", self.place(), self.timeout);
                    Error::new(ErrorKind::Unavailable, text)
                }
            };
            let backoff = FIRST_BACKOFF * 2_u32.pow(retry.min(7));
            let wait = error.retry_after().unwrap_or_default().max(backoff);
            if error.kind() != ErrorKind::Unavailable
                || retry == self.retries
                || wait > LONGEST_WAIT
            {
                return Err(error);
            }
            tracing::warn!(%error, ?wait, "the request will be sent again");
            sleep(wait).await;
            retry += 1;
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let (place, cause) = (self.place(), Failure::from(error.without_url()).to_string());
        // Any crate in the build can give reqwest its TLS, so only the attempt can tell.
        if cause.contains("scheme is not http") {
            return setup(format!("{place} needs TLS: turn on hookwell's `rustls` feature"));
        }
        Error::new(ErrorKind::Unavailable, format!("can't read {place}: {}", self.redact(&cause)))
    }
}

/// Leaves out the key and the headers' values.
impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").field("url", &self.place()).finish_non_exhaustive()
    }
}
