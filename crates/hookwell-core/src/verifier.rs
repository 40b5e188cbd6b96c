//! Checking a request.

use std::{fmt, sync::Arc, time::SystemTime};

use arc_swap::ArcSwap;

use crate::{
    Delivery, FetchedKeys, Field, Headers, KeyRequest, Keys, Request, Scheme, SetupError,
    VerifyError,
    check::{self, Evidence},
    handshakes,
    keys::{Keyring, Role},
};

/// Tells one provider's genuine requests from everything else.
///
/// Clones are cheap, and share their keys.
///
/// ```
/// # use hookwell_core as hookwell;
/// use hookwell::{Keys, Verifier, providers};
///
/// let verifier = Verifier::new(providers::github(), Keys::new("a secret"))?;
/// let headers = [("X-Hub-Signature-256", format!("sha256={}", "0".repeat(64)))];
/// let error = verifier.verify(&headers, b"{}").unwrap_err();
/// assert_eq!(error.code(), "signature_mismatch");
/// # Ok::<(), hookwell_core::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Verifier {
    pub(crate) scheme: Arc<Scheme>,
    pub(crate) keys: Arc<ArcSwap<Keyring>>,
    pub(crate) clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl Verifier {
    /// Checks the scheme and prepares the keys.
    ///
    /// # Errors
    ///
    /// If a key is unusable, or the scheme is unsafe or lacks a setting that it needs.
    pub fn new(scheme: Scheme, keys: Keys) -> Result<Self, SetupError> {
        scheme.validate()?;
        let keys = Arc::new(ArcSwap::from_pointee(Keyring::new(&scheme, keys, Role::Verify)?));
        Ok(Self { scheme: Arc::new(scheme), keys, clock: Arc::new(SystemTime::now) })
    }

    /// Replaces the system clock, for tests and for captured requests.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// The scheme that this verifier checks.
    pub fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    /// Replaces the keys of this verifier and of its clones, without failing a request.
    ///
    /// # Errors
    ///
    /// If a key is unusable. The old keys then stay.
    pub fn replace_keys(&self, keys: Keys) -> Result<(), SetupError> {
        let ring = Keyring::new(&self.scheme, keys, Role::Verify)?;
        self.keys.rcu(|old| {
            let mut ring = ring.clone();
            ring.changes = old.changes + 1;
            ring
        });
        Ok(())
    }

    /// Checks a `POST`. The body must be the bytes that were on the wire.
    ///
    /// # Errors
    ///
    /// If the request is not genuine, or not fresh.
    pub fn verify<'a>(
        &'a self,
        headers: &'a impl Headers,
        body: &'a [u8],
    ) -> Result<Delivery<'a>, VerifyError> {
        self.verify_request(Request::new(headers, body))
    }

    /// Like [`verify`](Self::verify), for schemes that also sign the method or the query.
    ///
    /// # Errors
    ///
    /// If the request is not genuine, or not fresh.
    pub fn verify_request<'a>(
        &'a self,
        request: impl Into<Request<'a>>,
    ) -> Result<Delivery<'a>, VerifyError> {
        self.check(&request.into())
    }

    /// Takes the request by reference, since each call that took it by value would copy it.
    fn check<'a>(&'a self, request: &Request<'a>) -> Result<Delivery<'a>, VerifyError> {
        let now = (self.clock)();
        let passed = check::run(&self.scheme, &self.keys.load(), request, now)?;
        Delivery::new(&self.scheme, &self.keys, request, passed, now)
    }

    /// The answer to a handshake that carries no signature, or none that ties it to this endpoint.
    /// Ask before verifying, which refuses such a request. [`Delivery::handshake`] has the rest.
    pub fn unsigned_handshake(&self, request: Request<'_>) -> Option<http::Response<Vec<u8>>> {
        if handshakes::refuse_foreign(&self.scheme, &request).is_err() {
            check::run(&self.scheme, &self.keys.load(), &request, (self.clock)()).ok()?;
            return Some(handshakes::acknowledge(&self.scheme));
        }
        if !handshakes::may_be_unsigned(&self.scheme, request) {
            return None;
        }
        let ring = self.keys.load();
        let now = (self.clock)();
        let newest_first: Vec<_> =
            ring.keys.iter().filter(|key| key.is_live(now)).cloned().collect();
        handshakes::answer_unsigned(&self.scheme, request, &newest_first)
    }

    /// Runs the checks that need no body, so that a server can refuse before reading one.
    /// Passing them proves nothing.
    ///
    /// # Errors
    ///
    /// If no body could make the request genuine.
    pub fn check_head(&self, head: Request<'_>) -> Result<(), VerifyError> {
        check::head(&self.scheme, true, head, (self.clock)())
    }

    /// The most keys that it tries on one signature. One text can hold many.
    pub fn key_count(&self) -> usize {
        let ring = self.keys.load();
        let of =
            |algorithm| ring.keys.iter().filter(|key| key.material.algorithm == algorithm).count();
        let counts = self.scheme.signatures.iter().map(|signature| of(signature.algorithm));
        counts.max().unwrap_or(0) + ring.roots.len()
    }

    /// About how many public-key operations verifying may take, so that a server can move costly
    /// checks to another thread. It never parses the body.
    pub fn public_key_checks(&self, request: Request<'_>) -> usize {
        /// A step over P-384 costs about as much as four over P-256, and a chain has two.
        const CHAIN: usize = 9;

        if !self.scheme.has_public_key() {
            return 0;
        }
        let ring = self.keys.load();
        let keys = ring.keys.iter().filter(|key| key.material.algorithm.has_public_key()).count();
        let chains = ring.roots.len() + usize::from(ring.published_root.is_some());
        let mut signed = self.scheme.signatures_in.iter().chain(&self.scheme.timestamp);
        if keys == 0 || signed.any(Field::is_in_body) {
            let signatures = if self.scheme.uses_jws() { 1 } else { self.scheme.max_signatures };
            return keys.saturating_mul(signatures).saturating_add(chains * CHAIN);
        }
        let mut evidence = Evidence::new(&self.scheme, request);
        let now = (self.clock)();
        evidence.gather(now).map_or(0, |()| evidence.public_key_checks(&ring, now))
    }
}

