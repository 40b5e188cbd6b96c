//! Types for providers' bodies, to use as `Event<stripe::Event<Invoice>>`.
//!
//! Each provider's `Event<T>` is its envelope, and dereferences to the `T` that the event is about.
//! So **fields are the object's, and methods are the event's**: `invoice.id` is the invoice's id,
//! and `invoice.id()` the event's. `T` can be any type that implements `Deserialize`.
//!
//! | Envelope | `T` is | Also has |
//! |---|---|---|
//! | `stripe::Event<T>` | `data.object` | |
//! | `clemta::Event<T>` | `data.object` | the event types, and each object, such as `Company`; `Object` is any of them |
//! | `dual::Event<T>` | `event` | the event types |
//! | `clement::Event<T>` | the rest of the body | the event types that Clement's guide names |
//!
//! Providers add members and values without notice. Unknown members are ignored, and an unknown
//! value becomes its enum's `Other`.

/// An enum of the strings that a provider documents, which also holds any other.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
            /// One that this release doesn't know. A later release may give it a variant, so compare
            /// it through [`as_str`](Self::as_str).
            Other(String),
        }

        impl $name {
            /// The provider's own text.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)*
                    _ => Self::Other(text.to_owned()),
                }
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

pub mod clement;
pub mod clemta;
pub mod dual;
pub mod stripe;
mod time;

use serde::{Deserialize, Deserializer};

pub use self::time::Time;

/// Reads `null` as an empty list or map, which is how some servers write one.
fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
