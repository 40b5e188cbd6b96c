//! What becomes of an attempt that `run_until_idle` cuts short.

use std::time::{Duration, Instant};

use hookwell::{
    Event, Failure,
    inbox::{Order, State},
};
use hookwell_tests::wait::until;

use crate::{
    obedient::{obey, told_in_line},
    support::{Database, Log, count, idle, stored},
};

on_each_database! {
    an_event_that_is_cut_short_keeps_its_line_until_its_hold_is_over,
    an_event_that_starts_late_in_a_run_is_not_blamed,
}

const LIMIT: Duration = Duration::from_millis(600);
const SLOW: Duration = Duration::from_millis(450);

async fn dawdle(event: Event, log: Log) -> Result<(), Failure> {
    log.push(event.id());
    match event.id() {
        "hangs" => std::future::pending().await,
        "slow" => tokio::time::sleep(SLOW).await,
        _ => {}
    }
    Ok(())
}

async fn an_event_that_is_cut_short_keeps_its_line_until_its_hold_is_over(database: Database) {
    let brief = Order::by_source().with_hold(u32::MAX, Duration::from_nanos(1));
    for (consumer, order, done) in [("holds", Order::by_source(), 0), ("passes", brief, 1)] {
        let builder = async || database.unhurried().await.consumer(consumer).order(order.clone());
        let log = Log::default();
        let inbox = builder().await.on_with_state("order", log.clone(), dawdle).build();
        let line = [told_in_line("hangs", "postpone -", 1), told_in_line("next", "", 2)];
        inbox.accept(line).await.unwrap();
        until("an attempt", async || {
            inbox.run_until_idle(LIMIT).await.unwrap();
            !log.lines().is_empty()
        })
        .await;

        // A postponement leaves the line as it is.
        idle(&builder().await.on("order", obey).build()).await;
        assert_eq!(count(&inbox, State::Done).await, done, "{consumer}");
    }
}

async fn an_event_that_starts_late_in_a_run_is_not_blamed(database: Database) {
    // A run that a busy machine draws out may have given it half of the limit after all.
    for consumer in 0.. {
        let builder = database.replica().await.consumer(format!("try-{consumer}"));
        let inbox = builder.on_with_state("order", Log::default(), dawdle).build();
        inbox.accept([told_in_line("slow", "", 1), told_in_line("hangs", "", 2)]).await.unwrap();
        let started = Instant::now();
        inbox.run_until_idle(LIMIT).await.unwrap();
        if started.elapsed() < SLOW + LIMIT / 2 {
            let seen = stored(&inbox, "hangs").await;
            return assert_eq!((seen.state(), seen.last_error()), (State::Pending, None));
        }
        assert!(consumer < 50, "no run ended near its limit");
    }
}
