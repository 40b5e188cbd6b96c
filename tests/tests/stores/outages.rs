//! A store that goes away gives 503, and the same receiver carries on when it is back.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use hookwell::{Dedupe, Event, Inbox, PostgresStore, RedisStore, RunError};
use hookwell_tests::{
    serve::Route,
    servers::{self, Server},
    wait::until,
};
use sqlx::{Connection, PgConnection};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::support::{Runs, Site, assert_unavailable, event};

async fn survives_a_restart(site: Site, mut server: Server) {
    site.deliver("before").await;
    site.has_run(&["before"]).await;
    server.stop().await;
    for id in ["during", "before"] {
        assert_unavailable(&site.post(id).await);
    }
    server.start().await;
    site.deliver("before").await;
    site.deliver("during").await;
    site.has_run(&["before", "during"]).await;
}

/// A lease that outlasts any restart, so that no event runs again for having lost it.
const LEASE: Duration = Duration::from_mins(10);

#[tokio::test]
#[ignore = "needs Postgres"]
async fn inline_mode_survives_a_postgres_crash() {
    let server = Server::postgres().await;
    let store = PostgresStore::open(server.url()).await.unwrap();
    survives_a_restart(Site::inline(store), server).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_inbox_survives_a_postgres_crash() {
    let server = Server::postgres().await;
    let store = PostgresStore::open(server.url()).await.unwrap();
    survives_a_restart(Site::working(Inbox::builder(store).lease(LEASE)), server).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn inline_mode_survives_a_redis_restart() {
    let server = Server::redis().await;
    let store = RedisStore::open(server.url()).await.unwrap();
    survives_a_restart(Site::inline(store), server).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_worker_keeps_its_events_through_an_outage_longer_than_their_lease() {
    const LEASE: Duration = Duration::from_secs(6);

    let (mut server, runs, go) =
        (Server::postgres().await, Runs::default(), CancellationToken::new());
    let handler = async |event: Event, (runs, go): (Runs, CancellationToken)| {
        runs.handle(event).await;
        go.cancelled().await;
        Ok(())
    };
    let inbox = Inbox::builder(PostgresStore::open(server.url()).await.unwrap())
        .on_with_state("*", (runs.clone(), go.clone()), handler)
        .lease(LEASE)
        .store_timeout(LEASE / 4)
        .start();
    let deliver = async |id| {
        until("the store", async || inbox.accept([event(id)]).await.is_ok()).await;
        until("the handler", async || runs.in_order().iter().any(|it| it == id)).await;
    };
    deliver("before").await;
    server.stop().await;
    tokio::time::sleep(LEASE).await;
    server.start().await;
    deliver("after").await;
    assert_eq!(runs.in_order(), ["before", "after"]);
}

async fn a_completion_waits_for_the_store(dedupe: Dedupe, mut server: Server) {
    let (dedupe, event) = (dedupe.lease(LEASE), event("a"));
    let handler = async {
        server.stop().await;
        Ok::<_, ()>("charged")
    };
    assert!(matches!(dedupe.run(&event, handler).await, Ok(Ok("charged"))));
    server.start().await;
    until("the completion", async || {
        let again = dedupe.run(&event, async { Ok::<_, ()>(()) }).await;
        matches!(again.expect_err("it ran twice"), RunError::Duplicate)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_completion_waits_for_postgres() {
    let server = Server::postgres().await;
    let store = PostgresStore::open(server.url()).await.unwrap();
    a_completion_waits_for_the_store(store.into(), server).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_completion_waits_for_redis() {
    let server = Server::redis().await;
    let store = RedisStore::open(server.url()).await.unwrap();
    a_completion_waits_for_the_store(store.into(), server).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_may_drop_idle_connections() {
    let url = servers::fresh_postgres().await;
    let site = Site::inline(PostgresStore::open(&url).await.unwrap());
    let mut admin = PgConnection::connect(&url).await.unwrap();
    for id in ["a", "b", "c"] {
        site.deliver(id).await;
        let drop_all = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity \
                        WHERE datname = current_database() AND pid <> pg_backend_pid()";
        assert!(!sqlx::query(drop_all).fetch_all(&mut admin).await.unwrap().is_empty());
    }
    site.deliver("a").await;
    site.has_run(&["a", "b", "c"]).await;
}

/// Stands between a store and its server, as a NAT gateway does.
struct Gateway {
    url: String,
    forget: Arc<Mutex<CancellationToken>>,
    _task: AbortOnDropHandle<()>,
}

impl Gateway {
    async fn to(url: &str) -> Self {
        let server =
            url.split(['/', '@']).find_map(|part| part.parse::<SocketAddr>().ok()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&server.to_string(), &listener.local_addr().unwrap().to_string());
        let forget = Arc::new(Mutex::new(CancellationToken::new()));
        let current = forget.clone();
        let task = tokio::spawn(async move {
            loop {
                let (mut near, _) = listener.accept().await.unwrap();
                let mut far = TcpStream::connect(server).await.unwrap();
                let forgotten = current.lock().unwrap().clone();
                tokio::spawn(async move {
                    let relay = tokio::io::copy_bidirectional(&mut near, &mut far);
                    if forgotten.run_until_cancelled(relay).await.is_none() {
                        std::future::pending::<()>().await;
                    }
                });
            }
        });
        Self { url, forget, _task: AbortOnDropHandle::new(task) }
    }

    /// The open connections go silent for good, and neither end is told.
    fn forget_connections(&self) {
        std::mem::take(&mut *self.forget.lock().unwrap()).cancel();
    }
}

async fn survives_silence(site: Site, gateway: Gateway) {
    site.deliver("before").await;
    gateway.forget_connections();
    site.deliver("after").await;
    site.deliver("before").await;
    site.has_run(&["before", "after"]).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_silent_postgres_connection_is_replaced() {
    let gateway = Gateway::to(&servers::fresh_postgres().await).await;
    survives_silence(Site::inline(PostgresStore::open(&gateway.url).await.unwrap()), gateway).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_silent_redis_connection_is_replaced() {
    let server = Server::redis().await;
    let gateway = Gateway::to(server.url()).await;
    survives_silence(Site::inline(RedisStore::open(&gateway.url).await.unwrap()), gateway).await;
}
