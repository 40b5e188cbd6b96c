//! Who gets in, and what they can see and do there.

use std::{collections::BTreeSet, net::SocketAddr};

use hookwell::{
    inbox::{RecordFilter, State},
    ui::{Access, AccessError, Operator, Ui},
};
use http::Method;

use crate::{
    shop::{self, MARKUP, state},
    site::{Page, Site, encode, loopback},
};

const PAGES: [&str; 8] = [
    "/",
    "/events",
    "/event?source=shop&id=dead_1",
    "/event/raw?source=shop&id=dead_1",
    "/errors",
    "/pauses",
    "/audit",
    "/missing",
];

/// Opens every page that links lead to, starting from the overview.
async fn crawl(site: &Site) -> Vec<(String, Page)> {
    let (mut seen, mut queue, mut pages) = (BTreeSet::new(), vec!["/".to_owned()], Vec::new());
    while let Some(path) = queue.pop() {
        // Filters combine into hundreds of lists, so only the simplest are followed.
        let is_combined = path.starts_with("/events?") && path.contains('&');
        if path.starts_with('/') && !is_combined && seen.insert(path.clone()) {
            let page = site.get(&path).await.has_status(200);
            let links = page.values("href=\"").into_iter();
            queue.extend(links.map(|link| link.split('#').next().unwrap().to_owned()));
            pages.push((path, page));
        }
    }
    pages
}

#[tokio::test]
async fn a_password_guards_every_page_and_post() {
    let (_folder, inbox) = shop::stocked().await;
    let ui = Ui::new(&inbox, Access::password("open: sesame\n").unwrap());
    let site = Site::serve(ui.clone()).await;
    let with = async |user, password| {
        Page::of(site.request(Method::GET, "/").basic_auth(user, Some(password))).await.status
    };
    for path in PAGES {
        let page = site.get(path).await.has_status(401).lacks("dead_1");
        assert!(page.header("www-authenticate").starts_with("Basic "));
    }
    site.ask("purge", "paid").await.has_status(401);
    for (user, password) in [("admin", "open"), ("admin", ""), ("root", "open: sesame")] {
        assert_eq!(with(user, password).await, 401);
    }
    assert_eq!(with("admin", "open: sesame").await, 200);
    let signed_in =
        Page::of(site.request(Method::GET, "/").basic_auth("admin", Some("open: sesame"))).await;
    let pass = signed_in.header("set-cookie").split_once(';').unwrap().0;
    Page::of(site.request(Method::GET, "/").header("cookie", pass)).await.has_status(401);
    assert!(!format!("{ui:?}").contains("sesame"));

    ui.set_access(Access::password("next").unwrap());
    assert_eq!([with("admin", "open: sesame").await, with("admin", "next").await], [401, 200]);
}

/// A shared cache may keep an asset, and would hand its cookie to others.
#[tokio::test]
async fn no_asset_carries_the_pass() {
    let (_folder, inbox) = shop::empty().await;
    let site = Site::serve(Ui::new(&inbox, Access::password("sesame").unwrap())).await;
    let get = async |path: &str| {
        let request = site.request(Method::GET, path).basic_auth("admin", Some("sesame"));
        Page::of(request).await.has_status(200)
    };
    let page = get("/").await;
    assert!(page.headers.contains_key("set-cookie"));
    assert!(!get(&page.values("src=\"")[0]).await.headers.contains_key("set-cookie"));
}

#[tokio::test]
async fn another_route_can_share_the_pages_rule() {
    let (_folder, inbox) = shop::empty().await;
    let ui = Ui::new(&inbox, loopback());
    for (host, status) in [("localhost", None), ("a.example", Some(403))] {
        let request = http::Request::get("/metrics").header("host", host).body(()).unwrap();
        let refusal = ui.refusal(&request.into_parts().0).await;
        assert_eq!(refusal.map(|answer| answer.status().as_u16()), status, "{host}");
    }
}

