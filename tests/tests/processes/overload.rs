//! A thousand connections that each trickle a 10 MiB body.

use std::{
    cell::Cell,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use futures_util::future::join_all;
use hookwell::providers;
use hookwell_tests::{
    provider::Provider,
    wait::{PATIENCE, until},
    wire::{self, Wire},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::fleet::{Fleet, credit, message};

const CONNECTIONS: usize = 1000;
const BODY: usize = 10 << 20;
const MOST_MEMORY: usize = 512 << 20;
/// Three times what the process may hold.
const FLOOD: usize = 3 * MOST_MEMORY;
/// Large enough to make a server's own read buffers grow.
static PIECE: [u8; 64 << 10] = [b'x'; 64 << 10];

/// Sends all but the end of a body whose head passes, and connects again when it is turned away.
async fn trickle(address: SocketAddr, head: &[u8], sent: &Cell<usize>, turned_away: &Cell<usize>) {
    loop {
        let mut wire = Wire::open(address).await;
        let mut is_open = wire.write(head).await;
        for _ in 1..BODY / PIECE.len() {
            is_open = is_open && wire.write(&PIECE).await;
            if !is_open {
                break;
            }
            sent.set(sent.get() + PIECE.len());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if let Some(reply) = wire.reply().await {
            assert!([503, 408].contains(&reply.status().as_u16()), "{reply:?}");
            turned_away.set(turned_away.get() + usize::from(reply.status() == 503));
        }
    }
}

/// The start of the answer. It uses a new connection and a thread of its own: on a busy machine the
/// flood holds this runtime up for longer than actix-web keeps an idle connection.
async fn exchange_apart(address: SocketAddr, request: Vec<u8>) -> io::Result<String> {
    let exchange = move || {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(&request)?;
        let mut start = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut start)?;
        Ok(start.escape_ascii().to_string())
    };
    tokio::task::spawn_blocking(exchange).await?
}

async fn flood(framework: &'static str) {
    // The usual limit is 1,024. The receiver inherits the new one.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();

    let mut fleet = Fleet::new("memory", "--mode inline").with(&[framework]).await;
    let address = fleet.replicas[0].address;
    let sender = fleet.balancer();
    let stranger = Provider::new(providers::stripe()).event("x");
    let head = wire::head(&stranger, &format!("content-length: {BODY}"));
    let sent = Cell::new(0);
    let turned_away = Cell::new(0);
    let mut genuine = 0;

    let flood = join_all((0..CONNECTIONS).map(|_| trickle(address, &head, &sent, &turned_away)));
    let deliveries = async {
        while sent.get() < FLOOD || turned_away.get() < CONNECTIONS {
            let event = credit(&format!("evt_{genuine}"), 1, json!({}));
            let before = sent.get();
            let request = wire::whole(&fleet.provider.sign(&message(&event)));
            assert_eq!(exchange_apart(address, request).await.unwrap(), "HTTP/1.1 200");
            genuine += 1;
            until("the flood to go on", async || sent.get() > before).await;
        }
    };
    tokio::select! { _ = flood => {}, () = deliveries => {} }

    let peak = fleet.replicas[0].peak_memory();
    println!(
        "{framework}: {} MiB at the peak, {} MiB sent, {} turned away, {genuine} genuine events",
        peak >> 20,
        sent.get() >> 20,
        turned_away.get(),
    );
    assert!(peak < MOST_MEMORY, "{} MiB", peak >> 20);

    let mut large = credit("large", 1, json!({}));
    large["padding"] = "x".repeat(BODY / 2).into();
    sender.deliver(0, &message(&large)).await;
    assert_eq!(fleet.records.all_runs().len(), genuine + 1);
    fleet.terminate().await;
}

/// One after the other, since two floods would use up the kernel's memory for sockets.
#[tokio::test]
async fn memory_is_bounded_and_small_deliveries_get_through() {
    flood("axum").await;
    flood("actix").await;
}
