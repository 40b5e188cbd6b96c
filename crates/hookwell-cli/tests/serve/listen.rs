//! `hookwell listen`.

use std::{future::pending, sync::Arc, time::Duration};

use axum::{http::StatusCode, response::IntoResponse};
use futures_util::FutureExt;
use hookwell::{inbox::State, providers};
use hookwell_tests::database::Database;
use rustix::process::Signal;
use tokio::{
    process::Command,
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    pull::{call, receipts, stripe_to_far, take},
    support::*,
};

/// The lease that the command asks for.
const LEASE: Duration = Duration::from_secs(15);

fn command(gateway: &Gateway, path: &str, app: &App) -> Command {
    let line = format!("listen {} --forward {}", gateway.url(path), app.url);
    let mut command = gateway.folder.command(&line);
    command.env("HOOKWELL_TOKEN", format!("{SOURCE_SECRET}\n"));
    command
}

async fn listen(gateway: &Gateway, app: &App) -> Gateway {
    let listener = gateway.folder.spawn(&mut command(gateway, "/_pull/far/", app));
    listener.until_says(&["connected"]).await;
    listener
}

#[tokio::test]
async fn it_posts_what_has_waited_and_what_comes_and_prints_a_line_for_each() {
    let app = App::start();
    let mut statuses = [500].into_iter();
    app.reply(move |_| StatusCode::from_u16(statuses.next().unwrap_or(200)).unwrap());
    let file = stripe_to_far() + "sign_as = 'provider'\nsecrets = [{ env = 'APP_SECRET' }]";
    let gateway = Gateway::start(&file).await;
    gateway.deliver(["evt_\u{1b}[2J"]).await;
    let listener = listen(&gateway, &app).await;
    listener.until_says(&[r"billing invoice.paid evt_\u{1b}[2J attempt 1: HTTP 500"]).await;
    listener.until_says(&["attempt 2: HTTP 200"]).await;
    gateway.deliver(["evt_2"]).await;
    gateway.until_state(State::Done, 2).await;
    assert_eq!(app.got().len(), 3);
    assert!(app.got().iter().all(|got| got.is_signed(providers::stripe(), APP_SECRET)));
    assert!(!listener.stop().await.contains('\u{1b}'));
}

#[tokio::test]
async fn an_application_that_is_down_spends_no_attempt() {
    let app = App::stopped();
    let gateway = Gateway::start(&stripe_to_far().replace("attempts = 3", "attempts = 1")).await;
    let listener = listen(&gateway, &app).await;
    gateway.deliver(["evt_1"]).await;
    until("two tries", async || listener.output().matches("can't connect").count() >= 2).await;
    app.listen();
    assert_eq!(app.until_got(1).await[0].header("hookwell-attempt"), Some("1"));
}

#[tokio::test]
async fn it_outlasts_a_restart_of_the_gateway_and_still_acks() {
    let app = App::start();
    let release = Arc::new(Notify::new());
    let released = release.clone();
    app.reply_later(move |_| {
        released.clone().notified_owned().map(|()| StatusCode::OK.into_response()).boxed()
    });
    let mut gateway = Gateway::start(&stripe_to_far()).await;
    let listener = listen(&gateway, &app).await;
    gateway.deliver(["evt_1"]).await;
    app.until_got(1).await;
    gateway.kill().await;
    app.reply_with(200);
    release.notify_one();
    listener.until_says(&["no gateway", "trying again"]).await;

    let line = format!("serve --config hookwell.toml --listen {}", gateway.address);
    let gateway = gateway.folder.start(&mut gateway.folder.command(&line)).await;
    gateway.deliver(["evt_2"]).await;
    gateway.until_state(State::Done, 2).await;
    assert_eq!(app.accepted(), ["evt_1", "evt_2"]);
}

async fn database(gateway: &Gateway) -> Database {
    let url = format!("sqlite://{}", gateway.folder.path("hookwell.db").display());
    Database::open(&url).await.unwrap()
}

#[tokio::test]
async fn a_slow_event_keeps_its_lease_and_is_given_back_at_a_stop() {
    let app = App::start();
    app.reply_later(|_| pending().boxed());
    let gateway = Gateway::start(&stripe_to_far()).await;
    let listener = listen(&gateway, &app).await;
    gateway.deliver(["evt_1"]).await;
    let database = database(&gateway).await;
    let extended = format!("lease_until > started_at + {}", (LEASE + LEASE / 10).as_micros());
    until("a longer lease", async || !database.ids_of_copies(&extended).await.is_empty()).await;

    listener.stop().await;
    let given_back = &gateway.copies().await[0];
    assert_eq!((given_back.state(), given_back.event().attempt()), (State::Pending, 0));
}

#[tokio::test]
async fn after_a_sleep_it_doesnt_post_an_event_that_has_gone_to_another() {
    let app = App::start();
    let gateway = Gateway::start(&stripe_to_far()).await;
    let listener = listen(&gateway, &app).await;
    let database = database(&gateway).await;
    // It must fall asleep in a long poll, which then gets the event. If it hadn't begun one, the
    // event stays pending.
    let mut posted = 0;
    loop {
        listener.signal(Signal::STOP);
        gateway.deliver([format!("evt_{posted}")]).await;
        if timeout(Duration::from_secs(1), gateway.until_state(State::Running, 1)).await.is_ok() {
            break;
        }
        listener.signal(Signal::CONT);
        posted += 1;
        gateway.until_state(State::Done, posted).await;
        // Time to begin the next.
        sleep(Duration::from_millis(200)).await;
    }
    // By its own clock, it trusts a lease for a third of its length.
    sleep(LEASE / 3).await;
    database.let_time_pass(LEASE).await;
    let events = take(&gateway, "1m").await;
    assert_eq!(call(&gateway, "ack", receipts(&events)).await["count"], 1);

    listener.signal(Signal::CONT);
    gateway.deliver(["later"]).await;
    gateway.until_state(State::Done, posted + 2).await;
    assert_eq!(app.accepted()[posted..], ["later"]);
}

#[tokio::test]
async fn a_wrong_token_or_url_is_exit_2() {
    let (gateway, app) = (Gateway::start(&stripe_to_far()).await, App::stopped());
    for (path, token, wanted) in [
        ("/_pull/far", APP_SECRET, "token is missing or wrong"),
        ("/_pull/far", " ", "set HOOKWELL_TOKEN"),
        ("/_pull/near", SOURCE_SECRET, "no pull destination has this name"),
        ("/billing", SOURCE_SECRET, "must end in /_pull/NAME"),
    ] {
        let ran = Ran::of(command(&gateway, path, &app).env("HOOKWELL_TOKEN", token)).await;
        assert!(ran.status == 2 && ran.err.contains(wanted), "{path}: {ran:?}");
    }
}
