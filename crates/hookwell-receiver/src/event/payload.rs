//! From a body to the type that a handler asks for.

use serde::de::DeserializeOwned;
use serde_json::error::Category;
use serde_path_to_error::Path;

/// What an [`Event`](crate::Event) can hold: any `Deserialize` type, read from JSON, or [`Raw`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be read from an event's body",
    note = "add `#[derive(serde::Deserialize)]` to it, or take a plain `Event` for the bytes"
)]
pub trait Payload: Sized {
    /// Reads a whole body.
    ///
    /// # Errors
    ///
    /// If the body doesn't fit.
    fn decode(body: &[u8]) -> Result<Self, DecodeError>;

    /// Reads a body with the help of its event's type, which is looked up only if asked for.
    ///
    /// # Errors
    ///
    /// If the body doesn't fit.
    fn decode_typed<'a>(
        body: &[u8],
        _event_type: &dyn Fn() -> Option<&'a str>,
    ) -> Result<Self, DecodeError> {
        Self::decode(body)
    }
}

/// The payload of an event whose body is left as [bytes](crate::Event::body).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Raw;

impl Payload for Raw {
    fn decode(_: &[u8]) -> Result<Self, DecodeError> {
        Ok(Self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Payload for T {
    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        let body = hookwell_core::json::without_bom(body);
        serde_json::from_slice(body).map_err(|error| {
            // Tracking the path slows parsing, so only a failure pays for it.
            let again = &mut serde_json::Deserializer::from_slice(body);
            let tracked = serde_path_to_error::deserialize::<_, T>(again).err();
            misfit::<T>(tracked.as_ref().map(serde_path_to_error::Error::path), &error)
        })
    }
}

pub(super) fn misfit<T>(path: Option<&Path>, error: &serde_json::Error) -> DecodeError {
    // The path has the sender's own names, which could start a new line in a log.
    let path = path.map(Path::to_string).filter(|path| path != ".");
    DecodeError::new(format!(
        "the body doesn't fit `{}`{}: {}",
        std::any::type_name::<T>(),
        path.map(|path| format!(" at `{}`", path.escape_debug())).unwrap_or_default(),
        without_values(error),
    ))
}

/// serde quotes the value that it saw, and a body must not reach a log.
fn without_values(error: &serde_json::Error) -> String {
    let text = error.to_string();
    if error.classify() != Category::Data || text.starts_with("missing field") {
        return text;
    }
    match text.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None => format!("unexpected value at line {} column {}", error.line(), error.column()),
    }
}

/// Why a body doesn't fit a type. It names the field and never quotes a value.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl DecodeError {
    /// An error for your own [`Payload`]. The message is logged, so keep the body out of it.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn an_error_names_the_field_and_hides_the_value() {
        let error = <HashMap<String, Vec<u8>>>::decode(br#"{"cents":[1,"private"]}"#).unwrap_err();
        let text = error.to_string();
        assert!(text.contains("at `cents[1]`: expected u8") && !text.contains("private"), "{text}");
    }
}
