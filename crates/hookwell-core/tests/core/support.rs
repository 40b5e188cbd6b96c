//! Requests that are easy to sign, bend and check.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hookwell_core::{KeyFormat, Keys, Message, Request, Scheme, Signer, Verifier, providers};

pub(crate) const NOW: u64 = 1_800_000_000;
pub(crate) const URL: &str = "https://example.com/hook";
pub(crate) const TEXT: &str = "a fake secret";
/// The bytes `fake-secret-for-hookwell-tests!!`.
pub(crate) const SECRET: &str = "whsec_ZmFrZS1zZWNyZXQtZm9yLWhvb2t3ZWxsLXRlc3RzISE=";
pub(crate) const OTHER_SECRET: &str = "whsec_YW5vdGhlci1mYWtlLXNlY3JldA==";

pub(crate) fn at(secs: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(secs)
}

pub(crate) fn verifier(scheme: Scheme, key: &str) -> Verifier {
    Verifier::new(scheme, Keys::new(key)).unwrap().with_clock(|| at(NOW))
}

/// Every preset, with a secret or a private key.
pub(crate) fn presets() -> impl Iterator<Item = (Scheme, String)> {
    providers::all().into_iter().map(|scheme| {
        let key = match Keys::generate(&scheme).unwrap().public_key() {
            Some(_) => SECRET.replace("whsec_", "whsk_"),
            None if scheme.key_format() == KeyFormat::Hex => "ab".repeat(32),
            None => SECRET.to_owned(),
        };
        (scheme.with_url(URL), key)
    })
}

#[derive(Clone)]
pub(crate) struct Sent {
    pub(crate) method: String,
    pub(crate) target: String,
    pub(crate) headers: Vec<(String, Vec<u8>)>,
    pub(crate) body: Vec<u8>,
}

impl Sent {
    pub(crate) fn unsigned(body: impl Into<Vec<u8>>) -> Self {
        Self { method: "POST".into(), target: "/".into(), headers: Vec::new(), body: body.into() }
    }

    /// `body` under the id `evt_1`, signed at [`NOW`].
    pub(crate) fn new(scheme: Scheme, key: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::of(scheme, Keys::new(key), Message::new(body).with_id("evt_1").with_time(at(NOW)))
    }

    pub(crate) fn of(scheme: Scheme, keys: Keys, message: Message) -> Self {
        let (head, body) = Signer::new(scheme, keys).unwrap().sign(&message).unwrap().into_parts();
        let headers =
            head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()));
        Self { headers: headers.collect(), target: head.uri.to_string(), ..Self::unsigned(body) }
    }

    pub(crate) fn header(&self, name: &str) -> String {
        String::from_utf8(self.request().header(name).unwrap().to_vec()).unwrap()
    }

    /// A copy with one more header line.
    pub(crate) fn and(&self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        let mut copy = self.clone();
        copy.headers.push((name.into(), value.into()));
        copy
    }

    pub(crate) fn without(&self, name: &str) -> Self {
        let mut copy = self.clone();
        copy.headers.retain(|(other, _)| other != name);
        copy
    }

    pub(crate) fn with(&self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.without(name).and(name, value)
    }

    pub(crate) fn with_body(&self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.clone() }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request::new(&self.headers, &self.body).with_method(&self.method).with_target(&self.target)
    }

    /// `ok`, or the code of the refusal.
    pub(crate) fn outcome(&self, verifier: &Verifier) -> &'static str {
        verifier.verify_request(self.request()).map_or_else(|error| error.code(), |_| "ok")
    }

    pub(crate) fn error(&self, verifier: &Verifier) -> String {
        verifier.verify_request(self.request()).unwrap_err().to_string()
    }
}
