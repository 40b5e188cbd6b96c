//! An operator who is confined to one tenant, on every route of the API and the page.

use futures_util::TryStreamExt;
use hookwell::{
    Event, Failure, Inbox, Selector, Subscriber,
    inbox::{Backoff, Filter, Order, Pause, RecordFilter, State},
    ui::{Access, Api, Can, Operator, Ui},
};
use hookwell_tests::{database::Database, on_each_url, wait::PATIENCE};
use http::Method;
use serde_json::{Value, json};

use crate::{
    api::tour,
    site::{Page, Site, encode},
};

on_each_url!(the_api_answers_as_if_no_other_tenant_existed, the_page_has_nothing_of_another_tenant);

async fn handle(event: Event) -> Result<(), Failure> {
    let whose = event.tenant().unwrap_or("globex without a tenant");
    match event.event_type() {
        Some("order.bad") => Err(Failure::permanent(format!("{whose} has no such product"))),
        Some("order.slow") => Err(format!("the ledger of {whose} timed out").into()),
        _ => Ok(()),
    }
}

/// An inbox with something of everything for each of these tenants, under its own source and under
/// a shared one. All that is a tenant's has its name in it.
async fn stocked(url: &str, consumer: &str, tenants: &[&str]) -> Inbox {
    let mut builder = Database::open(url).await.unwrap().inbox().consumer(consumer);
    builder = builder.order(Order::by_pointer("/line")).backoff(Backoff::fixed(PATIENCE * 10));
    for tenant in tenants {
        let own = Selector::from("order.paid").with_tenant(*tenant);
        builder = builder.subscriber(Subscriber::new(format!("{tenant}-crm")).on(own, handle));
    }
    let inbox = builder.on("order.*", handle).store_timeout(PATIENCE).build();
    let kinds = [("paid", "paid"), ("dead", "bad"), ("failing", "slow"), ("behind", "slow")];
    for tenant in tenants {
        let source = format!("shop/{tenant}");
        let body = json!({"customer": format!("{tenant}@example.com"), "line": tenant}).to_string();
        let event = |source: &str, id: &str, event_type: &str| {
            Event::new(source, format!("{tenant}-{id}"), body.clone()).with_event_type(event_type)
        };
        let mut events = vec![event(&source, "odd", "odd")];
        for (id, kind) in kinds {
            events.push(event(&source, id, &format!("order.{kind}")));
            events.push(event("shared", id, &format!("order.{kind}")).with_tenant(tenant));
        }
        if *tenant == "globex" {
            events.push(event("shared", "unlabelled", "order.bad").with_body("{}".into()));
        }
        inbox.accept(events).await.unwrap();
        inbox.run_until_idle(PATIENCE).await.unwrap();
        let (error, gap) = (format!("{tenant}'s key is wrong"), format!("{tenant}'s day"));
        inbox.record_sweep("list", &source, 0, Some(&error), Some(&gap)).await.unwrap();
        let admin = inbox.admin().for_tenant(tenant).acting_as(tenant, Some(&body));
        admin.pause("refund.*").await.unwrap();
        inbox.admin().pause(Pause::new("dispute.*").with_source(source)).await.unwrap();
    }
    inbox
}

/// Its operator is confined to `acme`.
async fn site(inbox: &Inbox) -> Site {
    let operator = || Operator::new("acme-ops").can(Can::Manage).for_tenant("acme");
    let api = Api::new(inbox, Access::tokens([(operator(), "acme")]).unwrap());
    Site::serve(Ui::new(inbox, Access::check(move |_| async move { Some(operator()) })).api(api))
        .await
}

/// All that is stored for the other tenant, and for none.
async fn the_rest(inbox: &Inbox) -> Value {
    let admin = inbox.admin();
    let mut events: Vec<_> = admin.show(&Filter::new()).try_collect().await.unwrap();
    events.retain(|whole| whole.stored.tenant() != Some("acme"));
    assert_eq!(events.len(), 12);
    let mut pauses = admin.pauses().await.unwrap();
    pauses.retain(|pause| pause.tenant.as_deref() != Some("acme"));
    let audit = admin.for_tenant("globex").audit(&RecordFilter::default()).await.unwrap();
    let sweeps = admin.sweeps_of(Some("shop/globex")).await.unwrap();
    json!([events, pauses, audit, sweeps, admin.subscribers().await.unwrap()])
}

async fn call(site: &Site, route: &str, body: Option<&Value>) -> (u16, Value) {
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let request = site.request(method, &format!("/api/v1{route}")).bearer_auth("acme");
    let page = Page::of(request.body(body.map(Value::to_string).unwrap_or_default())).await;
    (page.status, serde_json::from_slice(&page.bytes).unwrap())
}

/// Takes out the times, the places in the store and the consumer's name, which any two inboxes
/// differ in.
fn comparable(value: &mut Value) {
    const VARYING: &str = "at cursor snapshot position seconds oldest_pending_secs consumer line \
        command keep_until tried_for tried_for_secs progress";
    match value {
        Value::Array(items) => items.iter_mut().for_each(comparable),
        Value::Object(members) => {
            let is_varying = |name: &str| VARYING.split_whitespace().any(|one| one == name);
            members.retain(|name, _| !name.ends_with("_at") && !is_varying(name));
            if members.get("samples").is_some_and(Value::is_array) {
                members["copies"] = members["copies"].as_array().unwrap().len().into();
            }
            members.values_mut().for_each(comparable);
        }
        Value::String(text) => {
            text.truncate(
                text.find(" arrived ").or(text.find(" behind, by")).unwrap_or(text.len()),
            );
        }
        _ => {}
    }
}

