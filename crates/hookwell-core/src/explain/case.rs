//! A request under examination.

use std::time::SystemTime;

use crate::{Request, Scheme, check, keys::Keyring};

/// A check, any part of which can be swapped for a guess.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) scheme: &'a Scheme,
    pub(super) keys: &'a Keyring,
    pub(super) request: Request<'a>,
    pub(super) now: SystemTime,
}

impl Case<'_> {
    pub(super) fn passes(self) -> bool {
        check::run(self.scheme, self.keys, &self.request, self.now).is_ok()
    }
}
