//! Several keys and several signatures.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use hookwell_core::{Keys, Verifier, providers::*};

use crate::{
    fixtures,
    support::{NOW, OTHER_SECRET, SECRET, Sent, TEXT, at, verifier},
    tokens_and_keys::first,
};

const SIGNATURE: &str = "clemta-webhook-signature";

fn fingerprints(sent: &Sent, verifier: &Verifier) -> Vec<[u8; 32]> {
    verifier.verify_request(sent.request()).unwrap().fingerprints()
}

#[test]
fn any_signature_may_match_any_key() {
    let both = format!("{SECRET} {OTHER_SECRET}");
    let reversed = format!("{OTHER_SECRET} {SECRET}");
    for theirs in [&both, &reversed] {
        for ours in [SECRET, OTHER_SECRET, &both] {
            assert_eq!(Sent::new(clemta(), theirs, "{}").outcome(&verifier(clemta(), ours)), "ok");
        }
    }
}

#[test]
fn v1a_counts_alone_or_beside_a_bad_v1() {
    let pair = Keys::generate_pair(&clemta()).unwrap();
    let public = pair.public_key().unwrap();
    for theirs in [pair.secret(), &format!("{OTHER_SECRET} {}", pair.secret())] {
        let sent = Sent::new(clemta(), theirs, "{}");
        assert_eq!(sent.outcome(&verifier(clemta(), public)), "ok");
        assert_eq!(sent.outcome(&verifier(clemta(), &format!("{SECRET} {public}"))), "ok");
        assert_eq!(sent.outcome(&verifier(clemta(), SECRET)), "signature_mismatch");
    }
    let keyed_with_the_public_key = Sent::new(clemta(), &public.replace("whpk_", "whsec_"), "{}");
    assert_ne!(keyed_with_the_public_key.outcome(&verifier(clemta(), public)), "ok");
}

#[test]
fn a_key_is_named_by_its_label_until_it_expires() {
    let old = Keys::new(OTHER_SECRET).with_label("old").with_expiry(at(NOW + 1));
    let verifier = Verifier::new(clemta(), Keys::new(SECRET).with_label("new").and(old)).unwrap();
    let before = verifier.clone().with_clock(|| at(NOW));
    for (key, label) in [(SECRET, "new"), (OTHER_SECRET, "old")] {
        let sent = Sent::new(clemta(), key, "{}");
        assert_eq!(before.verify_request(sent.request()).unwrap().key_label(), label);
    }
    assert_eq!(
        Sent::new(clemta(), OTHER_SECRET, "{}").error(&verifier.with_clock(|| at(NOW + 1))),
        "no signature matches; saw 1 signature(s) and have 1 unexpired key(s)"
    );
}

#[test]
fn keys_are_replaced_without_failing_a_request() {
    let verifier = verifier(clemta(), SECRET);
    let sent = Sent::new(clemta(), &format!("{SECRET} {OTHER_SECRET}"), "{}");
    let checks = AtomicUsize::new(0);
    thread::scope(|scope| {
        let check = || {
            while checks.fetch_add(1, SeqCst) < 3000 {
                assert_eq!(sent.outcome(&verifier.clone()), "ok");
            }
        };
        let readers = [scope.spawn(check), scope.spawn(check)];
        while !readers.iter().all(|reader| reader.is_finished()) {
            verifier.replace_keys(Keys::new(OTHER_SECRET)).unwrap();
            verifier.replace_keys(Keys::new(SECRET)).unwrap();
        }
    });

    let clone = verifier.clone();
    verifier.replace_keys(Keys::new(OTHER_SECRET)).unwrap();
    verifier.replace_keys(Keys::new("")).unwrap_err();
    assert_eq!(Sent::new(clemta(), OTHER_SECRET, "{}").outcome(&clone), "ok");
    assert_eq!(Sent::new(clemta(), SECRET, "{}").outcome(&clone), "signature_mismatch");
}

#[test]
fn a_replay_has_the_same_fingerprint_however_it_is_spelled() {
    let verifier = verifier(clement(), TEXT);
    let sent = Sent::new(clement(), TEXT, "{}");
    let header = sent.header("clement-signature");
    let first = fingerprints(&sent, &verifier);
    let (time, hex) = header.split_once(",v1=").unwrap();
    assert_eq!(first.len(), 1);
    for spelling in [
        format!("{time},v1={}", hex.to_uppercase()),
        format!("v1={hex}, {time}, v1={hex}"),
        format!("{time},v1={},v1={hex}", "0".repeat(64)),
    ] {
        let replay = sent.with("clement-signature", spelling).with("clement-event-id", "evt_2");
        assert_eq!(fingerprints(&replay, &verifier), first);
    }
    assert_ne!(fingerprints(&Sent::new(clement(), TEXT, "[]"), &verifier), first);

    let [low, high] = &fixtures::of("sendgrid")[..] else { panic!("two fixtures") };
    let verifier = low.verifier();
    assert_eq!(fingerprints(&low.sent(), &verifier), fingerprints(&high.sent(), &verifier));
}

#[test]
fn every_matching_signature_has_a_fingerprint_but_a_token_has_none() {
    let both = format!("{SECRET} {OTHER_SECRET}");
    let ours = verifier(clemta(), &both);
    let sent = Sent::new(clemta(), &both, "{}");
    let header = sent.header(SIGNATURE);
    let alone = header.split(' ').flat_map(|one| fingerprints(&sent.with(SIGNATURE, one), &ours));
    assert_eq!(fingerprints(&sent, &ours), alone.into_iter().collect::<Vec<_>>());

    let sent = Sent::new(gitlab_token(), TEXT, "{}");
    assert!(fingerprints(&sent, &verifier(gitlab_token(), TEXT)).is_empty());
}

#[test]
fn a_mismatch_counts_each_key_and_root_that_could_have_matched() {
    let three = verifier(clemta(), &[SECRET; 3].join(" "));
    let error = Sent::new(clemta(), OTHER_SECRET, "{}").error(&three);
    assert!(error.ends_with("have 3 unexpired key(s)"), "{error}");

    let apple = first("apple");
    let error = apple.sent().error(&apple.verifier_of(apple.scheme(), Keys::published()));
    assert!(error.ends_with("have 1 unexpired key(s)"), "{error}");
}

/// An item may come again in another batch, which is then no replay.
#[test]
fn a_batch_does_not_take_the_fingerprint_of_one_of_its_items() {
    let adyen = first("adyen");
    assert!(fingerprints(&adyen.sent(), &adyen.verifier()).is_empty());
}
