//! The SQL stores: 64 tasks, 1 KiB bodies, random ids, and every commit synced.

mod large;
mod load;
mod naive;
mod pages;
mod scratch;
mod serial;
mod sharing;

use std::{slice::from_ref, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use hookwell::{Inbox, inbox::Order};

pub use self::scratch::Scratch;
use self::{
    load::{
        BODY, TASKS, accept_and_handle, accepting, busy, drain, drain_beside_backlog, event,
        spread, working,
    },
    naive::Naive,
};
use crate::report::{EVENTS, Report, Unit, percentile, rate};

const MANY: usize = 100 * TASKS;
const FEW: usize = 20 * TASKS;
const RATE: (Unit, usize) = (EVENTS, 5);

pub async fn run(report: &Report) -> Result<()> {
    Cases { report, database: "sqlite", url: None }.run().await?;
    match std::env::var("HOOKWELL_TEST_POSTGRES") {
        Ok(url) => Cases { report, database: "postgres", url: Some(&url) }.run().await?,
        Err(_) => {
            eprintln!("HOOKWELL_TEST_POSTGRES is not set, so the Postgres cases are left out")
        }
    }
    Ok(())
}

struct Cases<'a> {
    report: &'a Report,
    database: &'a str,
    url: Option<&'a str>,
}

