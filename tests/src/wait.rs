//! Waiting for a condition, however slow the machine.

use std::time::Duration;

/// Longer than anything takes that isn't stuck.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for `future`, and fails the test if it is stuck.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Asks until `holds` says yes.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let asking = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    soon(what, asking).await;
}
