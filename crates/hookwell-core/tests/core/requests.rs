//! Headers and bodies as senders, proxies and forgers write them.

use std::{collections::HashMap, time::Duration};

use base64::prelude::*;
use hookwell_core::{Algorithm, Encoding, Field, Keys, Message, Scheme, Signature, providers::*};

use crate::{
    fixtures,
    support::{NOW, OTHER_SECRET, SECRET, Sent, TEXT, at, verifier},
    tokens_and_keys::first,
};

const ID: &str = "clemta-webhook-id";
const TIME: &str = "clemta-webhook-timestamp";
const SIGNATURE: &str = "clemta-webhook-signature";

fn genuine() -> Sent {
    Sent::new(clemta(), SECRET, "{}")
}

fn outcome(sent: &Sent) -> &'static str {
    sent.outcome(&verifier(clemta(), SECRET))
}

#[test]
fn a_good_entry_is_found_in_any_list() {
    let good = genuine().header(SIGNATURE);
    let bad = Sent::new(clemta(), OTHER_SECRET, "{}").header(SIGNATURE);
    for other in [&bad, "v2,AAAA", "v0=00", "v1,***", "v1,", "v1a,AAAA"] {
        for (first, second) in [(other, &*good), (&good, other)] {
            for between in [" ", ", ", ",", "   ", "\t"] {
                let list = format!(" {first}{between}{second} ");
                assert_eq!(outcome(&genuine().with(SIGNATURE, &*list)), "ok", "{list}");
            }
            assert_eq!(outcome(&genuine().with(SIGNATURE, first).and(SIGNATURE, second)), "ok");
        }
    }
}

#[test]
fn a_timestamp_entry_may_be_spaced_or_on_its_own_line() {
    const HEADER: &str = "stripe-signature";
    let (verifier, sent) = (verifier(stripe(), TEXT), Sent::new(stripe(), TEXT, "{}"));
    let header = sent.header(HEADER);
    let (time, hex) = header.split_once(",v1=").unwrap();
    let upper = format!("v1={}", hex.to_uppercase());
    assert_eq!(sent.with(HEADER, format!("{time}, {upper}")).outcome(&verifier), "ok");
    assert_eq!(sent.with(HEADER, &*upper).and(HEADER, time).outcome(&verifier), "ok");
    assert_eq!(sent.and(HEADER, format!("t={}", NOW + 1)).outcome(&verifier), "malformed_header");
    assert_eq!(
        sent.with(HEADER, upper).error(&verifier),
        "header `stripe-signature` has no `t=` entry"
    );
}

#[test]
fn header_names_may_be_in_any_case() {
    let headers = genuine().headers.into_iter().map(|(name, value)| (name.to_uppercase(), value));
    let headers: HashMap<_, _> = headers.collect();
    assert!(verifier(clemta(), SECRET).verify(&headers, b"{}").is_ok());
}

#[test]
fn a_repeated_header_must_agree_with_itself() {
    assert_eq!(outcome(&genuine().and(ID, "evt_1").and(TIME, NOW.to_string())), "ok");
    assert_eq!(outcome(&genuine().and(ID, "evt_2")), "malformed_header");
    assert_eq!(outcome(&genuine().and(TIME, (NOW + 1).to_string())), "malformed_header");

    let (verifier, sent) = (verifier(clement(), TEXT), Sent::new(clement(), TEXT, "{}"));
    assert_eq!(sent.and("clement-event-id", "evt_2").outcome(&verifier), "malformed_header");
    assert_eq!(sent.without("clement-event-id").outcome(&verifier), "ok");
}

#[test]
fn signed_bytes_cannot_be_cut_into_another_id_and_body() {
    let sent = Sent::new(clemta(), SECRET, format!("start.{NOW}.forged"));
    let recut = sent.with(ID, format!("evt_1.{NOW}.start")).with_body("forged");
    assert_eq!(outcome(&recut), "malformed_header");

    // Twitch puts nothing between the values, and its bodies hold fresh times.
    let twitch = &fixtures::of("twitch")[0];
    let (sent, id) = (twitch.sent(), "twitch-eventsub-message-id");
    let time = sent.header("twitch-eventsub-message-timestamp");
    let (start, rest) = str::from_utf8(&sent.body).unwrap().split_once(&time).unwrap();
    let recut = sent.with(id, sent.header(id) + &time + start).with_body(rest);
    assert_eq!(recut.outcome(&twitch.verifier()), "malformed_header");

    let id_last = Scheme::new("acme", Field::header("x-signature"))
        .with_signature(Signature::new(Algorithm::HmacSha512, Encoding::Hex, "{body}.{id}"))
        .with_event_id(Field::header("x-id"));
    let (sent, verifier) = (Sent::new(id_last.clone(), TEXT, "10.50"), verifier(id_last, TEXT));
    assert_eq!(sent.outcome(&verifier), "ok");
    assert_eq!(
        sent.with("x-id", "50.evt_1").with_body("10").outcome(&verifier),
        "malformed_header"
    );
}

