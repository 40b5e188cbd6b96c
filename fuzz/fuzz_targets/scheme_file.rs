//! Any text as a scheme file, and any scheme that it yields in use.
#![no_main]

use hookwell_core::{Keys, Message, Request, Scheme, Signer, Verifier};
use hookwell_fuzz::{configured, now, read};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(scheme) = Scheme::from_toml(text).map(configured) else { return };
    let keys = Keys::generate(&scheme).unwrap().into_keys();
    let verifier = Verifier::new(scheme.clone(), keys.clone()).unwrap().with_clock(now);
    let message = Message::example(&scheme, "evt_1", "thing.made").with_time(now());
    let Ok(sent) = Signer::new(scheme, keys).unwrap().sign(&message) else { return };
    if let Ok(delivery) = verifier.verify_request(&sent) {
        read(&delivery);
    }
    verifier.explain(Request::from(&sent).with_body(b"[1]\n"));
});
