//! Large stores: a backlog of large bodies, and reading and migrating a million events.

use std::{
    slice::from_ref,
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::TryStreamExt;
use hookwell::{
    Event, Inbox,
    inbox::{Filter, State},
};

use super::{
    Cases,
    load::{BODY, handle, spread},
    naive::Naive,
    scratch::Scratch,
};
use crate::{
    fixture::{body, random_id},
    memory::resident,
    report::{EVENTS, Unit, rate},
};

const MILLISECONDS: Unit = Unit("ms", false);
/// What an operator's page may take.
const READ_LIMIT_MS: f64 = 100.0;
const COUNT_LIMIT_MS: f64 = 300.0;
/// How long a sender waits, at the least.
const SENDERS_DEADLINE_MS: f64 = 10_000.0;

impl Cases<'_> {
    /// Drains 2,000 bodies of 1 MiB with the default settings. It also reports how far the process
    /// grows meanwhile, against the bodies that the handlers must hold.
    pub(super) async fn large_bodies(
        &self,
        case: &str,
        ours: &Scratch,
        other: &Arc<Scratch>,
    ) -> Result<()> {
        const COUNT: usize = 2000;
        const LEN: usize = 1 << 20;
        const HANDLERS: usize = 32;
        const TASKS_BY_HAND: usize = 10;

        let check = async |event: Event| match event.body().len() {
            LEN => Ok(()),
            _ => Err("a body was lost".into()),
        };
        let (inbox, naive) =
            (ours.inbox().await?.fallback(check).build(), Naive::new(other).await?);
        let body = Bytes::from(body(LEN));
        for _ in 0..COUNT {
            inbox.accept([Event::new("shop", random_id(), body.clone())]).await?;
            naive.clone().accept(body.clone()).await?;
        }
        let (ours, growth) = with_growth(rate(COUNT, handle(from_ref(&inbox), COUNT))).await?;
        let by_hand = spread(TASKS_BY_HAND, COUNT, move || naive.clone().take_and_complete(LEN));
        self.report.print(case, EVENTS, ours, rate(COUNT, by_hand).await?);
        let memory = case.replace("vs-naive", "memory-vs-running-bodies");
        self.report.print(&memory, Unit("MiB", false), growth / LEN as f64, HANDLERS as f64);
        Ok(())
    }

    /// The newest page of each state, and one event by its id. All but the finished events are the
    /// oldest, which is the worst case for a search from the newest end. Then the counts, and the
    /// two searches of bodies.
    pub(super) async fn reading_a_million(
        &self,
        case: &str,
        ours: &Scratch,
        _: &Arc<Scratch>,
    ) -> Result<()> {
        const PAGE: usize = 50;

        let inbox = ours.inbox().await?.build();
        let state = "CASE WHEN i <= 1000 THEN 'dead' WHEN i <= 2000 THEN 'unhandled'
            WHEN i <= 2100 THEN 'running' WHEN i <= 3000 THEN 'ready' ELSE 'handled' END";
        ours.add_a_million(state, "CAST(NULL AS bigint)", BODY.len()).await?;

        let pages = State::ALL.iter().map(|&state| {
            let newest = Filter::new().with_state(state).with_newest_first();
            (format!("newest-{state}"), newest.with_limit(PAGE), PAGE)
        });
        let oldest = inbox.admin().list(&Filter::new()).try_next().await?.context("no events")?;
        let by_id = ("by-id".to_owned(), Filter::new().with_id(oldest.event().id()), 1);
        for (name, filter, count) in pages.chain([by_id]) {
            let read = async || time_to_list(&inbox, &filter, count).await;
            let case = format!("{case}-{name}-vs-100ms");
            self.report.compare(&case, (MILLISECONDS, 5), read, async || Ok(READ_LIMIT_MS)).await?;
        }

        let count = async || {
            let started = Instant::now();
            let done = inbox.stats(&Filter::new()).await?.count(State::Done);
            ensure!(done == 997_000, "{done} events were counted as done");
            Ok(started.elapsed().as_secs_f64() * 1e3)
        };
        let stats = format!("{case}-stats-vs-300ms");
        self.report.compare(&stats, (MILLISECONDS, 5), count, async || Ok(COUNT_LIMIT_MS)).await?;
        self.searching_bodies(case, ours, &inbox).await
    }

    /// Both searches take the same time for each body, so a twentieth of the million is enough.
    async fn searching_bodies(&self, case: &str, ours: &Scratch, inbox: &Inbox) -> Result<()> {
        const BODIES: u64 = 50_000;

        let rest = String::from_utf8(BODY[1..].to_vec())?;
        let body = ours.bytes_of(&format!(r#"'{{"customer":"cus_' || event || 'x",{rest}'"#));
        ours.load(format!("UPDATE hookwell_bodies SET body = {body} WHERE event <= {BODIES}"))
            .await?;
        let oldest = Filter::new().with_until(UNIX_EPOCH + Duration::from_micros(BODIES));
        let by_value = oldest.clone().with_value("/customer", "cus_43210x");
        let by_text = oldest.with_contains("cus_43210x");
        self.report
            .compare(
                &format!("{case}-where-vs-contains"),
                (MILLISECONDS, 3),
                async || time_to_list(inbox, &by_value, 1).await,
                async || time_to_list(inbox, &by_text, 1).await,
            )
            .await
    }

    /// How long it takes to migrate format 1. No event is accepted meanwhile.
    pub(super) async fn migrating_a_million(
        &self,
        case: &str,
        ours: &Scratch,
        _: &Arc<Scratch>,
    ) -> Result<()> {
        ours.fill_format_1(BODY.len()).await?;
        let started = Instant::now();
        let inbox = ours.inbox().await?.build();
        let took = started.elapsed().as_secs_f64() * 1e3;
        let stored = inbox.stats(&Filter::new()).await?.count(State::Done);
        ensure!(stored == 1_000_000, "{stored} events were migrated");
        self.report.print(case, MILLISECONDS, took, SENDERS_DEADLINE_MS);
        Ok(())
    }
}

async fn time_to_list(inbox: &Inbox, filter: &Filter, count: usize) -> Result<f64> {
    let started = Instant::now();
    let listed = inbox.admin().list(filter).try_collect::<Vec<_>>().await?.len();
    ensure!(listed == count, "{listed} of {count} events were listed");
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

/// The result of `work`, and by how many bytes the process grew at most while it ran.
async fn with_growth<T>(work: impl Future<Output = Result<T>>) -> Result<(T, f64)> {
    let (start, mut work) = (resident()?, std::pin::pin!(work));
    let mut peak = start;
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_millis(20), &mut work).await {
            return Ok((result?, peak - start));
        }
        peak = peak.max(resident()?);
    }
}
