//! Guards a plain hyper service. The verified event is among the request's extensions.

use std::{convert::Infallible, env::var};

use hookwell::{Event, Keys, MemoryStore, Receiver, Verifier, providers, tower::WebhookLayer};
use http_body_util::{Empty, Full};
use hyper::{Request, Response, body::Bytes, server::conn::http1};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tower::ServiceBuilder;

async fn handle(request: Request<Full<Bytes>>) -> Result<Response<Empty<Bytes>>, Infallible> {
    let event: &Event = request.extensions().get().expect("the layer adds the event");
    println!("handled {:?}", event.id());
    Ok(Response::default())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt::init();
    let verifier = Verifier::new(providers::x_webhook(), Keys::from_env("WEBHOOK_SIGNING_KEY")?)?;
    let layer = WebhookLayer::new(Receiver::new(verifier).dedupe(MemoryStore::new()));
    let service = TowerToHyperService::new(ServiceBuilder::new().layer(layer).service_fn(handle));

    let listener = tokio::net::TcpListener::bind(var("ADDRESS")?).await?;
    println!("listening on {}", listener.local_addr()?);
    let mut http = http1::Builder::new();
    // Without a timer, hyper waits for a request's head for ever.
    http.timer(TokioTimer::new());
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
    }
}
