//! Any request to the web page and the JSON API. The first line says who sends it, and the rest is
//! the request as on the wire.

use bytes::Bytes;
use hookwell::{
    Inbox,
    inbox::{ExportReader, Import},
    ui::{Access, Api, Can, Operator, Ui},
};
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use percent_encoding::percent_decode;

use crate::{
    capture,
    input::{cut, text},
    scratch::with_inbox,
};

/// Events of the tenants `ours` and `theirs`, which hold the two marks below. A mark has no digit,
/// or a group of errors would mask it as an id.
const EVENTS: &str = include_str!("admin.jsonl");
const IN_BODIES: &str = "bOdYqZxV";
const IN_THEIRS: &str = "tHeIrSkW";
const CREDENTIAL: &str = "a-credential-that-no-seed-has";

pub(super) fn run(input: &[u8]) {
    let [role, wire] = cut(input, b"\n");
    let Some(request) = request(wire) else { return };
    // An answer may repeat the request.
    let decode = |bytes: &[u8]| percent_decode(bytes).collect::<Vec<_>>();
    let asked = text(&decode(&decode(wire)));

    with_inbox(async |inbox| {
        fill(inbox).await;
        let ui = Ui::new(inbox, access(role)).api(Api::new(inbox, access(role)));
        let (head, body) = ui.respond(request).await.into_parts();
        let answer = Response::from_parts(head, text(&body.collect().await.unwrap().to_bytes()));
        check_form(&answer);

        let shows = |mark: &str| answer.body().contains(mark) && !asked.contains(mark);
        match role {
            b"tenant" => assert!(!shows(IN_THEIRS), "another tenant's event in {answer:?}"),
            b"blind" => assert!(!shows(IN_BODIES), "a hidden body in {answer:?}"),
            b"password" | b"token" => assert_eq!(answer.status(), 401),
            _ => {}
        }
    });
}

fn request(wire: &[u8]) -> Option<Request<Full<Bytes>>> {
    let capture = capture::parse(wire).ok()?;
    let mut request = Request::builder().method(&*capture.method).uri(capture.target);
    for (name, value) in capture.headers {
        request = request.header(name, value);
    }
    request.body(capture.body.into()).ok()
}

async fn fill(inbox: &Inbox) {
    let mut import = Import::default();
    import.events.extend(ExportReader::new(EVENTS.as_bytes()).flat_map(|line| line.unwrap().event));
    inbox.admin().import(&import).await.unwrap();
}

fn access(role: &[u8]) -> Access {
    let operator = Operator::new("operator").can(Can::Manage);
    let operator = match role {
        b"password" => return Access::password(CREDENTIAL).unwrap(),
        b"token" => return Access::tokens([(operator, CREDENTIAL)]).unwrap(),
        b"loopback" => return Access::loopback(([127, 0, 0, 1], 80).into()).unwrap(),
        b"tenant" => operator.for_tenant("ours"),
        b"blind" => operator.hide_bodies(),
        _ => operator,
    };
    Access::check(move |_| std::future::ready(Some(operator.clone())))
}

/// What holds for every answer, whoever asks.
fn check_form(answer: &Response<String>) {
    assert!(!answer.status().is_server_error(), "{answer:?}");
    let header = |name| answer.headers().get(name).map(|value| text(value.as_bytes()));
    if let Some(location) = header(header::LOCATION) {
        let is_ours = location.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']));
        assert!(is_ours, "a redirect to {location:?}");
    }
    match header(header::CONTENT_TYPE).unwrap_or_default().split(';').next() {
        Some("text/html") => assert!(!answer.body().contains("<blink"), "markup in {answer:?}"),
        Some("application/json") => {
            serde_json::from_str::<serde::de::IgnoredAny>(answer.body()).unwrap();
        }
        _ => {}
    }
}
