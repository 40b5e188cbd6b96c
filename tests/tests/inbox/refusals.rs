//! Counts of refused requests.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant, SystemTime},
};

use hookwell::{
    Inbox, Message,
    inbox::{Activity, RecordFilter},
    providers,
    tower::InboxService,
};
use hookwell_tests::{
    provider::Provider,
    wait::{PATIENCE, until},
    wire::Edit,
};

use crate::support::{Database, deliver};

on_each_database! {
    refusals_are_counted_by_source_and_code_with_a_hint,
    a_flood_of_forgeries_is_visible_after_few_writes_and_leaves_no_text,
}

async fn refusals(inbox: &Inbox) -> Vec<Activity> {
    let mut refusals = inbox.admin().refusals(&RecordFilter::default()).await.unwrap();
    refusals.sort_by(|a, b| (&a.source, &a.code).cmp(&(&b.source, &b.code)));
    refusals
}

async fn refusals_are_counted_by_source_and_code_with_a_hint(database: Database) {
    let [stripe, impostor] = [(); 2].map(|()| Provider::new(providers::stripe()));
    let started = SystemTime::now() - Duration::from_secs(1);
    for _ in 0..2 {
        let replica = database.operator().await;
        let [eu, us] = ["eu", "us"]
            .map(|source| InboxService::new(&replica, stripe.receiver().source(source)));
        let mut with_newline = stripe.event("1");
        with_newline.body_mut().push(b'\n');
        assert_eq!(deliver(&eu, with_newline).await, 401);
        assert_eq!(deliver(&eu, impostor.event("2")).await, 401);
        assert_ne!(deliver(&us, stripe.event("3").with_lines("stripe-signature", &[])).await, 200);
        assert_eq!(deliver(&us, stripe.event("4")).await, 200);
        replica.shutdown(PATIENCE).await;
    }

    let operator = database.operator().await;
    let refusals = refusals(&operator).await;
    let seen = refusals
        .iter()
        .map(|total| (&*total.source, &*total.code, total.count, total.hint.as_deref()));
    let wanted = [
        ("eu", "signature_mismatch", 4, Some("trailing_newline")),
        ("us", "missing_header", 2, None),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), wanted);
    let times = [started, refusals[0].first_at, refusals[0].last_at, SystemTime::now()];
    assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
    let since = Some(SystemTime::now() + Duration::from_mins(2));
    let later = RecordFilter { since, ..RecordFilter::default() };
    assert!(operator.admin().refusals(&later).await.unwrap().is_empty());
}

async fn a_flood_of_forgeries_is_visible_after_few_writes_and_leaves_no_text(database: Database) {
    const FORGERIES: u64 = 500;

    let [stripe, forger] = [(); 2].map(|()| Provider::new(providers::stripe()));
    let operator = database.operator().await;
    let accepting = database.operator().await;
    let endpoint = InboxService::new(&accepting, stripe.verifier());
    let stored = async || refusals(&operator).await.iter().map(|total| total.count).sum::<u64>();
    let started = Instant::now();
    let mut counts_seen = BTreeSet::from([0]);
    for n in 0..FORGERIES {
        let body = format!(r#"{{"id":"forged-{n}","type":"forged-{n}"}}"#);
        assert_eq!(deliver(&endpoint, forger.sign(&Message::new(body))).await, 401);
        if n % 10 == 0 {
            counts_seen.insert(stored().await);
        }
    }
    // Each write comes 10 s after the first refusal that it counts, or at a shutdown.
    let writes = counts_seen.len() as u64 - 1;
    assert!(writes <= started.elapsed().as_secs() / 10, "{counts_seen:?}");
    accepting.shutdown(PATIENCE).await;
    until("the counts to be written", async || stored().await == FORGERIES).await;
    assert!(!database.dump().await.contains("forged"));
}
