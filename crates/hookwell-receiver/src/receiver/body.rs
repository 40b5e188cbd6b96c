//! Reading a body that nobody has vouched for yet.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

use super::Refusal;

/// Bodies up to this size are never charged, so a flood of large ones can't shut them out.
pub(super) const SMALL: usize = 64 << 10;

/// About what hyper or actix-web itself holds for a connection that brings a large body. Over a
/// thousand connections that is as much again as the whole budget, so it is charged too.
const SERVER_BUFFERS: usize = 256 << 10;

/// Memory for large unverified bodies.
#[derive(Clone)]
pub(super) struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    /// Reads a body of at most `max` bytes. Memory is charged as bytes arrive, never as promised.
    pub(super) async fn read<E>(
        &self,
        chunks: impl Stream<Item = Result<Bytes, E>>,
        promised: Option<usize>,
        max: usize,
    ) -> Result<Bytes, Refusal> {
        let mut chunks = pin!(chunks);
        let mut charge = Charge { budget: self, bytes: 0 };
        let mut body = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::IncompleteBody)?;
            let len = body.len() + chunk.len();
            if len > max {
                return Err(Refusal::BodyTooLarge);
            }
            if body.is_empty() && promised == Some(len) && len <= SMALL {
                return Ok(chunk);
            }
            // Chunks are copied, because keeping one would pin the whole buffer it was cut from.
            if len > body.capacity() {
                let ceiling = if len <= SMALL { SMALL } else { promised.unwrap_or(max).max(len) };
                let capacity = len.max(body.capacity() * 2).min(ceiling);
                charge.raise_to(if capacity > SMALL { capacity + SERVER_BUFFERS } else { 0 })?;
                body.reserve_exact(capacity - body.len());
            }
            body.extend_from_slice(&chunk);
        }
        if promised.is_some_and(|promised| body.len() < promised) {
            return Err(Refusal::IncompleteBody);
        }
        Ok(body.into())
    }
}

struct Charge<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Charge<'_> {
    fn raise_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let (Budget { used, limit }, own) = (self.budget, self.bytes);
        // A lone body always fits, or a small budget would refuse a large event for ever.
        let raised =
            |used: usize| Some(used - own + bytes).filter(|all| used == own || all <= limit);
        if bytes > own {
            used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raised)
                .map_err(|_| Refusal::unavailable("too many large bodies are being read"))?;
            self.bytes = bytes;
        }
        Ok(())
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}
