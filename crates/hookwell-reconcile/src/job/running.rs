//! Sweeping on an interval.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

use super::{Signals, Work, locked, sweep};
use crate::Stats;

/// A job that sweeps in the background. Dropping it, or any clone, leaves the job running.
#[derive(Clone)]
pub struct Running {
    signals: Signals,
    wake: Arc<Notify>,
    task: TaskTracker,
    stats: Arc<Mutex<Stats>>,
}

impl Running {
    pub(crate) fn spawn(work: impl Work) -> Self {
        let (signals, wake, task) = Default::default();
        let running = Self { signals, wake, task, stats: work.job().stats.clone() };
        let Self { signals, wake, .. } = running.clone();
        running.task.spawn(async move {
            while !signals.stop.is_cancelled() {
                let error = sweep(&work, &signals).await.err();
                let asked = error.and_then(|error| error.retry_after()).unwrap_or_default();
                let rest = async {
                    sleep(asked).await;
                    _ = timeout(work.job().interval.saturating_sub(asked), wake.notified()).await;
                };
                signals.stop.run_until_cancelled(rest).await;
            }
        });
        running.task.close();
        running
    }

    /// Starts the next sweep without waiting for the interval. A wait that the provider asked for
    /// is still kept.
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// What the job has done in this process.
    pub fn stats(&self) -> Stats {
        locked(&self.stats).clone()
    }

    /// Ends the sweep in progress, frees its lease and starts no more. A running handler has
    /// `grace` to finish, and is then cancelled. The next sweep finds whatever this one didn't do.
    pub async fn shutdown(&self, grace: Duration) {
        self.signals.stop.cancel();
        _ = timeout(grace, self.task.wait()).await;
        self.signals.abort.cancel();
        self.task.wait().await;
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
