//! The public face of an endpoint: building it, and draining it.

use std::{fmt, sync::Arc, time::Duration};

use hookwell_core::Verifier;

use super::{
    body::Budget,
    outcome::Outcome,
    quarantine::QuarantineError,
    refusal::{Answer, Refusal},
    settings::{Origins, Settings},
    stats::ReceiverStats,
    tenant_from::TenantFrom,
    tenants::Tenants,
};
use crate::{
    Dedupe, Selector,
    fetch::{Client, FetchError, Fetcher},
    origin::Origin,
};

/// One webhook endpoint: what it verifies, what it lets through, and how it answers.
///
/// Give it to a framework's layer to guard a route, or to its inbox service. Clones are cheap,
/// and drain together.
///
/// ```
/// # mod hookwell { pub use {hookwell_core::*, hookwell_receiver::*}; }
/// use hookwell::{Keys, MemoryStore, Receiver, Verifier, providers};
///
/// let verifier = Verifier::new(providers::stripe(), Keys::new("whsec_example"))?;
/// let receiver = Receiver::new(verifier).dedupe(MemoryStore::new()).only("invoice.*");
/// # Ok::<(), hookwell_core::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Receiver(pub(super) Arc<Settings>);

impl Receiver {
    /// An endpoint that verifies, and lets duplicates through until it has a store.
    pub fn new(verifier: Verifier) -> Self {
        let source = verifier.scheme().name().into();
        Self(Arc::new(Settings::new(Origins::One(Arc::new(Origin { source, verifier })))))
    }

