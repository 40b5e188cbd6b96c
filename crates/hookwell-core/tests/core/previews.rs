//! What a server asks short of verifying: whether to read a body, what a check will cost, and
//! whether a refused request is worth keeping.

use hookwell_core::{
    Algorithm, Encoding, Field, Keys, Scheme, Signature, TimeFormat, Verifier, providers::*,
};

use crate::{
    fixtures,
    support::{NOW, OTHER_SECRET, SECRET, Sent, TEXT, at, verifier},
    tokens_and_keys::first,
};

fn signing(template: &str) -> Scheme {
    let signature = Signature::new(Algorithm::HmacSha256, Encoding::Hex, template);
    Scheme::new("acme", Field::header("signature")).with_signature(signature)
}

#[test]
fn a_head_passes_without_the_signed_values_that_its_body_holds() {
    let field = || Field::json("/value");
    let sent =
        Sent::new(signing(&format!("{NOW}.{{body}}")), TEXT, format!(r#"{{"value":{NOW}}}"#));
    for scheme in [
        signing("{id}.{body}").with_event_id(field()),
        signing("{timestamp}.{body}").with_timestamp(field(), TimeFormat::Seconds),
        signing("{nonce}.{body}").with_nonce(field()),
    ] {
        let verifier = verifier(scheme, TEXT);
        assert_eq!(sent.outcome(&verifier), "ok");
        assert_eq!(verifier.check_head(sent.request().with_body(b"")), Ok(()));
    }
}

#[test]
fn a_scheme_refuses_an_unsigned_or_stale_head_without_any_key() {
    let code = |sent: &Sent, now| {
        stripe().check_head(sent.request().with_body(b""), at(now)).map_err(|error| error.code())
    };
    let sent = Sent::new(stripe(), TEXT, "{}");
    assert_eq!(code(&sent, NOW), Ok(()));
    assert_eq!(code(&sent, NOW + 301), Err("timestamp_too_old"));
    assert_eq!(code(&Sent::unsigned("{}"), NOW), Err("missing_header"));
}

#[test]
fn a_request_that_no_key_could_save_lacks_more_than_a_key() {
    // Linear's time and Netlify's digest are looked at only after the signature has matched.
    let linear_event = fixtures::of("linear").remove(0);
    let lacks_only_key = |sent: &Sent, scheme, now| {
        let verifier = verifier(scheme, TEXT).with_clock(move || at(now));
        assert_ne!(sent.outcome(&verifier), "ok");
        verifier.lacks_only_key(sent.request())
    };
    let (sent, now) = (linear_event.sent(), linear_event.now);
    assert!(lacks_only_key(&sent, linear(), now));
    assert!(!lacks_only_key(&sent, linear(), now + 24 * 3600));
    assert!(!lacks_only_key(&sent.without("linear-signature"), linear(), now));

    let (sent, now) = (first("netlify").sent(), first("netlify").now);
    assert!(lacks_only_key(&sent, netlify(), now));
    assert!(!lacks_only_key(&sent.with_body("[]"), netlify(), now));
}

fn public_key() -> String {
    Keys::generate_pair(&clemta()).unwrap().public_key().unwrap().to_owned()
}

#[test]
fn keys_are_counted_for_one_kind_of_signature_and_so_are_their_changes() {
    let ours = verifier(clemta(), &format!("{SECRET} {OTHER_SECRET} {}", public_key()));
    assert_eq!((ours.key_count(), ours.key_changes()), (2, 0));
    for changes in 1..=2 {
        ours.replace_keys(Keys::new(SECRET)).unwrap();
        assert_eq!((ours.key_count(), ours.key_changes()), (1, changes));
    }
    assert_eq!(verifier(stripe(), TEXT).key_count(), 1);
    assert_eq!(first("apple").verifier().key_count(), 1);
}

#[test]
fn the_cost_of_a_check_follows_the_public_keys_that_it_would_try() {
    let cost = |verifier: &Verifier, sent: &Sent| verifier.public_key_checks(sent.request());
    let ours = verifier(clemta(), &format!("{SECRET} {} {}", public_key(), public_key()));
    let sent = Sent::new(clemta(), SECRET, "{}");
    let offering = |count| sent.with("clemta-webhook-signature", "v1a,AAAA ".repeat(count));
    assert_eq!([&sent, &offering(1), &offering(3)].map(|sent| cost(&ours, sent)), [0, 2, 6]);
    assert_eq!(cost(&verifier(clemta(), SECRET), &offering(3)), 0);
    assert_eq!(cost(&verifier(stripe(), TEXT), &sent), 0);

    // A body is not parsed for this, so it may hold as many signatures as the limit allows.
    // SNS has two algorithms.
    assert_eq!(cost(&first("sns").verifier(), &Sent::unsigned("")), 2 * 16);
    let apple = first("apple");
    let both = apple.verifier_of(apple.scheme(), Keys::published().and(Keys::new(&apple.key)));
    assert_eq!([&apple.verifier(), &both].map(|ours| cost(ours, &apple.sent())), [9, 18]);
}
