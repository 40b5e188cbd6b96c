//! Rare events among many, which a listing finds in other ways than by walking through them all.

use hookwell::{
    Subscriber,
    inbox::{Filter, State},
};

use crate::support::{Database, in_state, label, list};

on_each_database! { rare_events_are_all_listed_in_order_and_counted }

const EVENTS: u32 = 12_000;
/// These were handled inline, and arrived in the opposite order of their numbers.
const STRAYS: [u32; 4] = [10, 4500, 7000, 11_990];

/// Seven events arrive at each time, so that a limit cuts between some of them.
fn arrival(n: u32) -> u32 {
    (if STRAYS.contains(&n) { EVENTS - n } else { n }) / 7
}

/// The events 5000 to 6500 are from a rare source, and are dead for `mail`. The middle ones of
/// those also have a finished copy for the inbox's own handlers. Each event's id is its number.
async fn fill(database: &Database) {
    let bytes = |text: &str| {
        format!("CAST({text} AS {})", if database.is_sqlite() { "blob" } else { "bytea" })
    };
    let is_stray = format!("n IN ({})", STRAYS.map(|n| n.to_string()).join(", "));
    let (headers, body) = (bytes("''"), bytes(r#"'{"n":' || id || '}'"#));
    let never = "9000000000000000";
    let fill = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {EVENTS})
         INSERT INTO hookwell_events (seq, id, source, event_type, consumer, kind, received_at, check_at, keep_until)
         SELECT n, n, CASE WHEN n BETWEEN 5000 AND 6500 OR {is_stray} THEN 'rare' ELSE 'shop' END,
             CASE WHEN n = 7500 THEN 'refund.made' ELSE 'order' END, 'default',
             CASE WHEN {is_stray} THEN 'inline' ELSE 'stored' END,
             CASE WHEN {is_stray} THEN {EVENTS} - n ELSE n END / 7, {never}, {never}
         FROM numbers;
         INSERT INTO hookwell_bodies (event, headers, body)
         SELECT seq, {headers}, {body} FROM hookwell_events WHERE kind = 'stored';
         INSERT INTO hookwell_copies (event, subscriber, received_at, due_at, order_at, state, finished_at)
         SELECT seq, s.id, received_at, 0, 0, 'handled', 1 FROM hookwell_events, hookwell_subscribers s
         WHERE kind = 'stored' AND (name = 'mail' OR seq BETWEEN 5520 AND 5980);
         UPDATE hookwell_copies SET state = 'dead', finished_at = NULL,
             last_error = CASE WHEN event % 500 = 0 THEN 'disk full' ELSE 'no order ' || event END
         WHERE event BETWEEN 5000 AND 6500
             AND subscriber = (SELECT id FROM hookwell_subscribers WHERE name = 'mail');
         UPDATE hookwell_copies SET last_error = 'row 7 was locked' WHERE event = 7500;
         INSERT INTO hookwell_events (seq, id, source, event_type, consumer, kind, received_at, check_at, keep_until)
         VALUES ({EVENTS} + 1, '0', 'rare', 'refund.made', 'neighbour', 'inline', 800, {never}, {never})"
    );
    database.execute(&fill).await;
}

/// The labels of some events' copies, in the order of their arrival.
fn labels(numbers: impl IntoIterator<Item = u32>, suffix: &str) -> Vec<String> {
    let mut numbers: Vec<u32> = numbers.into_iter().collect();
    numbers.sort_by_key(|&n| (arrival(n), n));
    numbers.iter().map(|n| format!("{n}{suffix}")).collect()
}

async fn rare_events_are_all_listed_in_order_and_counted(database: Database) {
    let inbox = database.subscribed(&["mail"]).await;
    fill(&database).await;

    let groups = inbox.admin().errors(&Filter::new()).await.unwrap();
    let seen: Vec<_> = groups.iter().map(|group| (group.count, &*group.error)).collect();
    assert_eq!(seen, [(1497, "no order …"), (4, "disk full")]);
    let newest = Filter::new().with_newest_first().with_limit(600);
    let newest = inbox.admin().errors(&newest).await.unwrap();
    assert_eq!(newest.iter().map(|group| group.count).collect::<Vec<_>>(), [598, 2]);

    let own = Filter::new().with_subscriber(Subscriber::OWN);
    let own_copies = labels((5520..=5980).chain(STRAYS), "");
    let full_disks = labels([5000, 5500, 6000, 6500], "/mail");
    for (filter, mut wanted) in [
        (own.clone(), own_copies.clone()),
        (own.with_source("rare"), own_copies),
        (Filter::new().with_event_type("refund.*"), labels([7500], "/mail")),
        (Filter::new().with_error("row … was"), labels([7500], "/mail")),
        (Filter::new().with_source("rare").with_value("/n", "6400"), labels([6400], "/mail")),
        (Filter::new().with_group(groups[1].key), full_disks.clone()),
        (in_state(State::Dead).with_error("disk"), full_disks),
        (Filter::new().with_source("nobody"), Vec::new()),
    ] {
        let stats = inbox.stats(&filter).await.unwrap();
        let count = stats.count(State::Done) + stats.count(State::Dead);
        assert_eq!(count, wanted.len() as u64, "{filter:?}");
        for filter in [filter.clone(), filter.with_newest_first()] {
            for limit in [60, usize::MAX] {
                let listed = list(&inbox, &filter.clone().with_limit(limit)).await;
                let listed: Vec<_> = listed.iter().map(label).collect();
                assert_eq!(listed, wanted[..limit.min(wanted.len())], "{limit} of {filter:?}");
            }
            wanted.reverse();
        }
    }
}
