//! Seeded properties of every preset.

use fastrand::Rng;
use hookwell_core::{Keys, Message, Scheme};

use crate::support::{NOW, Sent, at, presets, verifier};

fn word(rng: &mut Rng) -> String {
    (0..rng.usize(1..24)).map(|_| rng.alphanumeric()).collect()
}

fn example(scheme: &Scheme, key: &str, id: &str) -> Sent {
    let message = Message::example(scheme, id, "thing.made").with_time(at(NOW));
    Sent::of(scheme.clone(), Keys::new(key), message)
}

#[test]
fn what_is_signed_verifies() {
    let mut rng = Rng::with_seed(1);
    for (scheme, key) in presets() {
        let verifier = verifier(scheme.clone(), &key);
        // These two keep their timestamp in the body, which must therefore be JSON.
        let json_only = ["linear", "mailgun"].contains(&scheme.name());
        for _ in 0..10 {
            let body: Vec<u8> = match json_only {
                true => format!(r#"{{"a":"{}"}}"#, word(&mut rng)).into(),
                false => (0..rng.usize(..600)).map(|_| rng.u8(..)).collect(),
            };
            let time = at(NOW - 300 + rng.u64(..=600));
            let message = Message::new(body).with_id(word(&mut rng)).with_time(time);
            let sent = Sent::of(scheme.clone(), Keys::new(&key), message);
            assert_eq!(sent.outcome(&verifier), "ok", "{}", scheme.name());
        }
    }
}

#[test]
fn any_changed_signed_byte_fails() {
    let mut rng = Rng::with_seed(2);
    for (scheme, key) in presets() {
        let (name, verifier) = (scheme.name(), verifier(scheme.clone(), &key));
        let sent = example(&scheme, &key, &word(&mut rng));
        assert_eq!(sent.outcome(&verifier), "ok", "{name}");

        for at in (0..sent.body.len()).filter(|_| scheme.signs_body()) {
            let mut changed = sent.clone();
            changed.body[at] ^= rng.u8(1..);
            // Twilio signs a form's decoded fields, and not what separates them.
            let separator = name == "twilio" && b"&=".contains(&changed.body[at]);
            assert!(separator || changed.outcome(&verifier) != "ok", "{name}: body byte {at}");
        }
        for (index, (header, value)) in sent.headers.iter().enumerate() {
            let signed = ["signature", "hmac", "token", "timestamp"].map(|it| header.contains(it));
            if !(signed.contains(&true) || header.ends_with("-id") && scheme.signs_id()) {
                continue;
            }
            // OpenAI takes a signature whatever stands before it.
            let start = if name == "openai" && header.contains("signature") { 3 } else { 0 };
            for (at, byte) in value.iter().enumerate().skip(start) {
                let mut changed = sent.clone();
                // A change of letter case would leave hex as it is.
                changed.headers[index].1[at] = loop {
                    let other = rng.alphanumeric() as u8;
                    if !other.eq_ignore_ascii_case(byte) {
                        break other;
                    }
                };
                assert_ne!(changed.outcome(&verifier), "ok", "{name}: {header} byte {at}");
            }
        }
    }
}

#[test]
fn arbitrary_header_bytes_never_panic_or_pass_for_another_body() {
    let pieces =
        ["v1,", "v1a,", "v2a,", "t=", "v1=", "ts=", "sha256=", ",", " ", ";", "=", "-", "9"];
    let mut rng = Rng::with_seed(3);
    for (scheme, key) in presets() {
        let verifier = verifier(scheme.clone(), &key);
        let genuine = example(&scheme, &key, "evt_1");
        for round in 0..100 {
            let mut sent = if round % 2 == 0 { genuine.clone() } else { genuine.with_body("[7]") };
            let index = rng.usize(..sent.headers.len());
            if rng.bool() {
                sent.headers.push(sent.headers[index].clone());
            }
            let value = &mut sent.headers[index].1;
            value.truncate(rng.usize(..=value.len()));
            for _ in 0..rng.usize(..12) {
                value.extend(rng.choice(pieces).unwrap().bytes());
                value.extend((0..rng.usize(..4)).map(|_| rng.u8(..)));
            }
            let head = verifier.check_head(sent.request().with_body(b""));
            match verifier.verify_request(sent.request()) {
                Ok(delivery) => {
                    assert!(head.is_ok() && (round % 2 == 0 || !scheme.signs_body()));
                    let _ = (delivery.id(), delivery.event_type(), delivery.handshake());
                }
                Err(error) => assert!(!error.to_string().contains(char::is_control), "{error}"),
            }
        }
    }
}
