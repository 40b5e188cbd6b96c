//! Where sweeps start: first runs, the lag, backfills, filters and the retention.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, SystemTime},
};

use axum::http::StatusCode;
use hookwell_receiver::{Dedupe, Event, Selector};
use hookwell_reconcile::{ErrorKind, Reconciler, Report, feeds};
use metrics_exporter_prometheus::PrometheusBuilder;
use serde_json::json;

use crate::{
    app::{App, DAY, HOUR, Log, MINUTE, SECOND, ago, until},
    provider::{KEY, NAMES, Provider, text, time},
    server::Server,
};

fn last_start(provider: &Server) -> SystemTime {
    time(provider.seen().last().unwrap().param("created_at[gte]").unwrap())
}

/// Leaves the checkpoint as if the last sweep had been `age` ago.
async fn swept_long_ago(provider: &Provider, reconciler: Reconciler, age: Duration) {
    provider.set_behind(age);
    reconciler.run_once().await.unwrap();
    provider.set_behind(Duration::ZERO);
}

#[tokio::test]
async fn a_first_run_starts_from_now_and_keeps_that_though_it_fails() {
    let (provider, app) = (Provider::start("clemta").await, App::default());
    provider.add("history", ago(HOUR));
    provider.fail(|_| Some(StatusCode::NOT_FOUND));
    app.reconciler(provider.feed()).run_once().await.unwrap_err();
    let (first, failed_at) = (last_start(&provider), SystemTime::now());
    assert!((ago(10 * MINUTE)..ago(5 * MINUTE)).contains(&first));

    until("the clock moves on", || ago(SECOND) > failed_at).await;
    provider.recover();
    app.reconciler(provider.feed()).run_once().await.unwrap();
    assert!(last_start(&provider) <= first);
    assert!(app.ids().is_empty());
}

#[tokio::test]
async fn the_checkpoint_stays_behind_what_the_lag_left_out() {
    for name in NAMES {
        let (provider, app) = (Provider::start(name).await, App::default());
        provider.add("old", ago(2 * HOUR));
        provider.add("young", ago(30 * MINUTE));
        let lagging = app.reconciler(provider.feed()).since(ago(DAY)).lag(HOUR);
        let report = lagging.run_once().await.unwrap();
        assert_eq!(report.to_string(), "2 found, 1 new, 0 duplicate, 0 failed, 1 deferred");

        app.reconciler(provider.feed()).overlap(Duration::ZERO).run_once().await.unwrap();
        assert_eq!(app.ids(), ["old", "young"], "{name}");
    }
}

#[tokio::test]
async fn a_killed_backfill_resumes_near_where_it_was() {
    for name in NAMES {
        let (provider, app, since) = (Provider::start(name).await, App::default(), ago(9 * DAY));
        let ids = provider.add_many(120, ago(8 * DAY), HOUR);
        let backfill = || app.reconciler(provider.feed()).since(since).lease(SECOND / 10);
        let (killed, mut on_kill) = tokio::sync::watch::channel(false);
        let dying = backfill().on_progress(move |report| _ = killed.send(report.recovered() >= 90));
        tokio::select! {
            biased;
            _ = on_kill.wait_for(|killed| *killed) => {}
            _ = dying.run_once() => panic!("the backfill ended"),
        }

        let resumed = loop {
            match backfill().run_once().await.unwrap() {
                report if report.was_skipped() => tokio::time::sleep(SECOND / 50).await,
                report => break report,
            }
        };
        assert_eq!(app.ids(), ids, "{name}");
        assert!(resumed.duplicates() <= 36, "{name}: {resumed}");
        assert_eq!(backfill().run_once().await.unwrap().found(), 0, "{name}");
    }
}

#[tokio::test]
async fn a_list_that_ignores_its_sort_order_saves_no_progress() {
    let server = Server::start(|request| {
        let page: u32 = request.param("after").map_or(0, |cursor| cursor.parse().unwrap());
        let item = json!({"id": page, "created_at": text(ago(HOUR * (page + 1)))});
        json!({"data": [item], "has_next_page": page < 29, "end_cursor": page + 1}).to_string()
    });
    let (server, app) = (server.await, App::default());
    let reconciler = app.reconciler(feeds::clemta(&server.url, KEY)).since(ago(2 * DAY));
    server.fail(|n| (n == 25).then_some(StatusCode::NOT_FOUND));
    reconciler.run_once().await.unwrap_err();
    reconciler.run_once().await.unwrap();
    assert_eq!(app.ids().len(), 30);
}