async fn the_api_answers_as_if_no_other_tenant_existed(url: &str) {
    let alone = stocked(url, "alone", &["acme"]).await;
    let among_others = stocked(url, "among", &["acme", "globex"]).await;
    let (sites, before) =
        ([site(&alone).await, site(&among_others).await], the_rest(&among_others).await);

    let mut requests = tour();
    // Then every change for real, and the reading routes again.
    let mut changes = tour();
    changes.retain_mut(|(_, body)| {
        body.as_mut().is_none_or(|body| body.as_object_mut().unwrap().remove("dry_run").is_some())
    });
    requests.extend(changes);
    for (route, mut body) in requests {
        if let Some(body) = body.as_mut().filter(|_| route.starts_with("/events/retry")) {
            body["all_subscribers"] = true.into();
        }
        let mut wanted = call(&sites[0], &route, body.as_ref()).await;
        let mut got = call(&sites[1], &route, body.as_ref()).await;
        assert!(!got.1.to_string().contains("globex"), "{route}: {}", got.1);
        let is_real = body.is_none_or(|body| body["dry_run"].is_null());
        let is_forbidden = route == "/import" || (route == "/unsubscribe" && is_real);
        assert_eq!(got.0, if is_forbidden { 403 } else { 200 }, "{route}: {}", got.1);
        comparable(&mut wanted.1);
        comparable(&mut got.1);
        assert_eq!(got, wanted, "{route}");
    }
    let own = among_others.admin().for_tenant("acme");
    let subscribers = own.subscribers().await.unwrap();
    assert_eq!(subscribers.iter().map(|one| &one.name).collect::<Vec<_>>(), ["acme-crm"]);
    assert_eq!(own.stats(&Filter::new()).await.unwrap().count(State::Done), 11);

    let globex = json!({"filter": {"tenant": "globex"}});
    for (route, body) in [
        ("/events?tenant=globex", None),
        ("/stats?tenant=globex", None),
        ("/errors?tenant=globex", None),
        ("/events/purge", Some(&globex)),
        ("/events/tail", Some(&globex)),
        ("/export", Some(&globex)),
        ("/resume", Some(&globex)),
        ("/pause", Some(&json!({"filter": {"source": "shop/globex"}}))),
    ] {
        assert_eq!(call(&sites[1], route, body).await.0, 403, "{route}");
    }
    // The tenant that a token is confined to is no filter, and a refusal names nothing of others.
    for (route, body) in [
        ("/events/purge", json!({})),
        ("/pause", json!({"filter": {"source": "unknown"}})),
        ("/pause", json!({"filter": {"subscriber": "unknown"}})),
    ] {
        let (status, reply) = call(&sites[1], route, Some(&body)).await;
        assert!(status == 400 && !reply.to_string().contains("globex"), "{route}: {reply}");
    }
    let address = json!({"filter": {"contains": "globex@example.com"}});
    assert_eq!(call(&sites[1], "/events/purge", Some(&address)).await.1["count"], 0);
    assert_eq!(the_rest(&among_others).await, before);
}

async fn the_page_has_nothing_of_another_tenant(url: &str) {
    let inbox = stocked(url, "default", &["acme", "globex"]).await;
    let (site, before) = (site(&inbox).await, the_rest(&inbox).await);
    let pages = [
        ("/", "shop/acme"),
        ("/events", "acme-dead"),
        ("/events?q=example.com", "acme-paid"),
        ("/event?source=shared&id=acme-behind", "acme-failing"),
        ("/errors", "acme has no such product"),
        ("/pauses", "refund.*"),
        ("/audit", "acme@example.com"),
    ];
    for (path, own) in pages {
        site.get(path).await.has_status(200).says("Tenant acme").says(own).lacks("globex");
    }
    assert_eq!(site.get("/events").await.ids().len(), 11);
    site.get("/event/raw?source=shared&id=acme-paid").await.has_status(200);
    site.get("/events?tenant=globex").await.has_status(403);
    for source in ["shop/globex", "shared", "shop"] {
        let event = encode(&[("source", source), ("id", "globex-dead")]);
        site.get(&format!("/event?{event}")).await.has_status(404);
        site.get(&format!("/event/raw?{event}")).await.has_status(404);
    }

    // A form can be written by hand, with what an unconfined operator was shown.
    let dead = Filter::new().with_tenant("globex").with_state(State::Dead);
    let stored = inbox.admin().list(&dead).try_next().await.unwrap().unwrap();
    let counted = stored.snapshot().to_string();
    let form =
        [("action", "purge"), ("scope", "matching"), ("filter", "type=*"), ("counted", &counted)];
    site.post("/apply", encode(&form)).await.has_status(303);
    for action in ["pause", "resume"] {
        site.post("/apply", encode(&[("action", action), ("tenant", "globex")]))
            .await
            .has_status(403);
    }
    for action in ["pause", "resume", "acknowledge"] {
        let question = site.post("/confirm", encode(&[("action", action)])).await.lacks("globex");
        site.agree(&question, &[]).await.lacks("globex");
    }
    for action in ["redrive", "park", "discard", "purge"] {
        let question = site.ask_all(action, "type=*").await.has_status(200).lacks("globex");
        site.agree(&question, &[]).await.lacks("globex");
    }
    site.get("/audit").await.says("purge").lacks("globex");
    assert_eq!(the_rest(&inbox).await, before);
}
