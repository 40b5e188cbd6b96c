//! The database, and the network before it.

use super::product::Setup;
use crate::{
    database::Database,
    proxy::{Fate, Proxy},
    servers::Server,
};

/// The handlers' own table, with defaults that note which transaction wrote each row and what it
/// could see. That shows order and overlap without any clock.
const LEDGER: &str = "CREATE TABLE effects (
    id text NOT NULL, amount bigint NOT NULL,
    writer xid8 DEFAULT pg_current_xact_id(), saw pg_snapshot DEFAULT pg_current_snapshot())";

/// While the sequence is at 1, writes get the error of a full disk. Only some do, as when a page
/// still has room, so that transactions fail halfway.
const DISK: &str = "CREATE SEQUENCE disk_is_full MINVALUE 0;
    CREATE FUNCTION fail_to_extend() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
    END $$;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
            EXECUTE format('CREATE TRIGGER full_disk BEFORE INSERT OR UPDATE ON %I
                WHEN (pg_sequence_last_value(''disk_is_full'') = 1 AND random() < 0.3)
                EXECUTE FUNCTION fail_to_extend()', name);
        END LOOP;
    END $$";

/// Which database the replicas share.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    /// One file.
    Sqlite,
    /// A server of the run's own, which each replica reaches through a proxy.
    Postgres,
}

pub(super) enum Storage {
    Sqlite { url: String },
    Postgres(Box<Cluster>),
}

pub(super) struct Cluster {
    /// Each replica's way to the database.
    pub(super) proxies: Vec<Proxy>,
    /// Started for the first failover.
    pub(super) standby: Option<Server>,
    pub(super) primary: Server,
}

/// This goes on throughout, so that it meets each of the faults.
pub(super) fn lose_a_reply_now_and_then(proxy: &Proxy) {
    proxy.on_reply(|_, _| if fastrand::u32(..1000) == 0 { Fate::Cut } else { Fate::Deliver });
}

/// Lets anyone end a running attempt on Postgres, whatever their token.
pub(super) async fn break_fence(database: &Database) {
    const FENCE: &str = "AND c.token = tokens[i]";

    let function = &database.column("SELECT pg_get_functiondef('hookwell_end'::regproc)").await[0];
    assert!(function.contains(FENCE), "the fence is no longer {FENCE:?}");
    database.execute(&function.replace(FENCE, "")).await;
}

impl Storage {
    pub(super) async fn start(setup: &Setup, engine: Engine, replicas: usize) -> Self {
        if engine == Engine::Sqlite {
            return Self::Sqlite { url: format!("sqlite://{}", setup.path("events.db").display()) };
        }
        let primary = Server::postgres().await;
        let database = Database::open(primary.url()).await.unwrap();
        database.execute(LEDGER).await;
        database.execute(DISK).await;
        let mut proxies = Vec::new();
        for _ in 0..replicas {
            let proxy = Proxy::to(primary.url()).await;
            lose_a_reply_now_and_then(&proxy);
            proxies.push(proxy);
        }
        Self::Postgres(Box::new(Cluster { proxies, standby: None, primary }))
    }

    /// Connects directly, as an operator would.
    pub(super) async fn open(&self) -> Database {
        let url = match self {
            Self::Sqlite { url } => url,
            Self::Postgres(cluster) => cluster.primary.url(),
        };
        Database::open(url).await.unwrap()
    }

    pub(super) fn url_for(&self, replica: usize) -> &str {
        match self {
            Self::Sqlite { url } => url,
            Self::Postgres(cluster) => cluster.proxies[replica].url(),
        }
    }

    pub(super) fn proxies(&self) -> &[Proxy] {
        match self {
            Self::Sqlite { .. } => &[],
            Self::Postgres(cluster) => &cluster.proxies,
        }
    }

    pub(super) fn cluster(&mut self) -> &mut Cluster {
        let Self::Postgres(cluster) = self else { unreachable!("this fault is Postgres's") };
        cluster
    }
}
