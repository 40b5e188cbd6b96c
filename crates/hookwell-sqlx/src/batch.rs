//! Group commit: calls that wait at the same time share one transaction.
//!
//! There is no timer and no standing task. The first call starts a flush, and whatever has queued
//! by the time that flush has its transaction goes along.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hookwell_receiver::store::StoreError;
use sqlx::{Pool, Transaction};
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

use crate::{dialect::Dialect, error::classify, sql::BATCH};

const QUEUE_BYTES: usize = 256 << 20;
const BATCH_BYTES: usize = 8 << 20;
/// Frees a flush from a connection that has silently died. Its callers give up long before.
const STEP_TIMEOUT: Duration = Duration::from_secs(15);

/// A write that can share a transaction with others of its kind.
pub(crate) trait Batched: Sized + Send + Sync + 'static {
    type Output: Send + 'static;

    /// Whether to skip it if its caller has stopped waiting.
    const NEEDS_CALLER: bool = false;

    /// The bytes that it holds, beyond a small fixed cost.
    fn weight(&self) -> usize {
        0
    }

    /// Gives one output for each item, in order.
    fn apply<D: Dialect>(
        connection: &mut D::Connection,
        items: &[Self],
    ) -> impl Future<Output = sqlx::Result<Vec<Self::Output>>> + Send;
}

pub(crate) struct Batcher<D: Dialect, T: Batched> {
    pool: Pool<D>,
    writers: Semaphore,
    queue: Mutex<Queue<T>>,
}

type Reply<T> = oneshot::Sender<Result<<T as Batched>::Output, StoreError>>;

struct Queue<T: Batched> {
    waiting: VecDeque<(T, Reply<T>)>,
    bytes: usize,
    /// Whether a flush is on its way to collect what waits.
    collecting: bool,
}

fn bytes(item: &impl Batched) -> usize {
    item.weight() + 4096
}

impl<D: Dialect, T: Batched> Batcher<D, T> {
    pub(crate) fn new(pool: &Pool<D>) -> Arc<Self> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), bytes: 0, collecting: false });
        Arc::new(Self { pool: pool.clone(), writers: Semaphore::new(D::WRITERS), queue })
    }

    /// Returns once the item is committed.
    pub(crate) async fn submit(self: &Arc<Self>, item: T) -> Result<T::Output, StoreError> {
        let (reply, result) = oneshot::channel();
        let collecting = {
            let mut queue = self.queue();
            if !queue.waiting.is_empty() && queue.bytes + bytes(&item) > QUEUE_BYTES {
                return Err(StoreError::transient("the queue before the commit is full"));
            }
            queue.bytes += bytes(&item);
            queue.waiting.push_back((item, reply));
            std::mem::replace(&mut queue.collecting, true)
        };
        if !collecting {
            self.start_flush();
        }
        result.await.unwrap_or_else(|_| Err(StoreError::transient("the commit was cancelled")))
    }

    fn queue(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In a task of its own, so that one caller's leaving can't cancel the others' commit.
    fn start_flush(self: &Arc<Self>) {
        let (this, collector) = (self.clone(), Collector(Some(self.clone())));
        tokio::spawn(async move {
            let _writer = this.writers.acquire().await;
            let transaction = step(D::begin(&this.pool)).await;
            let (items, replies) = collector.collect();
            this.flush(transaction, &items, replies).await;
        });
    }

    async fn flush(
        &self,
        transaction: sqlx::Result<Transaction<'static, D>>,
        items: &[T],
        replies: Vec<Reply<T>>,
    ) {
        let began = transaction.is_ok();
        match async { commit(transaction?, items).await }.await {
            Ok(outputs) => {
                replies.into_iter().zip(outputs).for_each(|(to, it)| _ = to.send(Ok(it)))
            }
            // The database refused something. Alone, it can't take the others with it.
            Err(sqlx::Error::Database(_)) if began && items.len() > 1 => {
                for (item, reply) in items.chunks(1).zip(replies) {
                    let alone = async { commit(step(D::begin(&self.pool)).await?, item).await };
                    let _ = reply.send(alone.await.map(|mut it| it.remove(0)).map_err(classify));
                }
            }
            Err(error) => {
                let error = classify(error);
                replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            }
        }
    }
}

async fn commit<D: Dialect, T: Batched>(
    mut transaction: Transaction<'static, D>,
    items: &[T],
) -> sqlx::Result<Vec<T::Output>> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let outputs = step(T::apply::<D>(&mut transaction, items)).await?;
    step(transaction.commit()).await?;
    Ok(outputs)
}

async fn step<T>(call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(STEP_TIMEOUT, call).await.map_err(std::io::Error::from)?
}

/// The duty to collect what waits. If its runtime stops first, the callers are told.
struct Collector<D: Dialect, T: Batched>(Option<Arc<Batcher<D, T>>>);

impl<D: Dialect, T: Batched> Collector<D, T> {
    fn collect(mut self) -> (Vec<T>, Vec<Reply<T>>) {
        let (mut items, mut replies, mut batch_bytes) = (Vec::new(), Vec::new(), 0);
        let Some(batcher) = self.0.take() else { return (items, replies) };
        let mut queue = batcher.queue();
        while items.len() < BATCH && batch_bytes < BATCH_BYTES {
            let Some((item, reply)) = queue.waiting.pop_front() else { break };
            queue.bytes -= bytes(&item);
            if !(T::NEEDS_CALLER && reply.is_closed()) {
                batch_bytes += bytes(&item);
                items.push(item);
                replies.push(reply);
            }
        }
        let more = !queue.waiting.is_empty();
        queue.collecting = more;
        drop(queue);
        if more {
            batcher.start_flush();
        }
        (items, replies)
    }
}

impl<D: Dialect, T: Batched> Drop for Collector<D, T> {
    fn drop(&mut self) {
        if let Some(batcher) = &self.0 {
            *batcher.queue() = Queue { waiting: VecDeque::new(), bytes: 0, collecting: false };
        }
    }
}
