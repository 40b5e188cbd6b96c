//! Signed requests with made-up bodies, in the shapes that the providers document.

use axum::body::{Body, to_bytes};
use hookwell::{Keys, Message, Scheme, Signer, providers};
use serde_json::{Value, json};
use tower::ServiceExt;

const SECRET: &str = "whsec_made_up_for_these_tests";

async fn answer(path: &str, scheme: Scheme, event_type: &str, body: Value) -> String {
    let message = Message::new(body.to_string()).with_id("evt_1").with_event_type(event_type);
    let signer = Signer::new(scheme, Keys::new(SECRET)).unwrap();
    let mut request = signer.sign(&message).unwrap().map(Body::from);
    *request.uri_mut() = path.parse().unwrap();
    let (app, _) = crate::app(Keys::new(SECRET), Keys::new(SECRET)).unwrap();
    let response = app.oneshot(request).await.unwrap();
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

#[tokio::test]
async fn a_stripe_refund_fits_async_stripe() {
    let refund = json!({
        "id": "re_1", "object": "refund", "amount": 2900, "balance_transaction": "txn_1",
        "charge": "ch_1", "created": 1_790_845_200, "currency": "usd", "metadata": {},
        "destination_details": { "type": "card", "card": { "type": "refund" } },
        "payment_intent": "pi_1", "reason": "requested_by_customer", "receipt_number": null,
        "source_transfer_reversal": null, "status": "succeeded", "transfer_reversal": null,
    });
    let event = json!({
        "id": "evt_1", "object": "event", "type": "refund.created", "created": 1_790_845_200,
        "livemode": true, "pending_webhooks": 1, "data": { "object": refund },
        "request": { "id": "req_1", "idempotency_key": null },
    });
    let answer = answer("/stripe", providers::stripe(), "refund.created", event).await;
    assert_eq!(answer, "re_1 gave back 2900 usd");
}

#[tokio::test]
async fn a_github_push_fits_octocrab() {
    let (before, after) = ("1".repeat(40), "2".repeat(40));
    let author = json!({ "name": "example", "email": "dev@example.com" });
    let commit = json!({
        "id": after, "tree_id": "3".repeat(40), "distinct": true, "message": "Add a widget",
        "timestamp": "2026-10-01T11:00:00+02:00", "author": author, "committer": author,
        "url": format!("https://github.com/example/widgets/commit/{after}"),
        "added": ["widget.rs"], "removed": [], "modified": [],
    });
    let push = json!({
        "ref": "refs/heads/main", "before": before, "after": after, "base_ref": null,
        "created": false, "deleted": false, "forced": false, "pusher": author,
        "compare": format!("https://github.com/example/widgets/compare/{before}...{after}"),
        "commits": [commit], "head_commit": commit,
        "repository": { "id": 1, "name": "widgets", "full_name": "example/widgets" },
        "sender": { "id": 1, "login": "example", "type": "User" },
    });
    let answer = answer("/github", providers::github(), "push", push).await;
    assert_eq!(answer, format!("example moved refs/heads/main to {after}"));
}
