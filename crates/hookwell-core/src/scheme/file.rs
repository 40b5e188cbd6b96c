//! Scheme files.

use std::{fmt, time::Duration};

use http::StatusCode;
use serde::{
    Deserialize, Deserializer,
    de::{self, value},
};

use super::{Field, Handshake, KeyFormat, KeySource, Requirement, Scheme, Setting, Signature};
use crate::{SetupError, TimeFormat};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    signatures_in: FieldList,
    signatures: Vec<Signature>,
    key_format: KeyFormat,
    separator: Option<String>,
    #[serde(default)]
    timestamp: FieldList,
    #[serde(default)]
    time_format: TimeFormat,
    tolerance_secs: Option<u64>,
    #[serde(default)]
    nonce: FieldList,
    #[serde(default)]
    event_id: FieldList,
    #[serde(default)]
    event_type: FieldList,
    #[serde(default)]
    created_at: FieldList,
    #[serde(default)]
    test_flag: FieldList,
    #[serde(default)]
    kept_headers: Vec<String>,
    form_payload: Option<String>,
    #[serde(default)]
    handshakes: Vec<Handshake>,
    success_status: Option<u16>,
    max_body: Option<usize>,
    #[serde(default)]
    unsigned_body: bool,
    #[serde(default)]
    batches: bool,
    #[serde(default)]
    in_order_delivery: bool,
    #[serde(default)]
    identical_retries: bool,
    batches_at: Option<String>,
    test_value: Option<String>,
    payload: Option<Field>,
    #[serde(default)]
    settings: Vec<Setting>,
    #[serde(default)]
    requirements: Vec<Requirement>,
    #[serde(default)]
    key_sources: Vec<KeySource>,
}

impl Scheme {
    /// Reads a scheme file. Needs the `toml` feature.
    ///
    /// ```
    /// # use hookwell_core as hookwell;
    /// let scheme = hookwell::Scheme::from_toml(r#"
    ///     name = "acme"
    ///     key_format = "text"
    ///     signatures_in = { header = "Acme-Signature" }
    ///     timestamp = { entry = "t=" }
    ///     event_id = { json = "/id" }
    ///
    ///     [[signatures]]
    ///     prefix = "v1="
    ///     algorithm = "hmac-sha256"
    ///     encoding = "hex"
    ///     template = "{timestamp}.{body}"
    /// "#)?;
    /// assert_eq!(scheme.name(), "acme");
    /// # Ok::<(), hookwell_core::SetupError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Names the field that is unknown, missing or unsafe.
    ///
    #[doc = include_str!("file.md")]
    pub fn from_toml(text: &str) -> Result<Self, SetupError> {
        let mistake = |field: &str, error: &toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let field = if field == "." { "(top level)" } else { field };
            SetupError::scheme(field, format!("{} (line {line})", error.message()))
        };
        let parser = toml::Deserializer::parse(text).map_err(|error| mistake(".", &error))?;
        let file: File = serde_path_to_error::deserialize(parser)
            .map_err(|error| mistake(&error.path().to_string(), error.inner()))?;

        if file.tolerance_secs.is_some() && file.timestamp.0.is_empty() {
            return Err(SetupError::scheme("tolerance_secs", "has no effect without `timestamp`"));
        }
        let mut scheme = Self::new(file.name, file.signatures_in.0);
        scheme.signatures = file.signatures;
        scheme.key_format = file.key_format;
        scheme.timestamp = file.timestamp.0;
        scheme.time_format = file.time_format;
        scheme.nonce = file.nonce.0;
        scheme.event_id = file.event_id.0;
        scheme.event_type = file.event_type.0;
        scheme.created_at = file.created_at.0;
        scheme.test_flag = file.test_flag.0;
        scheme.kept_headers = file.kept_headers;
        scheme.form_payload = file.form_payload;
        scheme.handshakes = file.handshakes;
        scheme.unsigned_body = file.unsigned_body;
        scheme.batches = file.batches_at.or(file.batches.then(String::new));
        scheme.identical_retries = file.identical_retries;
        scheme.payload = file.payload;
        scheme.requirements = file.requirements;
        scheme.in_order = file.in_order_delivery;
        scheme.settings = file.settings;
        for source in file.key_sources {
            scheme = scheme.with_key_source(source);
        }
        if let Some(separator) = file.separator {
            scheme.separator = separator;
        }
        if let Some(secs) = file.tolerance_secs {
            scheme.tolerance = Duration::from_secs(secs);
        }
        if let Some(status) = file.success_status {
            scheme.success_status = StatusCode::from_u16(status)
                .map_err(|error| SetupError::scheme("success_status", error.to_string()))?;
        }
        if let Some(bytes) = file.max_body {
            scheme.max_body = bytes;
        }
        if let Some(value) = file.test_value {
            scheme.test_value = value;
        }
        scheme.validate_description()?;
        Ok(scheme)
    }
}

/// One field or a list. An untagged enum would do, but it hides what is wrong with a field.
#[derive(Default)]
struct FieldList(Vec<Field>);

impl<'de> Deserialize<'de> for FieldList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default()).map(Self)
    }
}

impl<'de> de::Visitor<'de> for FieldList {
    type Value = Vec<Field>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a field such as { header = "X-Id" }, or a list of them"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![Field::deserialize(value::StrDeserializer::new(text))?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let field = Field::deserialize(value::MapAccessDeserializer::new(&mut map))?;
        match map.next_key::<String>()? {
            None => Ok(vec![field]),
            Some(_) => Err(de::Error::custom("a field has one key; write several as a list")),
        }
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(list))
    }
}
