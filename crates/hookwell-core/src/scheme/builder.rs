//! Describing a provider.

use std::{sync::Arc, time::Duration};

use http::StatusCode;

use super::{
    Description, Field, Function, Handshake, KeyFormat, KeySource, Quirks, Requirement, Scheme,
    Setting, Signature, SignedQuery, endpoint::KEY_ADDRESS,
};
use crate::{Request, TimeFormat};

/// Describing a provider. Where several fields are given, the first with a value counts.
impl Scheme {
    /// A scheme whose signatures are in `signatures_in`, keyed with the secret's text.
    ///
    /// Entries of a signature header may be separated by spaces, commas or semicolons, or stand
    /// on lines of their own.
    pub fn new(name: impl Into<String>, signatures_in: impl IntoIterator<Item = Field>) -> Self {
        Self(Box::new(Description {
            name: name.into(),
            signatures_in: signatures_in.into_iter().collect(),
            signatures: Vec::new(),
            separator: ",".into(),
            key_format: KeyFormat::Text,
            timestamp: Vec::new(),
            time_format: TimeFormat::Seconds,
            tolerance: Duration::from_secs(300),
            nonce: Vec::new(),
            custom_part: None,
            event_id: Vec::new(),
            event_type: Vec::new(),
            created_at: Vec::new(),
            test_flag: Vec::new(),
            kept_headers: Vec::new(),
            form_payload: None,
            handshakes: Vec::new(),
            success_status: StatusCode::OK,
            max_body: 10 << 20,
            max_signatures: 16,
            max_signature_header: 8 << 10,
            unsigned_body: false,
            batches: None,
            help: None,
            key_sources: Vec::new(),
            requirements: Vec::new(),
            quirks: Quirks::default(),
            test_value: "true".into(),
            payload: None,
            identical_retries: false,
            settings: Vec::new(),
            given_settings: Vec::new(),
            url_as_sent: None,
            in_order: false,
            url_required: false,
            signed_query: SignedQuery::Nothing,
            url: None,
            endpoint_id: None,
            verify_token: None,
            plan: Default::default(),
        }))
    }

    /// Adds a kind of signature. A signer uses the first kind that suits each of its keys.
    #[must_use]
    pub fn with_signature(mut self, signature: Signature) -> Self {
        self.signatures.push(signature);
        self
    }

    /// Sets what a signer writes between entries. The default is a comma.
    #[must_use]
    pub fn with_separator(mut self, separator: impl Into<String>) -> Self {
        self.separator = separator.into();
        self
    }

    /// Sets how a secret's text becomes a key.
    #[must_use]
    pub fn with_key_format(mut self, key_format: KeyFormat) -> Self {
        self.key_format = key_format;
        self
    }

    /// Adds a place where the provider publishes its keys. One that is fetched from brings the
    /// setting `jwks_url`, which replaces its address.
    #[must_use]
    pub fn with_key_source(mut self, source: KeySource) -> Self {
        if !source.from.addresses().is_empty() && self.declared(KEY_ADDRESS).is_none() {
            let description = "An address to fetch keys from, in place of the provider's.";
            self.settings.push(Setting::optional(KEY_ADDRESS, description));
        }
        self.key_sources.push(source);
        self
    }

    /// Declares a setting, which templates can then use as `{setting:NAME}`.
    #[must_use]
    pub fn with_declared_setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Adds a value that every genuine request has.
    #[must_use]
    pub fn with_requirement(mut self, requirement: Requirement) -> Self {
        self.requirements.push(requirement);
        self
    }

    /// Sets where the signed timestamp is, and how it is written.
    #[must_use]
    pub fn with_timestamp(
        mut self,
        at: impl IntoIterator<Item = Field>,
        format: TimeFormat,
    ) -> Self {
        self.timestamp = at.into_iter().collect();
        self.time_format = format;
        self
    }

    /// Sets where `{nonce}` is: a signed value with no other meaning.
    #[must_use]
    pub fn with_nonce(mut self, at: impl IntoIterator<Item = Field>) -> Self {
        self.nonce = at.into_iter().collect();
        self
    }

