//! Any bytes as a key that is configured, and as a key server's reply. The first line names a
//! preset, and the rest is the key.

use base64::prelude::*;
use hookwell::{Fetched, KeyFormat, Keys, MasterKey, Scheme, Signer, Verifier};

use crate::{
    input::{assert_printable, cut, text},
    presets::{Genuine, Preset, example, now},
};

pub(super) fn run(input: &[u8]) {
    let [name, bytes] = cut(input, b"\n");
    let preset = Preset::named(name);
    // Few mutations of base64 would leave DER intact, so the bytes are also taken as that.
    let encoded = BASE64_STANDARD.encode(bytes);
    let label = if preset.scheme.publishes_keys() { "CERTIFICATE" } else { "PUBLIC KEY" };
    let pem = format!("-----BEGIN {label}-----\n{encoded}\n-----END {label}-----");
    for key in [text(bytes), pem] {
        as_configured(&preset.scheme, &key);
        as_fetched(preset.genuine(), key.as_bytes());
    }
    if let Err(error) = MasterKey::new(&text(bytes)) {
        assert_printable(error);
    }
}

/// What an accepted key signs, it verifies.
fn as_configured(scheme: &Scheme, key: &str) {
    let verifier = match Verifier::new(scheme.clone(), Keys::new(key)) {
        Ok(verifier) => verifier.with_clock(now),
        Err(error) => return assert_printable(error),
    };
    let Ok(signer) = Signer::new(scheme.clone(), Keys::new(key)) else { return };
    let Ok(sent) = signer.sign(&example(scheme)) else { return };
    // Bare hex or base64 is a private key to a signer, and a public one to a verifier.
    let has_two_readings = matches!(scheme.key_format(), KeyFormat::Hex | KeyFormat::Base64)
        && !scheme.has_shared_secret();
    if let Err(error) = verifier.verify_request(&sent) {
        let is_past_a_limit = error.code() == "malformed_header";
        assert!(is_past_a_limit || has_two_readings, "{}: {error}", scheme.name());
    }
}

/// No seed has the key that signed the genuine request, so no reply may let that pass.
fn as_fetched(genuine: &Genuine, reply: &[u8]) {
    let Some(verifier) = &genuine.fetching else { return };
    let mut wanted = verifier.key_request(genuine.request()).unwrap().unwrap();
    let keys = loop {
        match wanted.read(reply) {
            Ok(Fetched::Keys(keys)) => break keys,
            Ok(Fetched::Next(next)) => wanted = next,
            Ok(other) => panic!("this target doesn't know {other:?}"),
            Err(error) => return assert_printable(error),
        }
        wanted.to_http();
    };
    assert!(verifier.with_fetched(&keys).verify_request(genuine.request()).is_err());
}
