//! Which key a request asks for, and what is made of the reply.

use hookwell_core::{Fetched, FetchedKeys, KeyRequest, Keys, Message, Scheme, Signer, Verifier};

use crate::{
    support::{Sent, at},
    tokens_and_keys::{Genuine, all, changed, first},
};

fn fetching(vector: &Genuine) -> Verifier {
    vector.verifier_of(vector.scheme(), Keys::published())
}

fn request_of(verifier: &Verifier, sent: &Sent) -> KeyRequest {
    verifier.key_request(sent.request()).unwrap().unwrap()
}

fn keys_in(request: &KeyRequest, reply: &str) -> FetchedKeys {
    match request.read(reply.as_bytes()).unwrap() {
        Fetched::Keys(keys) => keys,
        other => panic!("{other:?} came in place of keys"),
    }
}

/// The request for the key itself, after any login.
fn logged_in(request: KeyRequest) -> KeyRequest {
    match request.read(br#"{"access_token":"t-1"}"#) {
        Ok(Fetched::Next(next)) => next,
        _ => request,
    }
}

#[test]
fn a_genuine_request_passes_once_its_key_is_fetched() {
    for vector in all().into_iter().filter(|vector| vector.key_url.is_some() && !vector.foreign) {
        let name = vector.name();
        let verifier = fetching(&vector);
        let sent = vector.sent();
        assert_eq!(sent.outcome(&verifier), "key_unavailable", "{name}");
        let request = logged_in(request_of(&verifier, &sent));
        assert_eq!(Some(request.to_http().uri().to_string()), vector.key_url, "{name}");

        let keys = keys_in(&request, vector.key_reply.as_ref().unwrap_or(&vector.key));
        assert!(keys.has_key_for(&request), "{name}");
        let verifier = verifier.with_fetched(&keys);
        assert_eq!(verifier.verify_request(sent.request()).expect(&name).key_label(), "published");
        assert!(verifier.public_key_checks(sent.request()) > 0, "{name}");
    }
}

#[test]
fn what_is_refused_without_a_key_fetches_none() {
    let cases = changed().into_iter().filter(|(_, vector, _)| vector.key_url.is_some());
    for (name, vector, code) in cases {
        // A digest's claim is looked at after the signature.
        let needs_key =
            ["ok", "signature_mismatch"].contains(&&*code) || name.ends_with("no digest");
        let refusal =
            fetching(&vector).key_request(vector.sent().request()).err().map(|error| error.code());
        assert_eq!(refusal, (!needs_key).then_some(&*code), "{name}");
    }
}

#[test]
fn only_the_providers_own_certificate_address_is_fetched() {
    let paypal = first("paypal");
    let sns = first("sns");
    let changes = |url: &str| {
        let (host, path) = url["https://".len()..].split_once('/').unwrap();
        let (directory, file) = url.rsplit_once('-').unwrap();
        [
            format!("http://{host}/{path}"),
            format!("https://{host}.example.net/{path}"),
            format!("https://{host}@example.net/{path}"),
            format!("https://a.{host}/{path}"),
            format!("https://{host}:8443/{path}"),
            format!("https://example.net/{host}/{path}"),
            format!("https://{host}/other/{path}"),
            format!("{directory}-/../../{file}"),
            format!("{directory}-%2e%2e{file}"),
            format!("{directory}-{}{file}", "a".repeat(128)),
            format!("{url}?a={file}"),
            format!("{url}#{file}"),
            // The other environment, another region, and a bucket.
            url.replace("sandbox.", "").replace("eu-west-1", "us-east-1"),
            url.replace("sandbox.", "a.").replace("eu-west-1", "s3"),
        ]
    };
    let code = |vector, sent: Sent| {
        fetching(vector).key_request(sent.request()).err().map(|error| error.code())
    };
    for url in changes(paypal.key_url.as_ref().unwrap()) {
        let sent = paypal.sent().with("paypal-cert-url", &*url);
        assert_eq!(code(&paypal, sent), Some("malformed_header"), "{url}");
    }
    let genuine = sns.key_url.as_ref().unwrap();
    let body = String::from_utf8(sns.sent().body).unwrap();
    for url in changes(genuine) {
        let sent = sns.sent().with_body(body.replace(genuine, &url));
        assert_eq!(code(&sns, sent), Some("malformed_header"), "{url}");
    }
    assert_eq!(code(&paypal, paypal.sent().without("paypal-cert-url")), Some("missing_header"));
    let circle = first("circle");
    let sent = circle.sent().with("x-circle-key-id", "../../wallets");
    assert_eq!(code(&circle, sent), Some("malformed_header"));
}

