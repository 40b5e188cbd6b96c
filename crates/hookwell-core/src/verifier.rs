//! Checking a request.

use std::{fmt, sync::Arc, time::SystemTime};

use arc_swap::ArcSwap;

use crate::{
    Delivery, Field, Headers, Keys, Request, Scheme, SetupError, VerifyError,
    evidence::Evidence,
    keys::{Key, Role},
    scheme::Part,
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
    pub(crate) keys: Arc<ArcSwap<KeySet>>,
    pub(crate) clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

pub(crate) struct KeySet {
    pub(crate) ready: Vec<Arc<Key>>,
    /// Kept for [`Verifier::explain`], which tries other readings of the text.
    pub(crate) supplied: Keys,
}

impl KeySet {
    fn new(scheme: &Scheme, supplied: Keys) -> Result<Arc<Self>, SetupError> {
        Ok(Arc::new(Self { ready: supplied.prepare(scheme, Role::Verify)?, supplied }))
    }
}

impl Verifier {
    /// Checks the scheme and prepares the keys.
    ///
    /// # Errors
    ///
    /// If a key is unusable, or the scheme is unsafe or lacks a setting that it needs.
    pub fn new(scheme: Scheme, keys: Keys) -> Result<Self, SetupError> {
        scheme.validate()?;
        let keys = Arc::new(ArcSwap::new(KeySet::new(&scheme, keys)?));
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
        self.keys.store(KeySet::new(&self.scheme, keys)?);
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
        let (request, now) = (request.into(), (self.clock)());
        let evidence = Evidence::gather(&self.scheme, request, now)?;
        let keys = self.keys.load();
        let mut only_signature = None;
        let matched = evidence.find_match(&keys.ready, now, |signature| {
            only_signature = (evidence.signatures == 1).then_some(signature);
            true
        });
        let Some(key) = matched else {
            let live = keys.ready.chunk_by(|a, b| a.position == b.position);
            let keys = live.filter(|key| key[0].is_live(now)).count();
            return Err(VerifyError::SignatureMismatch { signatures: evidence.signatures, keys });
        };
        evidence.check_time_in_body(now)?;
        Ok(Delivery::new(self, request, key.clone(), only_signature, now))
    }

    /// Runs the checks that need no body, so that a server can refuse before reading one.
    /// Passing them proves nothing.
    ///
    /// # Errors
    ///
    /// If no body could make the request genuine.
    pub fn check_head(&self, head: Request<'_>) -> Result<(), VerifyError> {
        self.scheme.check_head(head, (self.clock)())
    }
}

impl Scheme {
    /// [`Verifier::check_head`], for use before the keys have been looked up.
    #[doc(hidden)]
    pub fn check_head(&self, head: Request<'_>, now: SystemTime) -> Result<(), VerifyError> {
        let signed_in_body =
            |fields: &[Field], part| fields.iter().any(Field::is_in_body) && self.ever_signs(&part);
        let needs_body = self.signatures_in.iter().any(Field::is_in_body)
            || signed_in_body(&self.event_id, Part::Id)
            || signed_in_body(&self.timestamp, Part::Timestamp)
            || signed_in_body(&self.nonce, Part::Nonce);
        if needs_body {
            return Ok(());
        }
        match Evidence::gather(self, head, now) {
            Err(_) if self.handshakes.iter().any(|handshake| handshake.may_skip_check(head)) => {
                Ok(())
            }
            gathered => gathered.map(drop),
        }
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("scheme", &self.scheme.name)
            .field("keys", &self.keys.load().ready)
            .finish_non_exhaustive()
    }
}