#[tokio::test]
async fn a_backfill_starts_exactly_where_it_is_told_and_reports_progress() {
    let (provider, app, reports) =
        (Provider::start("clemta").await, App::default(), Log::default());
    provider.add("just before", ago(HOUR + MINUTE));
    let ids = provider.add_many(7, ago(HOUR - MINUTE), MINUTE);
    let backfill = app.reconciler(provider.feed()).since(ago(HOUR));
    backfill.on_progress(reports.callback()).run_once().await.unwrap();
    assert_eq!(app.ids(), ids);

    let reports: Vec<Report> = reports.all();
    assert_eq!(Vec::from_iter(reports.iter().map(Report::recovered)), [3, 6, 7]);
    assert_eq!(reports[2].reached(), app.handled.all()[6].created_at());

    app.reconciler(provider.feed()).since(ago(2 * HOUR)).run_once().await.unwrap();
    assert_eq!(app.ids()[7..], ["just before"]);
}

#[tokio::test]
async fn a_later_since_does_not_move_the_checkpoint_forward() {
    let (provider, app) = (Provider::start("clemta").await, App::default());
    swept_long_ago(&provider, app.reconciler(provider.feed()), DAY).await;
    provider.add("missed", ago(12 * HOUR));
    app.reconciler(provider.feed()).since(ago(HOUR)).run_once().await.unwrap();
    assert_eq!(app.ids(), ["missed"]);
}

#[tokio::test]
async fn another_filter_or_feed_has_its_own_checkpoint() {
    let (provider, app, since) = (Provider::start("stripe").await, App::default(), ago(DAY));
    provider.add_typed("a", "a.one", ago(3 * HOUR));
    provider.add_typed("b", "b.one", ago(2 * HOUR));
    let found = async |feed, types: &[&str]| {
        let reconciler = app.reconciler(feed).only(Selector::from_iter(types)).since(since);
        reconciler.run_once().await.unwrap().found()
    };
    assert_eq!(found(provider.feed(), &["a.one"]).await, 1);
    assert_eq!(found(provider.feed(), &["a.one", "b.one"]).await, 2);
    assert_eq!(found(provider.feed(), &["b.one", "a.one"]).await, 0);
    assert_eq!(found(provider.feed().with_header("Stripe-Account", "acct_1"), &["a.one"]).await, 1);
    assert_eq!(found(provider.feed().with_param("limit", "50"), &["a.one"]).await, 1);
}

#[tokio::test]
async fn a_changed_filter_takes_over_where_the_old_one_stopped() {
    let (provider, app) = (Provider::start("clemta").await, App::default());
    swept_long_ago(&provider, app.reconciler(provider.feed()).only("a.one"), DAY).await;
    provider.add("while it was down", ago(12 * HOUR));
    app.reconciler(provider.feed()).only(["a.one", "b.one"]).run_once().await.unwrap();
    assert_eq!(app.ids(), ["while it was down"]);
}

#[tokio::test]
async fn a_changed_job_takes_over_from_the_sibling_furthest_behind() {
    let (provider, app) = (Provider::start("clemta").await, App::default());
    let job = |types: &[&str]| app.reconciler(provider.feed()).only(Selector::from_iter(types));
    job(&["b.one"]).run_once().await.unwrap();
    swept_long_ago(&provider, job(&["a.one"]), DAY).await;
    job(&["b.one"]).run_once().await.unwrap();
    provider.add_typed("while it was stuck", "a.one", ago(12 * HOUR));
    job(&["a.one", "a.two"]).run_once().await.unwrap();
    assert_eq!(app.ids(), ["while it was stuck"]);
}

