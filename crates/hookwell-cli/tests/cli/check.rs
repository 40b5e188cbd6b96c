use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use hookwell::providers;

use crate::support::{receiver, run, serve};

fn results(line: &str, status: i32) -> String {
    let lines = run(&format!("check --json {line}"), &[]).exits(status).lines();
    Vec::from_iter(lines.iter().map(|line| line["result"].as_str().unwrap())).join(" ")
}

#[test]
fn a_real_receiver_passes_with_every_preset_and_a_new_key() {
    const PUBLIC: &str = "https://example.com/hook?a=1";

    let presets = run("providers --json", &[]).exits(0).lines();
    assert_eq!(presets.len(), providers::all().len());
    for preset in presets {
        let name = preset["name"].as_str().unwrap();
        let key = run("keygen --provider", &[name]).exits(0).out;
        let (signs, verifies) = (key.lines().next().unwrap(), key.lines().last().unwrap());
        let (url, seen) = receiver(providers::by_name(name).unwrap().with_url(PUBLIC), verifies);
        let flags = format!("--provider {name} --secret {signs} --url {PUBLIC} --connect-to {url}");

        run(&format!("send {flags} --count 3"), &[]).exits(0);
        assert_eq!(seen.lock().unwrap().len(), 3, "{name}");

        let results = results(&flags, 0);
        let tail = ["signs_body", "signs_time"].map(|it| match preset[it].as_bool().unwrap() {
            true => "pass",
            false => "skip",
        });
        assert!(results.starts_with("pass pass"), "{name}: {results}");
        assert!(results.ends_with(&tail.join(" ")), "{name}: {results}");
    }
}

#[test]
fn a_naive_receiver_fails() {
    let looks_only = async |headers: HeaderMap| match headers.contains_key("stripe-signature") {
        true => StatusCode::OK,
        false => StatusCode::BAD_REQUEST,
    };
    let url = serve(Router::new().route("/hook", post(looks_only)));
    let flags = format!("--provider stripe --url {url}");
    assert_eq!(results(&flags, 1), "pass pass pass pass fail pass fail fail");
    run(&format!("check {flags}"), &[]).exits(1).says("5 passed, 3 failed, 0 skipped");
}

#[test]
fn refusing_everything_earns_no_pass() {
    let flags = format!("--provider stripe --retries 0 --url {}", serve(Router::new()));
    assert_eq!(results(&flags, 1), "fail fail fail fail skip skip skip skip");
}
