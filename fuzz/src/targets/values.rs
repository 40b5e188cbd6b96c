//! Any bytes as a captured request, and each of its lines as every kind of short value.

use std::{fmt::Debug, str::FromStr, time::SystemTime};

use hookwell::{
    Event, Selector, TenantFrom, UrlParts,
    inbox::{Cursor, Filter, GroupKey, Receipt, Snapshot, ValueAt},
    reply, source,
};
use http::{HeaderMap, HeaderValue};
use nom_language::error::VerboseError;

use crate::{
    capture, har,
    input::{assert_printable, text},
    redis_url,
};

pub(super) fn run(input: &[u8]) {
    as_capture(input);
    if let Err(problem) = har::parse(input) {
        assert_printable(problem);
    }
    as_header_lines(input);
    let input = text(input);
    let first = input.lines().next().unwrap_or_default();
    for line in input.lines().take(4) {
        as_url(line);
        as_time(line);
        as_reply_header(line, first);
        as_selector(line, first);
        as_reference(line);
    }
}

fn as_capture(file: &[u8]) {
    let capture = match capture::parse(file) {
        Ok(capture) => capture,
        Err(problem) => return assert_printable(problem),
    };
    assert!(capture.missing == 0 || capture.surplus.is_empty());
    if !capture.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("transfer-encoding")) {
        assert!(file.ends_with(&[capture.body, capture.surplus].concat()));
    }
}

fn as_header_lines(lines: &[u8]) {
    let event = Event::new("shop", "evt_1", "{}").with_header_lines(lines.to_vec());
    assert!(event.headers().all(|(name, _)| !name.starts_with('@')));
    let _ = (event.signed_query(), event.traceparent(), event.batch_envelope());
    let labelled = TenantFrom::header("x-tenant").unwrap().label(event);
    labelled.tenant().into_iter().for_each(assert_printable);
}

fn as_url(line: &str) {
    if let Some(url) = UrlParts::parse(line) {
        assert_eq!(url.to_string(), line);
        assert!(url.target().starts_with('/') && !url.host.contains(['/', '?', '#', '@']));
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        assert_eq!(format!("{}{port}", url.host_name()), url.host);
        assert_eq!(UrlParts::parse(&url.as_sent().to_string()), Some(url.as_sent()));
    }
    if let Err(error) = redis_url::parse(line) {
        assert_printable(error);
    }
}

fn as_time(line: &str) {
    let (since, until) = (Filter::parse_since(line), Filter::parse_until(line));
    assert_eq!(since.is_ok(), until.is_ok());
    let (Ok(since), Ok(until)) = (since, until) else { return };
    assert!(SystemTime::UNIX_EPOCH <= since && since <= until);
    // A filter travels to the API as JSON, and must choose the same events there.
    let filter = Filter::new().with_since(since).with_until(until);
    assert_eq!(serde_json::from_value::<Filter>(serde_json::json!(filter)).unwrap(), filter);
}

fn as_reply_header(line: &str, date: &str) {
    let (Ok(value), Ok(date)) = (HeaderValue::try_from(line), HeaderValue::try_from(date)) else {
        return;
    };
    let mut headers = HeaderMap::new();
    headers.insert("retry-after", value);
    headers.insert("date", date);
    let wait = reply::retry_after(&headers);
    if let Ok(seconds) = line.parse::<u32>()
        && !line.starts_with('+')
    {
        assert_eq!(wait.map(|wait| wait.as_secs()), Some(seconds.into()));
    }
    // The reconciler leaves the grammar of `Link` to this call.
    let _ = nom_rfc8288::complete::link_lenient::<VerboseError<&str>>(line);
}

fn as_selector(line: &str, other: &str) {
    let name = line.trim();
    assert!(Selector::from(line).matches("shop", Some(name)));
    assert!(Selector::from(format!("{name}*")).matches("shop", Some(&format!("{name}{other}"))));
    if !name.ends_with('*') {
        assert_eq!(Selector::from(line).matches("shop", Some(other)), name == other);
    }
    let is_covered = source::covering(line).any(|wider| wider == other);
    assert_eq!(source::covers(other, line), is_covered);
    assert_eq!(Selector::any().with_source(other).matches(line, None), is_covered);
}

/// What is read from a link or a form must come back the same from the next one.
fn as_reference(line: &str) {
    fn round_trip<T: FromStr + Into<String> + Clone + PartialEq + Debug>(line: &str) {
        if let Ok(value) = line.parse::<T>() {
            assert_eq!(value.clone().into().parse().ok(), Some(value));
        }
    }
    round_trip::<Cursor>(line);
    round_trip::<Snapshot>(line);
    round_trip::<GroupKey>(line);
    round_trip::<ValueAt>(line);
    if let Some(receipt) = Receipt::parse(line) {
        assert_eq!(Receipt::parse(&receipt.to_string()), Some(receipt));
    }
    let traced = Event::new("shop", "evt_1", "{}").with_traceparent(line);
    assert!(traced.traceparent().is_none_or(|kept| kept == line && kept.len() == 55));
}
