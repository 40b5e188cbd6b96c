//! How a handler says that it failed.

use std::{fmt, time::Duration};

use crate::BoxError;

/// A handler's error. `?` makes one of any error or string, and the event is then retried.
///
/// Only an inbox keeps dead letters and delays. Without one, every failure is simply tried again.
///
/// ```
/// # use hookwell_receiver as hookwell;
/// use std::time::Duration;
/// use hookwell::{Event, Failure};
///
/// async fn handle(event: Event) -> Result<(), Failure> {
///     match std::str::from_utf8(event.body())? {
///         "busy" => Err(Failure::retry_after(Duration::from_secs(60), "the ledger is busy")),
///         "void" => Err(Failure::permanent("this invoice was voided")),
///         _ => Ok(()),
///     }
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Failure {
    text: String,
    pub(crate) retry: Retry,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Retry {
    WithBackoff,
    After(Duration),
    Never,
}

impl Failure {
    /// A failure that no retry can mend. The event becomes a dead letter at once.
    pub fn permanent(error: impl Into<BoxError>) -> Self {
        Self { retry: Retry::Never, ..Self::from(error.into()) }
    }

    /// A failure to retry after `delay`, instead of after the backoff. It counts as an attempt.
    pub fn retry_after(delay: Duration, error: impl Into<BoxError>) -> Self {
        Self { retry: Retry::After(delay), ..Self::from(error.into()) }
    }

    /// Whether it was made by [`permanent`](Self::permanent).
    pub fn is_permanent(&self) -> bool {
        matches!(self.retry, Retry::Never)
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        /// The text is stored with the event, on every attempt.
        const LONGEST: usize = 4096;

        let mut text = describe(&*error.into());
        text.truncate(text.floor_char_boundary(LONGEST));
        Self { text, retry: Retry::WithBackoff }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// An error and its causes on one line, without those that it already quotes.
pub(crate) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |error| error.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
