//! Any text as a scheme file, and any scheme that it gives in use.

use hookwell::{Request, Scheme, Signer, Verifier};

use crate::{
    input::text,
    presets::{configured, example, keys_for, now, read},
};

pub(super) fn run(input: &[u8]) {
    let Ok(scheme) = Scheme::from_toml(&text(input)).map(configured) else { return };
    let keys = keys_for(&scheme);
    let verifier = match Verifier::new(scheme.clone(), keys.clone()) {
        Ok(verifier) => verifier.with_clock(now),
        // A setting may have a name or a default that nobody could give.
        Err(_) if !scheme.settings().is_empty() => return,
        Err(error) => panic!("an accepted scheme doesn't start: {error}"),
    };
    // RSA with SHA-1 only verifies.
    let Ok(signer) = Signer::new(scheme.clone(), keys) else { return };
    let Ok(sent) = signer.sign(&example(&scheme)) else { return };
    // A scheme may ask for what no request can have, such as a signature inside the signed bytes.
    let Ok(delivery) = verifier.verify_request(&sent) else { return };
    read(&delivery);
    let forged = Request::from(&sent).with_body(b"[1]\n");
    if scheme.signs_body() {
        assert!(verifier.verify_request(forged).is_err(), "another body passes");
    }
    verifier.explain(forged);
}
