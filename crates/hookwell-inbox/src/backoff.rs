//! How soon an event runs again after a failure.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The delays between an event's attempts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    first: Duration,
    /// `None` for a fixed delay.
    longest: Option<Duration>,
}

impl Backoff {
    /// Delays that double from `first` up to `longest`, each cut by up to half at random so that
    /// events that failed together don't return together.
    pub fn exponential(first: Duration, longest: Duration) -> Self {
        Self { first, longest: Some(longest) }
    }

    /// The same delay each time.
    pub fn fixed(delay: Duration) -> Self {
        Self { first: delay, longest: None }
    }

    /// The delay after attempt number `attempt`, counted from 1.
    pub fn delay_after(&self, attempt: u32) -> Duration {
        let Some(longest) = self.longest else { return self.first };
        let full = self.first.saturating_mul(2_u32.saturating_pow(attempt.saturating_sub(1)));
        let half = full.min(longest) / 2;
        half + half / 1000 * fastrand::u32(0..=1000)
    }
}

/// A subscriber's rules for trying again. They are stored as JSON.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retries {
    pub(crate) backoff: Backoff,
    pub(crate) max_attempts: u32,
    pub(crate) postpone_for: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            backoff: Backoff::exponential(Duration::from_secs(2), Duration::from_hours(1)),
            max_attempts: 20,
            postpone_for: Duration::from_hours(3 * 24),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_with_jitter_up_to_the_longest() {
        let backoff = Backoff::exponential(Duration::from_secs(2), Duration::from_secs(60));
        for (attempt, full) in [(1, 2), (2, 4), (5, 32), (6, 60), (u32::MAX, 60)] {
            let full = Duration::from_secs(full);
            let delays: Vec<_> = (0..100).map(|_| backoff.delay_after(attempt)).collect();
            assert!(delays.iter().all(|delay| (full / 2..=full).contains(delay)), "{attempt}");
            let middle = full / 4 * 3;
            assert!(delays.iter().any(|delay| *delay < middle), "{attempt}");
            assert!(delays.iter().any(|delay| *delay > middle), "{attempt}");
        }
    }
}
