//! What polling and redelivery share: one sweeper at a time, and never a silent failure.

mod hold;
mod running;

use std::{
    fmt,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use futures_util::FutureExt;
use hookwell_receiver::{
    Dedupe,
    store::{CheckpointStore, Key, Lease, async_trait},
};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(crate) use self::hold::Hold;
pub use self::running::Running;
use crate::{Error, ErrorKind, Report, Stats, time};

pub(crate) type Callback<T> = Box<dyn Fn(&T) + Send + Sync>;

/// The part of a sweep that is done while holding the checkpoint.
#[async_trait]
pub(crate) trait Work: Send + Sync + 'static {
    fn job(&self) -> &Job;

    /// Tells this job's checkpoint from the others of its consumer and source.
    fn scope(&self) -> String;

    async fn work(&self, hold: &Hold, signals: &Signals) -> Result<Report, Error>;
}

#[derive(Clone, Default)]
pub(crate) struct Signals {
    /// Start nothing more.
    pub(crate) stop: CancellationToken,
    /// Cancel the handler too.
    pub(crate) abort: CancellationToken,
}

impl Signals {
    pub(crate) async fn unless_stopped<T>(
        &self,
        step: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.stop.run_until_cancelled(step).await.unwrap_or_else(|| Err(Error::stopped()))
    }
}

pub(crate) struct Job {
    /// `poll` or `redeliver`.
    name: &'static str,
    pub(crate) source: Arc<str>,
    pub(crate) dedupe: Dedupe,
    checkpoints: Arc<dyn CheckpointStore>,
    pub(crate) interval: Duration,
    pub(crate) lease: Duration,
    pub(crate) on_failure: Option<Callback<Error>>,
    stats: Arc<Mutex<Stats>>,
}

/// A scope's stored name. The scope itself can hold a URL's secrets.
pub(crate) fn digest(scope: &str) -> String {
    const_hex::encode(&Sha256::digest(scope)[..16])
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the checkpoint, does the work under a renewed lease, and records how it went.
pub(crate) async fn sweep(work: &impl Work, signals: &Signals) -> Result<Report, Error> {
    let job = work.job();
    let span = tracing::info_span!("sweep", kind = job.name, source = &*job.source);
    let started = Instant::now();
    let result = holding(work, signals).instrument(span.clone()).await;
    span.in_scope(|| job.record(&result, started.elapsed()));
    result
}

async fn holding(work: &impl Work, signals: &Signals) -> Result<Report, Error> {
    let Some(hold) = work.job().hold(&work.scope()).await? else {
        return Ok(Report { skipped: true, ..Report::default() });
    };
    let signals = Signals { stop: signals.stop.child_token(), abort: signals.abort.clone() };
    let result = {
        let guarded = AssertUnwindSafe(work.work(&hold, &signals)).catch_unwind();
        let mut guarded = pin!(guarded);
        tokio::select! {
            result = &mut guarded => result.unwrap_or_else(|_| {
                Err(Error::new(ErrorKind::Other, "the feed or a callback panicked"))
            }),
            lost = hold.until_lost() => {
                // A running handler has a claim of its own, and may finish.
                signals.stop.cancel();
                _ = guarded.await;
                Err(lost)
            }
        }
    };
    hold.release().await;
    result
}

impl Job {
    pub(crate) fn new(
        name: &'static str,
        source: &str,
        dedupe: Dedupe,
        checkpoints: Arc<dyn CheckpointStore>,
        interval: Duration,
    ) -> Self {
        let (source, lease, stats) = (source.into(), Duration::from_secs(30), Arc::default());
        Self { name, source, dedupe, checkpoints, interval, lease, on_failure: None, stats }
    }

    /// The key's format is stored, so it never changes.
    pub(crate) async fn hold(&self, scope: &str) -> Result<Option<Hold>, Error> {
        let id = format!("{}:{}", self.name, digest(scope));
        let key = Key::new(self.dedupe.consumer_name(), self.source.clone(), id);
        Hold::take(self.checkpoints.clone(), Lease::new(key, self.lease)).await
    }

    pub(crate) fn stats(&self) -> Stats {
        locked(&self.stats).clone()
    }

    fn labels(&self) -> Vec<metrics::Label> {
        let label = metrics::Label::new;
        vec![label("kind", Arc::from(self.name)), label("source", self.source.clone())]
    }

    /// Counts events as they are recovered, since the sweep may yet fail.
    pub(crate) fn recovered(&self, report: &mut Report, count: u64) {
        report.new += count;
        locked(&self.stats).recovered += count;
        metrics::counter!("hookwell_recovered_total", self.labels()).increment(count);
    }

    pub(crate) fn leave_out(&self, report: &mut Report, gap: Range<SystemTime>) {
        let (start, end) = (time::rfc3339(gap.start), time::rfc3339(gap.end));
        let text =
            format!("events from {start} to {end} are past the retention, and were left out");
        report.left_out = Some(gap);
        metrics::counter!("hookwell_sweep_gaps_total", self.labels()).increment(1);
        self.alert(&Error::new(ErrorKind::LeftOut, text));
    }

    fn alert(&self, error: &Error) {
        tracing::error!(%error, "events may be missing");
        if let Some(callback) = &self.on_failure {
            // The panic is already printed, and must not end the job.
            _ = catch_unwind(AssertUnwindSafe(|| callback(error)));
        }
    }

    fn count(&self, outcome: &'static str) {
        let mut labels = self.labels();
        labels.push(metrics::Label::new("outcome", outcome));
        metrics::counter!("hookwell_sweeps_total", labels).increment(1);
    }

    fn record(&self, result: &Result<Report, Error>, took: Duration) {
        let (outcome, error) = match result {
            Ok(report) if report.skipped => return self.count("skipped"),
            Err(error) if error.kind() == ErrorKind::Stopped => return self.count("stopped"),
            Ok(Report { first_failure: Some(first), failed, .. }) => {
                let text = format!("{failed} of the events failed; the first was {first}");
                ("incomplete", Some(Error::new(ErrorKind::EventsFailed, text)))
            }
            Ok(_) => ("ok", None),
            Err(error) => ("failed", Some(error.clone())),
        };
        self.count(outcome);
        metrics::histogram!("hookwell_sweep_seconds", self.labels()).record(took);
        match result {
            Ok(report) if report.new > 0 => tracing::info!(%report, "swept"),
            Ok(report) => tracing::debug!(%report, "swept"),
            Err(_) => {}
        }

        let now = SystemTime::now();
        let mut stats = locked(&self.stats);
        stats.sweeps += 1;
        stats.last_error.clone_from(&error);
        if let Some(error) = error {
            stats.failed_sweeps += 1;
            drop(stats);
            self.alert(&error);
        } else {
            stats.last_success = Some(now);
            metrics::gauge!("hookwell_last_good_sweep_timestamp_seconds", self.labels())
                .set(time::seconds(now) as f64);
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("source", &self.source)
            .field("interval", &self.interval)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}
