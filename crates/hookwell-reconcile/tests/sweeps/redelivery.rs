//! Asking for failed deliveries again.

use std::time::{Duration, SystemTime};

use axum::{
    http::{Method, StatusCode},
    response::IntoResponse,
};
use hookwell_receiver::{Dedupe, Event};
use hookwell_reconcile::{DeliveryLog, ErrorKind, Redeliverer, deliveries};
use serde_json::json;

use crate::{
    app::{App, DAY, HOUR, Log, MINUTE, SECOND, ago},
    provider::{KEY, text},
    server::Server,
};

/// A provider with a log, newest first, two attempts to a page. An attempt's id is its number.
struct Sender {
    name: &'static str,
    server: Server,
    attempts: Log<(&'static str, bool, SystemTime)>,
}

/// GitHub's ids are beyond what a double holds.
const FIRST_ID: usize = 9_007_199_254_740_993;

impl Sender {
    async fn start(name: &'static str) -> Self {
        let attempts = Log::<(&str, bool, SystemTime)>::default();
        let log = attempts.clone();
        let server = Server::start(move |request| {
            assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
            if request.method == Method::POST {
                return StatusCode::ACCEPTED.into_response();
            }
            let attempts = log.all();
            let end = request.param("cursor").map_or(attempts.len(), |it| it.parse().unwrap());
            let start = end.saturating_sub(2);
            let page = (start..end).rev().map(|n| (FIRST_ID + n, attempts[n]));
            if name == "github" {
                let page = Vec::from_iter(page.map(|(id, (guid, ok, at))| {
                    let status = if ok { "OK" } else { "timed out" };
                    json!({"id": id, "guid": guid, "status": status, "delivered_at": text(at)})
                }));
                let relation = if start > 0 { "next" } else { "first" };
                let link =
                    format!(r#"<?cursor=0>; rel="last", <?cursor={start}>; rel="{relation}""#);
                return ([("link", link)], json!(page).to_string()).into_response();
            }
            let data = Vec::from_iter(page.map(|(id, (event, ok, at))| {
                let code = ok.then_some(204);
                json!({"id": id, "event_id": event, "response_code": code, "created_at": text(at)})
            }));
            json!({"data": data, "has_more": start > 0, "next_cursor": start})
                .to_string()
                .into_response()
        });
        Self { name, server: server.await, attempts }
    }

    fn log(&self) -> DeliveryLog {
        match self.name {
            "github" => deliveries::github(&self.server.url, KEY, "/repos/acme/shop/hooks/7/"),
            _ => deliveries::clement(&self.server.url, KEY, "whk_1"),
        }
    }

    /// The numbers of the attempts that were asked for again.
    fn asked(&self) -> Vec<usize> {
        let (prefix, suffix) = match self.name {
            "github" => ("/repos/acme/shop/hooks/7/deliveries/", "/attempts"),
            _ => ("/v1/webhooks/whk_1/deliveries/", "/redeliver"),
        };
        let id =
            |path: &str| path.strip_prefix(prefix)?.strip_suffix(suffix)?.parse::<usize>().ok();
        posts(&self.server).iter().map(|path| id(path).unwrap() - FIRST_ID).collect()
    }
}

fn posts(server: &Server) -> Vec<String> {
    server.seen().into_iter().filter(|it| it.method == Method::POST).map(|it| it.path).collect()
}

fn redeliverer(app: &App, log: DeliveryLog) -> Redeliverer {
    Redeliverer::inline(log, app.store.clone())
        .pace(Duration::ZERO)
        .on_failure(app.alerts.callback())
}

async fn deliver(app: &App, source: &str, id: &str) {
    let event = Event::new(source, id, "");
    Dedupe::new(app.store.clone()).run(&event, async { Ok::<_, ()>(()) }).await.unwrap().unwrap();
}

#[tokio::test]
async fn only_events_with_no_good_delivery_that_the_store_lacks_are_asked_for() {
    for name in ["github", "clement"] {
        let (sender, app) = (Sender::start(name).await, App::default());
        let log = [
            ("made good", false),
            ("lost", false),
            ("handled too slowly", false),
            ("also lost", false),
            ("lost", false),
            ("made good", true),
        ];
        for (n, (event, ok)) in (0..).zip(log) {
            sender.attempts.push((event, ok, ago(DAY - HOUR * n)));
        }
        deliver(&app, name, "handled too slowly").await;

        let report = redeliverer(&app, sender.log()).run_once().await.unwrap();
        assert_eq!(report.to_string(), "3 found, 2 new, 1 duplicate, 0 failed");
        assert_eq!(sender.asked(), [3, 4], "{name}");

        // Looking an event up left no claim in its webhook's way.
        deliver(&app, name, "lost").await;
        let report = redeliverer(&app, sender.log()).run_once().await.unwrap();
        assert_eq!(report.to_string(), "2 found, 0 new, 1 duplicate, 0 failed, 1 deferred");
        assert_eq!(sender.asked(), [3, 4], "{name}");
    }
}

#[tokio::test]
async fn an_event_that_waits_in_an_inbox_is_not_asked_for() {
    let (sender, app) = (Sender::start("clement").await, App::default());
    let (inbox, _dir) = app.inbox().await;
    sender.attempts.push(("stored", false, ago(HOUR)));
    sender.attempts.push(("lost", false, ago(HOUR)));
    inbox.accept([Event::new("clement", "stored", "")]).await.unwrap();
    Redeliverer::new(sender.log(), &inbox).pace(Duration::ZERO).run_once().await.unwrap();
    assert_eq!(sender.asked(), [1]);
    assert_eq!(inbox.accept([Event::new("clement", "lost", "")]).await.unwrap(), 1);
}

#[tokio::test]
async fn requests_are_bounded_across_restarts_and_giving_up_is_reported_once() {
    let (sender, app) = (Sender::start("clement").await, App::default());
    sender.attempts.push(("lost", false, ago(DAY)));
    for _ in 0..6 {
        let job = redeliverer(&app, sender.log()).max_requests(3).retry_delay(Duration::ZERO);
        job.run_once().await.unwrap();
        sender.attempts.push(("lost", false, SystemTime::now()));
    }
    assert_eq!(sender.asked(), [0, 1, 2]);
    let [alert] = &app.alerts.all()[..] else { panic!("{:?}", app.alerts.all()) };
    assert!(alert.to_string().ends_with(r#""lost": given up after 3 redelivery requests"#));
}

#[tokio::test]
async fn requests_keep_their_pace() {
    let (sender, app) = (Sender::start("github").await, App::default());
    sender.attempts.push(("a", false, ago(HOUR)));
    sender.attempts.push(("b", false, ago(HOUR)));
    redeliverer(&app, sender.log()).pace(SECOND / 5).run_once().await.unwrap();
    let seen = sender.server.seen();
    assert!(seen[2].at - seen[1].at >= SECOND / 5);
}

#[tokio::test]
async fn a_refused_request_fails_alone_and_an_outage_costs_no_turn() {
    let (sender, app) = (Sender::start("github").await, App::default());
    sender.attempts.push(("a", false, ago(2 * HOUR)));
    sender.attempts.push(("b", false, ago(HOUR)));
    let job = redeliverer(&app, sender.log()).max_requests(1);
    sender.server.fail(|n| (n == 2).then_some(StatusCode::FORBIDDEN));
    assert_eq!(job.run_once().await.unwrap_err().kind(), ErrorKind::Denied);

    sender.server.fail(|n| (n == 2).then_some(StatusCode::UNPROCESSABLE_ENTITY));
    assert_eq!(job.run_once().await.unwrap().to_string(), "2 found, 1 new, 0 duplicate, 1 failed");
    assert_eq!(sender.asked(), [0, 0, 1]);
}

#[tokio::test]
async fn a_delivery_that_always_meets_a_fault_holds_up_no_other() {
    let (sender, app) = (Sender::start("github").await, App::default());
    sender.attempts.push(("a", false, ago(2 * HOUR)));
    sender.attempts.push(("b", false, ago(HOUR)));
    let job = redeliverer(&app, sender.log().with_list(|list| list.with_retries(0)));
    sender.server.fail(|n| (n == 2).then_some(StatusCode::INTERNAL_SERVER_ERROR));
    assert_eq!(job.run_once().await.unwrap().to_string(), "2 found, 1 new, 0 duplicate, 1 failed");
    job.run_once().await.unwrap();
    assert_eq!(sender.asked(), [0, 1]);
}

#[tokio::test]
async fn the_log_is_read_no_further_than_the_checkpoint_and_the_retention() {
    let (sender, app) = (Sender::start("clement").await, App::default());
    (0..20).for_each(|_| sender.attempts.push(("forgotten", false, ago(9 * DAY))));
    (0..20).for_each(|n| sender.attempts.push(("fine", true, ago(DAY - MINUTE * n))));
    let dedupe = Dedupe::new(app.store.clone()).retention(7 * DAY);
    let job = Redeliverer::inline_with(sender.log(), dedupe, app.store.clone());
    assert_eq!(job.run_once().await.unwrap().pages(), 11);
    assert_eq!(job.run_once().await.unwrap().pages(), 2);
    assert!(sender.asked().is_empty());
}

#[tokio::test]
async fn a_log_that_runs_oldest_first_is_read_to_its_end() {
    let (sender, app) = (Sender::start("clement").await, App::default());
    sender.attempts.push(("lost", false, ago(MINUTE)));
    (0..6).for_each(|n| sender.attempts.push(("old", false, ago(DAY + HOUR * n))));
    redeliverer(&app, sender.log()).not_before(ago(HOUR)).run_once().await.unwrap();
    assert_eq!(sender.asked(), [0]);
}

#[tokio::test]
async fn a_log_that_differs_from_its_description_is_an_error() {
    let (sender, app) = (Sender::start("clement").await, App::default());
    sender.attempts.push(("delivered", true, ago(HOUR)));
    for (log, wanted) in [
        (sender.log().with_event_id("/event/id"), r#"an event id at "/event/id""#),
        (sender.log().with_success("/code", "2"), r#"a status at "/code""#),
        (sender.log().with_list(|list| list.with_created_at("/at")), r#"a time at "/at""#),
    ] {
        let text = redeliverer(&app, log).run_once().await.unwrap_err().to_string();
        assert!(text.contains(wanted) && text.contains("response_code"), "{text}");
    }
    assert!(sender.asked().is_empty());
}

#[tokio::test]
async fn x_webhook_redelivers_the_ids_that_it_is_given() {
    let (server, app) = (Server::start(|_| StatusCode::NO_CONTENT).await, App::default());
    deliver(&app, "x-webhook", "stored").await;
    let ids = "\u{FEFF}evt_1\r\nstored\r\n\r\n..\r\n../a?b\r\nevt_1\r\n".split('\n');
    let job = redeliverer(&app, deliveries::x_webhook(&server.url, KEY, "wh_1", ids));
    assert_eq!(job.run_once().await.unwrap().to_string(), "4 found, 2 new, 1 duplicate, 1 failed");
    let path = |id| format!("/webhooks/wh_1/events/{id}/redeliver");
    assert_eq!(posts(&server), [path("..%2Fa%3Fb"), path("evt_1")]);
}
