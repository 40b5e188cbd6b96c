//! A loopback TCP proxy that stands for the network between a store and its server.

use std::{
    fmt, io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{serve::Server, servers::address_in};

/// What the proxy does with a reply from the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The client gets it.
    Deliver,
    /// It is lost, and the connection closes.
    Cut,
    /// It is lost, and the connection stays open but silent.
    Freeze,
}

type Judge = Box<dyn FnMut(u64, &[u8]) -> Fate + Send>;

/// Relays connections to one server, and breaks them on request. Dropping it closes them.
pub struct Proxy {
    url: String,
    shared: Arc<Shared>,
    _listener: AbortOnDropHandle<()>,
}

struct Shared {
    network: watch::Sender<Network>,
    round_trips: AtomicU64,
    judge: Mutex<Judge>,
}

/// Connections are numbered from 0 as they open.
struct Network {
    server: SocketAddr,
    opened: u64,
    cut_below: u64,
    also_cut: Vec<u64>,
    frozen_below: u64,
    is_partitioned: bool,
}

impl Proxy {
    /// Starts a proxy to the server that `url` names by its IP address and port.
    pub async fn to(url: &str) -> Self {
        let server = address_in(url);
        let listener = TcpListener::bind(Server::ANY_PORT).await.expect("a free port");
        let address = listener.local_addr().expect("a bound socket");
        let network = Network {
            server,
            opened: 0,
            cut_below: 0,
            also_cut: Vec::new(),
            frozen_below: 0,
            is_partitioned: false,
        };
        let shared = Arc::new(Shared {
            network: watch::Sender::new(network),
            round_trips: AtomicU64::new(0),
            judge: Mutex::new(Box::new(|_, _| Fate::Deliver)),
        });
        Self {
            url: url.replace(&server.to_string(), &address.to_string()),
            _listener: AbortOnDropHandle::new(tokio::spawn(listen(listener, shared.clone()))),
            shared,
        }
    }

    /// The server's URL, with the proxy's address in it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.shared.network.send_modify(|network| network.cut_below = network.opened);
    }

    /// Closes the connections with these numbers.
    pub fn cut_only(&self, numbers: Vec<u64>) {
        self.shared.network.send_modify(|network| network.also_cut.extend(numbers));
    }

    /// Silences the open connections for good and tells neither end, as a NAT gateway does when
    /// it forgets them. New ones work.
    pub fn freeze(&self) {
        self.shared.network.send_modify(|network| network.frozen_below = network.opened);
    }

    /// Holds back all traffic, on new connections too, until [`heal`](Self::heal).
    pub fn partition(&self) {
        self.shared.network.send_modify(|network| network.is_partitioned = true);
    }

    /// Ends a partition. What was held back arrives late, as TCP would have it.
    pub fn heal(&self) {
        self.shared.network.send_modify(|network| network.is_partitioned = false);
    }

    /// Sends new connections to another server, as a changed DNS record does. Open ones stay.
    pub fn redirect(&self, url: &str) {
        self.shared.network.send_modify(|network| network.server = address_in(url));
    }

    /// Lets `judge` decide the fate of each reply, given its connection's number and its bytes.
    /// A reply of several kilobytes may come in pieces.
    pub fn on_reply(&self, judge: impl FnMut(u64, &[u8]) -> Fate + Send + 'static) {
        *self.shared.judge.lock() = Box::new(judge);
    }

    /// Notes whether `text` occurs in any reply from now on. It replaces the last `on_reply`.
    pub fn watch_for(&self, text: &'static str) -> impl Fn() -> bool + use<> {
        let seen = Arc::new(AtomicBool::new(false));
        let noted = seen.clone();
        self.on_reply(move |_, reply| {
            noted.fetch_or(mentions(reply, text), SeqCst);
            Fate::Deliver
        });
        move || seen.load(SeqCst)
    }

    /// How many connections have been opened so far.
    pub fn connections(&self) -> u64 {
        self.shared.network.borrow().opened
    }

    /// How often a server has answered a client so far. A ping counts like any statement, and
    /// statements that are sent together count once.
    pub fn round_trips(&self) -> u64 {
        self.shared.round_trips.load(SeqCst)
    }
}

/// Whether `text` occurs in a reply.
pub fn mentions(reply: &[u8], text: &str) -> bool {
    reply.windows(text.len()).any(|window| window == text.as_bytes())
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.url).finish()
    }
}

async fn listen(listener: TcpListener, shared: Arc<Shared>) {
    let mut relays = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("a connection");
        let number = shared.network.borrow().opened;
        shared.network.send_modify(|network| network.opened += 1);
        let awaits_reply = AtomicBool::new(false);
        relays.spawn(Connection { shared: shared.clone(), number, awaits_reply }.run(client));
        while relays.try_join_next().is_some() {}
    }
}

struct Connection {
    shared: Arc<Shared>,
    number: u64,
    awaits_reply: AtomicBool,
}

impl Connection {
    async fn run(self, client: TcpStream) {
        tokio::select! {
            biased;
            () = self.until(|network| self.number < network.cut_below || network.also_cut.contains(&self.number)) => {}
            _ = self.relay(client) => {}
        }
    }

    async fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        self.until_passable().await;
        let address = self.shared.network.borrow().server;
        let mut server = TcpStream::connect(address).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let fate = tokio::select! {
            fate = self.copy(from_client, to_server, |_| self.note_request()) => fate?,
            fate = self.copy(from_server, to_client, |reply| self.note_reply(reply)) => fate?,
        };
        if fate == Fate::Freeze {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Copies until the sending end closes, or `judge` refuses a piece.
    async fn copy(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        judge: impl Fn(&[u8]) -> Fate,
    ) -> io::Result<Fate> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let read = from.read(&mut buffer).await;
            // News of a closed connection can't cross a broken network either.
            self.until_passable().await;
            let piece = &buffer[..read?];
            let fate = if piece.is_empty() { Fate::Cut } else { judge(piece) };
            if fate != Fate::Deliver {
                return Ok(fate);
            }
            to.write_all(piece).await?;
        }
    }

    fn note_request(&self) -> Fate {
        self.awaits_reply.store(true, SeqCst);
        Fate::Deliver
    }

    fn note_reply(&self, reply: &[u8]) -> Fate {
        self.shared.round_trips.fetch_add(self.awaits_reply.swap(false, SeqCst).into(), SeqCst);
        self.shared.judge.lock()(self.number, reply)
    }

    async fn until_passable(&self) {
        self.until(|network| !network.is_partitioned && self.number >= network.frozen_below).await;
    }

    async fn until(&self, holds: impl FnMut(&Network) -> bool) {
        _ = self.shared.network.subscribe().wait_for(holds).await;
    }
}