#[test]
fn credentials_go_to_the_provider_and_nowhere_else() {
    let request = |name| request_of(&fetching(&first(name)), &first(name).sent());
    let circle = request("circle").to_http();
    assert_eq!(circle.headers()["authorization"], "Bearer k");
    assert!(circle.headers()["authorization"].is_sensitive());
    let plaid = request("plaid").to_http();
    let body: serde_json::Value = serde_json::from_slice(plaid.body()).unwrap();
    assert_eq!(plaid.method(), "POST");
    assert_eq!(body, serde_json::json!({ "client_id": "c", "secret": "s", "key_id": "k1" }));
    let login = request("ebay").to_http();
    assert_eq!(login.uri(), "https://api.ebay.com/identity/v1/oauth2/token");
    assert_eq!(login.headers()["authorization"], "Basic Yzpz");
    assert_eq!(logged_in(request("ebay")).to_http().headers()["authorization"], "Bearer t-1");

    for vector in ["circle", "plaid", "ebay", "paypal", "sns", "pubsub"].map(first) {
        let scheme = vector.scheme().with_setting("jwks_url", "http://127.0.0.1:1/keys");
        let verifier = vector.verifier_of(scheme, Keys::published());
        let sent = vector.sent();
        let request = request_of(&verifier, &sent);
        let http = request.to_http();
        assert_eq!(http.uri(), "http://127.0.0.1:1/keys");
        assert!(http.body().is_empty() && !http.headers().contains_key("authorization"));
        assert_eq!(sent.outcome(&verifier.with_fetched(&keys_in(&request, &vector.key))), "ok");
    }
}

#[test]
fn a_replaced_address_has_a_cache_key_of_its_own_without_its_credentials() {
    for vector in ["circle", "paypal", "pubsub"].map(first) {
        let request = |url: &str| {
            let scheme = vector.scheme().with_setting("jwks_url", url);
            request_of(&vector.verifier_of(scheme, Keys::published()), &vector.sent())
        };
        let url = "https://hidden:hidden%21@keys.example/hidden?token=hidden";
        let ours = request(url);
        let other = request(&format!("{url}2"));
        assert!(ours.cache_key().starts_with("https://keys.example#"), "{ours:?}");
        assert!(!format!("{ours:?}").contains("hidden"), "{ours:?}");
        assert_eq!(ours.cache_key(), request(url).cache_key());
        assert_ne!(ours.cache_key(), other.cache_key());
        assert_eq!(ours.to_http().uri(), "https://keys.example/hidden?token=hidden");
        // printf 'hidden:hidden!' | base64
        assert_eq!(ours.to_http().headers()["authorization"], "Basic aGlkZGVuOmhpZGRlbiE=");
    }
}

#[test]
fn published_keys_take_a_label_and_an_expiry() {
    let vector = first("pubsub");
    let until = |end| {
        vector.verifier_of(vector.scheme(), Keys::published().with_label("g").with_expiry(at(end)))
    };
    let live = until(vector.now + 1);
    let expired = until(vector.now);
    let sent = vector.sent();
    let keys = keys_in(&request_of(&live, &sent), &vector.key);
    assert_eq!(live.with_fetched(&keys).verify_request(sent.request()).unwrap().key_label(), "g");
    assert!(!expired.fetches_keys());
    assert_eq!(sent.outcome(&expired), "signature_mismatch");
    assert_eq!(sent.outcome(&expired.with_fetched(&keys)), "signature_mismatch");
}

