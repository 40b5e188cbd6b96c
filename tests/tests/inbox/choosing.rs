//! Changes of chosen events, what is recorded of them, and pauses that can't match.

use futures_util::future::join_all;
use hookwell::inbox::{Action, Change, ErrorKind, Filter, Order, Pause, RecordFilter};

use crate::{
    obedient::{obey, told, told_in_line},
    support::{DAY, Database, every_event, find, idle, list, listed, stored, with_id},
};

on_each_database! {
    a_redrive_takes_an_event_that_has_only_failed_again,
    a_confirmation_that_races_itself_is_one_change,
    a_copy_remembers_its_repairs_for_as_long_as_its_id,
    a_pause_that_could_hold_nothing_is_refused,
    a_preview_names_only_the_pauses_that_hold_its_events,
    a_lines_holder_leads_to_those_behind_it,
}

async fn a_redrive_takes_an_event_that_has_only_failed_again(database: Database) {
    let inbox = database.worker().await;
    inbox.accept([told("1", "fail -")]).await.unwrap();
    idle(&inbox).await;
    let counted = Change::default().only([stored(&inbox, "1").await.snapshot()]);
    database.execute("UPDATE hookwell_copies SET due_at = 0").await;
    idle(&inbox).await;
    assert_eq!(stored(&inbox, "1").await.event().attempt(), 2);

    // The second time it has been redriven since the count, and has failed yet again.
    for wanted in [1, 0] {
        for change in [counted.clone().dry_run(), counted.clone()] {
            assert_eq!(inbox.admin().change(Action::Redrive, &change).await.unwrap().count, wanted);
        }
        idle(&inbox).await;
    }
}

async fn a_confirmation_that_races_itself_is_one_change(database: Database) {
    let inbox = database.subscribed(&["mail"]).await;
    inbox.accept([told("1", ""), told("2", "")]).await.unwrap();
    let copies = list(&inbox, &every_event()).await;
    let mut purge = Change::default().only(copies.iter().map(|copy| copy.snapshot()));
    purge.confirmation = Some("the one form".to_owned());

    let admins: Vec<_> = database.operators(3).await.iter().map(|racer| racer.admin()).collect();
    for changed in join_all(admins.iter().map(|admin| admin.change(Action::Purge, &purge))).await {
        assert_eq!(changed.unwrap().count, 2);
    }
    let trail = inbox.admin().audit(&RecordFilter::default()).await.unwrap();
    let trail: Vec<_> = trail.iter().map(|entry| (entry.count, &*entry.filter)).collect();
    assert_eq!(trail, [(2, "(2 chosen: 1 for mail, 2 for mail from shop)")]);
}

async fn a_copy_remembers_its_repairs_for_as_long_as_its_id(database: Database) {
    let inbox = database.subscribed(&["a", "b"]).await;
    inbox.accept([told("1", "reject a")]).await.unwrap();
    idle(&inbox).await;
    inbox.admin().acting_as("ann", Some("fixed")).redrive(&every_event()).await.unwrap();
    inbox.admin().acting_as("bob", None).purge(&every_event()).await.unwrap();

    let redrive = ["redrive", "ann", "fixed"];
    for (label, wanted) in
        [("1/a", &[redrive, ["purge", "bob", ""]][..]), ("1/b", &[["purge", "bob", ""]])]
    {
        let repairs = inbox.admin().repairs(&find(&inbox, label).await).await.unwrap();
        let repairs = repairs.iter().map(|repair| {
            [&*repair.action, &*repair.actor, repair.reason.as_deref().unwrap_or_default()]
        });
        assert_eq!(repairs.collect::<Vec<_>>(), wanted);
    }
    database.let_time_pass(100 * DAY).await;
    idle(&inbox).await;
    let left =
        database.sql().await.column("SELECT CAST(event AS text) FROM hookwell_repairs").await;
    assert_eq!(left, [""; 0]);
}

async fn a_pause_that_could_hold_nothing_is_refused(database: Database) {
    let inbox = database.operator().await;
    inbox.accept([told("1", "")]).await.unwrap();
    let admin = inbox.admin();
    for (pause, cause) in [
        (Pause::new("*.paid"), "only at its end"),
        (Pause::new("a, b"), "one type"),
        (Pause::new(" "), "empty"),
        (Pause::default().with_source("shopp"), r#"its sources are ["shop"]"#),
    ] {
        let refusal = admin.pause(pause).await.unwrap_err();
        assert!(refusal.kind() == ErrorKind::BadInput && refusal.to_string().contains(cause));
    }
    assert!(admin.pauses().await.unwrap().is_empty());

    admin.pause(Pause::new("not.yet.*").with_source("shop")).await.unwrap();
    admin.resume("*").await.unwrap();
    let trail = admin.audit(&RecordFilter::default()).await.unwrap();
    assert_eq!(trail[1].filter, "type=* (lifts type not.yet.* from shop)");
}

async fn a_preview_names_only_the_pauses_that_hold_its_events(database: Database) {
    let inbox = database.subscribed(&["a", "b"]).await;
    inbox.accept([told("1", "reject a")]).await.unwrap();
    idle(&inbox).await;
    let holding = Pause::new("or*").with_subscriber("a");
    for pause in [Pause::new("refund"), Pause::default().with_subscriber("b"), holding.clone()] {
        inbox.admin().pause(pause).await.unwrap();
    }
    let preview = inbox.admin().preview(Action::Redrive, &Change::new(&with_id("1"))).await;
    assert_eq!(preview.unwrap().pauses, [holding]);
}

async fn a_lines_holder_leads_to_those_behind_it(database: Database) {
    let order = Order::as_delivered().with_hold(u32::MAX, 100 * DAY);
    let inbox = database.unhurried().await.order(order).on("order", obey).build();
    inbox.accept([told_in_line("holder", "fail -", 1)]).await.unwrap();
    idle(&inbox).await;
    inbox
        .accept([told_in_line("2", "", 2), told_in_line("3", "", 3), told("free", "")])
        .await
        .unwrap();
    for (id, wanted) in [("holder", &["2", "3"][..]), ("2", &[]), ("free", &[])] {
        let count = inbox.admin().waiting_behind(&stored(&inbox, id).await).await.unwrap();
        assert_eq!(count, wanted.len() as u64);
        assert_eq!(listed(&inbox, Filter::new().with_behind(id)).await, wanted);
    }
}

#[test]
fn a_time_in_utc_ends_a_range_whatever_its_precision() {
    for (typed, meant) in [
        ("2026-03-01 09:30 UTC", "2026-03-01T09:30:00Z"),
        ("2026-03-01 09:30:00 UTC", "2026-03-01T09:30:00.999999Z"),
        ("2026-03-01 09:30:00.5 UTC", "2026-03-01T09:30:00.5Z"),
        // The calendar ends here.
        ("9999-12-30", "9999-12-30T22:00:00Z"),
    ] {
        assert_eq!(Filter::parse_until(typed), Ok(Filter::parse_since(meant).unwrap()), "{typed}");
    }
}
