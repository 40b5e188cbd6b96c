//! The JSON API.

use std::collections::BTreeSet;

use axum::Router;
use futures_util::FutureExt;
use hookwell::{
    Event, Inbox, Subscriber,
    inbox::{RecordFilter, State},
    ui::{Access, Api, Can, Operator, Ui},
};
use hookwell_tests::{database::Database, on_each_url, wait::until};
use http::Method;
use serde_json::{Value, json};

use crate::{
    shop,
    site::{Page, Site, loopback},
};

/// Each token's secret is its name.
fn api(inbox: &Inbox) -> Api {
    let token = |name, can| (Operator::new(name).can(can), name);
    let tokens = [
        token("reader", Can::Read),
        token("ops", Can::Repair),
        token("owner", Can::Manage),
        (Operator::new("support").hide_bodies(), "support"),
    ];
    Api::new(inbox, Access::tokens(tokens).unwrap())
}

struct Caller(Site);

impl Caller {
    async fn of(inbox: &Inbox) -> Self {
        Self(Site::route(Router::new().fallback_service(api(inbox))).await)
    }

    /// A post if there is a body. Returns the status and the JSON.
    async fn call(&self, token: &str, route: &str, body: Option<String>) -> (u16, Value) {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let request = self.0.request(method, &format!("/api/v1{route}")).bearer_auth(token);
        let page = Page::of(request.body(body.unwrap_or_default())).await;
        assert_eq!(page.header("content-type"), "application/json");
        (page.status, serde_json::from_slice(&page.bytes).unwrap())
    }

    async fn get(&self, route: &str) -> Value {
        let (status, reply) = self.call("reader", route, None).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }

    async fn post(&self, route: &str, body: Value) -> Value {
        let (status, reply) = self.call("ops", route, Some(body.to_string())).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }
}

