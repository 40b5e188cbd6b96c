//! The store.

use std::{fmt, sync::Arc};

use hookwell_receiver::store::{
    Bind, Binding, Checkpoint, CheckpointStore, Claim, DedupeStore, Fence, Lease, StoreError,
    async_trait,
};
use redis::{Cmd, FromRedisValue, aio::ConnectionLike};

use crate::{
    connection::{self, Connection, SelfManaged, store_error},
    eviction, scripts, url,
};

/// Remembers ids and checkpoints in Redis or Valkey, for any number of replicas. It can't hold an
/// inbox. Clones share one connection.
///
/// It is only as reliable as the server: set `maxmemory-policy noeviction` and `appendonly yes`.
///
/// ```no_run
/// # mod hookwell { pub use {hookwell_receiver::*, hookwell_redis::*}; }
/// # async fn example() -> Result<(), hookwell_receiver::store::StoreError> {
/// use hookwell::{Dedupe, RedisStore};
///
/// let store = RedisStore::open("redis://127.0.0.1:6379").await?;
/// let dedupe = Dedupe::new(store).consumer("billing");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RedisStore(Arc<dyn Connection>);

impl RedisStore {
    /// Connects, and connects again whenever the connection is lost.
    ///
    /// | URL | Opens |
    /// |---|---|
    /// | `redis://user:password@host:6379/0` | one server |
    /// | `redis+cluster://user:password@host:6379,host:6380` | a Cluster, from any of its nodes |
    /// | `rediss://…`, `rediss+cluster://…` | the same over TLS, with the `rustls` feature |
    /// | `redis+unix:///run/redis.sock` | a Unix socket |
    ///
    /// TLS uses the process's rustls provider, and installs aws-lc-rs if there is none yet. To use
    /// another, install it first.
    ///
    /// # Errors
    ///
    /// If the URL is malformed, or the server is out of reach or refuses the password.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        let connection = connection::open(url::parse(url)?).await.map_err(store_error)?;
        Ok(Self::new(connection).await)
    }

    /// Uses the application's own connection, with its timeouts. Pass one that reconnects, such as
    /// the redis crate's `ConnectionManager` or `ClusterConnection`.
    pub async fn from_connection(
        connection: impl ConnectionLike + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::new(Arc::new(SelfManaged(connection))).await
    }

    async fn new(connection: Arc<dyn Connection>) -> Self {
        eviction::warn_unless_off(&*connection).await;
        Self(connection)
    }

    async fn run<T: FromRedisValue>(&self, script: &Cmd) -> Result<T, StoreError> {
        let reply = self.0.send(script).await.map_err(store_error)?;
        redis::from_redis_value(reply).map_err(StoreError::permanent)
    }

    async fn fenced(&self, script: &Cmd) -> Result<Fence, StoreError> {
        self.run::<bool>(script).await.map(Fence::from)
    }
}

#[async_trait]
impl DedupeStore for RedisStore {
    async fn claim(&self, lease: &Lease) -> Result<Claim, StoreError> {
        Ok(match &*self.run::<String>(&scripts::CLAIM.with(lease)).await? {
            "yours" => Claim::Yours,
            "done" => Claim::Done,
            _ => Claim::InFlight,
        })
    }

    async fn renew(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.fenced(&scripts::RENEW.with(lease)).await
    }

    async fn complete(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.fenced(&scripts::COMPLETE.with(lease)).await
    }

    async fn release(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.fenced(&scripts::RELEASE.with(lease)).await
    }

    async fn bind(&self, binding: &Binding) -> Result<Bind, StoreError> {
        Ok(if self.run(&scripts::bind(binding)).await? { Bind::Bound } else { Bind::Replayed })
    }
}

#[async_trait]
impl CheckpointStore for RedisStore {
    async fn lock(&self, lease: &Lease) -> Result<Option<Checkpoint>, StoreError> {
        Ok(self.run::<Option<String>>(&scripts::LOCK.with(lease)).await?.map(Checkpoint::new))
    }

    async fn save(&self, lease: &Lease, checkpoint: &Checkpoint) -> Result<Fence, StoreError> {
        self.fenced(scripts::SAVE.with(lease).arg(checkpoint.as_str())).await
    }

    async fn unlock(&self, lease: &Lease) -> Result<Fence, StoreError> {
        self.fenced(&scripts::UNLOCK.with(lease)).await
    }
}

/// Leaves out the connection, which knows the password.
impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").finish_non_exhaustive()
    }
}
