//! Serves hookwell's metrics to Prometheus, on an address that senders can't reach.

use std::{env::var, time::Duration};

use axum::{
    Router,
    routing::{get, post_service},
};
use hookwell::{Event, Inbox, Keys, SqliteStore, Verifier, providers, tower::InboxService};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let metrics = PrometheusBuilder::new().install_recorder()?;
    let upkeep = metrics.clone();
    // Histograms keep every sample until this is called.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });

    let verifier = Verifier::new(providers::clemta(), Keys::from_env("CLEMTA_WEBHOOK_SECRET")?)?;
    let inbox = Inbox::builder(SqliteStore::open("webhooks.db").await?)
        .fallback(|event: Event| async move {
            println!("handled {:?}", event.id());
            Ok(())
        })
        .on_dead_letter(|dead| eprintln!("{:?} is a dead letter", dead.event().id()))
        .start();
    let public = Router::new().route("/hook", post_service(InboxService::new(&inbox, verifier)));
    let private = Router::new().route("/metrics", get(async move || metrics.render()));

    let listener = TcpListener::bind(var("ADDRESS")?).await?;
    let metrics_listener = TcpListener::bind(var("METRICS_ADDRESS")?).await?;
    println!("listening on {}", listener.local_addr()?);
    println!("metrics on {}", metrics_listener.local_addr()?);
    tokio::try_join!(axum::serve(listener, public), axum::serve(metrics_listener, private))?;
    Ok(())
}
