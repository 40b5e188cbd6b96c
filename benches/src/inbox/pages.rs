//! The web page over a million events.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use axum::body::{Body, to_bytes};
use futures_util::TryStreamExt;
use hookwell::{
    inbox::{Filter, State},
    ui::{Access, Ui},
};

use super::{Cases, load::BODY, scratch::Scratch};
use crate::report::Unit;

const LIMIT_MS: f64 = 300.0;

/// The errors, and ten events of each rare kind, spread over the million. That is less than a page,
/// so a listing of them has to search to the end.
const RARITIES: &str = "
    UPDATE hookwell_copies SET attempts = 1,
        last_error = CASE WHEN event % 4000 = 2 THEN 'the disk is full' ELSE 'order ' || event || ' is unknown' END
    WHERE state IN ('dead', 'ready');
    UPDATE hookwell_events SET source = 'rare-source' WHERE seq % 100000 = 70001;
    UPDATE hookwell_events SET event_type = 'rare.type' WHERE seq % 100000 = 70002;
    UPDATE hookwell_events SET tenant = 'rare-tenant', source = 'shop/rare-tenant' WHERE seq % 100000 = 70003;
    UPDATE hookwell_copies SET tenant = 'rare-tenant' WHERE event % 100000 = 70003;
    INSERT INTO hookwell_subscribers (consumer, name) SELECT id, 'rare-subscriber' FROM hookwell_consumers;
    UPDATE hookwell_copies SET subscriber = (SELECT max(id) FROM hookwell_subscribers)
    WHERE event % 100000 = 70004";
/// Only a page that lists an event has this.
const A_ROW: &str = "event?";

impl Cases<'_> {
    /// Every page but a search, from the request to the last byte. There are more dead, unhandled
    /// and failing events than a page counts, and they are the oldest, which is the worst case.
    pub(super) async fn pages_of_a_million(
        &self,
        case: &str,
        ours: &Scratch,
        _: &Arc<Scratch>,
    ) -> Result<()> {
        let inbox = ours.inbox().await?.build();
        let state = "CASE WHEN i <= 20000 THEN 'dead' WHEN i <= 40000 THEN 'unhandled'
            WHEN i <= 60000 THEN 'ready' ELSE 'handled' END";
        ours.add_a_million(state, "CAST(NULL AS bigint)", BODY.len()).await?;
        ours.load(RARITIES.into()).await?;
        let errors = inbox.admin().errors(&Filter::new().with_error("disk")).await?;
        let group = errors.first().context("no errors")?.key;

        let pending = Filter::new().with_state(State::Pending).with_limit(1);
        let old = inbox.admin().list(&pending).try_next().await?.context("no events")?;
        let (id, cursor) = (old.event().id(), old.cursor());
        // Each page's name, its address, and something that it must show.
        let pages = [
            ("overview", "/".to_owned(), "events are dead"),
            ("events", "/events".to_owned(), "Older"),
            ("deep-page", format!("/events?before={cursor}"), "Older"),
            ("dead", "/events?state=dead".to_owned(), "is unknown"),
            ("failing", "/events?failing=1".to_owned(), "is unknown"),
            ("event", format!("/event?source=shop&id={id}"), "is unknown"),
            ("errors", "/errors".to_owned(), "is unknown"),
            ("rare-source", "/events?source=rare-source".to_owned(), A_ROW),
            ("rare-type", "/events?type=rare.*".to_owned(), A_ROW),
            ("rare-tenant", "/events?tenant=rare-tenant".to_owned(), A_ROW),
            ("rare-subscriber", "/events?subscriber=rare-subscriber".to_owned(), A_ROW),
            ("rare-error", "/events?error=disk".to_owned(), A_ROW),
            ("rare-group", format!("/events?group={group}"), A_ROW),
            ("time", "/events?until=1970-01-01T00:00:00.5Z".to_owned(), A_ROW),
            ("pauses", "/pauses".to_owned(), "Nothing is paused"),
            ("audit", "/audit".to_owned(), "No changes yet"),
        ];
        let ui = Ui::new(&inbox, Access::loopback(SocketAddr::from(([127, 0, 0, 1], 0)))?);
        for (name, address, expected) in pages {
            let (case, unit) = (format!("{case}-{name}-vs-300ms"), (Unit("ms", false), 5));
            let open = async || time_to_open(&ui, &address, expected).await;
            self.report.compare(&case, unit, open, async || Ok(LIMIT_MS)).await?;
        }
        Ok(())
    }
}

async fn time_to_open(ui: &Ui, address: &str, expected: &str) -> Result<f64> {
    let request = http::Request::get(address).header("host", "localhost").body(Body::empty())?;
    let started = Instant::now();
    let page = to_bytes(Body::new(ui.respond(request).await.into_body()), usize::MAX).await?;
    let elapsed = started.elapsed();
    ensure!(str::from_utf8(&page)?.contains(expected), "{address} lacks {expected:?}");
    Ok(elapsed.as_secs_f64() * 1e3)
}
