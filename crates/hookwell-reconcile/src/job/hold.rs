//! One replica's hold on a checkpoint.

use std::{sync::Arc, time::Duration};

use hookwell_receiver::store::{Checkpoint, CheckpointStore, Fence, Lease, StoreError};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use crate::{Error, ErrorKind};

const STORE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Hold {
    store: Arc<dyn CheckpointStore>,
    lease: Lease,
    /// Locked during each write, so that a renewal can't put an older checkpoint back.
    saved: Mutex<Checkpoint>,
}

async fn call<T>(call: impl Future<Output = Result<T, StoreError>>) -> Result<T, Error> {
    let late = || StoreError::transient(format!("no answer in {STORE_TIMEOUT:?}"));
    Ok(timeout(STORE_TIMEOUT, call).await.map_err(|_| late())??)
}

impl Hold {
    /// `None` while another replica has it.
    pub(super) async fn take(
        store: Arc<dyn CheckpointStore>,
        lease: Lease,
    ) -> Result<Option<Self>, Error> {
        let checkpoint = call(store.lock(&lease)).await?;
        Ok(checkpoint.map(|checkpoint| Self { store, lease, saved: checkpoint.into() }))
    }

    /// `None` before the first save. What can't be read is an error, as starting afresh would
    /// skip events.
    pub(crate) async fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let saved = self.saved.lock().await;
        let text = Some(saved.as_str()).filter(|text| !text.is_empty());
        text.map(serde_json::from_str).transpose().map_err(|error| {
            StoreError::permanent(format!("the checkpoint can't be read: {error}")).into()
        })
    }

    pub(crate) async fn save(&self, state: &impl Serialize) -> Result<(), Error> {
        let text = serde_json::to_string(state).map_err(StoreError::permanent)?;
        let mut saved = self.saved.lock().await;
        *saved = Checkpoint::new(text);
        self.write(&saved).await
    }

    async fn write(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        match call(self.store.save(&self.lease, checkpoint)).await? {
            Fence::Held => Ok(()),
            _ => Err(Error::new(ErrorKind::LeaseLost, "another replica took the sweep over")),
        }
    }

    /// Renews the lease for as long as it is polled, and returns only if the store refuses.
    pub(super) async fn until_lost(&self) -> Error {
        loop {
            sleep((self.lease.duration() / 3).max(Duration::from_millis(1))).await;
            match self.write(&*self.saved.lock().await).await {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::LeaseLost => return error,
                Err(error) => tracing::warn!(%error, "can't renew the sweep's lease"),
            }
        }
    }

    pub(crate) async fn release(self) {
        if let Err(error) = call(self.store.unlock(&self.lease)).await {
            tracing::warn!(%error, "can't release the checkpoint; it is free when its lease ends");
        }
    }
}