#[test]
fn a_signature_of_another_length_is_refused() {
    let right = BASE64_STANDARD.decode(&genuine().header(SIGNATURE)["v1,".len()..]).unwrap();
    let padded = [&right[..], &[0; 200]].concat();
    for len in 0..padded.len() {
        let entry = format!("v1,{}", BASE64_STANDARD.encode(&padded[..len]));
        let wanted = if len == right.len() { "ok" } else { "signature_mismatch" };
        assert_eq!(outcome(&genuine().with(SIGNATURE, entry)), wanted, "{len} bytes");
    }
}

#[test]
fn the_tolerance_includes_its_edge_on_both_sides() {
    let late_in_the_second = at(NOW) + Duration::from_millis(999);
    let verifier = verifier(clemta(), SECRET).with_clock(move || late_in_the_second);
    let sent = |secs| Sent::of(clemta(), Keys::new(SECRET), Message::new("").with_time(at(secs)));
    assert_eq!([NOW - 300, NOW + 300].map(|secs| sent(secs).outcome(&verifier)), ["ok"; 2]);
    assert_eq!(sent(NOW - 301).error(&verifier), "timestamp is 301 s old; tolerance is 300 s");
    assert_eq!(
        sent(NOW + 301).error(&verifier),
        "timestamp is 301 s in the future; tolerance is 300 s"
    );
}

#[test]
fn an_absurd_timestamp_is_refused_before_the_body_is_read() {
    let verifier = verifier(clemta(), SECRET);
    for (time, code) in [
        ((NOW * 1000).to_string(), "timestamp_in_future"),
        (i64::MAX.to_string(), "timestamp_in_future"),
        (u64::MAX.to_string(), "timestamp_in_future"),
        ("0".into(), "timestamp_too_old"),
        (i64::MIN.to_string(), "malformed_header"),
        (u128::MAX.to_string(), "malformed_header"),
        ("-1".into(), "malformed_header"),
        ("1.8e9".into(), "malformed_header"),
        (String::new(), "malformed_header"),
    ] {
        let sent = genuine().with(TIME, &*time);
        assert_eq!(sent.outcome(&verifier), code, "{time}");
        assert_eq!(verifier.check_head(sent.request().with_body(b"")).unwrap_err().code(), code);
    }
}

#[test]
fn any_body_is_verified_as_bytes_and_handed_over_unchanged() {
    let (gzip, large) =
        (b"\x1F\x8B\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0", vec![b'x'; 3 << 20]);
    let bodies: [&[u8]; 8] = [
        b"",
        b"\xFF\xFE",
        b"not JSON",
        b"\xEF\xBB\xBF{}\r\n",
        b"a\0b",
        b"$& %s {id}",
        gzip,
        &large,
    ];
    let verifier = verifier(clemta(), SECRET);
    for body in bodies {
        let sent = Sent::new(clemta(), SECRET, body);
        let delivery = verifier.verify_request(sent.request()).unwrap();
        assert!(delivery.body() == body && delivery.event_body() == body);
        assert_eq!((delivery.id().as_deref(), delivery.event_type()), (Some("evt_1"), None));
    }
}

#[test]
fn limits_hold_at_their_edge_and_can_be_raised() {
    let (usual, good) = (verifier(clemta(), SECRET), genuine().header(SIGNATURE));
    let raised = verifier(clemta().with_max_signatures(17).with_max_signature_header(8193), SECRET);
    let entries = |count: usize| genuine().with(SIGNATURE, "v1,AAAA ".repeat(count - 1) + &good);
    let bytes = |len: usize| genuine().and(SIGNATURE, "x".repeat(len - good.len()));
    for (at_limit, past_it, problem) in [
        (entries(16), entries(17), "has 17 signatures; the limit is 16"),
        (bytes(8192), bytes(8193), "has 8193 bytes; the limit is 8192"),
    ] {
        assert_eq!(at_limit.outcome(&usual), "ok");
        assert_eq!(past_it.error(&usual), format!("header `{SIGNATURE}` {problem}"));
        assert_eq!(past_it.outcome(&raised), "ok");
    }
}