    /// Sets what `{custom}` stands for, where a template can't express the signed bytes.
    ///
    /// The function gets the public URL and the request, and returns every spelling that the
    /// sender may have signed, the usual one first. It must cover the body, unless the
    /// template has `{body}` too.
    #[must_use]
    pub fn with_custom_part(
        mut self,
        part: impl Fn(&str, Request<'_>) -> Vec<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        self.custom_part = Some(Function(Arc::new(part)));
        self
    }

    /// Refuses to start without [`with_url`](Self::with_url), for a custom part that signs it.
    #[must_use]
    pub fn with_url_required(mut self) -> Self {
        self.url_required = true;
        self
    }

    /// Says that the [custom part](Self::with_custom_part) covers each request's whole query. Events
    /// then [keep it](crate::Delivery::signed_query), and the query of a `GET` is its event.
    #[must_use]
    pub fn with_signed_query(mut self) -> Self {
        self.signed_query = SignedQuery::Whole;
        self
    }

    /// Admits that the body isn't signed. Without this, such a scheme is refused as a mistake.
    #[must_use]
    pub fn with_unsigned_body(mut self) -> Self {
        self.unsigned_body = true;
        self
    }

    /// Sets where the event id is.
    #[must_use]
    pub fn with_event_id(mut self, at: impl IntoIterator<Item = Field>) -> Self {
        self.event_id = at.into_iter().collect();
        self
    }

    /// Sets where the event type is. List the signed body before an unsigned header.
    #[must_use]
    pub fn with_event_type(mut self, at: impl IntoIterator<Item = Field>) -> Self {
        self.event_type = at.into_iter().collect();
        self
    }

    /// Sets where the creation time is: RFC 3339, or Unix seconds or milliseconds.
    #[must_use]
    pub fn with_created_at(mut self, at: impl IntoIterator<Item = Field>) -> Self {
        self.created_at = at.into_iter().collect();
        self
    }

    /// Sets where the value is that reads `true` in a test event.
    #[must_use]
    pub fn with_test_flag(mut self, at: impl IntoIterator<Item = Field>) -> Self {
        self.test_flag = at.into_iter().collect();
        self
    }

    /// Sets what the test flag reads in a test event, where that isn't `true`.
    #[must_use]
    pub fn with_test_value(mut self, value: impl Into<String>) -> Self {
        self.test_value = value.into();
        self
    }

    /// Adds headers to keep with each event, beside those that other fields name.
    #[must_use]
    pub fn with_kept_headers(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.kept_headers.extend(names.into_iter().map(Into::into));
        self
    }

    /// Says that a body may be a form whose first field, `name`, holds the JSON.
    #[must_use]
    pub fn with_form_payload(mut self, name: impl Into<String>) -> Self {
        self.form_payload = Some(name.into());
        self
    }

    /// Says that the event's bytes are the value of `field`, such as a token's claims. Handlers get
    /// those bytes, and the event fields describe them.
    #[must_use]
    pub fn with_payload(mut self, field: Field) -> Self {
        self.payload = Some(field);
        self
    }

    /// Says that a body is an array of events. The event fields then describe each item, so the
    /// id must be in the body. A body that is no array is one event.
    #[must_use]
    pub fn with_batches(self) -> Self {
        self.with_batches_at("")
    }

    /// Like [`with_batches`](Self::with_batches), for an array at a JSON pointer.
    #[must_use]
    pub fn with_batches_at(mut self, pointer: impl Into<String>) -> Self {
        self.batches = Some(pointer.into());
        self
    }

    /// Says that a retry has the bytes of the first attempt, so that an inbox can report a
    /// duplicate whose body differs.
    #[must_use]
    pub fn with_identical_retries(mut self) -> Self {
        self.identical_retries = true;
        self
    }

    /// Says that the provider delivers in order, which an inbox then keeps.
    #[must_use]
    pub fn with_in_order_delivery(mut self) -> Self {
        self.in_order = true;
        self
    }

    /// Adds a request that is answered without reaching a handler.
    #[must_use]
    pub fn with_handshake(mut self, handshake: Handshake) -> Self {
        self.handshakes.push(handshake);
        self
    }

    /// Sets the 2xx status that the provider expects. The default is 200.
    #[must_use]
    pub fn with_success_status(mut self, success_status: StatusCode) -> Self {
        self.success_status = success_status;
        self
    }
}