impl Cases<'_> {
    async fn run(&self) -> Result<()> {
        self.case("accept-vs-naive", Self::accept).await?;
        self.case("batches-vs-naive", Self::batches).await?;
        self.case("drain-vs-naive", Self::drain).await?;
        self.case("inline-vs-naive", Self::inline).await?;
        self.case("ack", Self::latency).await?;
        self.case("ordered-vs-unordered", Self::ordered).await?;
        self.case("ordered-vs-commit", Self::ordered_against_commits).await?;
        self.case("ordered-old-snapshot-vs-none", Self::ordered_beside_a_snapshot).await?;
        self.case("1mib-backlog-vs-naive", Self::large_bodies).await?;
        self.case("fanout-vs-one", Self::fanout).await?;
        for (name, tenants) in [("tenants-vs-one", 5000), ("50k-tenants-vs-one", 50_000)] {
            self.case(name, async |bench, case, ours, other| {
                bench.tenants(case, tenants, ours, other).await
            })
            .await?;
        }
        self.case("1m-read", Self::reading_a_million).await?;
        self.case("1m-migration-vs-deadline", Self::migrating_a_million).await?;
        self.case("1m-page", Self::pages_of_a_million).await?;
        self.case("1m-vs-empty", Self::million_finished).await?;
        self.case("1m-blocked-vs-empty", Self::million_blocked).await?;
        if self.url.is_some() {
            self.case("lone-accept-vs-insert", Self::lone_accept).await?;
            self.case("2-replicas-vs-1", async |bench, case, ours, other| {
                bench.replicas(case, 2, ours, other).await
            })
            .await?;
            self.case("4-replicas-vs-1", async |bench, case, ours, other| {
                bench.replicas(case, 4, ours, other).await
            })
            .await?;
        }
        Ok(())
    }

    /// Gives each side of a case an empty database.
    async fn case(
        &self,
        name: &str,
        run: impl AsyncFnOnce(&Self, &str, &Scratch, &Arc<Scratch>) -> Result<()>,
    ) -> Result<()> {
        let case = format!("{}-{name}", self.database);
        if !self.report.wants(&case) {
            return Ok(());
        }
        let (ours, other) =
            (Scratch::new(self.url).await?, Arc::new(Scratch::new(self.url).await?));
        let result = run(self, &case, &ours, &other).await;
        result.and(ours.remove().await).and(other.remove().await)
    }

    async fn accept(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        let (inbox, naive) = (ours.inbox().await?.build(), Naive::new(other).await?);
        let naive = move || naive.clone().accept(BODY.clone());
        let ours = async || busy(MANY, accepting(&inbox)).await;
        self.report.compare(case, RATE, ours, async || busy(FEW, naive.clone()).await).await
    }

    /// The floor for storing: the hand-written table, if all 64 events of a commit were known at once.
    async fn batches(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        Naive::create_table(ours).await?;
        let naive = Naive::new(other).await?;
        let store_all = async || {
            for _ in 0..MANY / TASKS {
                Naive::accept_together(ours, TASKS, &BODY).await?;
            }
            Ok(())
        };
        let naive = move || naive.clone().accept(BODY.clone());
        let batches = async || rate(MANY, store_all()).await;
        self.report.compare(case, RATE, batches, async || busy(FEW, naive.clone()).await).await
    }

    async fn drain(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        let (inbox, naive) = (working(ours.inbox().await?), Naive::new(other).await?);
        let naive = async || {
            let (filling, taking) = (naive.clone(), naive.clone());
            busy(FEW, move || filling.clone().accept(BODY.clone())).await?;
            busy(FEW, move || taking.clone().take_and_complete(BODY.len())).await
        };
        self.report
            .compare(case, RATE, async || drain(from_ref(&inbox), MANY, event).await, naive)
            .await
    }

    async fn inline(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        let (dedupe, naive) = (ours.inbox().await?.build().dedupe(), Naive::new(other).await?);
        let run = move || {
            let dedupe = dedupe.clone();
            async move { dedupe.run(&event(), async { Ok(()) }).await? }
        };
        let naive = move || naive.clone().claim_and_complete();
        let (run, naive) =
            (async || busy(MANY, run.clone()).await, async || busy(FEW, naive.clone()).await);
        self.report.compare(case, RATE, run, naive).await?;
        let stats = ours.inbox().await?.build().stats(&Default::default()).await?;
        ensure!(stats.count(hookwell::inbox::State::Done) == (MANY * (RATE.1 + 1)) as u64);
        Ok(())
    }

    async fn latency(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        let (inbox, naive) = (ours.inbox().await?.build(), Naive::new(other).await?);
        let naive = move || naive.clone().accept(BODY.clone());
        for (load, tasks, count) in [("alone", 1, 200), ("loaded", TASKS, FEW)] {
            // A sync takes longer while SQLite's log still grows.
            spread(tasks, 1000, accepting(&inbox)).await?;
            spread(tasks, 1000, naive.clone()).await?;
            let (mut ours, mut other) = (Vec::new(), Vec::new());
            for _ in 0..RATE.1 {
                ours.extend(spread(tasks, count, accepting(&inbox)).await?);
                other.extend(spread(tasks, count, naive.clone()).await?);
            }
            for percent in [50, 99] {
                let (ours, other) =
                    (percentile(&mut ours, percent), percentile(&mut other, percent));
                self.report.print(
                    &format!("{case}-{load}-p{percent}-vs-naive"),
                    Unit("us", false),
                    ours,
                    other,
                );
            }
        }
        Ok(())
    }

    async fn ordered(&self, case: &str, ours: &Scratch, other: &Arc<Scratch>) -> Result<()> {
        let ordered = working(ours.inbox().await?.order(Order::by_source()));
        let unordered = working(other.inbox().await?);
        let ordered = async || drain(from_ref(&ordered), 4 * TASKS, event).await;
        self.report
            .compare(case, RATE, ordered, async || drain(from_ref(&unordered), FEW, event).await)
            .await
    }

    async fn million_finished(
        &self,
        case: &str,
        ours: &Scratch,
        other: &Arc<Scratch>,
    ) -> Result<()> {
        let (full, empty) = (working(ours.inbox().await?), working(other.inbox().await?));
        ours.add_a_million("'handled'", "CAST(NULL AS bigint)", BODY.len()).await?;
        self.end_to_end(case, &[full], &[empty]).await
    }

    /// 64 keys, with and without a million events behind another key's head.
    async fn million_blocked(
        &self,
        case: &str,
        ours: &Scratch,
        other: &Arc<Scratch>,
    ) -> Result<()> {
        let by_source = async |scratch: &Scratch| {
            let stuck = Order::by_source().with_settle_delay(Duration::from_hours(1));
            anyhow::Ok(working(
                scratch.inbox().await?.order(Order::by_source()).order_for("shop", stuck),
            ))
        };
        let (blocked, empty) = (by_source(ours).await?, by_source(other).await?);
        blocked.accept([event()]).await?;
        ours.add_a_million("'blocked'", "(SELECT max(line) FROM hookwell_lines)", 0).await?;
        let sources = std::cell::Cell::new(0);
        let event = || {
            let source = sources.replace(sources.get() + 1) % TASKS;
            hookwell::Event::new(source.to_string(), crate::fixture::random_id(), BODY.clone())
        };
        let blocked = async || drain_beside_backlog(&blocked, FEW, event).await;
        self.report
            .compare(case, RATE, blocked, async || drain_beside_backlog(&empty, FEW, event).await)
            .await
    }

    async fn replicas(
        &self,
        case: &str,
        count: usize,
        ours: &Scratch,
        other: &Scratch,
    ) -> Result<()> {
        let mut several = Vec::new();
        for _ in 0..count {
            several.push(working(ours.inbox().await?));
        }
        self.end_to_end(case, &several, &[working(other.inbox().await?)]).await
    }

    async fn end_to_end(&self, case: &str, ours: &[Inbox], other: &[Inbox]) -> Result<()> {
        let ours = async || accept_and_handle(ours, MANY).await;
        self.report.compare(case, RATE, ours, async || accept_and_handle(other, MANY).await).await
    }
}