    /// An endpoint whose keys are looked up for each request.
    pub fn for_tenants(tenants: Tenants) -> Self {
        Self(Arc::new(Settings::new(Origins::Many(tenants))))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Runs the guarded route once per event. An inbox has its own store and needs none here.
    #[must_use]
    pub fn dedupe(self, dedupe: impl Into<Dedupe>) -> Self {
        self.with(|settings| settings.dedupe = dedupe.into())
    }

    /// Names the source, which is the provider's name by default. Two accounts of one provider
    /// need two names. Each tenant's events have a source of their own, so for tenants this only
    /// names the endpoint in logs, metrics and counts of refusals.
    ///
    /// # Panics
    ///
    /// As [`tenant_from`](Self::tenant_from), after that.
    #[must_use]
    #[track_caller]
    pub fn source(self, name: impl Into<Arc<str>>) -> Self {
        self.with(|settings| settings.set_source(name.into())).with_tenants_named_once()
    }

    /// Labels each event with the tenant that it names, where all tenants share one secret.
    ///
    /// # Panics
    ///
    /// On a receiver [for tenants](Self::for_tenants), where it would let one tenant pass its events
    /// off as another's, or if the source's name has a tenant already, as `shop/42` does.
    #[must_use]
    #[track_caller]
    pub fn tenant_from(self, place: TenantFrom) -> Self {
        self.with(|settings| settings.tenant_from = Some(place)).with_tenants_named_once()
    }

    #[track_caller]
    fn with_tenants_named_once(self) -> Self {
        assert!(
            self.0.tenant_from.is_none()
                || self.source_name().is_some_and(|name| !name.contains('/')),
            "`tenant_from` needs one source with no slash in its name, since that names a tenant too"
        );
        self
    }

    /// Acknowledges other events and drops them, so that a new type can't get the endpoint
    /// switched off. An event whose type can't be read is let through, so that none is lost.
    /// A batch reaches a guarded route whole if any of its items is selected.
    #[must_use]
    pub fn only(self, selector: impl Into<Selector>) -> Self {
        self.with(|settings| settings.only = Some(selector.into()))
    }

    /// Has the inbox keep requests whose signature matches no key for `period`, and check them
    /// again when the keys change. They are still answered 401, and those that pass later become
    /// events. It is the way back from a secret that was rotated only at the provider.
    ///
    /// It needs an inbox: making a layer of this receiver panics. Anyone can fill it, so it has
    /// limits:
    ///
    /// - It takes only well-formed, fresh requests, without the headers that may hold a login or a
    ///   query that the provider doesn't sign. One leaves it only by passing the whole check, as of
    ///   its arrival, and is then deduplicated as usual.
    /// - A source holds 64 MiB, with each request counted as 1 KiB or more, and the oldest make
    ///   room. Tenants share their endpoint's. Nothing is held for longer than the inbox keeps ids.
    /// - A process writes at most once a second and 4 MiB a second, after it has answered. So a
    ///   crash loses the last second's requests, and one over 16 MiB is never held.
    /// - A request that finds no room, or is pushed out, is counted as *displaced*.
    /// - Held bodies are never listed or shown. A purge erases those that its filter may cover,
    ///   unless it asks for a state, a subscriber or an error.
    /// - Admitted events keep their order among themselves, but newer ones may have run before
    ///   them. Where a provider's events have no id, each of its retries becomes an event.
    /// - A tenant's held requests are checked again when it is put, at [`Tenants::forget`], and
    ///   every two minutes.
    ///
    /// # Errors
    ///
    /// If the provider's requests carry the secret itself, as Telegram's do, since the new secret
    /// would be stored. Also if its keys are fetched, which makes a quarantine needless.
    pub fn quarantine(self, period: Duration) -> Result<Self, QuarantineError> {
        self.0.check_quarantine()?;
        Ok(self.with(|settings| settings.quarantine = Some(period)))
    }

    /// Sets how long a body may take to arrive. The default is 30 s.
    /// Its size is [the scheme's setting](hookwell_core::Scheme::with_max_body).
    #[must_use]
    pub fn body_timeout(self, duration: Duration) -> Self {
        self.with(|settings| settings.body_timeout = duration)
    }

    /// Sets how much memory the bodies over 64 KiB may take together until they are answered.
    /// Each counts with 256 KiB more, for the server's own buffers. Past the limit they get 503,
    /// while smaller ones are still served. The default is 256 MiB.
    ///
    /// A body that gets this 503 still counts against the limit for a second.
    #[must_use]
    pub fn max_buffered(self, bytes: usize) -> Self {
        self.with(|settings| settings.budget = Arc::new(Budget::new(bytes)))
    }

    /// Counts large bodies against `other`'s [limit](Self::max_buffered), so that one limit bounds
    /// any number of endpoints, and each can use all of it.
    #[must_use]
    pub fn max_buffered_with(self, other: &Self) -> Self {
        self.with(|settings| settings.budget = other.0.budget.clone())
    }

    /// Sets the longest event id. The default is 256 bytes.
    #[must_use]
    pub fn max_id(self, bytes: usize) -> Self {
        self.with(|settings| settings.max_id = bytes)
    }

    /// Sets how many items a batch may have. A larger one gets 413. The default is 20,000.
    #[must_use]
    pub fn max_items(self, items: usize) -> Self {
        self.with(|settings| settings.max_items = items)
    }

    /// Keeps each request's `Content-Type` among its event's [headers](crate::Event::header), for
    /// a handler that passes events on. An item of a batch, and the JSON from inside a form, get
    /// `application/json`. Few providers sign this header, so don't base a decision on it.
    #[must_use]
    pub fn keep_content_type(self) -> Self {
        self.with(|settings| settings.extras.content_type = true)
    }

    /// Keeps the [unsigned part](crate::Event::unsigned_query) of each request's query with its
    /// event. It is off by default, since a URL often holds a token.
    #[must_use]
    pub fn keep_unsigned_query(self) -> Self {
        self.with(|settings| settings.extras.unsigned_query = true)
    }

    /// Sends the receiver's own requests, such as those for a provider's public keys, through
    /// `fetcher`. The default is the HTTP client that the `fetch` feature brings.
    ///
    /// With neither, making a layer or a service of a receiver that must fetch keys panics.
    #[must_use]
    pub fn fetch_with(self, fetcher: impl Fetcher) -> Self {
        self.with(|settings| settings.set_client(Client::new(fetcher)))
    }

    /// Logs [why](Verifier::explain) a check failed, at most once in 10 s, since explaining costs
    /// far more than verifying. Bodies over 64 KiB are not explained.
    ///
    /// A receiver looks for a hint only if it has this or [`on_outcome`](Self::on_outcome), or
    /// feeds an inbox. It looks three times in a burst and then once in 20 s, separately for
    /// mismatches and for other failures.
    #[must_use]
    pub fn log_hints(self) -> Self {
        self.with(|settings| settings.logs_hints = true)
    }

    /// Calls `callback` as each request is answered. It must not block.
    ///
    /// ```
    /// # mod hookwell { pub use {hookwell_core::*, hookwell_receiver::*}; }
    /// # use hookwell::{Keys, Receiver, Verifier, providers};
    /// # let verifier = Verifier::new(providers::stripe(), Keys::new("whsec_example"))?;
    /// let receiver = Receiver::new(verifier).on_outcome(|outcome| match outcome.hint() {
    ///     Some(hint) => println!("{}: {} ({hint})", outcome.source(), outcome.name()),
    ///     None => println!("{}: {}", outcome.source(), outcome.name()),
    /// });
    /// # Ok::<(), hookwell_core::SetupError>(())
    /// ```
    #[must_use]
    pub fn on_outcome(self, callback: impl Fn(&Outcome<'_>) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.on_outcome = Some(Arc::new(callback)))
    }

    /// Replaces the answers to refusals. [`Refusal::answer`] gives the usual one. An extractor's
    /// 500 is the route's own response, and stays as it is.
    #[must_use]
    pub fn refuse_with(self, answer: impl Fn(&Refusal) -> Answer + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.refuse_with = Some(Arc::new(answer)))
    }

    /// Answers everything with 410, which makes most senders **unsubscribe** the endpoint.
    #[must_use]
    pub fn retired(self) -> Self {
        self.with(|settings| settings.retired = true)
    }

    /// Counts of this process's requests, as the metrics have them.
    pub fn stats(&self) -> ReceiverStats {
        self.0.counters.read()
    }

    /// This receiver, for a framework's layer to keep. Only then is it certain that
    /// [`fetch_with`](Self::fetch_with) won't be called.
    ///
    /// # Panics
    ///
    /// If it needs published keys and can't fetch them, since it would answer 503 for ever, or if
    /// it has a [quarantine](Self::quarantine), which needs an inbox.
    #[must_use]
    #[track_caller]
    pub fn ready_to_serve(self) -> Self {
        self.check_fetcher();
        assert!(self.0.quarantine.is_none(), "a quarantine needs an inbox; use `InboxService`");
        self
    }

    #[track_caller]
    pub(super) fn check_fetcher(&self) {
        let fetches =
            matches!(&self.0.origins, Origins::One(origin) if origin.verifier.fetches_keys());
        assert!(
            !fetches || self.0.keys.client.has_fetcher(),
            "{}'s keys must be fetched, but {}",
            self.0.provider,
            FetchError::NoFetcher
        );
    }

    /// The source of its events. `None` for tenants, which each have their own.
    pub fn source_name(&self) -> Option<&str> {
        match &self.0.origins {
            Origins::One(origin) => Some(&origin.source),
            Origins::Many(_) => None,
        }
    }

    /// What was given to [`only`](Self::only), if anything.
    pub fn type_filter(&self) -> Option<&Selector> {
        self.0.only.as_ref()
    }

    /// What was given to [`tenant_from`](Self::tenant_from), if anything.
    pub fn tenant_place(&self) -> Option<&TenantFrom> {
        self.0.tenant_from.as_ref()
    }

    /// What was given to [`dedupe`](Self::dedupe), if anything.
    pub fn dedupe_settings(&self) -> Option<&Dedupe> {
        self.0.dedupe.store.is_some().then_some(&self.0.dedupe)
    }

    /// Answers further requests with 503, and waits for the guarded routes that still run.
    ///
    /// Call it before the server stops. A route outlives a sender that hangs up, so the server
    /// doesn't know to wait for it.
    pub async fn drain(&self) {
        self.0.dedupe.drain().await;
    }
}

impl From<Verifier> for Receiver {
    fn from(verifier: Verifier) -> Self {
        Self::new(verifier)
    }
}

impl From<Tenants> for Receiver {
    fn from(tenants: Tenants) -> Self {
        Self::for_tenants(tenants)
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("origins", &self.0.origins)
            .field("only", &self.0.only)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use hookwell_core::{Keys, providers};

    use super::*;

    /// A receiver as it is without the `fetch` feature, which these tests are built with.
    fn without_fetcher(keys: Keys) -> Receiver {
        let verifier = Verifier::new(providers::fal().with_setting("user_id", "a"), keys).unwrap();
        Receiver::new(verifier).with(|settings| settings.set_client(Client::without_fetcher()))
    }

    #[test]
    fn only_published_keys_need_a_fetcher() {
        let serve =
            |keys| std::thread::spawn(|| drop(without_fetcher(keys).ready_to_serve())).join();
        assert!(serve(Keys::generate(&providers::fal()).unwrap().into_keys()).is_ok());
        let message = serve(Keys::published()).unwrap_err().downcast::<String>().unwrap();
        assert!(message.starts_with("fal's keys must be fetched") && message.contains("`fetch`"));
    }
}