/// Keys that must be fetched. [`KeyRequest`] describes the steps.
impl Verifier {
    /// Whether this verifier has [published keys](Keys::published) that aren't built in. Until it
    /// is [given](Self::with_fetched) them, it fails with [`VerifyError::KeyUnavailable`].
    pub fn fetches_keys(&self) -> bool {
        self.scheme.publishes_keys() && self.keys.load().fetches((self.clock)())
    }

    /// Runs every check that needs no key, and says which key to fetch. `None` if this verifier
    /// fetches none.
    ///
    /// # Errors
    ///
    /// If the request is malformed, stale or meant for someone else, or if it names a key at an
    /// address that isn't the provider's.
    pub fn key_request<'a>(
        &self,
        request: impl Into<Request<'a>>,
    ) -> Result<Option<KeyRequest>, VerifyError> {
        if !self.fetches_keys() {
            return Ok(None);
        }
        let mut evidence = Evidence::new(&self.scheme, request.into());
        check::without_keys(&mut evidence, (self.clock)())?;
        KeyRequest::new(&self.scheme, &evidence)
    }

    /// A verifier with the same scheme and clock, that has these keys and fetches none.
    #[must_use]
    pub fn with_fetched(&self, fetched: &FetchedKeys) -> Self {
        let keys = Arc::new(ArcSwap::from_pointee(self.keys.load().with_fetched(&fetched.0)));
        Self { scheme: self.scheme.clone(), keys, clock: self.clock.clone() }
    }
}

impl Scheme {
    /// [`Verifier::check_head`], for use before the keys and the settings have been looked up.
    ///
    /// # Errors
    ///
    /// If no key and no body could make the request genuine at the time `now`.
    pub fn check_head(&self, head: Request<'_>, now: SystemTime) -> Result<(), VerifyError> {
        check::head(self, false, head, now)
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("scheme", &self.scheme.name)
            .field("keys", &self.keys.load().keys)
            .finish_non_exhaustive()
    }
}
