//! The audit trail has every change, also one that was cut short.

use hookwell::{
    Event,
    inbox::{Filter, Pause, RecordFilter, Unfinished},
};

use crate::support::{Database, list};

on_each_database! {
    an_erasure_that_is_cut_short_has_counted_what_it_deleted,
    nothing_is_changed_without_its_entry,
}

async fn an_erasure_that_is_cut_short_has_counted_what_it_deleted(database: Database) {
    const EVENTS: u64 = 600;

    let inbox = database.operator().await;
    inbox.accept((0..EVENTS).map(|n| Event::new("shop/42", n.to_string(), ""))).await.unwrap();
    let counts = async || {
        let trail = inbox.admin().audit(&RecordFilter::default()).await.unwrap();
        assert!(trail.iter().all(|entry| entry.action == "erase"), "{trail:?}");
        trail.iter().map(|entry| entry.count).collect::<Vec<_>>()
    };
    // The oldest event is in the last batch, which this makes fail.
    let pin = "CREATE TABLE pin (event bigint REFERENCES hookwell_events (seq));
        INSERT INTO pin SELECT seq FROM hookwell_events WHERE id = '0'";
    database.execute(pin).await;
    inbox.admin().erase_tenant("shop", "42").await.unwrap_err();
    let left = list(&inbox, &Filter::new()).await.len() as u64;
    assert!((1..EVENTS).contains(&left), "{left}");
    assert_eq!(counts().await, [EVENTS - left]);

    database.execute("DELETE FROM pin").await;
    assert_eq!(inbox.admin().erase_tenant("shop", "42").await.unwrap(), left);
    assert_eq!(counts().await, [EVENTS - left, left]);
}

async fn nothing_is_changed_without_its_entry(database: Database) {
    let inbox = database.subscribed(&["mail"]).await;
    let admin = inbox.admin();
    inbox.accept([Event::new("shop/42", "1", "").with_event_type("order")]).await.unwrap();
    inbox.record_sweep("list", "shop/42", 0, None, Some("a day")).await.unwrap();
    admin.pause("old").await.unwrap();

    database.execute("ALTER TABLE hookwell_audit RENAME TO away").await;
    admin.pause("new").await.unwrap_err();
    admin.resume("old").await.unwrap_err();
    admin.acknowledge_gaps(None).await.unwrap_err();
    admin.erase_tenant("shop", "42").await.unwrap_err();
    for unfinished in [Unfinished::Keep, Unfinished::Discard] {
        admin.unsubscribe("mail", unfinished).await.unwrap_err();
    }
    assert_eq!(admin.pauses().await.unwrap(), [Pause::new("old")]);
    assert!(admin.sweeps().await.unwrap()[0].gap.is_some());
    assert!(admin.subscribers().await.unwrap()[0].is_active);
    assert_eq!(list(&inbox, &Filter::new()).await.len(), 1);
}
