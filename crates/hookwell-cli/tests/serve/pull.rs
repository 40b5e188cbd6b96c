//! Pull destinations, through their HTTP calls.

use hookwell::{
    Keys, Message, Request, Verifier,
    inbox::{Ending, State},
    providers,
};
use hookwell_tests::servers::fresh_postgres;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

/// The Stripe source `billing`, and the pull destination `far`, whose token is `SOURCE_SECRET`.
pub(crate) fn stripe_to_far() -> String {
    source("billing", "stripe")
        + "[destinations.far]\npull = { token = { env = 'SOURCE_SECRET' } }\n\
           retry = { first = '20ms', longest = '100ms', attempts = 3 }\n"
}

async fn post(gateway: &Gateway, path: &str, token: &str, body: String) -> (u16, Value) {
    let request = client().post(gateway.url(path)).bearer_auth(token).body(body);
    let answer = soon(path, request.send()).await.unwrap();
    (answer.status().as_u16(), serde_json::from_slice(&answer.bytes().await.unwrap()).unwrap())
}

pub(crate) async fn call(gateway: &Gateway, name: &str, body: Value) -> Value {
    let (status, reply) =
        post(gateway, &format!("/_pull/far/{name}"), SOURCE_SECRET, body.to_string()).await;
    assert_eq!(status, 200, "{reply}");
    reply
}

pub(crate) async fn take(gateway: &Gateway, wait: &str) -> Vec<Value> {
    let reply = call(gateway, "take", json!({ "max": 1000, "wait": wait, "lease": "1h" })).await;
    reply["events"].as_array().unwrap().clone()
}

fn ids(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["id"].as_str().unwrap()).collect()
}

pub(crate) fn receipts(events: &[Value]) -> Value {
    json!({ "receipts": events.iter().map(|event| &event["receipt"]).collect::<Vec<_>>() })
}