fn ids(page: &Value) -> Vec<&str> {
    page["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_replaced_token_stops_working_in_every_clone() {
    let (_folder, inbox) = shop::empty().await;
    let api = api(&inbox);
    let caller = Caller(Site::route(Router::new().fallback_service(api.clone())).await);
    let status = async |token| caller.call(token, "/events", None).await.0;
    assert_eq!([status("ops").await, status("next").await], [200, 401]);
    api.set_access(Access::tokens([(Operator::new("ops"), "next")]).unwrap());
    assert_eq!([status("ops").await, status("next").await], [401, 200]);
}

#[tokio::test]
async fn a_change_goes_on_when_its_caller_hangs_up() {
    let (_folder, inbox) = shop::stocked().await;
    let request = http::Request::post("/api/v1/events/park").header("host", "localhost");
    let request = request.body(json!({"filter": {"id": "failing"}}).to_string()).unwrap();
    assert!(Api::new(&inbox, loopback()).respond(request).now_or_never().is_none());
    until("the change", async || shop::state(&inbox, "failing").await == State::Dead).await;
}

#[tokio::test]
async fn a_token_does_only_what_it_can() {
    let (_folder, inbox) = shop::stocked().await;
    let caller = Caller::of(&inbox).await;
    let redrive = || Some(json!({"filter": {"state": ["dead"]}, "reason": "fixed"}).to_string());
    let forged =
        || Some(json!({"events": [{"source": "shop", "id": "new", "body": "{}"}]}).to_string());
    for (token, route, body, status, code) in [
        ("", "/health", None, 401, "unauthorized"),
        ("a guess", "/openapi.json", None, 401, "unauthorized"),
        ("a guess", "/nothing", None, 401, "unauthorized"),
        ("reader", "/nothing", None, 404, "not_found"),
        ("ops", "/events/redrive", None, 405, "wrong_method"),
        ("reader", "/events/redrive", redrive(), 403, "forbidden"),
        ("reader", "/pause", Some("{}".into()), 403, "forbidden"),
        ("ops", "/import", forged(), 403, "forbidden"),
    ] {
        let (got, reply) = caller.call(token, route, body).await;
        assert_eq!((got, &reply["code"]), (status, &json!(code)), "{token} {route}: {reply}");
        assert!(reply["message"].as_str().unwrap().len() > 10);
    }
    let bare = caller.0.get("/api/v1/health").await.has_status(401);
    assert!(bare.header("www-authenticate").starts_with("Bearer"));
    assert!(inbox.admin().audit(&RecordFilter::default()).await.unwrap().is_empty());

    let done = |count| (200, json!({"count": count, "dry_run": false}));
    assert_eq!(caller.call("ops", "/events/redrive", redrive()).await, done(2));
    assert_eq!(caller.call("owner", "/import", forged()).await, done(1));
    let audit = caller.get("/audit").await;
    let fields =
        |index: usize| ["actor", "action", "reason"].map(|name| &audit["items"][index][name]);
    assert_eq!(
        json!([fields(0), fields(1)]),
        json!([["ops", "redrive", "fixed"], ["owner", "import", null]])
    );
}

#[test]
fn tokens_that_name_nobody_or_two_are_refused() {
    let refusal = |secrets: [&str; 2]| {
        let tokens = ["ci", "ops"].map(Operator::new).into_iter().zip(secrets);
        Access::tokens(tokens).unwrap_err().to_string()
    };
    assert!(refusal(["sesame", " \n"]).contains("ops is blank"));
    assert_eq!(refusal(["sesame", "sesame\r\n"]), "the tokens ci and ops have the same secret");
}

#[tokio::test]
async fn nothing_in_a_request_is_ignored() {
    let (_folder, inbox) = shop::stocked().await;
    let caller = Caller::of(&inbox).await;
    for (route, body, cause) in [
        ("/events?stat=dead", None, "unknown filter `stat`"),
        ("/events?state=gone", None, "state"),
        ("/events?id=a&id=b", None, "only one"),
        ("/events?limit=0", None, "limit"),
        ("/events?limit=-1", None, "limit"),
        ("/events?failing=maybe", None, "failing"),
        ("/events?since=yesterday", None, "since"),
        ("/events?after=1", None, "after"),
        ("/events?contains=", None, "contains"),
        ("/events?where=/a~2b=1", None, "pointer"),
        ("/health?verbose=1", None, "verbose"),
        ("/audit?source=shop", None, "source"),
        ("/sweeps?limit=1", None, "limit"),
        ("/events/purge", Some(r#"{"filter":{"state":["dead"],"typ":"a"}}"#), "typ"),
        ("/events/purge", Some(r#"{"filter":{"state":["dead"]},"dryrun":true}"#), "dryrun"),
        ("/events/purge", Some(r#"{"filter":{"state":"dead"}}"#), "filter.state"),
        ("/events/purge?dry_run=true", Some(r#"{"filter":{"type":"*"}}"#), "no query"),
        ("/events/purge", Some("{}"), "needs a filter"),
        ("/events/retry", Some(r#"{"filter":{"type":"*"}}"#), "redrive"),
        ("/pause", Some(""), "JSON object"),
        ("/pause", Some(r#"{"type":"order.paid"}"#), "type"),
        ("/unsubscribe", Some(r#"{"subscriber":"-"}"#), "keep"),
    ] {
        let (status, reply) = caller.call("ops", route, body.map(Into::into)).await;
        assert_eq!((status, &reply["code"]), (400, &json!("bad_input")), "{route}: {reply}");
        assert!(reply["message"].as_str().unwrap().contains(cause), "{route}: {reply}");
    }
    let huge = " ".repeat((8 << 20) + 1);
    assert_eq!(caller.call("ops", "/events/purge", Some(huge)).await.0, 413);
    assert!(inbox.admin().audit(&RecordFilter::default()).await.unwrap().is_empty());

    for (query, wanted) in [
        (
            "state=Dead,%20pending&type=order.*&newest",
            &["behind", "failing", "dead_2", "dead_1"][..],
        ),
        ("state=dead&state=done&where=/customer=bob&source=sh*", &["dead_1"]),
        ("failing=1&since=2020-01-01T00:00:00+02:00", &["failing"]),
        ("source=sh", &[]),
    ] {
        assert_eq!(ids(&caller.get(&format!("/events?{query}")).await), wanted, "{query}");
    }
}

on_each_url!(pages_have_each_copy_once_wherever_they_are_cut);

async fn pages_have_each_copy_once_wherever_they_are_cut(url: &str) {
    let subscriber = |name| Subscriber::new(name).on("*", async |_: Event| Ok(()));
    let builder = Database::open(url).await.unwrap().inbox();
    let inbox = builder
        .subscriber(subscriber("a"))
        .subscriber(subscriber("b"))
        .subscriber(subscriber("c"))
        .build();
    let event = |n: usize| {
        shop::order(&n.to_string(), "order.paid", if n % 100 == 7 { "rare" } else { "ada" })
    };
    inbox.accept((0..400).map(event)).await.unwrap();
    let caller = Caller::of(&inbox).await;
    assert_eq!(ids(&caller.get("/events").await).len(), 100);
    assert_eq!(ids(&caller.get("/events?limit=5000").await).len(), 1000);
    assert_eq!(caller.get("/events?id=7&limit=3").await["next"], Value::Null);

    // With no time to search, each page ends wherever its first stretch did.
    for (query, wait, copies) in [
        ("limit=250", 20, 1200),
        ("limit=250&newest=true", 20, 1200),
        ("limit=1000", 0, 1200),
        ("limit=1000&newest=true&state=pending", 0, 1200),
        ("where=/customer=rare", 0, 12),
        ("where=/customer=rare&newest=true&limit=2", 0, 12),
    ] {
        let (mut seen, mut after, mut pages) = (Vec::new(), String::new(), 0);
        loop {
            let request = caller.0.request(Method::GET, &format!("/api/v1/events?{query}{after}"));
            let request = request.bearer_auth("reader").header("prefer", format!("wait={wait}"));
            let page: Value = serde_json::from_slice(&Page::of(request).await.bytes).unwrap();
            seen.extend(ids(&page).iter().map(|id| id.parse::<usize>().unwrap()));
            pages += 1;
            let Some(next) = page["next"].as_str() else { break };
            after = format!("&after={next}");
        }
        if query.contains("newest") {
            seen.reverse();
        }
        assert!(pages > 1 && seen.len() == copies && seen.is_sorted(), "{query}: {pages} {seen:?}");
        assert!(seen.chunks(3).all(|event| event[0] == event[2]), "{query}");
    }
}

#[tokio::test]
async fn a_poll_that_has_fallen_behind_catches_up_in_parts() {
    let (_folder, inbox) = shop::empty().await;
    let caller = Caller::of(&inbox).await;
    let mut news = caller.post("/events/tail", json!({})).await;
    inbox.accept((0..3000).map(|n| Event::new("shop", n.to_string(), "{}"))).await.unwrap();
    let mut sizes = Vec::new();
    let mut seen = BTreeSet::new();
    for _ in 0..3 {
        news = caller.post("/events/tail", json!({"position": news["position"]})).await;
        sizes.push(ids(&news).len());
        seen.extend(ids(&news).into_iter().map(String::from));
    }
    assert!(sizes[0] < 3000 && sizes[0] + sizes[1] == 3000 && sizes[2] == 0, "{sizes:?}");
    assert_eq!(seen.len(), 3000);
}

/// One request for each route, in an order in which each finds something.
pub(crate) fn tour() -> Vec<(String, Option<Value>)> {
    let gets = "openapi.json inbox health stats events events/show errors refusals activity sweeps \
        subscribers pauses audit export/settings";
    let all = json!({"filter": {"type": "*"}, "dry_run": true});
    let mut posts = vec![
        ("events/tail".to_owned(), json!({})),
        ("export".into(), json!({})),
        ("import".into(), json!({"events": [{"source": "shop", "id": "new", "body": "{}"}]})),
        ("backfill".into(), json!({"subscriber": "-", "filter": {"type": "*"}})),
        ("unsubscribe".into(), json!({"subscriber": "-", "keep": true, "dry_run": true})),
        ("pause".into(), json!({"filter": {"type": "order.*"}})),
        ("resume".into(), all.clone()),
        ("acknowledge".into(), json!({"dry_run": true})),
    ];
    for action in ["redrive", "retry", "park", "discard", "purge"] {
        let request = if action == "retry" {
            json!({"filter": {"state": ["done"]}, "dry_run": true})
        } else {
            all.clone()
        };
        posts.push((format!("events/{action}"), request.clone()));
        posts.push((format!("events/{action}/preview"), request));
    }
    let posts = posts.into_iter().map(|(route, body)| (format!("/{route}"), Some(body)));
    posts.chain(gets.split_whitespace().map(|route| (format!("/{route}"), None))).collect()
}

/// Whether a value fits a schema, as far as ours use JSON Schema.
fn fits(value: &Value, schema: &Value, document: &Value) -> bool {
    let list = |name: &str| schema[name].as_array().map_or(&[][..], Vec::as_slice);
    let is_of = |kind: &Value| match kind.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    };
    let one_fits =
        |name| list(name).is_empty() || list(name).iter().any(|one| fits(value, one, document));
    let mut members = value.as_object().into_iter().flatten();
    let mut items = value.as_array().into_iter().flatten();
    schema["$ref"]
        .as_str()
        .is_none_or(|to| fits(value, document.pointer(&to[1..]).expect(to), document))
        && (schema["type"].is_null()
            || list("type").iter().any(is_of)
            || schema["type"].is_string() && is_of(&schema["type"]))
        && schema.get("const").is_none_or(|only| only == value)
        && (list("enum").is_empty() || list("enum").contains(value))
        && one_fits("oneOf")
        && one_fits("anyOf")
        && (value.is_null()
            || list("required").iter().all(|name| value.get(name.as_str().unwrap()).is_some()))
        && members.all(|(name, member)| fits(member, &schema["properties"][name], document))
        && items.all(|item| fits(item, &schema["items"], document))
}

#[tokio::test]
async fn the_openapi_file_describes_every_request_and_reply() {
    let (_folder, inbox) = shop::stocked().await;
    inbox.record_sweep("list", "shop", 1, Some("HTTP 500"), Some("a day")).await.unwrap();
    let caller = Caller::of(&inbox).await;
    let document = caller.get("/openapi.json").await;
    // The gateway's tests call the routes of stored tenants.
    let paths = document["paths"].as_object().unwrap().keys();
    assert_eq!(paths.filter(|path| !path.contains("tenants")).count(), tour().len());
    for (route, body) in tour() {
        let operation = &document["paths"][format!("/api/v1{route}")]
            [if body.is_some() { "post" } else { "get" }];
        let schema =
            |part: &Value| part["content"]["application/json"].get("schema").expect(&route).clone();
        if let Some(body) = &body {
            assert!(fits(body, &schema(&operation["requestBody"]), &document), "{route}");
        }
        let (status, reply) = caller.call("owner", &route, body.map(|body| body.to_string())).await;
        assert_eq!(status, 200, "{route}: {reply}");
        assert!(
            fits(&reply, &schema(&operation["responses"]["200"]), &document),
            "{route}: {reply}"
        );
    }
    let event = &document["components"]["schemas"]["StoredEvent"];
    let mut listed = caller.get("/events").await["items"][0].take();
    assert!(listed.as_object().unwrap().keys().eq(event["properties"].as_object().unwrap().keys()));
    listed["state"] = "asleep".into();
    assert!(!fits(&listed, event, &document));
    assert!(!document.to_string().contains("crate::"));
}

#[tokio::test]
async fn hidden_bodies_and_errors_come_through_no_route() {
    let (_folder, inbox) = shop::stocked().await;
    inbox.record_sweep("list", "shop", 1, Some("the ledger timed out"), None).await.unwrap();
    let caller = Caller::of(&inbox).await;
    let mut seen_by_owner = String::new();
    for (route, body) in tour() {
        let body = body.map(|body| body.to_string());
        seen_by_owner += &caller.call("owner", &route, body.clone()).await.1.to_string();
        let (status, reply) = caller.call("support", &route, body).await;
        assert_eq!(status == 403, ["/export", "/import"].contains(&&*route), "{route}: {reply}");
        for private in ["eve@example.com", "no known product", "ledger timed out"] {
            assert!(!reply.to_string().contains(private), "{route}: {reply}");
        }
    }
    assert!(
        seen_by_owner.contains("eve@example.com") && seen_by_owner.contains("no known product")
    );
    for (route, body) in [
        ("/events?contains=eve", None),
        ("/stats?where=/customer=eve", None),
        ("/errors?error=ledger", None),
        ("/events/purge", Some(json!({"filter": {"contains": "eve"}, "dry_run": true}))),
        ("/events/tail", Some(json!({"filter": {"where": ["/customer=eve"]}}))),
    ] {
        assert_eq!(
            caller.call("support", route, body.map(|body| body.to_string())).await.0,
            403,
            "{route}"
        );
    }
}

#[tokio::test]
async fn beside_the_page_it_keeps_its_own_access_and_takes_the_pages_limits() {
    let (_folder, inbox) = shop::stocked().await;
    let caller =
        Caller(Site::serve(Ui::new(&inbox, loopback()).read_only().api(api(&inbox))).await);
    caller.0.get("/events").await.has_status(200);
    caller.0.get("/api/v1/events").await.has_status(401);
    assert_eq!(caller.call("owner", "/inbox", None).await.1["can"], "read");
    let park = json!({"filter": {"id": "failing"}}).to_string();
    assert_eq!(caller.call("owner", "/events/park", Some(park)).await.0, 403);
    assert_eq!(shop::state(&inbox, "failing").await, State::Pending);
}