#[test]
fn a_rotated_key_is_told_from_a_forgery() {
    let vector = first("plaid");
    let scheme = Scheme::from_toml(
        r#"
        name = "acme"
        key_format = "base64"
        signatures_in = { header = "Acme-Token" }
        signatures = [{ algorithm = "ecdsa-p256", encoding = "jws", template = "{body}" }]
        key_sources = [{ from.key-set = "https://keys.example/jwks.json" }]
        "#,
    );
    let scheme = scheme.unwrap();
    let [old, new] = [(); 2].map(|()| Keys::generate(&scheme).unwrap());
    let sent = Sent::of(scheme.clone(), new.clone().into_keys(), Message::new("{}"));
    let verifier = vector.verifier_of(scheme, Keys::published());
    let request = request_of(&verifier, &sent);
    let set = |keys: &[&str]| keys_in(&request, &format!(r#"{{"keys":[{}]}}"#, keys.join(",")));

    let old = old.public_jwk().unwrap();
    let new = new.public_jwk().unwrap();
    assert!(!set(&[old]).has_key_for(&request));
    assert_eq!(sent.outcome(&verifier.with_fetched(&set(&[old]))), "signature_mismatch");
    assert!(set(&[old, r#"{"kty":"unheard of"}"#, new]).has_key_for(&request));
    assert_eq!(sent.outcome(&verifier.with_fetched(&set(&[old, new]))), "ok");
}

#[test]
fn a_jws_counts_only_where_its_condition_holds() {
    let scheme = Scheme::from_toml(
        r#"
        name = "acme"
        key_format = "base64"
        signatures_in = { header = "Acme-Token" }

        [[signatures]]
        algorithm = "ecdsa-p256"
        encoding = "jws"
        template = "{body}"
        condition = { when = { header = "Acme-Version" }, equals = "1" }
        "#,
    );
    let scheme = scheme.unwrap();
    let keys = Keys::generate(&scheme).unwrap().into_keys();
    let message = Message::new("{}").with_header("Acme-Version", "1");
    let sent = Sent::of(scheme.clone(), keys.clone(), message);
    let verifier = Verifier::new(scheme, keys).unwrap();
    assert_eq!(sent.with("acme-version", "1").outcome(&verifier), "ok");
    assert_eq!(sent.with("acme-version", "2").outcome(&verifier), "signature_mismatch");
}

#[test]
fn a_reply_without_a_usable_key_is_an_error() {
    let vector = first("paypal");
    let request = request_of(&fetching(&vector), &vector.sent());
    for reply in
        ["", "<html>Not found</html>", "{}", "AAAA", &first("ebay").key, &vector.key[..300]]
    {
        let error = request.read(reply.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with("the reply from api.sandbox.paypal.com "), "{error}");
    }
}

#[test]
fn the_issuer_that_comes_with_a_certificate_signs_nothing() {
    // A certificate, followed by its issuer's. The issuer has the genuine request's key.
    let vector = first("paypal");
    let chain = include_str!("../data/issued_by_the_signer.pem");
    let issuer = &chain[chain.rfind("-----BEGIN").unwrap()..];
    let request = request_of(&fetching(&vector), &vector.sent());
    for (text, outcome) in [(issuer, "ok"), (chain, "signature_mismatch")] {
        assert_eq!(
            vector.sent().outcome(&fetching(&vector).with_fetched(&keys_in(&request, text))),
            outcome
        );
        assert_eq!(
            vector.sent().outcome(&vector.verifier_of(vector.scheme(), Keys::new(text))),
            outcome
        );
    }
}

#[test]
fn what_a_signer_sends_names_a_key_that_can_be_fetched() {
    for vector in all().into_iter().filter(|vector| vector.key_url.is_some()) {
        let [key, _] = crate::support::keys(&vector.scheme());
        let message =
            Message::example(&vector.scheme(), "evt_1", "thing.made").with_time(at(vector.now));
        let sent = Signer::new(vector.scheme(), Keys::new(key)).unwrap().sign(&message).unwrap();
        let request = fetching(&vector).key_request(&sent);
        assert!(matches!(request, Ok(Some(_))), "{}: {request:?}", vector.name());
    }
}

#[test]
fn a_scheme_file_can_describe_paypal_and_sns() {
    let paypal = r#"
        name = "paypal"
        key_format = "base64"
        signatures_in = { header = "PayPal-Transmission-Sig" }
        nonce = { header = "PayPal-Transmission-Id" }
        timestamp = { header = "PayPal-Transmission-Time" }
        time_format = "rfc3339"
        unsigned_body = true
        settings = [{ name = "webhook_id" }, { name = "environment", choices = ["live", "sandbox"] }]

        [[signatures]]
        algorithm = "rsa-sha256"
        encoding = "base64"
        template = "{nonce}|{timestamp}|{setting:webhook_id}|{body_crc32}"

        [[key_sources]]
        only_if = { environment = ["sandbox"] }
        from.certificate.url_in = { header = "PayPal-Cert-Url" }
        from.certificate.patterns = ["https://api.sandbox.paypal.com/v1/notifications/certs/CERT-*"]
    "#;
    let sns = r#"
        name = "sns"
        key_format = "base64"
        signatures_in = { json = "/Signature" }
        timestamp = { json = "/Timestamp" }
        time_format = "rfc3339"
        unsigned_body = true
        settings = [{ name = "topic_arn" }]
        requirements = [{ at = [{ json = "/TopicArn" }], one_of = ["{setting:topic_arn}"] }]

        [[signatures]]
        algorithm = "rsa-sha1"
        encoding = "base64"
        condition = { when = { json = "/SignatureVersion" }, equals = "1" }
        template = """{line:Message}{line:MessageId}{line:Subject?}\
                      {line:Timestamp}{line:TopicArn}{line:Type}"""

        [[key_sources]]
        from.certificate.url_in = { json = "/SigningCertURL" }
        from.certificate.patterns = ["https://{sns_host}/SimpleNotificationService-*.pem"]
    "#;
    for (vector, file) in [(first("paypal"), paypal), (first("sns"), sns)] {
        let verifier = vector
            .verifier_of(vector.configure(Scheme::from_toml(file).unwrap()), Keys::published());
        let keys = keys_in(&request_of(&verifier, &vector.sent()), &vector.key);
        assert_eq!(vector.sent().outcome(&verifier.with_fetched(&keys)), "ok");
    }
    for (from, to, problem) in [
        ("https://api.sandbox", "http://api.sandbox", "an address starts with `https://`"),
        ("api.sandbox.paypal.com/v1/notifications/certs/CERT-*", "*.paypal.com/a", "an address"),
        ("certs/CERT-*", "certs/{nonce}", "may name only settings"),
        (r#"["sandbox"] }"#, r#"["sandbocks"] }"#, "must list choices of the setting"),
        ("setting:webhook_id", "setting:webhook", "which is not declared"),
        ("unsigned_body = true", "", "doesn't cover {body}"),
        ("rsa-sha256", "hmac-sha256", "needs a scheme with only public keys"),
    ] {
        let error = Scheme::from_toml(&paypal.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
