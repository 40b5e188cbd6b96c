//! Where attempts run, and the leases that they hold.

use std::{sync::Arc, time::Duration};

use hookwell_receiver::store::{Fence, StoreError, Token};
use tokio::{
    sync::{OwnedMutexGuard, TryLockError},
    time::Instant,
};

use crate::{
    shared::{Shared, Signals},
    store::{
        end::{Ending, Outcome},
        lease::Renewal,
        registry::Revision,
        take::{Leased, Ticket},
    },
    work::Queue,
};

/// How long a copy that must wait for another to finish is kept out of the way.
const PUT_OFF_FOR: Duration = Duration::from_millis(100);

pub(in crate::work) struct Context {
    pub(in crate::work) shared: Arc<Shared>,
    pub(in crate::work) queue: Arc<Queue>,
    pub(in crate::work) signals: Signals,
}

/// A copy that this process has leased. While this lasts, the process doesn't rescue that lease:
/// after an outage it would otherwise repeat an attempt whose result it has yet to record.
pub(in crate::work) struct Held {
    pub(in crate::work) leased: Leased,
    /// When the request for the lease was sent.
    pub(super) asked_at: Instant,
    shared: Arc<Shared>,
}

impl Context {
    pub(in crate::work) fn ticket(&self, revision: Revision) -> Ticket {
        Ticket { revision, token: Token::random(), lease: self.shared.settings.lease }
    }

    pub(in crate::work) fn hold(&self, mut leased: Leased, asked_at: Instant) -> Held {
        self.shared.leases.lock().insert(leased.key, leased.token);
        if self.queue.subscriber.is_some() {
            leased.event = leased.event.with_subscriber(self.queue.subscriber.clone());
        }
        Held { leased, asked_at, shared: self.shared.clone() }
    }

    /// Fails if this copy is a [crash suspect](Leased::is_crash_suspect), and another is running.
    pub(in crate::work) fn lock_if_crash_suspect(
        &self,
        held: &Held,
    ) -> Result<Option<OwnedMutexGuard<()>>, TryLockError> {
        if !held.leased.is_crash_suspect() {
            return Ok(None);
        }
        self.shared.crash_suspect.clone().try_lock_owned().map(Some)
    }

    /// Gives a copy back unrun, and lets others go first. If that fails, it waits out its lease.
    pub(in crate::work) async fn put_off(&self, held: &Held) {
        let Shared { store, settings, .. } = &*self.shared;
        // A run with a limit ends when nothing is due, so there the copy must stay due.
        let delay = Some(PUT_OFF_FOR).filter(|_| self.signals.limit.is_none());
        let _ = settings.call(store.end(Ending::new(&held.leased, Outcome::Released(delay)))).await;
    }
}

impl Held {
    pub(super) async fn renew(&self) -> Result<Fence, StoreError> {
        let Shared { store, settings, .. } = &*self.shared;
        store
            .renew_copy(Renewal {
                copy: self.leased.key,
                token: self.leased.token,
                lease: settings.lease,
            })
            .await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut leases = self.shared.leases.lock();
        if leases.get(&self.leased.key) == Some(&self.leased.token) {
            leases.remove(&self.leased.key);
        }
    }
}
