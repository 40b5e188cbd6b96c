//! A timeout that costs next to nothing where there is no wait.

use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::time::{Instant, error::Elapsed, timeout};

/// Like Tokio's `timeout`, but sets a timer only if `future` isn't ready at once. A timer takes a
/// reference to the runtime, whose count all threads contend for.
pub(crate) async fn within<T>(
    limit: Duration,
    mut future: impl Future<Output = T> + Unpin,
) -> Result<T, Elapsed> {
    let started = Instant::now();
    if let Some(output) = poll_immediate(&mut future).await {
        return Ok(output);
    }
    Box::pin(timeout(limit.saturating_sub(started.elapsed()), future)).await
}
