//! Group commit: calls that wait at the same time share one transaction.
//!
//! There is no timer and no standing task. The first call starts a flush, and whatever has queued
//! by the time that flush has its connection goes along.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use hookwell_receiver::store::StoreError;
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, oneshot},
    time::{sleep, timeout},
};

use super::db::{BATCH, Driver, Result, Session, error::code, runtime};

const QUEUE_BYTES: usize = 256 << 20;
const BATCH_BYTES: usize = 8 << 20;
/// How long a flush waits for a connection to a server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A commit is given up on when all its callers have left, but not within this time, so that a
/// sender who hangs up costs no connection.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// Frees a flush from a silent connection if its callers would wait for ever.
const MOST_PATIENCE: Duration = Duration::from_secs(15);

/// A write that can share a transaction with others of its kind.
pub(super) trait Batched: Sized + Send + Sync + 'static {
    type Output: Send + 'static;

    /// Whether to skip it if its caller has stopped waiting.
    const NEEDS_CALLER: bool = false;

    /// The bytes that it holds, beyond a small fixed cost.
    fn weight(&self) -> usize {
        0
    }

    /// Gives one output for each item, in order.
    fn apply(
        session: &mut Session,
        items: &[Self],
    ) -> impl Future<Output = Result<Vec<Self::Output>>> + Send;
}

pub(super) struct Batcher<T: Batched> {
    driver: Arc<dyn Driver>,
    writers: Semaphore,
    waiting: Mutex<Waiting<T>>,
}

type Reply<T> = oneshot::Sender<Result<<T as Batched>::Output>>;

struct Waiting<T: Batched> {
    items: VecDeque<(T, Reply<T>)>,
    bytes: usize,
    /// Whether a flush is on its way to collect the items.
    has_collector: bool,
}

impl<T: Batched> Default for Waiting<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), bytes: 0, has_collector: false }
    }
}

fn bytes(item: &impl Batched) -> usize {
    item.weight() + 4096
}

impl<T: Batched> Batcher<T> {
    pub(super) fn new(driver: &Arc<dyn Driver>) -> Arc<Self> {
        let writers = Semaphore::new(if driver.traits().is_server { 2 } else { 1 });
        Arc::new(Self { driver: driver.clone(), writers, waiting: Mutex::default() })
    }

    /// Returns once the item is committed.
    pub(super) async fn submit(self: &Arc<Self>, item: T) -> Result<T::Output> {
        let (reply, result) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            if !waiting.items.is_empty() && waiting.bytes + bytes(&item) > QUEUE_BYTES {
                return Err(StoreError::transient("the queue before the commit is full"));
            }
            waiting.bytes += bytes(&item);
            waiting.items.push_back((item, reply));
        }
        // The flush will run on another thread, so this thread's other callers get to join first.
        if !runtime::is_multi_threaded() {
            tokio::task::yield_now().await;
        }
        self.start_flush();
        result.await.unwrap_or_else(|_| Err(StoreError::transient("the commit was cancelled")))
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.waiting.lock().items.is_empty()
    }

    /// The flush has a task of its own, so that one caller's leaving can't cancel the others' commit.
    fn start_flush(self: &Arc<Self>) {
        let mut waiting = self.waiting.lock();
        if waiting.items.is_empty() || waiting.has_collector {
            return;
        }
        waiting.has_collector = true;
        drop(waiting);
        let this = self.clone();
        let collector = Collector(Some(self.clone()));
        runtime::spawn(async move {
            let _writer = this.writers.acquire().await;
            let session = this.connect().await;
            let (items, replies) = collector.collect();
            match session {
                Ok(session) => this.flush(session, &items, replies).await,
                Err(error) => fail_all::<T>(replies, &error),
            }
        });
    }

    async fn connect(&self) -> Result<Session> {
        let limit = if self.driver.traits().is_server { CONNECT_TIMEOUT } else { MOST_PATIENCE };
        let session = timeout(limit, self.driver.write()).await;
        session.map_err(|_| StoreError::transient("timed out waiting for a database connection"))?
    }

    async fn flush(&self, session: Session, items: &[T], mut replies: Vec<Reply<T>>) {
        match self.commit(session, items, &mut replies).await {
            Ok(outputs) => {
                for (reply, output) in replies.into_iter().zip(outputs) {
                    let _ = reply.send(Ok(output));
                }
            }
            // The database refused the batch. Each item is tried again alone, so that a bad one
            // fails no other.
            Err(error) if code(&error).is_some() && items.len() > 1 => {
                for (item, mut reply) in items.chunks(1).zip(replies) {
                    let output = self.commit_alone(item, &mut reply).await;
                    let _ = reply.send(output);
                }
            }
            Err(error) => fail_all::<T>(replies, &error),
        }
    }

    async fn commit_alone(&self, item: &[T], reply: &mut Reply<T>) -> Result<T::Output> {
        let session = self.connect().await?;
        Ok(self.commit(session, item, std::slice::from_mut(reply)).await?.remove(0))
    }

    async fn commit(
        &self,
        mut session: Session,
        items: &[T],
        replies: &mut [Reply<T>],
    ) -> Result<Vec<T::Output>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let committed = async {
            let outputs = T::apply(&mut session, items).await?;
            session.commit().await.map(|()| outputs)
        };
        let abandoned = async {
            sleep(LEAST_PATIENCE).await;
            for reply in replies {
                reply.closed().await;
            }
        };
        tokio::select! {
            biased;
            outputs = committed => outputs,
            _ = timeout(MOST_PATIENCE, abandoned), if self.driver.traits().is_server => {
                Err(StoreError::transient("the database gave no answer"))
            }
        }
    }
}

fn fail_all<T: Batched>(replies: Vec<Reply<T>>, error: &StoreError) {
    for reply in replies {
        let _ = reply.send(Err(error.clone()));
    }
}

/// The duty to collect what waits. If its runtime stops first, the callers are told.
struct Collector<T: Batched>(Option<Arc<Batcher<T>>>);

impl<T: Batched> Collector<T> {
    fn collect(mut self) -> (Vec<T>, Vec<Reply<T>>) {
        let (mut items, mut replies) = (Vec::new(), Vec::new());
        let Some(batcher) = self.0.take() else { return (items, replies) };
        let mut waiting = batcher.waiting.lock();
        let mut batch_bytes = 0;
        while items.len() < BATCH && batch_bytes < BATCH_BYTES {
            let Some((item, reply)) = waiting.items.pop_front() else { break };
            waiting.bytes -= bytes(&item);
            if !(T::NEEDS_CALLER && reply.is_closed()) {
                batch_bytes += bytes(&item);
                items.push(item);
                replies.push(reply);
            }
        }
        waiting.has_collector = false;
        drop(waiting);
        batcher.start_flush();
        (items, replies)
    }
}

impl<T: Batched> Drop for Collector<T> {
    fn drop(&mut self) {
        if let Some(batcher) = &self.0 {
            *batcher.waiting.lock() = Waiting::default();
        }
    }
}
