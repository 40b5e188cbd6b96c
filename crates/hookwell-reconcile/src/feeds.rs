//! The event lists of known providers. Each has the same source as the provider's webhooks.
//!
//! ```
//! # mod hookwell { pub use hookwell_reconcile as reconcile; }
//! use hookwell::reconcile::{Feed, feeds};
//!
//! let feed = feeds::stripe("https://api.stripe.com", "rk_1").with_header("Stripe-Account", "acct_1");
//! assert_eq!(feed.source(), "stripe");
//! ```

use std::time::Duration;

use hookwell_core::TimeFormat;

use crate::ListApi;

/// Clemta's `GET /events`.
///
/// The header `X-API-Key` and the envelope `{"data", "has_next_page", "end_cursor"}` are
/// **assumed**, and untried against the live service. [`ListApi`]'s methods change them.
pub fn clemta(api_url: impl AsRef<str>, api_key: impl AsRef<str>) -> ListApi {
    ListApi::under("clemta", api_url.as_ref(), ["events"])
        .with_api_key(api_key)
        .with_key_header("x-api-key", "")
        .with_since_param("created_at[gte]", TimeFormat::Rfc3339)
        .with_param("sort", "created_at")
        .with_has_more("/has_next_page")
        .with_next_cursor("/end_cursor")
        .with_in_order_delivery()
}

/// Stripe's `GET /v1/events`, under `https://api.stripe.com`. It keeps 30 days.
///
/// A connected account's events need a feed of their own, with the header `Stripe-Account`.
pub fn stripe(api_url: impl AsRef<str>, api_key: impl AsRef<str>) -> ListApi {
    ListApi::under("stripe", api_url.as_ref(), ["v1", "events"])
        .with_api_key(api_key)
        .with_param("limit", "100")
        .with_since_param("created[gte]", TimeFormat::Seconds)
        .with_repeated_types_param("types[]", 20)
        .with_cursor_param("starting_after")
        .with_newest_first("ending_before")
        .with_has_more("/has_more")
        .with_created_at("/created")
}

/// Paddle Billing's `GET /events`, under `https://api.paddle.com`. It keeps 90 days.
pub fn paddle(api_url: impl AsRef<str>, api_key: impl AsRef<str>) -> ListApi {
    ListApi::under("paddle", api_url.as_ref(), ["events"])
        .with_api_key(api_key)
        .with_param("per_page", "200")
        .with_order_param("order_by", "id[ASC]", "id[DESC]")
        .with_types_param("event_type")
        .with_has_more("/meta/pagination/has_more")
        .with_next_link("/meta/pagination/next")
        .with_id("/event_id")
        .with_event_type("/event_type")
        .with_created_at("/occurred_at")
}

/// WorkOS's `GET /events`, under `https://api.workos.com`. Its SDKs require a list of types, so
/// name each one in [`Reconciler::only`](crate::Reconciler::only).
pub fn workos(api_url: impl AsRef<str>, api_key: impl AsRef<str>) -> ListApi {
    // The limit is 30 days. The last range is open, and must stay within it if our clock is slow.
    let range = Duration::from_hours(29 * 24);
    ListApi::under("workos", api_url.as_ref(), ["events"])
        .with_api_key(api_key)
        .with_param("limit", "100")
        .with_param("order", "asc")
        .with_since_param("range_start", TimeFormat::Rfc3339)
        .with_until_param("range_end", range)
        .with_cursor_alone()
        .with_types_param("events")
        .with_next_cursor("/list_metadata/after")
        .with_event_type("/event")
}

/// The feed of the provider with this name, in any letter case. `None` if it has none.
pub fn by_name(name: &str, api_url: impl AsRef<str>, api_key: impl AsRef<str>) -> Option<ListApi> {
    Some(match &*name.trim().to_ascii_lowercase() {
        "clemta" => clemta(api_url, api_key),
        "paddle" => paddle(api_url, api_key),
        "stripe" => stripe(api_url, api_key),
        "workos" => workos(api_url, api_key),
        _ => return None,
    })
}
