//! Ready-made schemes.
//!
//! Each is an ordinary [`Scheme`], so its settings can be changed:
//!
//! ```
//! # use hookwell_core as hookwell;
//! use hookwell::{Field, providers};
//!
//! assert!(!providers::clement().signs_id());
//! assert!(providers::clement().with_event_id(Field::json("/id")).signs_id());
//! ```
//!
//! No tolerance is under 300 s, and where a provider may retry under its first timestamp, the
//! tolerance covers those retries: a wide window costs less than a lost event.

mod body_signed;
mod public_key;
mod standard;
mod timestamped;
#[cfg(feature = "sha1")]
mod twilio;
mod url_signed;

pub use body_signed::*;
pub use public_key::*;
pub use standard::*;
pub use timestamped::*;
#[cfg(feature = "sha1")]
pub use twilio::*;
pub use url_signed::*;

use crate::{Algorithm, Encoding, Request, Scheme, Signature, json};

/// Every preset that the enabled features allow, by name.
pub fn all() -> Vec<Scheme> {
    vec![
        clement(),
        clemta(),
        clerk(),
        discord(),
        discord_events(),
        github(),
        gitlab(),
        gitlab_token(),
        hubspot(),
        lemonsqueezy(),
        linear(),
        mailgun(),
        meta(),
        openai(),
        paddle(),
        polar(),
        razorpay(),
        resend(),
        #[cfg(feature = "p256")]
        sendgrid(),
        shopify(),
        slack(),
        square(),
        standard(),
        stripe(),
        svix(),
        telnyx(),
        #[cfg(feature = "sha1")]
        twilio(),
        twitch(),
        typeform(),
        workos(),
        x_webhook(),
        zoom(),
    ]
}

/// The preset called `name`, such as `stripe` or `x-webhook`, in any letter case.
pub fn by_name(name: &str) -> Option<Scheme> {
    let name = name.trim().replace('_', "-");
    all().into_iter().find(|scheme| scheme.name.eq_ignore_ascii_case(&name))
}

fn hex_hmac(template: &str) -> Signature {
    Signature::new(Algorithm::HmacSha256, Encoding::Hex, template)
}

fn base64_hmac(template: &str) -> Signature {
    Signature::new(Algorithm::HmacSha256, Encoding::Base64, template)
}

/// `subject.action`, for providers that name an event in two places.
fn with_action(subject: &str, request: Request<'_>) -> Option<String> {
    Some(format!("{subject}.{}", json::text_at(request.body(), "/action")?))
}
