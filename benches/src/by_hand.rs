//! The floor for a guarded route: the least middleware that checks one of Clemta's signatures. It
//! has no limits, counters or shutdown, and gives the route no event.

use std::{sync::LazyLock, time::SystemTime};

use base64::prelude::*;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::fixture::SECRET;

static KEY: LazyLock<Hmac<Sha256>> = LazyLock::new(|| {
    let key = BASE64_STANDARD.decode(&SECRET["whsec_".len()..]).expect("the secret is base64");
    Hmac::new_from_slice(&key).expect("HMAC takes any key")
});

fn verify<'a>(header: impl Fn(&str) -> Option<&'a str>, body: &[u8]) -> Option<()> {
    let (id, timestamp) = (header("clemta-webhook-id")?, header("clemta-webhook-timestamp")?);
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    if now.abs_diff(timestamp.parse().ok()?) > 300 {
        return None;
    }
    let signature = header("clemta-webhook-signature")?.strip_prefix("v1,")?;
    let mut mac = KEY.clone();
    for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
        mac.update(part);
    }
    mac.verify_slice(&BASE64_STANDARD.decode(signature).ok()?).ok()
}

pub async fn axum(
    request: axum::extract::Request,
    next: axum::middleware::Next,
) -> Result<axum::response::Response, http::StatusCode> {
    const REFUSED: http::StatusCode = http::StatusCode::UNAUTHORIZED;

    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(|_| REFUSED)?;
    verify(|name| head.headers.get(name)?.to_str().ok(), &body).ok_or(REFUSED)?;
    Ok(next.run(http::Request::from_parts(head, body.into())).await)
}

pub async fn actix(
    mut request: actix_web::dev::ServiceRequest,
    next: actix_web::middleware::Next<actix_web::body::BoxBody>,
) -> actix_web::Result<actix_web::dev::ServiceResponse> {
    let body = request.extract::<Bytes>().await?;
    verify(|name| request.headers().get(name)?.to_str().ok(), &body)
        .ok_or_else(|| actix_web::error::ErrorUnauthorized(""))?;
    request.set_payload(body.into());
    next.call(request).await
}