#[test]
fn errors_say_what_was_wanted_and_what_was_seen() {
    for (sent, header, problem) in [
        (genuine().without(ID), ID, "or header `webhook-id` is missing"),
        (genuine().without(SIGNATURE), SIGNATURE, "or header `webhook-signature` is missing"),
        (genuine().with(ID, " "), ID, "is empty"),
        (genuine().and(ID, "evt_2"), ID, "is given twice, with different values"),
        (genuine().with(ID, "a.b"), ID, "contains `.`, which separates signed values"),
        (genuine().with(TIME, "\x1B[2J"), TIME, r#"should be Unix seconds, but is "\x1b[2J""#),
    ] {
        assert_eq!(sent.error(&verifier(clemta(), SECRET)), format!("header `{header}` {problem}"));
    }
    let body = r#"{"signature":{"signature":"00","timestamp":"part of a body"}}"#;
    assert_eq!(
        Sent::unsigned(body).error(&verifier(mailgun(), TEXT)),
        "`/signature/timestamp` in the body should be Unix seconds"
    );
}

#[test]
fn a_header_given_to_the_signer_replaces_its_default() {
    let message = Message::new("{}").with_header(ID, "evt_2").with_time(at(NOW));
    assert_eq!(outcome(&Sent::of(clemta(), Keys::new(SECRET), message)), "ok");
}

#[test]
fn only_clements_own_metadata_flags_a_test() {
    let scheme = hookwell_core::providers::clement();
    let flag = r#"{"metadata":{"test":true}}"#;
    for (body, is_test) in [(flag.to_owned(), true), (format!(r#"{{"data":{flag}}}"#), false)] {
        let (sent, verifier) =
            (Sent::new(scheme.clone(), TEXT, body), verifier(scheme.clone(), TEXT));
        assert_eq!(verifier.verify_request(sent.request()).unwrap().fields().is_test(), is_test);
    }
}

#[test]
fn a_timestamp_is_signed_as_it_is_written() {
    let padded = genuine().with(TIME, format!("0{NOW}"));
    assert_eq!(outcome(&padded), "signature_mismatch");
    assert_eq!(
        outcome(&padded.with(SIGNATURE, "v1,FPxNcOvjU0WsIqwXi6DJ8VqyxtTWos9K9RM+196k6YM=")),
        "ok"
    );
}

#[test]
fn ed25519_is_verified_strictly() {
    use ed25519_dalek::{Signature, Verifier, VerifyingKey};

    let public = "F/+tgGjcDemTXTZjbzrRtd5t40E7EjiORTsF8qTB09s=";
    // Its R is the identity, which has small order.
    let lax =
        "AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD0HvphwTG3EifgB/o3IT7WYiLRTkOAoEpaPQWG5RncBQ==";
    let key = VerifyingKey::try_from(&*BASE64_STANDARD.decode(public).unwrap()).unwrap();
    let signature = Signature::from_slice(&BASE64_STANDARD.decode(lax).unwrap()).unwrap();
    key.verify(format!("evt_1.{NOW}.{{}}").as_bytes(), &signature).unwrap();

    let (sent, key) = (genuine().with(SIGNATURE, format!("v1a,{lax}")), format!("whpk_{public}"));
    assert_eq!(sent.outcome(&verifier(clemta(), &key)), "signature_mismatch");
}

#[test]
fn a_token_in_a_header_has_the_limit_of_any_signature() {
    let genuine = first("netlify");
    let sent = genuine.sent().with("x-webhook-signature", "x".repeat(8193));
    assert_eq!(
        sent.error(&genuine.verifier()),
        "header `x-webhook-signature` has 8193 bytes; the limit is 8192"
    );
}

#[test]
fn a_signature_counts_only_in_the_parameter_that_the_scheme_names() {
    let scheme = |place| {
        let signature = Signature::new(Algorithm::HmacSha256, Encoding::Hex, "{body}");
        Scheme::new("acme", place).with_signature(signature)
    };
    let hex = Sent::new(scheme(Field::header("sig")), TEXT, "{}").header("sig");
    for (name, wanted) in [("sig", "ok"), ("other", "missing_header")] {
        let sent = Sent { target: format!("/?{name}={hex}"), ..Sent::unsigned("{}") };
        assert_eq!(sent.outcome(&verifier(scheme(Field::query("sig")), TEXT)), wanted);
    }
}
