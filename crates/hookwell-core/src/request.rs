//! A borrowed view of a request, whatever framework it came through.

use std::{collections::HashMap, fmt};

use crate::url::split_target;

/// A source of request headers.
///
/// Implemented for [`http::HeaderMap`], and for arrays, vectors and maps of name and value.
pub trait Headers: Sync {
    /// Calls `visit` with the value of each line called `name`, in any letter case.
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8]));

    /// Like [`each`](Self::each). Override it if your map would parse the name on every request.
    fn each_parsed<'a>(&'a self, name: &http::HeaderName, visit: &mut dyn FnMut(&'a [u8])) {
        self.each(name.as_str(), visit);
    }

    /// A copy of every line, with which a receiver moves a costly check off its async worker. With
    /// the default, `None`, every check runs in place.
    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        None
    }
}

impl Headers for http::HeaderMap {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        self.get_all(name).iter().for_each(|value| visit(value.as_bytes()));
    }

    fn each_parsed<'a>(&'a self, name: &http::HeaderName, visit: &mut dyn FnMut(&'a [u8])) {
        /// A pass over this many lines takes about as long as hashing one name.
        const FEW: usize = 12;

        if self.len() > FEW || self.len() != self.keys_len() {
            return each_hashed(self, name, visit);
        }
        // No name is repeated, so the first line is the only one.
        if let Some((_, value)) = self.iter().find(|(other, _)| *other == name) {
            visit(value.as_bytes());
        }
    }

    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        Some(self.iter().map(copy_line).collect())
    }
}

impl<N: AsRef<str> + Sync, V: AsRef<[u8]> + Sync> Headers for Vec<(N, V)> {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        each_pair(self.iter().map(|(name, value)| (name, value)), name, visit);
    }

    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        Some(self.iter().map(|(name, value)| (name, value)).map(copy_line).collect())
    }
}

impl<N: AsRef<str> + Sync, V: AsRef<[u8]> + Sync, const LEN: usize> Headers for [(N, V); LEN] {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        each_pair(self.iter().map(|(name, value)| (name, value)), name, visit);
    }

    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        Some(self.iter().map(|(name, value)| (name, value)).map(copy_line).collect())
    }
}

impl<N: AsRef<str> + Sync, V: AsRef<[u8]> + Sync, S: Sync> Headers for HashMap<N, V, S> {
    fn each<'a>(&'a self, name: &str, visit: &mut dyn FnMut(&'a [u8])) {
        each_pair(self.iter(), name, visit);
    }

    fn to_lines(&self) -> Option<Vec<(String, Vec<u8>)>> {
        Some(self.iter().map(copy_line).collect())
    }
}

#[inline(never)]
fn each_hashed<'a>(
    headers: &'a http::HeaderMap,
    name: &http::HeaderName,
    visit: &mut dyn FnMut(&'a [u8]),
) {
    headers.get_all(name).iter().for_each(|value| visit(value.as_bytes()));
}

fn copy_line((name, value): (impl AsRef<str>, impl AsRef<[u8]>)) -> (String, Vec<u8>) {
    (name.as_ref().to_owned(), value.as_ref().to_vec())
}

fn each_pair<'a>(
    pairs: impl Iterator<Item = (&'a (impl AsRef<str> + 'a), &'a (impl AsRef<[u8]> + 'a))>,
    name: &str,
    visit: &mut dyn FnMut(&'a [u8]),
) {
    for (other, value) in pairs {
        // Names mostly come in lower case, and then the quicker comparison decides.
        if other.as_ref() == name || other.as_ref().eq_ignore_ascii_case(name) {
            visit(value.as_ref());
        }
    }
}

/// The parts of a request that a scheme can sign.
///
/// Most schemes need only the headers and the body. Twilio, HubSpot and Meta's handshake also
/// use the method and the query.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    method: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    headers: &'a dyn Headers,
    body: &'a [u8],
}

impl<'a> Request<'a> {
    /// A `POST` to `/`. The body must be the bytes that were on the wire.
    pub fn new(headers: &'a dyn Headers, body: &'a [u8]) -> Self {
        Self { method: "POST", path: "/", query: None, headers, body }
    }

    /// Sets the method.
    #[must_use]
    pub fn with_method(self, method: &'a str) -> Self {
        Self { method, ..self }
    }

    /// Sets the path and query from a request target such as `/hook?a=1`. A fragment is dropped,
    /// since no sender sends one.
    #[must_use]
    pub fn with_target(self, target: &'a str) -> Self {
        let (path, query, _fragment) = split_target(target);
        Self { path, query, ..self }
    }

    /// Replaces the body.
    #[must_use]
    pub fn with_body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    /// The method.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The path. No template signs it, since proxies and nested routers change it.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// The query, without its `?`.
    pub fn query(&self) -> Option<&'a str> {
        self.query
    }

    /// All the headers.
    pub fn headers(&self) -> &'a dyn Headers {
        self.headers
    }

    /// The first line of a header, trimmed.
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        let mut first = None;
        self.headers.each(name, &mut |value| first = first.or(Some(value.trim_ascii())));
        first
    }

    /// The body.
    pub fn body(&self) -> &'a [u8] {
        self.body
    }
}

impl<'a, B: AsRef<[u8]>> From<&'a http::Request<B>> for Request<'a> {
    fn from(request: &'a http::Request<B>) -> Self {
        Self {
            method: request.method().as_str(),
            path: request.uri().path(),
            query: request.uri().query(),
            headers: request.headers(),
            body: request.body().as_ref(),
        }
    }
}

/// Leaves out the query, the headers and the body, any of which can hold a secret.
impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method)
            .field("body_len", &self.body.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, HeaderName};

    use super::Headers;

    #[test]
    fn every_line_of_a_name_is_found_in_a_map_of_any_size() {
        let name = HeaderName::from_static("x-id");
        for others in 0..20 {
            for values in [&[][..], &["a"], &["a", "b"]] {
                let mut map = HeaderMap::new();
                for other in 0..others {
                    let other = HeaderName::try_from(format!("x-{other:02}")).unwrap();
                    map.append(other, "other".parse().unwrap());
                }
                map.extend(values.iter().map(|value| (name.clone(), value.parse().unwrap())));
                let mut found = Vec::new();
                map.each_parsed(&name, &mut |value| found.push(str::from_utf8(value).unwrap()));
                assert_eq!(found, values);
            }
        }
    }
}
