//! What must stay out of the logs and the history when a destination repeats its request, as many
//! error pages do.

use http::HeaderValue;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use zeroize::Zeroizing;

/// Blanking a shorter part of a URL, such as the `1` of `v=1`, would garble the answer.
const SHORTEST_PART: usize = 6;
/// A path's segment of this length is more likely a token than a word.
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<Zeroizing<String>>);

impl Secrets {
    pub(crate) fn add(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.push(text.to_owned().into());
        }
    }

    /// Adds the login, the query's values and the path's long segments. If the URL `is_secret`, it
    /// also adds the host and the shorter segments.
    pub(super) fn add_url(&mut self, url: &Url, is_secret: bool) {
        let shortest = if is_secret { SHORTEST_PART } else { SHORTEST_TOKEN };
        let segments = url.path().split('/').filter(|segment| segment.len() >= shortest);
        let pairs =
            [url.query(), url.fragment()].into_iter().flatten().flat_map(|all| all.split('&'));
        let values = pairs
            .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value))
            .chain([url.username()])
            .filter(|value| value.len() >= SHORTEST_PART);
        let host = url.host_str().filter(|_| is_secret);
        for part in segments.chain(values).chain(url.password()).chain(host) {
            self.add(part);
            self.add(&percent_decode_str(part).decode_utf8_lossy());
        }
    }

    pub(super) fn add_header(&mut self, value: &HeaderValue) {
        let text = String::from_utf8_lossy(value.as_bytes());
        self.add(&text);
        // The credential in `Bearer …` may be repeated without its first word.
        self.add(text.split_whitespace().last().unwrap_or_default());
    }

    pub(super) fn blank(&self, text: &str) -> String {
        // One secret may be a part of another.
        let mut longest_first: Vec<&str> = self.0.iter().map(|secret| secret.as_str()).collect();
        longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut text = text.to_owned();
        for secret in longest_first {
            text = text.replace(secret, "[secret]");
        }
        text
    }
}