#[test]
fn access_that_would_be_open_is_refused() {
    assert!(matches!(Access::password(" \n"), Err(AccessError::BlankPassword)));
    for (address, is_local) in [("0.0.0.0:80", false), ("[::]:80", false), ("[::1]:80", true)] {
        assert_eq!(Access::loopback(address.parse::<SocketAddr>().unwrap()).is_ok(), is_local);
    }
}

#[tokio::test]
async fn without_a_password_a_foreign_host_is_refused() {
    let (_folder, inbox) = shop::empty().await;
    let site = Site::of(&inbox).await;
    let local =
        ["localhost", "LOCALHOST:8081", "127.0.0.1:1", "[::1]:8081"].map(|host| (host, 200));
    let foreign = ["a.example", "localhost.a.example", "127.0.0.1.a.example", "a@localhost", ""];
    for (host, status) in local.into_iter().chain(foreign.map(|host| (host, 403))) {
        let page = Page::of(site.request(Method::GET, "/").header("host", host)).await;
        assert_eq!(page.status, status, "{host}");
    }
}

#[tokio::test]
async fn the_applications_check_admits_restricts_and_names_the_actor() {
    let (_folder, inbox) = shop::stocked().await;
    let form = Site::of(&inbox).await.ask("park", "behind").await.form().1;
    let access = Access::check(|request| async move {
        match request.headers.get("cookie")?.to_str().ok()? {
            "engineer" => Some(Operator::new("grace@example.com")),
            "support" => Some(Operator::new("sam@example.com").read_only().hide_bodies()),
            _ => None,
        }
    });
    let site = Site::serve(Ui::new(&inbox, access)).await;
    site.get("/").await.has_status(403);
    for (cookie, download, change) in
        [("x", 403, 403), ("support", 403, 403), ("engineer", 200, 303)]
    {
        let request = |method, path| site.request(method, path).header("cookie", cookie);
        Page::of(request(Method::GET, PAGES[3])).await.has_status(download);
        Page::of(request(Method::POST, "/apply").body(form.clone())).await.has_status(change);
    }
    let audit = inbox.admin().audit(&RecordFilter::default()).await.unwrap();
    assert_eq!(audit.iter().map(|entry| &entry.actor).collect::<Vec<_>>(), ["grace@example.com"]);
}

#[tokio::test]
async fn a_post_from_another_site_changes_nothing() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    let (path, form) = site.ask("discard", "dead_1").await.form();
    let post = async |headers: &[(&str, &str)]| {
        let request = site.request(Method::POST, &path).body(form.clone());
        Page::of(
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)),
        )
        .await
    };
    for headers in [
        &[("sec-fetch-site", "cross-site")][..],
        &[("sec-fetch-site", "same-site"), ("origin", &site.origin)],
        &[("origin", "https://a.example")],
        &[("origin", "http://127.0.0.1:1")],
        &[("origin", "null")],
    ] {
        post(headers).await.has_status(403);
    }
    assert_eq!(state(&inbox, "dead_1").await, State::Dead);
    // As behind a proxy that rewrites `Host`.
    post(&[("sec-fetch-site", "same-origin"), ("origin", "https://app.example")])
        .await
        .has_status(303);
    assert_eq!(state(&inbox, "dead_1").await, State::Done);
}

#[tokio::test]
async fn all_that_match_is_offered_and_taken_only_with_a_condition() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    site.get("/events?state=dead").await.says("All that match");
    site.get("/events").await.lacks("All that match");
    site.ask_all("purge", "").await.has_status(400);
}

