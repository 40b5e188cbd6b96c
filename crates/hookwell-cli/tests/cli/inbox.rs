use std::time::{Duration, SystemTime};

use hookwell::{Event, Inbox, SqliteStore};
use serde_json::json;

use crate::support::{Ran, run};

async fn filled(events: impl IntoIterator<Item = Event>) -> impl Fn(&str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("inbox.db").to_str().unwrap()).await.unwrap();
    Inbox::builder(store).build().accept(events).await.unwrap();
    move |line: &str| {
        let path = folder.path().join("inbox.db");
        run(&format!("inbox {line} --database"), &[path.to_str().unwrap()])
    }
}

#[tokio::test]
async fn nothing_that_a_terminal_obeys_is_printed_raw() {
    const NASTY: &str = "a\x1b[2J\r\x7f\u{9b}\u{202e}\u{2066}z";

    let inbox = filled([Event::new(NASTY, NASTY, NASTY).with_event_type(NASTY)]).await;
    for line in ["list", "show", "list --json", "show --json"] {
        let out = inbox(line).exits(0).says("[2J").out;
        assert!(out.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{out:?}");
    }
    let event = inbox("show --json").json();
    assert_eq!([&event["id"], &event["body"]], [NASTY; 2]);
}

#[tokio::test]
async fn a_body_that_is_not_text_is_base64() {
    let inbox = filled([Event::new("s", "1", &b"\xFF\0"[..])]).await;
    let event = inbox("--json show --id 1").exits(0).json();
    assert_eq!((event.get("body"), &event["body_base64"]), (None, &json!("/wA=")));
    inbox("show --id 2").exits(1).says("no event matches");
    inbox("show --id 1 --consumer other").exits(1);
}

#[tokio::test]
async fn a_long_list_is_whole() {
    let inbox = filled((0..1234).map(|n| Event::new("s", n.to_string(), "{}"))).await;
    assert_eq!(inbox("list").exits(0).out.lines().count(), 1235);
    assert_eq!(inbox("--state pending list --state dead --json").lines().len(), 1234);
}

#[tokio::test]
async fn times_are_exact_or_dates_or_ages() {
    let today = jiff::Timestamp::now().to_string()[..10].to_owned();
    let inbox = filled([Event::new("s", "1", "{}")]).await;
    let soon = jiff::Timestamp::try_from(SystemTime::now() + Duration::from_hours(1)).unwrap();
    for (flags, events) in [
        ("--since 2h".into(), 1),
        ("--since 7D".into(), 1),
        ("--until 2h".into(), 0),
        ("--since 0001-01-01".into(), 1),
        (format!("--since {today}"), 1),
        (format!("--until {}", &soon.to_string()[..10]), 1),
        (format!("--since {soon}"), 0),
        (format!("--since {}", soon.as_second()), 0),
        (format!("--until {}", soon.as_second()), 1),
        (format!("--until {}", soon.to_string().replace('Z', "+02:00")), 0),
    ] {
        assert_eq!(
            inbox(&format!("list --json {flags}")).exits(0).lines().len(),
            events,
            "{flags}"
        );
    }
}

#[tokio::test]
async fn a_narrow_resume_points_out_a_wider_pause() {
    let inbox = filled([]).await;
    inbox("pause --type a.* --dry-run").exits(0);
    assert_eq!(inbox("stats --json").json()["paused"], json!([]));
    inbox("pause --type a.*").exits(0);
    inbox("resume --type a.b").exits(0).says("lifted 0 pauses").says("still in force");
    inbox("resume --dry-run").exits(0).says("would have lifted 1 pause");
    inbox("resume").exits(0).says("lifted 1 pause");
}