/// A long poll that the gateway has begun to answer.
async fn long_poll(gateway: &Gateway) -> TcpStream {
    let body = r#"{"wait":"5m","lease":"1h"}"#;
    let head = format!(
        "POST /_pull/far/take HTTP/1.1\r\nauthorization: bearer {SOURCE_SECRET}\r\n\
         expect: 100-continue\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut stream = TcpStream::connect(gateway.address).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    soon("100 Continue", stream.readable()).await.unwrap();
    stream.write_all(body.as_bytes()).await.unwrap();
    stream
}

async fn answer_of(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    soon("the long poll's end", stream.read_to_string(&mut answer)).await.unwrap();
    answer
}

#[tokio::test]
async fn an_event_comes_as_its_push_would_and_is_done_when_it_is_acked() {
    let file = stripe_to_far() + "secrets = [{ env = 'APP_SECRET' }]\nheaders = { x-team = 'a' }";
    let gateway = Gateway::start(&file).await;
    assert!(take(&gateway, "10ms").await.is_empty());
    let (events, ()) = tokio::join!(take(&gateway, "5m"), gateway.deliver(["evt_1"]));
    let [event] = &events[..] else { panic!("{events:?}") };
    let fields = ["source", "id", "type", "attempt"].map(|name| event[name].clone());
    assert_eq!(json!(fields), json!(["billing", "evt_1", "invoice.paid", 1]));
    let headers = event["headers"].as_object().unwrap().iter();
    let headers: axum::http::HeaderMap = headers
        .map(|(name, value)| (name.parse().unwrap(), value.as_str().unwrap().parse().unwrap()))
        .collect();
    assert_eq!([&headers["x-team"], &headers["hookwell-event-id"]], ["a", "evt_1"]);
    let verifier = Verifier::new(providers::standard(), Keys::new(APP_SECRET)).unwrap();
    let body = event["body"].as_str().unwrap().as_bytes();
    assert!(verifier.verify_request(Request::new(&headers, body)).is_ok());

    assert_eq!(call(&gateway, "extend", receipts(&events)).await, json!({ "count": 1 }));
    assert_eq!(call(&gateway, "ack", json!({ "receipts": ["junk", ""] })).await["count"], 0);
    assert_eq!(call(&gateway, "ack", receipts(&events)).await, json!({ "count": 1 }));
    assert_eq!(call(&gateway, "ack", receipts(&events)).await, json!({ "count": 0 }));
    gateway.until_state(State::Done, 1).await;
}

#[tokio::test]
async fn a_nack_fails_postpones_or_gives_up_and_a_lease_runs_out() {
    let gateway = Gateway::start(&stripe_to_far()).await;
    gateway.deliver(["evt_1"]).await;
    let lost = call(&gateway, "take", json!({ "lease": 0.05 })).await;
    assert_eq!(lost["events"][0]["attempt"], 1);
    for (attempt, outcome) in [(2, json!("postponed")), (2, json!(null)), (3, json!("dead"))] {
        let events = take(&gateway, "5m").await;
        assert_eq!(events[0]["attempt"], attempt);
        let mut nack = receipts(&events);
        (nack["outcome"], nack["error"]) = (outcome, json!("no \u{0} good"));
        assert_eq!(call(&gateway, "nack", nack).await["count"], 1);
    }
    let dead = &gateway.until_state(State::Dead, 1).await[0];
    let history = gateway.folder.inbox().await.admin().history(dead).await.unwrap();
    let outcomes: Vec<&str> = history.iter().map(|attempt| attempt.outcome.into()).collect();
    assert_eq!(outcomes, ["lost", "postponed", "failed", "dead"]);
    assert_eq!(dead.last_error(), Some("no \u{0} good"));
}

#[tokio::test]
async fn when_and_transform_apply() {
    let rules = "when = 'event.id != \"skip\"'\ntransform = '{\"n\": 6 / (size(event.id) - 1)}'";
    let gateway = Gateway::start(&(stripe_to_far() + rules)).await;
    gateway.deliver(["skip", "0", "evt"]).await;
    let reply = call(&gateway, "take", json!({ "max": 1 })).await;
    assert_eq!([&reply["events"][0]["id"], &reply["events"][0]["body"]], ["evt", r#"{"n":3}"#]);
    assert_eq!(gateway.until_state(State::Done, 1).await[0].ended_as(), Some(Ending::Skipped));
    assert_eq!(gateway.until_state(State::Dead, 1).await[0].event().id(), "0");
}

#[tokio::test]
async fn a_take_is_bounded_and_other_bytes_come_in_base64() {
    let file = stripe_to_far().replace("'stripe'", "'standard'\nmax_body = 9000000");
    let gateway = Gateway::start(&file).await;
    let sender = sender(providers::standard(), &gateway.url("/billing"));
    for (id, body) in [("a", vec![b'a'; 3 << 20]), ("b", vec![b'b'; 2 << 20]), ("c", vec![255])] {
        send(&sender, &Message::new(body).with_id(id)).await;
    }
    assert_eq!(ids(&take(&gateway, "0s").await), ["a"]);
    let events = take(&gateway, "0s").await;
    assert_eq!(ids(&events), ["b", "c"]);
    assert_eq!((events[1].get("body"), &events[1]["body_base64"]), (None, &json!("/w==")));
}

#[tokio::test]
async fn a_rate_spreads_the_takes() {
    let gateway = Gateway::start(&(stripe_to_far() + "rate = 10")).await;
    gateway.deliver(numbered(3)).await;
    for id in numbered(3) {
        assert_eq!(ids(&take(&gateway, "5m").await), [id]);
    }
}

#[tokio::test]
async fn a_bad_call_is_refused_with_its_cause() {
    let file = stripe_to_far() + "[destinations.other]\npull.token.env = 'APP_SECRET'\n";
    let gateway = Gateway::start(&(file + &destination("push", &App::start()))).await;
    gateway.deliver(["evt_1"]).await;
    for token in ["", "wrong", APP_SECRET] {
        assert_eq!(post(&gateway, "/_pull/far/take", token, "{}".into()).await.0, 401);
    }
    let many = json!({ "receipts": vec!["1-1"; 1001] }).to_string();
    for (path, body, status, wanted) in [
        ("push/take", "{}", 404, "no pull destination"),
        ("far/peek", "{}", 404, "the calls are"),
        ("far/take", "{", 400, "EOF"),
        ("far/take", r#"{"max":0}"#, 400, "max"),
        ("far/take", r#"{"wiat":"1s"}"#, 400, "wiat"),
        ("far/take", r#"{"wait":"soon"}"#, 400, "wait: wanted a duration"),
        ("far/take", r#"{"wait":1e300}"#, 400, "wait: wanted a duration"),
        ("far/take", r#"{"wait":"1h"}"#, 400, "over 5 minutes"),
        ("far/take", r#"{"lease":"0s"}"#, 400, "zero"),
        ("far/extend", r#"{"receipts":[],"lease":"9d"}"#, 400, "over 12 hours"),
        ("far/ack", "", 400, "receipts"),
        ("far/ack", many.as_str(), 400, "over 1000"),
        ("far/ack", " ".repeat((256 << 10) + 1).as_str(), 413, "256 KiB"),
    ] {
        let answer = post(&gateway, &format!("/_pull/{path}"), SOURCE_SECRET, body.into()).await;
        let message = answer.1["message"].as_str().unwrap();
        assert!(answer.0 == status && message.contains(wanted), "{path}: {answer:?}");
    }
    // Nothing above has taken the event, and the other destination's receipt is no good here.
    let (_, theirs) = post(&gateway, "/_pull/other/take/", APP_SECRET, String::new()).await;
    let ours = take(&gateway, "0s").await;
    assert_eq!(ours[0]["attempt"], 1);
    let theirs = receipts(theirs["events"].as_array().unwrap());
    assert_eq!(call(&gateway, "ack", theirs).await["count"], 0);
}

#[tokio::test]
async fn mistakes_in_the_file_are_named() {
    let folder = Folder::new();
    let twilio = stripe_to_far().replace("'stripe'", "'twilio'\nurl = 'https://a.example'");
    for (file, wanted) in [
        (stripe_to_far() + "url = 'http://app.invalid'", "far.url: give `url` or `pull`"),
        (stripe_to_far() + "topic = 'a'", "far.topic"),
        (stripe_to_far().replace("{ env = 'SOURCE_SECRET' } }", "'abc' }"), "pull.token: a secret"),
        (stripe_to_far() + "sign_as = 'standard'", "far.secrets: missing"),
        (twilio + "sign_as = 'provider'\nsecrets = [{ env = 'APP_SECRET' }]", "signs the URL"),
        (source("a", "stripe") + "path = '/_pull/a'", "a.path: wanted a path"),
    ] {
        folder.write("hookwell.toml", &file);
        let ran = folder.run("serve --check --config hookwell.toml").await;
        assert!(ran.status == 2 && ran.err.contains(wanted), "{file}: {ran:?}");
    }
}

#[tokio::test]
async fn a_long_poll_ends_when_its_client_goes_and_at_a_reload_or_a_shutdown() {
    let gateway = Gateway::start(&stripe_to_far()).await;
    let mut gone = long_poll(&gateway).await;
    gone.shutdown().await.unwrap();
    assert!(answer_of(gone).await.ends_with(r#"{"events":[]}"#));
    gateway.deliver(["evt_1"]).await;
    let events = take(&gateway, "0s").await;
    assert_eq!(events[0]["attempt"], 1);

    let waiting = long_poll(&gateway).await;
    gateway.reload(&(stripe_to_far() + "rate = 1000")).await;
    assert!(answer_of(waiting).await.ends_with(r#"{"events":[]}"#));
    assert_eq!(call(&gateway, "ack", receipts(&events)).await["count"], 1);

    let waiting = long_poll(&gateway).await;
    gateway.signal(Signal::TERM);
    assert!(answer_of(waiting).await.ends_with(r#"{"events":[]}"#));
    gateway.exited().await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn two_replicas_hand_out_each_event_once_and_in_order() {
    let file = stripe_to_far().replace("'stripe'", "'stripe'\norder = '/type'");
    let file = format!("database = '{}'\n{file}", fresh_postgres().await);
    let replicas = [Gateway::start(&file).await, Gateway::start(&file).await];
    let sender = sender(providers::stripe(), &replicas[0].url("/billing"));
    let sent: Vec<_> =
        (0..30).map(|n| (format!("{}:{n:02}", n % 3), (n % 3).to_string())).collect();
    for (id, line) in &sent {
        send(&sender, &stripe_event(id, line)).await;
    }
    let got = parking_lot::Mutex::new(Vec::new());
    let work = async |from: &Gateway, to: &Gateway| {
        while got.lock().len() < sent.len() {
            let events = take(from, "100ms").await;
            got.lock().extend(ids(&events).into_iter().map(String::from));
            assert_eq!(call(to, "ack", receipts(&events)).await["count"], events.len());
        }
    };
    let [a, b] = &replicas;
    soon("all events", async { tokio::join!(work(a, b), work(b, a)) }).await;
    let mut got = got.lock().clone();
    got.sort_by_key(|id| id.as_bytes()[0]);
    assert!(got.len() == sent.len() && got.is_sorted_by(|a, b| a < b), "{got:?}");
}
