//! Looking into an inbox, and repairing it.

use std::time::SystemTime;

use futures_util::{
    FutureExt, Stream, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use hookwell_core::json;

use super::{Filter, Inbox, State, Stats, StoredEvent};
use crate::{
    Selector,
    store::{Listing, Scope, StoreError},
};

/// Operating an inbox. These work from any process, with or without handlers.
impl Inbox {
    /// The matching events in the order of their storing, with empty bodies and no headers.
    /// They are read a page at a time.
    pub fn list(&self, filter: &Filter) -> BoxStream<'static, Result<StoredEvent, StoreError>> {
        one_by_one(self.pages(filter, false))
    }

    /// Like [`list`](Self::list), with the bodies and headers.
    pub fn read(&self, filter: &Filter) -> BoxStream<'static, Result<StoredEvent, StoreError>> {
        one_by_one(self.pages(filter, true))
    }

    /// Counts the matching events.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn stats(&self, filter: &Filter) -> Result<Stats, StoreError> {
        if filter.value.is_none() {
            return self.0.config.store.stats(&self.scope(), filter).await;
        }
        let counted = self.list(filter).try_fold(Stats::default(), async |mut stats, stored| {
            stats.add(
                stored.state(),
                1,
                stored.event().received_at().elapsed().unwrap_or_default(),
            );
            Ok(stats)
        });
        counted.await
    }

    /// Runs the matching events again from their first attempt. **That includes finished ones**,
    /// unless the filter names a state. Running events and those without a body are left alone.
    /// The others lose their last error.
    pub fn retry(&self, filter: &Filter) -> Change<'_> {
        Change { inbox: self, filter: filter.clone(), purges: false, dry_run: false }
    }

    /// Erases the matching events' bodies, headers and errors. Their ids stay, as done, so a
    /// redelivery can't bring the data back. An unfinished event will never be handled.
    pub fn purge(&self, filter: &Filter) -> Change<'_> {
        Change { purges: true, ..self.retry(filter) }
    }

    /// Stops all processes from starting the selected events. They are still accepted, lose no
    /// attempts, and hold up no other events.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn pause(&self, selector: impl Into<Selector>) -> Result<(), StoreError> {
        self.0.config.store.pause(&self.scope(), &selector.into()).await
    }

    /// Lifts the pauses that lie within the selector, and returns how many.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn resume(&self, selector: impl Into<Selector>) -> Result<u64, StoreError> {
        let lifted = self.0.config.store.resume(&self.scope(), &selector.into()).await?;
        self.0.wake.notify_one();
        Ok(lifted)
    }

    /// The pauses in force.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn pauses(&self) -> Result<Vec<Selector>, StoreError> {
        self.0.config.store.pauses(&self.scope()).await
    }

    fn scope(&self) -> Scope {
        self.0.config.terms.scope()
    }

    fn pages(&self, filter: &Filter, bodies: bool) -> impl Pages + use<> {
        // Bodies can be megabytes each.
        let bodies = bodies || filter.value.is_some();
        let limit = if bodies { 32 } else { 500 };
        let first =
            Listing::new(self.scope().consumer(), filter.clone(), limit).with_bodies(bodies);
        stream::try_unfold((self.store(), first), |(store, page)| async move {
            let mut events = store.list(&page).await?;
            let Some(last) = events.last().map(StoredEvent::position) else { return Ok(None) };
            if let Some((pointer, value)) = &page.filter().value {
                events.retain(|it| {
                    json::text_at(it.event().body(), pointer).is_some_and(|it| it == *value)
                });
            }
            Ok(Some((events, (store, page.with_after(last)))))
        })
    }
}

trait Pages: Stream<Item = Result<Vec<StoredEvent>, StoreError>> + Send + 'static {}

impl<S: Stream<Item = Result<Vec<StoredEvent>, StoreError>> + Send + 'static> Pages for S {}

fn one_by_one(pages: impl Pages) -> BoxStream<'static, Result<StoredEvent, StoreError>> {
    pages.map_ok(|events| stream::iter(events).map(Ok)).try_flatten().boxed()
}

/// A retry or a purge. Awaiting it gives the number of events changed.
///
/// It fails if the filter has no condition; use the type `*` to mean everything. It commits a
/// page at a time, so one that fails midway has changed some events.
#[derive(Debug)]
#[must_use = "nothing changes until this is awaited"]
pub struct Change<'a> {
    inbox: &'a Inbox,
    filter: Filter,
    purges: bool,
    dry_run: bool,
}

impl Change<'_> {
    /// Counts the events that would change, and changes none.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    async fn apply(self) -> Result<u64, StoreError> {
        let Self { inbox, mut filter, purges, dry_run } = self;
        if filter == Filter::new() {
            return Err(StoreError::permanent("a retry or a purge needs a filter"));
        }
        // Or a retry would chase the events that arrive and finish while it runs.
        if !purges && filter.until().is_none() {
            filter = filter.with_until(SystemTime::now());
        }
        let (store, scope) = (&inbox.0.config.store, inbox.scope());
        let mut pages = std::pin::pin!(inbox.pages(&filter, false));
        let mut changed = 0;
        while let Some(mut events) = pages.try_next().await? {
            events.retain(|it| it.has_body() && (purges || it.state() != State::Running));
            changed += match purges {
                _ if dry_run || events.is_empty() => events.len() as u64,
                true => store.purge(&scope, &events).await?,
                false => store.retry(&scope, &events).await?,
            };
            inbox.0.wake.notify_one();
        }
        Ok(changed)
    }
}

impl<'a> IntoFuture for Change<'a> {
    type Output = Result<u64, StoreError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.apply().boxed()
    }
}
