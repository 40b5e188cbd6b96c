//! Edits a genuine request of any preset, then verifies and explains it.
#![no_main]

use std::sync::LazyLock;

use hookwell_core::{Keys, Message, Request, Signer, Verifier};
use hookwell_fuzz::{PRESETS, now, read};

type Headers = Vec<(String, Vec<u8>)>;

/// Which header, where in it, how many bytes to drop, and what to put there.
type Edit<'a> = (u8, u8, u8, &'a [u8]);

static GENUINE: LazyLock<Vec<(Verifier, Headers, Vec<u8>)>> = LazyLock::new(|| {
    let genuine = PRESETS.iter().map(|scheme| {
        let keys = Keys::generate(scheme).unwrap().into_keys();
        let message = Message::example(scheme, "evt_1", "thing.made").with_time(now());
        let sent = Signer::new(scheme.clone(), keys.clone()).unwrap().sign(&message).unwrap();
        let headers = sent.headers().iter();
        let headers = headers.map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()));
        let verifier = Verifier::new(scheme.clone(), keys).unwrap().with_clock(now);
        (verifier, headers.collect(), sent.body().clone())
    });
    genuine.collect()
});

libfuzzer_sys::fuzz_target!(|input: (u8, bool, Vec<Edit<'_>>, &str, Option<&[u8]>)| {
    let (preset, explain, edits, target, other_body) = input;
    let (verifier, headers, body) = &GENUINE[usize::from(preset) % GENUINE.len()];
    let mut headers = headers.clone();
    for (which, at, dropped, text) in edits {
        let index = usize::from(which) % headers.len();
        if which > 200 {
            headers.push(headers[index].clone());
        }
        let value = &mut headers[index].1;
        let start = value.len().min(at.into());
        value.splice(start..value.len().min(start + usize::from(dropped)), text.iter().copied());
    }
    let request = Request::new(&headers, other_body.unwrap_or(body)).with_target(target);

    verifier.unsigned_handshake(request);
    match verifier.verify_request(request) {
        Ok(delivery) => {
            assert!(verifier.check_head(request).is_ok());
            assert!(delivery.body() == body || !verifier.scheme().signs_body());
            read(&delivery);
        }
        Err(error) => {
            assert!(!error.to_string().contains(char::is_control));
            if explain {
                verifier.explain(request);
            }
        }
    }
});
