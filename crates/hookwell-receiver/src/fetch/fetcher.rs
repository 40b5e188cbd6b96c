//! The transport for a receiver's own requests.

use crate::{BoxError, store::async_trait};

/// The longest body to take. Key sets have some tens of kilobytes at most.
pub(super) const LONGEST_BODY: usize = 256 << 10;

/// Sends a receiver's own requests: for a provider's public keys, and to confirm a subscription.
///
/// The `fetch` feature brings one, which every receiver then uses. Write your own, and give it to
/// [`Receiver::fetch_with`](crate::Receiver::fetch_with), to use another HTTP client or to serve
/// keys in a test.
///
/// The receiver checks the address first, limits how often it calls, and gives each call 5 s.
///
/// A failure to confirm a subscription is answered with 503. For keys:
///
/// | Case | A receiver, for all its tenants together |
/// |---|---|
/// | A known key | Keeps up to 64 certificates or key sets, for their `max-age` or an hour at most, and refreshes them in the background after three quarters of that. A request waits up to a second for an expired one. |
/// | An unknown key | Fetches in a burst of four and then once in 12 s, so that forgers can't make it flood the key server. Logins to eBay have a burst of four and then one in 10 minutes. |
/// | The key server is down | Goes on using known keys. Other requests get 503, so that a genuine sender retries. fal names no key, so a mismatch there is 401 only after a fresh fetch. |
/// | A key is withdrawn | Drops it when a fresh set lacks it, or its address answers 404 or 410. |
/// | A flood of made-up keys | Saves a burst's last fetch for keys that are named again, so a new key is fetched within two turns of its sender's first retry, unless a forger keeps retrying many old and new keys. A key that you give beside `Keys::published()` needs no fetch. |
///
/// ```
/// # use hookwell_receiver as hookwell;
/// use hookwell::{Fetcher, store::async_trait};
///
/// /// Answers every request with the same keys.
/// struct TestKeys(String);
///
/// #[async_trait]
/// impl Fetcher for TestKeys {
///     async fn fetch(
///         &self,
///         _: http::Request<Vec<u8>>,
///     ) -> Result<http::Response<Vec<u8>>, Box<dyn std::error::Error + Send + Sync>> {
///         Ok(http::Response::new(self.0.clone().into_bytes()))
///     }
/// }
/// ```
#[async_trait]
pub trait Fetcher: Send + Sync + 'static {
    /// Sends `request`, and returns the response whatever its status.
    ///
    /// Whoever can answer these requests can forge events. So verify the server's certificate, and
    /// **follow no redirect**. A body over 256 KiB is refused, so there is no need to read further.
    /// Errors are logged: leave the URL out of them, since it may hold a token.
    async fn fetch(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, BoxError>;
}