#[tokio::test]
async fn both_halves_of_a_split_job_take_over_where_it_stopped() {
    let (provider, app) = (Provider::start("clemta").await, App::default());
    let job = |types: &[&str]| app.reconciler(provider.feed()).only(Selector::from_iter(types));
    swept_long_ago(&provider, job(&["a.one", "b.one"]), DAY).await;
    provider.add_typed("a", "a.one", ago(12 * HOUR));
    provider.add_typed("b", "b.one", ago(12 * HOUR));
    job(&["a.one"]).run_once().await.unwrap();
    job(&["b.one"]).run_once().await.unwrap();
    assert_eq!(app.ids(), ["a", "b"]);
}

#[tokio::test]
async fn a_changed_job_does_not_repeat_a_backfill_past_the_retention() {
    let (provider, app, since) = (Provider::start("clemta").await, App::default(), ago(10 * DAY));
    provider.add("old", ago(9 * DAY));
    provider.add("recent", ago(DAY));
    let dedupe = Dedupe::new(app.store.clone()).retention(7 * DAY);
    let job = || app.reconciler_with(provider.feed(), dedupe.clone()).since(since);
    assert_eq!(job().run_once().await.unwrap().found(), 2);
    let changed = job().only("a.*").run_once().await.unwrap();
    assert_eq!((changed.found(), changed.left_out().is_some()), (1, true));
}

#[tokio::test]
async fn a_sweep_stops_at_the_retention_and_says_what_it_left_out() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    for name in NAMES {
        let (provider, app) = (Provider::start(name).await, App::default());
        let dedupe = Dedupe::new(app.store.clone()).retention(7 * DAY);
        let reconciler = || app.reconciler_with(provider.feed(), dedupe.clone());
        swept_long_ago(&provider, reconciler(), 10 * DAY).await;
        provider.add("forgotten", ago(9 * DAY));
        provider.add("remembered", ago(6 * DAY));

        let gap = reconciler().run_once().await.unwrap().left_out().unwrap();
        assert!(
            gap.start < ago(10 * DAY) && (ago(7 * DAY + HOUR)..ago(7 * DAY)).contains(&gap.end)
        );
        assert_eq!(app.ids(), ["remembered"], "{name}");
        assert_eq!(
            Vec::from_iter(app.alerts.all().iter().map(|it| it.kind())),
            [ErrorKind::LeftOut]
        );
        assert_eq!(reconciler().run_once().await.unwrap().left_out(), None);

        assert_eq!(reconciler().since(gap.start).run_once().await.unwrap().left_out(), None);
        assert_eq!(app.ids(), ["remembered", "forgotten"], "{name}");
        let gaps = format!(r#"hookwell_sweep_gaps_total{{kind="poll",source="{name}"}} 1"#);
        assert!(recorder.handle().render().contains(&gaps), "{name}");
    }
}

#[tokio::test]
async fn a_failing_event_holds_the_checkpoint_while_the_others_go_on() {
    static BROKEN: AtomicBool = AtomicBool::new(true);
    let (provider, app) = (Provider::start("clemta").await, App::default());
    provider.add_many(40, ago(2 * DAY), HOUR);
    let handler = |event: Event| async move {
        match event.id() {
            "evt_001" if BROKEN.load(Ordering::Relaxed) => Err("the ledger is down".into()),
            "evt_002" if BROKEN.load(Ordering::Relaxed) => panic!("a bug"),
            _ => Ok(()),
        }
    };
    let reconciler = Reconciler::inline(provider.feed(), app.store.clone(), handler)
        .since(ago(3 * DAY))
        .on_failure(app.alerts.callback());

    let report = reconciler.run_once().await.unwrap();
    assert_eq!(report.to_string(), "40 found, 38 new, 0 duplicate, 2 failed");
    assert!(report.checkpoint().unwrap() < ago(2 * DAY));
    let alert = r#"2 of the events failed; the first was "evt_001": the ledger is down"#;
    assert_eq!(app.alerts.all()[0].to_string(), alert);
    assert_eq!((reconciler.stats().failed_sweeps(), reconciler.stats().last_success()), (1, None));

    BROKEN.store(false, Ordering::Relaxed);
    let report = reconciler.run_once().await.unwrap();
    assert_eq!(report.to_string(), "40 found, 2 new, 38 duplicate, 0 failed");
    assert!(report.checkpoint().unwrap() > ago(HOUR));
}
