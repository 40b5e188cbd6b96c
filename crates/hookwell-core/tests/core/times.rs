//! The spellings of a time, and the edges of the tolerance.

use std::time::Duration;

use hookwell_core::{Algorithm, Encoding, Field, Fields, Scheme, Signature, TimeFormat};

use crate::support::{NOW, Sent, TEXT, at, verifier};

fn signing(template: &str) -> Scheme {
    let signature = Signature::new(Algorithm::HmacSha256, Encoding::Hex, template);
    Scheme::new("acme", Field::header("signature")).with_signature(signature)
}

/// What becomes of a right signature over `time`, when the clock is `late` past [`NOW`].
fn outcome(format: TimeFormat, time: &str, late: Duration) -> &'static str {
    let scheme = signing("{timestamp}|{body}").with_timestamp(Field::header("time"), format);
    let sent = Sent::new(signing(&format!("{time}|{{body}}")), TEXT, "{}").and("time", time);
    sent.outcome(&verifier(scheme, TEXT).with_clock(move || at(NOW) + late))
}

#[test]
fn a_spelling_that_could_trade_bytes_with_the_body_is_refused() {
    for (format, time, wanted) in [
        (TimeFormat::Rfc3339, "2027-01-15T08:00:00Z", "ok"),
        (TimeFormat::Rfc3339, "2027-01-15T08:00:00Z[UTC]", "malformed_header"),
        (TimeFormat::Iso8601, "2027-01-15T08:00:00+00:00", "ok"),
        // Without seconds or without colons, each is as long as a whole time.
        (TimeFormat::Iso8601, "2027-01-15T08:00+00", "malformed_header"),
        (TimeFormat::Iso8601, "20270115T080000.000", "malformed_header"),
    ] {
        assert_eq!(outcome(format, time, Duration::ZERO), wanted, "{time}");
    }
}

#[test]
fn in_milliseconds_too_the_tolerance_includes_its_edge() {
    let after = |millis: i64| {
        let time = (NOW * 1000).strict_add_signed(millis).to_string();
        outcome(TimeFormat::Milliseconds, &time, Duration::from_micros(999))
    };
    assert_eq!(
        [-300_001, -300_000, 300_000, 300_001].map(after),
        ["timestamp_too_old", "ok", "ok", "timestamp_in_future"]
    );
}

/// The event would otherwise be from 1970, and go to the head of its line.
#[test]
fn what_is_no_number_is_no_creation_time() {
    let scheme = signing("{body}").with_created_at(Field::json("/at"));
    for (text, wanted) in [("5", Some(at(5))), ("NaN", None), ("inf", None), ("-inf", None)] {
        let sent = Sent::unsigned(format!(r#"{{"at":"{text}"}}"#));
        assert_eq!(Fields::new(&scheme, sent.request()).created_at(), wanted, "{text}");
    }
}
