use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use hookwell::providers;

use crate::support::{Ran, SECRET, Seen, feed, receiver, run, serve};

/// Gives these answers in turn and then 200, and keeps each request's headers.
fn scripted(answers: &'static [(u16, &str, &str)]) -> (String, Seen<HeaderMap>) {
    let seen = Seen::default();
    let requests = seen.clone();
    let answer = async move |headers: HeaderMap| {
        let mut requests = requests.lock().unwrap();
        let (status, name, value) = *answers.get(requests.len()).unwrap_or(&(200, "x", ""));
        requests.push(headers);
        (StatusCode::from_u16(status).unwrap(), [(name, value)], "\x1b[2J")
    };
    (serve(Router::new().route("/hook", post(answer))), seen)
}

fn send(url: &str, flags: &str) -> Ran {
    run(&format!("send --provider standard --url {url} {flags}"), &[])
}

#[test]
fn it_retries_twice_and_signs_each_anew() {
    let (url, seen) = scripted(&[(500, "x", ""); 3]);
    let ran = send(&url, "").exits(1).says("retrying in 1 s").says("retrying in 2 s");
    assert!(!ran.out.contains('\x1b'));
    let seen = seen.lock().unwrap();
    assert_eq!(seen.len(), 3);
    assert_eq!(seen[0]["webhook-id"], seen[2]["webhook-id"]);
    assert_ne!(seen[0]["webhook-timestamp"], seen[2]["webhook-timestamp"]);
    assert_ne!(seen[0]["webhook-signature"], seen[2]["webhook-signature"]);
}

#[test]
fn any_name_under_localhost_is_loopback() {
    let (url, seen) = scripted(&[]);
    send(&url.replace("127.0.0.1", "Shop.localhost"), "--retries 0").exits(0);
    assert!(seen.lock().unwrap()[0]["host"].as_bytes().starts_with(b"shop.localhost:"));
}

#[test]
fn it_honours_retry_after() {
    let (url, _) = scripted(&[(429, "retry-after", "0")]);
    send(&url, "").exits(0).says("retrying in 0 s").says("1 of 1 event accepted, in 2 attempts");
}

#[test]
fn it_stops_at_410_and_follows_no_redirect() {
    let (url, seen) = scripted(&[(410, "x", ""), (307, "location", "/hook")]);
    send(&url, "--count 5 --duplicates 2").exits(1).says("410");
    send(&url, "--retries 0").exits(1).says("307");
    assert_eq!(seen.lock().unwrap().len(), 2);
}

