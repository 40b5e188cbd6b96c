//! Where events are posted.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use reqwest::{Client, Url};
use tokio::time::{Instant, timeout, timeout_at};

use super::{answer::Answer, client::Clients, secrets::Secrets};

/// A URL, and how to call it. The URL may hold a token, so no message shows it.
#[derive(Clone)]
pub(crate) struct Target {
    url: Url,
    client: Client,
    pub(crate) timeout: Duration,
    /// Extra headers. A secret one is marked sensitive.
    pub(crate) headers: HeaderMap,
    pub(crate) url_is_secret: bool,
    /// Whether the URL also gets the part of the sender's query that no signature covered.
    pub(crate) passes_unsigned_query: bool,
    /// Whether an answer is read whole, to be passed on.
    keeps_answer: bool,
    /// The signing secrets, which some providers' formats send as they are.
    pub(crate) secrets: Secrets,
}

impl Target {
    pub(crate) fn new(url: &str, clients: &Clients) -> Result<Self, String> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("wanted a URL that starts with http:// or https://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "a login doesn't belong in the URL; send it as an Authorization header".into()
            );
        }
        Ok(Self {
            client: clients.for_url(&url)?,
            url,
            timeout: Duration::from_secs(30),
            headers: HeaderMap::new(),
            url_is_secret: false,
            passes_unsigned_query: false,
            keeps_answer: false,
            secrets: Secrets::default(),
        })
    }

    pub(crate) fn keeping_answer(&self) -> Self {
        Self { keeps_answer: true, ..self.clone() }
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// The URL with a sender's queries added, which can't override its own parameters.
    pub(crate) fn url_with<'a>(&self, queries: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.url.clone();
        url.set_fragment(None);
        let own_names: Vec<_> = self.url.query_pairs().map(|(name, _)| name).collect();
        let is_new = |pair: &&str| {
            let mut parsed = form_urlencoded::parse(pair.as_bytes());
            parsed.next().is_some_and(|(name, _)| !own_names.contains(&name))
        };
        let mut pairs: Vec<_> =
            self.url.query().into_iter().filter(|own| !own.is_empty()).collect();
        for query in queries {
            pairs.extend(query.split('&').filter(is_new));
        }
        if !pairs.is_empty() {
            url.set_query(Some(&pairs.join("&")));
        }
        url
    }

    /// Where a signed header and an extra one have the same name, the signed one is kept.
    pub(crate) fn with_extra_headers(&self, signed_headers: HeaderMap) -> HeaderMap {
        if self.headers.is_empty() {
            return signed_headers;
        }
        let mut headers = self.headers.clone();
        headers.extend(signed_headers);
        headers
    }

    /// Posts to another URL on the same host, and gives the whole answer or why there is none.
    pub(crate) async fn exchange(
        &self,
        url: Url,
        body: Vec<u8>,
        patience: Duration,
    ) -> Result<(StatusCode, Bytes), String> {
        let silent = |_| Answer::timed_out(patience).summary;
        let failed =
            |error: reqwest::Error| Answer::none(&error.without_url(), &self.secrets).summary;
        let request = self.client.post(url).headers(self.headers.clone()).body(body);
        let mut response =
            timeout(patience, request.send()).await.map_err(silent)?.map_err(failed)?;
        let mut body = Vec::new();
        // A large answer may take long on a slow line, so only silence is limited.
        while let Some(chunk) =
            timeout(patience, response.chunk()).await.map_err(silent)?.map_err(failed)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), body.into()))
    }

    pub(crate) async fn post(&self, url: Url, signed_headers: HeaderMap, body: Bytes) -> Answer {
        let headers = self.with_extra_headers(signed_headers);
        let sensitive: Vec<_> =
            headers.values().filter(|value| value.is_sensitive()).cloned().collect();
        let request = self.client.post(url.clone()).headers(headers).body(body);
        let secrets = |location: Option<&Url>| {
            let mut secrets = self.secrets.clone();
            for url in location.into_iter().chain([&url]) {
                secrets.add_url(url, self.url_is_secret);
            }
            sensitive.iter().for_each(|value| secrets.add_header(value));
            secrets
        };
        let deadline = Instant::now() + self.timeout;
        match timeout_at(deadline, request.send()).await {
            Ok(Ok(response)) => {
                Answer::read(response, self.keeps_answer.then_some(deadline), secrets).await
            }
            Ok(Err(error)) => Answer::none(&error.without_url(), &secrets(None)),
            Err(_) => Answer::timed_out(self.timeout),
        }
    }
}
