//! A guarded route against one that only reads its body, over 64 loopback connections.
//!
//! The servers have their default number of threads, and share the machine with the client.

use std::{
    io::Write,
    net::{SocketAddr, TcpListener},
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Result, ensure};
use axum::{Router, routing::post, serve::ListenerExt};
use bytes::Bytes;
use hookwell::{
    Keys, MemoryStore, Receiver, Verifier, actix::WebhookMiddleware, providers::clemta,
    tower::WebhookLayer,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    by_hand,
    fixture::{SECRET, body, message, signer},
    memory::{CAPACITY, remember},
    report::{Report, Unit, rate},
};

const CONNECTIONS: usize = 64;
const REQUESTS_EACH: usize = 150;

static BYTES_HANDLED: AtomicUsize = AtomicUsize::new(0);

async fn handle(body: Bytes) -> &'static str {
    BYTES_HANDLED.fetch_add(body.len(), Ordering::Relaxed);
    ""
}

pub async fn run(report: &Report) -> Result<()> {
    let verify = Receiver::new(Verifier::new(clemta(), Keys::new(SECRET))?);
    let store = MemoryStore::new();
    let routes = [("verify", verify.clone()), ("dedupe", verify.dedupe(store.clone()))];
    let servers = [("axum", axum(&routes)?), ("actix", actix(&routes)?)];
    remember(&store, CAPACITY).await?;
    for (framework, address) in servers {
        for route in ["by-hand", "verify", "dedupe"] {
            let (ours, bare) =
                (async || load(address, route).await, async || load(address, "bare").await);
            let case = format!("{framework}-{route}-vs-bare");
            report.compare(&case, (Unit("requests/s", true), 21), ours, bare).await?;
        }
    }
    Ok(())
}

type Routes = [(&'static str, Receiver); 2];

fn axum(routes: &Routes) -> Result<SocketAddr> {
    let mut app = Router::new()
        .route("/bare", post(handle))
        .route("/by-hand", post(handle).layer(axum::middleware::from_fn(by_hand::axum)));
    for (route, receiver) in routes {
        app = app
            .route(&format!("/{route}"), post(handle).layer(WebhookLayer::new(receiver.clone())));
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let listener =
        tokio::net::TcpListener::from_std(listener)?.tap_io(|socket| _ = socket.set_nodelay(true));
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(address)
}

fn actix(routes: &Routes) -> Result<SocketAddr> {
    use actix_web::{App, HttpServer, middleware::from_fn, web::resource};

    let routes = routes.clone();
    let server = HttpServer::new(move || {
        routes.iter().fold(
            App::new()
                .service(resource("/bare").post(handle))
                .service(resource("/by-hand").wrap(from_fn(by_hand::actix)).post(handle)),
            |app, (route, receiver)| {
                app.service(
                    resource(format!("/{route}"))
                        .wrap(WebhookMiddleware::new(receiver.clone()))
                        .post(handle),
                )
            },
        )
    });
    let server = server.disable_signals().bind("127.0.0.1:0")?;
    let address = server.addrs()[0];
    tokio::spawn(server.run());
    Ok(address)
}

/// Signs and connects first, and then times one request at a time on each connection.
async fn load(address: SocketAddr, route: &str) -> Result<f64> {
    let (signer, body) = (signer(clemta())?, body(1024));
    let mut clients = Vec::new();
    for _ in 0..CONNECTIONS {
        let requests =
            (0..REQUESTS_EACH).map(|_| on_the_wire(route, &signer.sign(&message(&body))?));
        clients.push(send(TcpStream::connect(address).await?, requests.collect::<Result<_>>()?));
    }
    BYTES_HANDLED.store(0, Ordering::Relaxed);
    let total = CONNECTIONS * REQUESTS_EACH;
    let rate =
        rate(total, async { futures_util::future::try_join_all(clients).await.map(drop) }).await?;
    ensure!(
        BYTES_HANDLED.load(Ordering::Relaxed) == total * body.len(),
        "a request was not handled"
    );
    Ok(rate)
}

pub fn on_the_wire(route: &str, request: &http::Request<Vec<u8>>) -> Result<Vec<u8>> {
    let mut wire = format!("POST /{route} HTTP/1.1\r\n").into_bytes();
    for (name, value) in request.headers() {
        write!(wire, "{name}: {}\r\n", value.to_str()?)?;
    }
    Ok([&wire, &b"\r\n"[..], request.body()].concat())
}

async fn send(mut stream: TcpStream, requests: Vec<Vec<u8>>) -> Result<()> {
    let mut response = Vec::with_capacity(512);
    for request in &requests {
        stream.write_all(request).await?;
        response.clear();
        while !response.ends_with(b"\r\n\r\n") {
            ensure!(stream.read_buf(&mut response).await? > 0, "the server hung up");
        }
        ensure!(response.starts_with(b"HTTP/1.1 200"), "a request was refused");
    }
    Ok(())
}