#[tokio::test]
async fn a_get_changes_nothing() {
    let (_folder, inbox) = shop::stocked().await;
    let site = Site::of(&inbox).await;
    let (path, form) = site.ask("discard", "dead_1").await.form();
    assert_eq!(site.get(&format!("{path}?{form}")).await.has_status(405).header("allow"), "POST");
    assert!(crawl(&site).await.len() > 20);
    assert_eq!(state(&inbox, "dead_1").await, State::Dead);
    assert!(inbox.admin().audit(&RecordFilter::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn read_only_offers_and_accepts_no_change() {
    let (_folder, inbox) = shop::stocked().await;
    inbox.admin().pause("survey.*").await.unwrap();
    let (path, form) = Site::of(&inbox).await.ask("discard", "dead_1").await.form();
    let site = Site::serve(Ui::new(&inbox, loopback()).read_only()).await;
    for (_, page) in crawl(&site).await {
        page.lacks("method=\"post\"");
    }
    site.ask("discard", "dead_1").await.has_status(403);
    site.post(&path, form).await.has_status(403);
    assert_eq!(state(&inbox, "dead_1").await, State::Dead);
}

#[tokio::test]
async fn hidden_bodies_and_errors_are_neither_shown_nor_searched() {
    let (_folder, inbox) = shop::stocked().await;
    inbox
        .record_sweep("poll", "shop", 0, Some("a page about ada@example.com"), None)
        .await
        .unwrap();
    let site = Site::serve(Ui::new(&inbox, loopback()).hide_bodies()).await;
    for (_, page) in crawl(&site).await {
        page.lacks("example.com").lacks("known product").lacks("timed out");
    }
    site.get("/event?source=shop&id=paid&view=hex").await.lacks("7b 22");
    site.get("/event/raw?source=shop&id=paid").await.has_status(403);
    assert!(site.get("/events?q=ada").await.ids().is_empty());
    assert_eq!(site.get("/events?q=paid").await.says("Only ids were searched").ids(), ["paid"]);
    site.ask_all("purge", "q=ada").await.says("Nothing to change");
    for filter in ["contains=ada", "error=ledger", "group=0123456789abcdef", "where=/customer=ada"]
    {
        site.get(&format!("/events?{filter}")).await.has_status(403);
        site.ask_all("purge", filter).await.has_status(403);
    }
}

#[tokio::test]
async fn a_senders_text_stays_text() {
    let (_folder, builder) = shop::builder().await;
    let site = Site::of(&shop::with_markup(builder).await).await;
    let mut pages = crawl(&site).await;
    pages.retain(|(_, page)| page.header("content-type").starts_with("text/html"));
    let typed = ["q", "source", "state", "since", "where", "subscriber", "before", "did"];
    for query in typed.map(|name| encode(&[(name, MARKUP)])) {
        pages.push((query.clone(), site.get(&format!("/events?{query}")).await));
    }
    let event = encode(&[("source", MARKUP), ("id", MARKUP)]);
    for action in ["purge", "pause"] {
        let form = encode(&[("action", action), ("event", &event), ("type", MARKUP)]);
        pages.push((form.clone(), site.post("/confirm", form).await.says(MARKUP)));
    }
    assert!(pages.iter().filter(|(_, page)| page.text().contains(MARKUP)).count() > 10);
    for (_, page) in pages {
        page.lacks("<img").lacks("<x-injected").lacks("onerror=\"");
    }
}

#[tokio::test]
async fn every_answer_forbids_framing_caching_and_foreign_content() {
    let (_folder, inbox) = shop::stocked().await;
    let locked = Site::serve(Ui::new(&inbox, Access::password("sesame").unwrap())).await;
    for site in [Site::of(&inbox).await, locked] {
        for path in PAGES {
            let page = site.get(path).await;
            let policy = page.header("content-security-policy");
            assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe"));
            assert!(policy.contains("frame-ancestors 'none'"));
            let names = ["cache-control", "referrer-policy", "x-content-type-options"];
            assert_eq!(names.map(|name| page.header(name)), ["no-store", "same-origin", "nosniff"]);
        }
    }
}

#[tokio::test]
async fn a_form_is_bounded_and_returns_only_to_the_page() {
    let (_folder, inbox) = shop::empty().await;
    let site = Site::of(&inbox).await;
    site.post("/confirm", "x".repeat((1 << 20) + 1)).await.has_status(413);
    for back in ["https://a.example/", "//a.example", "/\\a.example", "/apply"] {
        let answer = site.post("/apply", encode(&[("action", "pause"), ("back", back)])).await;
        assert!(answer.header("location").starts_with("/?did=pause"), "{back}");
    }
}
