//! The store that needs no server.

use std::{
    collections::{
        HashMap,
        hash_map::{Entry, OccupiedEntry},
    },
    fmt,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use foldhash::fast::RandomState;
use moka::{notification::RemovalCause, policy::EvictionPolicy};
use sha2::{Digest, Sha256};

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
    claims: Mutex<Claims>,
    done: Cache<Expiry>,
    bindings: Cache<(Short, Expiry)>,
    checkpoints: Mutex<HashMap<Key, (Checkpoint, Option<Holder>)>>,
    evicted_early: Arc<AtomicU64>,
}

type Claims = HashMap<Short, Holder, RandomState>;
type Cache<V> = moka::sync::Cache<Short, V, RandomState>;

/// Stands for a key or an id, so that an entry has the same small size however long that is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Short([u8; 16]);

impl Short {
    fn of(parts: &[&str]) -> Self {
        let mut digest = Sha256::new();
        for part in parts {
            digest.update(part);
            // No text holds this byte, so the parts can't be cut another way.
            digest.update([0xFF]);
        }
        let digest = digest.finalize();
        Self(std::array::from_fn(|index| digest[index]))
    }
}

impl From<&Key> for Short {
    fn from(key: &Key) -> Self {
        Self::of(&[key.consumer(), key.source(), key.id()])
    }
}

/// Nanoseconds from a moment in this process, which take half the room of an `Instant`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Expiry(u64);

impl Expiry {
    fn after(duration: Duration) -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(START.elapsed().saturating_add(duration).as_nanos().try_into().unwrap_or(u64::MAX))
    }

    fn is_live(self) -> bool {
        Self::after(Duration::ZERO) < self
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

    fn fenced(
        &self,
        lease: &Lease,
        change: impl FnOnce(OccupiedEntry<'_, Short, Holder>),
    ) -> Fence {
        let key = Short::from(&lease.key);
        match locked(&self.0.claims).entry(key) {
            Entry::Occupied(claim) if claim.get().is(lease) => change(claim),
            _ => return Fence::Lost,
        }
        Fence::Held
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
) -> Cache<V> {
    let evicted_early = evicted_early.clone();
    moka::sync::Cache::builder()
        .max_capacity(capacity)
        .eviction_policy(EvictionPolicy::lru())
        .eviction_listener(move |_, value, cause| {
            if cause == RemovalCause::Size && expiry(&value).is_live() {
                evicted_early.fetch_add(1, Ordering::Relaxed);
                metrics::counter!("hookwell_ids_evicted_early_total").increment(1);
            }
        })
        .build_with_hasher(RandomState::default())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl DedupeStore for MemoryStore {
    async fn claim(&self, lease: &Lease) -> Result<Claim, StoreError> {
        let (key, holder) = (Short::from(&lease.key), Holder::of(lease));
        let mut claims = locked(&self.0.claims);
        if self.0.done.get(&key).is_some_and(Expiry::is_live) {
            return Ok(Claim::Done);
        }
        if claims.get(&key).is_some_and(|holder| holder.excludes(lease)) {
            return Ok(Claim::InFlight);
        }
        claims.insert(key, holder);
        Ok(Claim::Yours)
    }

    async fn renew(&self, lease: &Lease) -> Result<Fence, StoreError> {
        Ok(self.fenced(lease, |mut claim| _ = claim.insert(Holder::of(lease))))
    }

    async fn complete(&self, lease: &Lease) -> Result<Fence, StoreError> {
        let expiry = Expiry::after(lease.retention);
        Ok(self.fenced(lease, |claim| self.0.done.insert(claim.remove_entry().0, expiry)))
    }

    async fn release(&self, lease: &Lease) -> Result<Fence, StoreError> {
        Ok(self.fenced(lease, |claim| _ = claim.remove()))
    }

    async fn bind(&self, binding: &Binding) -> Result<Bind, StoreError> {
        let id = Short::of(&[binding.event_id()]);
        let first = self.0.bindings.entry(binding.signature().into()).or_insert_with_if(
            || (id, Expiry::after(binding.duration())),
            |(_, expiry)| !expiry.is_live(),
        );
        Ok(if first.value().0 == id { Bind::Bound } else { Bind::Replayed })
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
