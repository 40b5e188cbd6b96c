//! Which handler an event goes to.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};

use crate::{Event, Failure, Payload, Selector};

#[derive(Default)]
pub(super) struct Handlers(Vec<Arc<Handler>>);

pub(super) struct Handler {
    selector: Selector,
    /// The types as registered. Unlike an event's own type, it is safe as a metrics label.
    pub(super) label: Arc<str>,
    call: Box<dyn Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>,
}

impl Handler {
    /// Decodes and calls only when polled, so that a panic in either is the task's.
    pub(super) async fn run(self: Arc<Self>, event: Event) -> Result<(), Failure> {
        (self.call)(event).await
    }
}

impl Handlers {
    pub(super) fn add<T, F>(
        &mut self,
        selector: Selector,
        handler: impl Fn(Event<T>) -> F + Send + Sync + 'static,
    ) where
        T: Payload,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let call = Box::new(move |event: Event| match event.decode() {
            Ok(event) => handler(event).boxed(),
            Err(error) => std::future::ready(Err(Failure::permanent(error))).boxed(),
        });
        self.0.push(Arc::new(Handler { label: selector.types().join(",").into(), selector, call }));
    }

    pub(super) fn find(&self, event: &Event) -> Option<&Arc<Handler>> {
        let fits = self.0.iter().filter_map(|handler| {
            Some((handler.selector.fit(event.source(), event.event_type())?, handler))
        });
        fits.max_by_key(|(fit, _)| *fit).map(|(_, handler)| handler)
    }

    pub(super) fn selectors(&self) -> Vec<Selector> {
        self.0.iter().map(|handler| handler.selector.clone()).collect()
    }
}
