//! The store that needs no server.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use moka::{notification::RemovalCause, policy::EvictionPolicy, sync::Cache};

use super::{
    Bind, Binding, Checkpoint, CheckpointStore, Claim, DedupeStore, Fence, Key, Lease, StoreError,
    Token, async_trait,
};

/// Remembers ids in this process, up to a number. A restart forgets them.
///
/// When it is full, the id least recently seen goes. A running event is never evicted.
/// Clones share their contents.
///
/// ```
/// # use hookwell_receiver as hookwell;
/// let store = hookwell::MemoryStore::with_capacity(10_000);
/// assert_eq!(store.evicted_early(), 0);
/// ```
#[derive(Clone)]
pub struct MemoryStore(Arc<Inner>);

struct Inner {
    /// Its lock is held for every change to `done` too, which makes each operation atomic.
    claims: Mutex<HashMap<Key, Holder>>,
    done: Cache<Box<str>, Expiry>,
    bindings: Cache<Box<str>, (Box<str>, Expiry)>,
    checkpoints: Mutex<HashMap<Key, (Checkpoint, Option<Holder>)>>,
    evicted_early: Arc<AtomicU64>,
}

/// `None` is later than the clock can count.
#[derive(Clone, Copy)]
struct Expiry(Option<Instant>);

impl Expiry {
    fn after(duration: Duration) -> Self {
        Self(Instant::now().checked_add(duration))
    }

    fn is_live(self) -> bool {
        self.0.is_none_or(|end| Instant::now() < end)
    }
}

#[derive(Clone, Copy)]
struct Holder(Token, Expiry);

impl Holder {
    fn of(lease: &Lease) -> Self {
        Self(lease.token, Expiry::after(lease.duration))
    }

    fn is(&self, lease: &Lease) -> bool {
        self.0 == lease.token
    }

    fn excludes(&self, lease: &Lease) -> bool {
        !self.is(lease) && self.1.is_live()
    }
}

impl MemoryStore {
    /// A store for 250,000 ids.
    pub fn new() -> Self {
        Self::with_capacity(250_000)
    }

    /// A store for `ids` ids, and as many signatures where ids are unsigned.
    pub fn with_capacity(ids: u64) -> Self {
        let evicted_early = Arc::new(AtomicU64::new(0));
        Self(Arc::new(Inner {
            claims: Mutex::default(),
            done: cache(ids, &evicted_early, |expiry| *expiry),
            bindings: cache(ids, &evicted_early, |(_, expiry)| *expiry),
            checkpoints: Mutex::default(),
            evicted_early,
        }))
    }

    /// How many entries were dropped for room before their time. A duplicate of such an event
    /// runs again, so raise the capacity if this grows.
    pub fn evicted_early(&self) -> u64 {
        self.0.done.run_pending_tasks();
        self.0.evicted_early.load(Ordering::Relaxed)
    }

    fn fenced(&self, lease: &Lease, change: impl FnOnce(&mut HashMap<Key, Holder>)) -> Fence {
        let mut claims = locked(&self.0.claims);
        let held = claims.get(&lease.key).is_some_and(|holder| holder.is(lease));
        if held {
            change(&mut claims);
        }
        held.into()
    }

    fn fenced_checkpoint(
        &self,
        lease: &Lease,
        change: impl FnOnce(&mut (Checkpoint, Option<Holder>)),
    ) -> Fence {
        let mut checkpoints = locked(&self.0.checkpoints);
        let entry = checkpoints.get_mut(&lease.key);
        let held = entry.filter(|(_, holder)| holder.is_some_and(|holder| holder.is(lease)));
        held.map(change).is_some().into()
    }
}

/// An expired entry is ignored when read and leaves by the same LRU order as the rest, which
/// spares each entry a timer. moka's default policy would not do: it can drop a new entry.
fn cache<V: Clone + Send + Sync + 'static>(
    capacity: u64,
    evicted_early: &Arc<AtomicU64>,
    expiry: fn(&V) -> Expiry,
) -> Cache<Box<str>, V> {
    let evicted_early = evicted_early.clone();
    Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru())
        .eviction_listener(move |_, value, cause| {
            if cause == RemovalCause::Size && expiry(&value).is_live() {
                evicted_early.fetch_add(1, Ordering::Relaxed);
                metrics::counter!("hookwell_ids_evicted_early_total").increment(1);
            }
        })
        .build()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl DedupeStore for MemoryStore {
    async fn claim(&self, lease: &Lease) -> Result<Claim, StoreError> {
        let joined = lease.key.joined();
        let mut claims = locked(&self.0.claims);
        if self.0.done.get(&*joined).is_some_and(Expiry::is_live) {
            return Ok(Claim::Done);
        }
        if claims.get(&lease.key).is_some_and(|holder| holder.excludes(lease)) {
            return Ok(Claim::InFlight);
        }
        claims.insert(lease.key.clone(), Holder::of(lease));
        Ok(Claim::Yours)
    }

    async fn renew(&self, lease: &Lease) -> Result<Fence, StoreError> {
        Ok(self.fenced(lease, |claims| _ = claims.insert(lease.key.clone(), Holder::of(lease))))
    }

    async fn complete(&self, lease: &Lease) -> Result<Fence, StoreError> {
        let joined = lease.key.joined().into();
        Ok(self.fenced(lease, |claims| {
            self.0.done.insert(joined, Expiry::after(lease.retention));
            claims.remove(&lease.key);
        }))
    }

    async fn release(&self, lease: &Lease) -> Result<Fence, StoreError> {
        Ok(self.fenced(lease, |claims| _ = claims.remove(&lease.key)))
    }

    async fn bind(&self, binding: &Binding) -> Result<Bind, StoreError> {
        let first = self.0.bindings.entry(binding.signature().joined().into()).or_insert_with_if(
            || (binding.event_id().into(), Expiry::after(binding.duration())),
            |(_, expiry)| !expiry.is_live(),
        );
        Ok(if *first.value().0 == *binding.event_id() { Bind::Bound } else { Bind::Replayed })
    }
}

#[async_trait]
impl CheckpointStore for MemoryStore {
    async fn lock(&self, lease: &Lease) -> Result<Option<Checkpoint>, StoreError> {
        let mut checkpoints = locked(&self.0.checkpoints);
        let (checkpoint, holder) = checkpoints.entry(lease.key.clone()).or_default();
        if holder.is_some_and(|holder| holder.excludes(lease)) {
            return Ok(None);
        }
        *holder = Some(Holder::of(lease));
        Ok(Some(checkpoint.clone()))
    }

    async fn save(&self, lease: &Lease, checkpoint: &Checkpoint) -> Result<Fence, StoreError> {
        Ok(self.fenced_checkpoint(lease, |it| *it = (checkpoint.clone(), Some(Holder::of(lease)))))
    }

    async fn unlock(&self, lease: &Lease) -> Result<Fence, StoreError> {
        Ok(self.fenced_checkpoint(lease, |(_, holder)| *holder = None))
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("ids", &self.0.done.entry_count()).finish()
    }
}
