//! Remembering how far a job has come.

use super::{Fence, Lease, StoreError, async_trait};

/// Keeps the position of each recurring job, and lets one replica at a time run it.
///
/// Checkpoints never expire, and are kept apart from events, even under an equal key.
#[async_trait]
pub trait CheckpointStore: Send + Sync + 'static {
    /// Takes the lease and reads the checkpoint. `None` while another's lease is live.
    async fn lock(&self, lease: &Lease) -> Result<Option<Checkpoint>, StoreError>;

    /// Writes the checkpoint and starts the lease's duration afresh.
    async fn save(&self, lease: &Lease, checkpoint: &Checkpoint) -> Result<Fence, StoreError>;

    /// Ends the lease and leaves the checkpoint as it is.
    async fn unlock(&self, lease: &Lease) -> Result<Fence, StoreError>;
}

/// A job's position, as text that only the job reads. It is empty until first saved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Checkpoint(String);

impl Checkpoint {
    /// A checkpoint that holds `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