#[test]
fn a_seed_repeats_an_order() {
    let order = |flags: &str| {
        let (url, seen) = scripted(&[]);
        send(&url, &format!("--id e --count 9 {flags}")).exits(0);
        let seen = seen.lock().unwrap();
        seen.iter()
            .map(|headers| headers["webhook-id"].to_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let mut shuffled = order("--reorder 7");
    assert_eq!(shuffled, order("--reorder 7"));
    assert!(!shuffled.is_sorted());
    shuffled.sort();
    assert_eq!(shuffled, order(""));
}

#[test]
fn a_bad_day_reaches_a_real_handler_once_for_each_event() {
    let flags = "--count 8 --concurrency 8 --copies 3 --duplicates 1 --retries 9 \
                 --reorder --rotate --forge --alter --stale";
    let (url, seen) = receiver(providers::standard(), SECRET);
    send(&url, flags).exits(0).says("8 of 8 events").says("0 of 24 impostors");
    assert_eq!(seen.lock().unwrap().len(), 8);
    send(&scripted(&[]).0, flags).exits(1).says("24 of 24 impostors");
}

#[test]
fn a_forgery_that_got_no_answer_is_sent_again() {
    let has_started = Arc::new(AtomicBool::new(false));
    let accept_anything = async move || {
        // A panic closes the connection.
        assert!(has_started.swap(true, Ordering::SeqCst), "still starting");
    };
    let url = serve(Router::new().route("/hook", post(accept_anything)));
    send(&url, "--forge").exits(1).says("1 of 1 impostor accepted");
}

#[test]
fn an_id_and_a_type_go_where_the_provider_keeps_them() {
    for name in ["stripe", "github", "paddle", "clement", "mailgun"] {
        let (url, seen) = receiver(providers::by_name(name).unwrap(), SECRET);
        run(&format!("send --provider {name} --url {url} --id e --type a.b --count 2"), &[])
            .exits(0);
        let seen = seen.lock().unwrap();
        // Mailgun's ids repeat, so its preset adds the event's time and type after a colon.
        let seen: Vec<_> =
            seen.iter().map(|event| (event.id().split(':').next(), event.event_type())).collect();
        assert_eq!(seen, [(Some("e-1"), Some("a.b")), (Some("e-2"), Some("a.b"))], "{name}");
    }
}

#[test]
fn it_says_when_a_given_body_leaves_no_place_for_an_id_or_a_type() {
    let send = |name| {
        let (url, _) = receiver(providers::by_name(name).unwrap(), SECRET);
        let line = format!("send --provider {name} --url {url} --id mine --type a.b --body -");
        feed(&line, &[], b"{}").exits(0)
    };
    assert!(!send("stripe").says("no id is sent").says("--type is not sent").out.contains("mine"));
    assert_eq!(send("clement").says("mine").err, "");
}

#[test]
fn a_given_body_is_sent_byte_for_byte() {
    let body = b"\xEF\xBB\xBF{ \"a\" : 1 }\r\n\xFF\0";
    let (url, seen) = receiver(providers::standard(), SECRET);
    feed(&format!("send --provider standard --url {url} --id e --body -"), &[], body).exits(0);
    let event = &seen.lock().unwrap()[0];
    assert_eq!((event.id(), &event.body()[..]), ("e", &body[..]));
}

#[test]
fn a_sample_has_the_providers_own_shape() {
    let sample = |name, event_type| {
        let (url, seen) = receiver(providers::by_name(name).unwrap(), SECRET);
        run(&format!("send --provider {name} --url {url} --type {event_type}"), &[]).exits(0);
        let event = seen.lock().unwrap().remove(0);
        assert_eq!(event.event_type(), Some(event_type));
        event.decode::<serde_json::Value>().unwrap()
    };
    let stripe = sample("stripe", "invoice.paid");
    assert!(stripe["created"].is_u64() && stripe["data"]["object"].is_object(), "{}", *stripe);
    let github = sample("github", "pull_request.opened");
    assert_eq!(github.header("x-github-event"), Some("pull_request"));
    assert_eq!(github["action"], "opened");
}

#[test]
fn given_headers_go_with_every_attempt() {
    let (url, seen) = scripted(&[(429, "retry-after", "0")]);
    let headers = ["--header", "X-Shop:  42 ", "--header", "content-type:text/plain"];
    run(&format!("send --provider standard --url {url}"), &headers).exits(0);
    let seen = seen.lock().unwrap();
    assert_eq!(seen.len(), 2);
    for headers in seen.iter() {
        assert_eq!(headers["x-shop"], "42");
        assert_eq!(headers.get_all("content-type").iter().collect::<Vec<_>>(), ["text/plain"]);
    }
}

#[test]
fn a_given_header_can_be_the_id_or_the_type() {
    let (url, seen) = receiver(providers::github(), SECRET);
    let headers = ["--header", "X-GitHub-Event: push", "--header", "X-GitHub-Delivery: mine"];
    run(&format!("send --provider github --url {url}"), &headers).exits(0).says("mine  genuine");
    let event = seen.lock().unwrap()[0].decode::<serde_json::Value>().unwrap();
    assert_eq!((event.id(), event.event_type()), ("mine", Some("push")));
    assert!(event["after"].is_string());

    // Here the id is signed.
    let (url, seen) = receiver(providers::standard(), SECRET);
    run(&format!("send --provider standard --url {url}"), &["--header", "Webhook-Id: a"]).exits(0);
    assert_eq!(seen.lock().unwrap()[0].id(), "a");
}

#[test]
fn a_header_that_would_break_the_request_is_refused_and_not_shown() {
    let (url, seen) = scripted(&[]);
    for (header, problem) in [
        ("Webhook-Signature: private", "writes webhook-signature itself"),
        ("Content-Length: private", "writes content-length itself"),
        ("Authorization private", "not of the form `Name: value`"),
    ] {
        let ran = run(&format!("send --provider standard --url {url}"), &["--header", header]);
        assert!(!ran.exits(2).says(problem).err.contains("private"));
    }
    assert!(seen.lock().unwrap().is_empty());
}
