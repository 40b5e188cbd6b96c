//! Which root a token's certificates must lead to, and for how long it is trusted.

use hookwell_core::{Keys, Scheme};

use crate::{
    support::at,
    tokens_and_keys::{changed, first},
};

/// The SHA-256 of the root that stands in for Apple's in the data.
const ROOT: &str = "da7e247241766b2d1f0eed336128a5fa45a832c04bbd5a6944b59d86eabe7e97";

/// Apple's way of signing, with another root built in.
fn rooted_at(sha256: &str) -> Scheme {
    let file = format!(
        r#"
        name = "acme"
        key_format = "base64"
        signatures_in = {{ json = "/signedPayload" }}
        signatures = [{{ algorithm = "ecdsa-p256", encoding = "jws", template = "" }}]
        payload = {{ claim = "" }}

        [[key_sources]]
        from.chain.root_sha256 = "{sha256}"
        from.chain.leaf_extension = "1.2.840.113635.100.6.11.1"
        from.chain.intermediate_extension = "1.2.840.113635.100.6.2.1"
        "#
    );
    Scheme::from_toml(&file).unwrap()
}

#[test]
fn a_built_in_root_is_known_by_its_digest() {
    let genuine = first("apple");
    let other = ROOT.replace("da7e", "0000");
    for (root, outcome) in
        [(ROOT, "ok"), (&ROOT.to_uppercase(), "ok"), (&other, "signature_mismatch")]
    {
        let verifier = genuine.verifier_of(rooted_at(root), Keys::published());
        assert_eq!(genuine.sent().outcome(&verifier), outcome, "{root}");
    }
}

#[test]
fn bringing_the_built_in_root_does_not_excuse_a_bad_chain() {
    let mut bad = changed();
    bad.retain(|(_, request, code)| request.provider == "apple" && code == "signature_mismatch");
    assert!(bad.len() > 5);
    for (name, request, code) in bad {
        let verifier = request.verifier_of(rooted_at(ROOT), Keys::published());
        assert_eq!(request.sent().outcome(&verifier), code, "{name}");
    }
}

#[test]
fn a_root_is_trusted_until_its_expiry() {
    let genuine = first("apple");
    let now = genuine.now;
    for root in [Keys::published(), Keys::new(&genuine.key)] {
        let outcome = |end| {
            let verifier = genuine.verifier_of(rooted_at(ROOT), root.clone().with_expiry(at(end)));
            genuine.sent().outcome(&verifier)
        };
        assert_eq!(
            [now + 1, now, now - 1].map(outcome),
            ["ok", "signature_mismatch", "signature_mismatch"]
        );
    }
}
