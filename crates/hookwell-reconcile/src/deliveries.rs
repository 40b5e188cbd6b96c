//! The delivery logs of known providers, for a [`Redeliverer`](crate::Redeliverer).
//!
//! ```
//! # mod hookwell { pub use hookwell_reconcile as reconcile; }
//! use hookwell::reconcile::deliveries;
//!
//! let log = deliveries::clement("https://api.clement.so", "key_1", "whk_1")
//!     .with_success("/status_code", "2")
//!     .with_list(|list| list.with_items("/deliveries"));
//! assert!(!format!("{log:?}").contains("key_1"));
//! ```

use std::time::Duration;

use crate::{DeliveryLog, ListApi};

/// The log of one Clement endpoint (`whk_…`), under `https://api.clement.so`. It keeps 30 days.
///
/// The envelope `{"data", "has_more", "next_cursor"}`, the parameter `cursor` and an entry's `id`,
/// `event_id`, `response_code` and `created_at` are **assumed**, and untried against the live
/// service. [`DeliveryLog`]'s methods change them.
pub fn clement(
    api_url: impl AsRef<str>,
    api_key: impl AsRef<str>,
    endpoint_id: impl AsRef<str>,
) -> DeliveryLog {
    let path = ["v1", "webhooks", endpoint_id.as_ref().trim(), "deliveries"];
    let list = ListApi::under("clement", api_url.as_ref(), path)
        .with_api_key(api_key)
        .with_cursor_param("cursor")
        .with_has_more("/has_more")
        .with_next_cursor("/next_cursor");
    DeliveryLog::new(list, "redeliver")
}

/// The log of one GitHub webhook, under `https://api.github.com`. It keeps 3 days.
///
/// `hook` is `repos/OWNER/REPO/hooks/ID`, `orgs/ORG/hooks/ID` or `app/hook`. The last takes a JWT,
/// which lasts minutes, so make a new log for each sweep.
pub fn github(
    api_url: impl AsRef<str>,
    token: impl AsRef<str>,
    hook: impl AsRef<str>,
) -> DeliveryLog {
    let path = hook.as_ref().trim().trim_matches('/').split('/').chain(["deliveries"]);
    let list = ListApi::under("github", api_url.as_ref(), path)
        .with_api_key(token)
        .with_header("accept", "application/vnd.github+json")
        .with_param("per_page", "100")
        .with_cursor_param("cursor")
        .with_link_header()
        .with_items("")
        .with_created_at("/delivered_at");
    DeliveryLog::new(list, "attempts")
        .with_event_id("/guid")
        .with_success("/status", "OK")
        .with_retention(Duration::from_hours(3 * 24))
}

/// Some events of the `x-webhook` sender, by their `X-Event-ID`. It documents no log to read.
///
/// `Authorization: Bearer` is **assumed**, and untried against the live service.
pub fn x_webhook(
    api_url: impl AsRef<str>,
    api_key: impl AsRef<str>,
    webhook_id: impl AsRef<str>,
    event_ids: impl IntoIterator<Item: AsRef<str>>,
) -> DeliveryLog {
    let path = ["webhooks", webhook_id.as_ref().trim(), "events"];
    let list = ListApi::under("x-webhook", api_url.as_ref(), path).with_api_key(api_key);
    DeliveryLog::new(list, "redeliver").with_given_ids(event_ids)
}
