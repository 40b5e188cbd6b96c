//! Every preset, with keys and a genuine request.

use std::{
    sync::{LazyLock, OnceLock},
    time::{Duration, SystemTime},
};

use hookwell::{Delivery, Keys, Message, Request, Scheme, Signer, Verifier, providers};

use crate::input::number;

pub(crate) static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let preset = |scheme| Preset { scheme: configured(scheme), genuine: OnceLock::new() };
    providers::catalog().into_iter().map(preset).collect()
});

pub(crate) struct Preset {
    pub(crate) scheme: Scheme,
    genuine: OnceLock<Genuine>,
}

impl Preset {
    /// The preset of that name. Any other word picks one too.
    pub(crate) fn named(word: &[u8]) -> &'static Self {
        let named = PRESETS.iter().find(|preset| preset.scheme.name().as_bytes() == word);
        named.unwrap_or(&PRESETS[number(word) % PRESETS.len()])
    }

    pub(crate) fn genuine(&self) -> &Genuine {
        self.genuine.get_or_init(|| Genuine::new(&self.scheme))
    }
}

/// A signed example event, and what made and checks it.
pub(crate) struct Genuine {
    pub(crate) signer: Signer,
    pub(crate) verifier: Verifier,
    /// A verifier without keys, if the provider's are fetched.
    pub(crate) fetching: Option<Verifier>,
    pub(crate) target: String,
    pub(crate) headers: Vec<(String, Vec<u8>)>,
    pub(crate) body: Vec<u8>,
}

impl Genuine {
    fn new(scheme: &Scheme) -> Self {
        let keys = keys_for(scheme);
        let signer = Signer::new(scheme.clone(), keys.clone()).unwrap();
        let sent = signer.sign(&example(scheme)).unwrap();
        let verifier =
            |keys| Verifier::new(scheme.clone(), keys).map(|verifier| verifier.with_clock(now));
        let headers = sent.headers().iter();
        Self {
            signer,
            verifier: verifier(keys).unwrap(),
            fetching: verifier(Keys::published()).ok().filter(Verifier::fetches_keys),
            target: sent.uri().to_string(),
            headers: headers
                .map(|(name, value)| (name.to_string(), value.as_bytes().into()))
                .collect(),
            body: sent.into_body(),
        }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request::new(&self.headers, &self.body).with_target(&self.target)
    }
}

/// Keys that sign and verify. They are fixed where they can be, so that a finding can be replayed.
pub(crate) fn keys_for(scheme: &Scheme) -> Keys {
    const HEX: &str = "6f1d0c3b5a79e8f7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c5b4a392817065";
    const PRIVATE: &str = "whsk_bx0MO1p56PfWxbSjkoFwb15NPCsaCfjn1sW0o5KBcGU=";
    /// Making an RSA key takes as long as a thousand inputs.
    static RSA: LazyLock<Keys> =
        LazyLock::new(|| Keys::generate(&providers::kick()).unwrap().into_keys());

    let fits = |keys: &Keys| Signer::new(scheme.clone(), keys.clone()).is_ok();
    let fixed = if scheme.has_shared_secret() {
        let prefixes = ["", "whsec_", "v1,whsec_", "user:"].iter();
        prefixes.map(|prefix| Keys::new(format!("{prefix}{HEX}"))).find(fits)
    } else {
        Some(Keys::new(PRIVATE)).filter(fits).or_else(|| Some(RSA.clone()).filter(fits))
    };
    fixed.unwrap_or_else(|| Keys::generate(scheme).unwrap().into_keys())
}

/// `preset` with a URL, and a value for each of its settings that has no default.
pub(crate) fn configured(preset: Scheme) -> Scheme {
    let mut scheme = preset.clone();
    for setting in preset.settings().iter().filter(|setting| setting.choices().is_empty()) {
        let value = match setting.name() {
            "jwks_url" | "endpoint_id" => continue,
            "topic_arn" => "arn:aws:sns:eu-west-1:123456789012:a",
            _ => "ours.example",
        };
        scheme = scheme.with_setting(setting.name(), value);
    }
    scheme.with_url("https://example.com/hook").with_endpoint_id("ep_1").with_verify_token("token")
}

pub(crate) fn example(scheme: &Scheme) -> Message {
    Message::example(scheme, "evt_1", "thing.made").with_time(now())
}

/// A fixed time, so that a finding can be replayed.
pub(crate) fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

/// Reads everything that a receiver reads from a delivery.
pub(crate) fn read(delivery: &Delivery<'_>) {
    let whole = delivery.fields();
    let items = whole.items().unwrap_or_default();
    assert_eq!(items.len(), whole.item_count(), "the limit on items would count wrongly");
    for fields in items.into_iter().chain([whole]) {
        let _ = (fields.id(), fields.event_type(), fields.created_at(), fields.is_test());
    }
    let _ = (whole.envelope(), delivery.handshake(), delivery.confirmation_url());
    let _ = (delivery.fingerprints(), delivery.content_fingerprint(), delivery.unsigned_query());
}
