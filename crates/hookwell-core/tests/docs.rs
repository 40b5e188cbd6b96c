//! Keeps `docs/providers.md` in step with the presets and the fixtures.

use std::collections::BTreeSet;

use hookwell_core::{Algorithm, Field, KeyFormat, Scheme, providers};
use serde_json::Value;

/// The rows of the page's tables that have `width` cells, without the headings.
fn rows(width: usize) -> Vec<Vec<String>> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/providers.md");
    let page = std::fs::read_to_string(path).unwrap();
    let cells = |row: &str| row.split(" | ").map(str::to_owned).collect::<Vec<_>>();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" |"));
    rows.map(cells).filter(|row| row.len() == width && row.concat().contains('`')).collect()
}

/// Whether `cell` starts with the first of `fields`. A computed one is described in words.
fn names(cell: &str, fields: &[Field]) -> bool {
    let Some(first) = fields.first().map(Field::to_string) else { return cell == "none" };
    match first.split('`').nth(1) {
        Some(name) => cell.starts_with(&format!("`{name}`")),
        None => cell == first || (first == "a computed value" && cell != "none"),
    }
}

fn algorithm_name(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::HmacSha1 => "HMAC-SHA1",
        Algorithm::HmacSha256 => "HMAC-SHA256",
        Algorithm::Ed25519 | Algorithm::Ed25519Sha256 => "Ed25519",
        Algorithm::EcdsaP256 => "ECDSA P-256",
        Algorithm::Token => "a plain token",
        other => panic!("{other:?} has no name here"),
    }
}

fn key_name(scheme: &Scheme) -> &'static str {
    match (scheme.key_format(), scheme.algorithms().contains(&Algorithm::Ed25519)) {
        (KeyFormat::Text, _) => "text",
        (KeyFormat::WhsecText, _) => "`whsec_` as text",
        (KeyFormat::Hex, false) => "hex",
        (KeyFormat::Hex, true) => "public key, hex",
        (KeyFormat::Base64, _) => "public key, base64",
        (KeyFormat::Whsec, false) => "`whsec_` base64",
        (KeyFormat::Whsec, true) => "`whsec_` base64, `whpk_`",
        (KeyFormat::WhsecOrText, _) => "`whsec_` base64, or else text",
        (KeyFormat::WhsecAndText, _) => "`whsec_` base64, and as text",
        other => panic!("{other:?} has no name here"),
    }
}

fn has_unsigned_id(scheme: &Scheme) -> bool {
    !scheme.event_id().is_empty() && !scheme.signs_id()
}

#[test]
fn the_table_describes_every_preset() {
    let fixtures: Vec<Value> = serde_json::from_str(include_str!("data/requests.json")).unwrap();
    let (rows, presets) = (rows(8), providers::all());
    assert_eq!(rows.len(), presets.len());
    for (row, scheme) in rows.into_iter().zip(presets) {
        let [preset, signature, key, id, kind, tolerance, handshake, sdk] = row.try_into().unwrap();
        let name = scheme.name();
        assert_eq!(preset, format!("`{name}`"));

        assert!(names(&signature, scheme.signatures_in()), "{name}: {signature}");
        let mut algorithms = Vec::from_iter(scheme.algorithms().into_iter().map(algorithm_name));
        algorithms.dedup();
        assert_eq!(signature.split_once(", ").unwrap().1, algorithms.join(" or "), "{name}");
        assert_eq!(key, key_name(&scheme), "{name}");
        assert!(names(&id, scheme.event_id()), "{name}: {id}");
        assert_eq!(id.ends_with("(unsigned)"), has_unsigned_id(&scheme), "{name}");
        assert!(names(&kind, scheme.event_type()), "{name}: {kind}");

        let wanted = match scheme.tolerance().map(|it| it.as_secs()) {
            None => "none".to_owned(),
            Some(secs) if secs % 3600 == 0 => format!("{} h", secs / 3600),
            Some(secs) => format!("{} min", secs as f64 / 60.0),
        };
        assert_eq!(tolerance, wanted, "{name}");
        assert_eq!(handshake == "none", format!("{scheme:?}").contains("handshakes: []"), "{name}");

        let ours = fixtures.iter().filter(|fixture| fixture["provider"] == name);
        let sdks = BTreeSet::from_iter(ours.filter_map(|fixture| fixture["sdk"].as_str()));
        assert_eq!(BTreeSet::from_iter(sdk.split(", ").filter(|it| *it != "none")), sdks, "{name}");
    }
}

#[test]
fn each_gap_lists_the_presets_that_have_it() {
    let rows = rows(3);
    let check = |gap: &str, has: fn(&Scheme) -> bool| {
        let presets = providers::all().into_iter().filter(has);
        let names = Vec::from_iter(presets.map(|scheme| format!("`{}`", scheme.name())));
        assert_eq!(rows.iter().find(|row| row[0] == gap).unwrap()[1], names.join(", "));
    };
    check("No timestamp", |it| it.tolerance().is_none());
    check("Unsigned id, no timestamp", |it| has_unsigned_id(it) && it.tolerance().is_none());
    check("Unsigned id, with a timestamp", |it| has_unsigned_id(it) && it.tolerance().is_some());
}
