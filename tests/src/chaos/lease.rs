//! The length of a lease, by which all of the run's waits go.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

/// A second, or up to eight on a machine that is far overloaded. A lease must outlast a few calls to
/// the store, or no handler would ever start.
pub(super) fn lease() -> Duration {
    static LEASE: LazyLock<Duration> = LazyLock::new(|| {
        let seconds = (0.35 / share_of_a_core()).clamp(1.0, 8.0);
        Duration::from_millis((seconds * 1000.0) as u64)
    });
    *LEASE
}

/// How much of the time a busy thread gets to run.
fn share_of_a_core() -> f64 {
    const SAMPLE: Duration = Duration::from_millis(100);

    let started = Instant::now();
    let (mut last, mut running) = (started, Duration::ZERO);
    while running < SAMPLE {
        let now = Instant::now();
        // A longer step was another thread's turn.
        if now - last < Duration::from_micros(200) {
            running += now - last;
        }
        last = now;
    }
    running.div_duration_f64(started.elapsed())
}
