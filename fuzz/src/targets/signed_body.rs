//! Any body, properly signed. This reaches the signer's writing into JSON and forms, and all that is
//! parsed after a signature is checked. The first line names a preset, and the rest is the body.

use hookwell::{Message, VerifyError};
use serde_json::{Map, Value};

use crate::{
    input::{assert_printable, cut},
    presets::{Preset, now, read},
};

pub(super) fn run(input: &[u8]) {
    let [name, body] = cut(input, b"\n");
    let preset = Preset::named(name);
    let (name, genuine) = (preset.scheme.name(), preset.genuine());
    let message = Message::new(body).with_id("evt_1").with_time(now());
    let sent = match genuine.signer.sign(&message) {
        Ok(sent) => sent,
        Err(error) => return assert_printable(error),
    };
    genuine.verifier.unsigned_handshake((&sent).into());
    match genuine.verifier.verify_request(&sent) {
        Ok(delivery) => read(&delivery),
        // The body itself can be past a limit, stale, or meant for someone else.
        Err(error) => {
            let is_mismatch = matches!(error, VerifyError::SignatureMismatch { .. });
            assert!(!is_mismatch || could_be_challenge(body), "{name}: {error}");
            assert_printable(error);
        }
    }
    if name == "mailgun" {
        assert_only_signature_differs(body, sent.body());
    }
}

/// X's handshake signs such a text for whoever asks, so it is never taken as an event.
fn could_be_challenge(body: &[u8]) -> bool {
    body.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte))
}

fn assert_only_signature_differs(before: &[u8], after: &[u8]) {
    let Ok(Value::Object(mut before)) = serde_json::from_slice(before) else { return };
    let mut after: Map<_, _> = serde_json::from_slice(after).unwrap();
    before.remove("signature");
    after.remove("signature");
    assert_eq!(before, after);
}
