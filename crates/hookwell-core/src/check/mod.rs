//! Decides whether a request is genuine. Verifying and explaining both ask here.

#[cfg(feature = "x509")]
mod chain;
mod evidence;
mod matched;
mod matching;
mod offers;
mod requirements;

use std::{borrow::Cow, sync::Arc, time::SystemTime};

use self::requirements::Stage;
pub(crate) use self::{
    evidence::{Evidence, missing},
    matched::Matched,
};
use crate::{
    Field, Request, Scheme, VerifyError, handshakes, json,
    keys::{Key, Keyring},
    scheme::Part,
};

/// The most items of a batch in which each has its own signature. They are read before anything
/// is verified, so the limit bounds what a forger can cost. Providers send at most a few hundred.
const MOST_SIGNED_ITEMS: usize = 5_000;

/// What a successful check found.
pub(crate) struct Passed<'a> {
    pub(crate) key: Arc<Key>,
    /// The signature that matched, if the request has no other.
    pub(crate) only_signature: Option<Matched>,
    /// The event's bytes, where the scheme always wraps them.
    pub(crate) payload: Option<Cow<'a, [u8]>>,
}

/// The whole check.
#[inline]
pub(crate) fn run<'a>(
    scheme: &'a Scheme,
    ring: &Keyring,
    request: &Request<'a>,
    now: SystemTime,
) -> Result<Passed<'a>, VerifyError> {
    if scheme.quirks.signs_each_item {
        check_each_item(scheme, ring, request, now)
    } else {
        check_signed(scheme, ring, request, now)
    }
}

#[inline(never)]
fn check_each_item<'a>(
    scheme: &'a Scheme,
    ring: &Keyring,
    request: &Request<'a>,
    now: SystemTime,
) -> Result<Passed<'a>, VerifyError> {
    let pointer = scheme.batch_pointer().unwrap_or_default();
    let count = json::item_count(request.body(), pointer).unwrap_or(0);
    evidence::at_most(MOST_SIGNED_ITEMS, count, "items", &Field::body())?;
    if count > 0 {
        refuse_repeats(request.body())?;
    }
    let mut passed = Err(missing(&scheme.signatures_in));
    for item in json::items(request.body(), pointer).unwrap_or_default() {
        passed = Ok(check_signed(scheme, ring, &request.with_body(item), now)?);
    }
    Ok(Passed { only_signature: None, ..passed? })
}

/// Checks what one signature covers: a whole request, or an item that has its own.
fn check_signed<'a>(
    scheme: &'a Scheme,
    ring: &Keyring,
    request: &Request<'a>,
    now: SystemTime,
) -> Result<Passed<'a>, VerifyError> {
    let mut evidence = Evidence::new(scheme, *request);
    without_keys(&mut evidence, now)?;
    let mut only_signature = None;
    let key = evidence.find_match(ring, now, |signature| {
        only_signature = (evidence.signatures == 1).then(|| Matched::new(signature));
        true
    });
    let key = match key {
        Some(key) => key,
        None if ring.fetches(now) => return Err(VerifyError::KeyUnavailable {}),
        None => return Err(evidence.mismatch(ring.live_count(now))),
    };
    if !scheme.requirements.is_empty() {
        evidence.check_requirements(Stage::Digest)?;
    }
    if !scheme.timestamp.is_empty() && !checks_time_early(scheme) {
        evidence.check_time(now)?;
    }
    if handshakes::could_be_crc_token(scheme, request.body()) {
        return Err(evidence.mismatch(ring.live_count(now)));
    }
    let payload = scheme.payload.as_ref().map(|field| evidence.payload(field)).transpose()?;
    Ok(Passed { key, only_signature, payload })
}

/// Reads the evidence, and runs every check that needs no key.
#[inline]
pub(crate) fn without_keys(
    evidence: &mut Evidence<'_>,
    now: SystemTime,
) -> Result<(), VerifyError> {
    let scheme = evidence.scheme;
    evidence.gather(now)?;
    if scheme.signs_parsed_json() {
        refuse_repeats(evidence.request.body())?;
    }
    if !scheme.requirements.is_empty() {
        evidence.check_requirements(Stage::Head)?;
        evidence.check_requirements(Stage::Body)?;
    }
    if scheme.publishes_keys() {
        if !scheme.timestamp.is_empty() {
            evidence.check_time(now)?;
        }
        handshakes::confirmation_url(scheme, evidence.request).transpose()?;
    }
    Ok(())
}

/// Whether a request that gave a mismatch would pass what is checked after the signature too.
pub(crate) fn lacks_only_key(scheme: &Scheme, request: Request<'_>, now: SystemTime) -> bool {
    if scheme.quirks.signs_each_item {
        return true;
    }
    let mut evidence = Evidence::new(scheme, request);
    evidence.gather(now).is_ok()
        && (scheme.timestamp.is_empty() || evidence.check_time(now).is_ok())
        && evidence.check_requirements(Stage::Digest).is_ok()
}

/// Runs the checks that need neither a key nor the body. Requirements are among them only if the
/// scheme `has_settings`, which a tenant's lacks until it has been looked up.
pub(crate) fn head(
    scheme: &Scheme,
    has_settings: bool,
    head: Request<'_>,
    now: SystemTime,
) -> Result<(), VerifyError> {
    let signed_in_body =
        |fields: &[Field], part| fields.iter().any(Field::is_in_body) && scheme.ever_signs(&part);
    let needs_body = scheme.signatures_in.iter().any(Field::is_in_body)
        || signed_in_body(&scheme.event_id, Part::Id)
        || signed_in_body(&scheme.timestamp, Part::Timestamp)
        || signed_in_body(&scheme.nonce, Part::Nonce);
    if needs_body {
        return Ok(());
    }
    let mut evidence = Evidence::new(scheme, head);
    let mut checked = evidence.gather(now);
    if checked.is_ok() && has_settings {
        checked = evidence.check_requirements(Stage::Head);
    }
    match checked {
        Err(_) if handshakes::may_be_unsigned(scheme, head) => Ok(()),
        checked => checked,
    }
}

/// A time that only the body's signature covers is read after that has matched, so that a forger
/// can't make us parse JSON. Published keys are the exception: a stale request must fetch nothing.
#[inline]
fn checks_time_early(scheme: &Scheme) -> bool {
    scheme.ever_signs(&Part::Timestamp) || scheme.publishes_keys()
}

fn refuse_repeats(body: &[u8]) -> Result<(), VerifyError> {
    if json::has_repeated_member(json::without_bom(body)) {
        return Err(VerifyError::malformed("the body", "is not JSON that names each member once"));
    }
    Ok(())
}
