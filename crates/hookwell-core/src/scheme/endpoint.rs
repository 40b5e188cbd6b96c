//! Fitting a provider's description to one endpoint.

use std::time::Duration;

use super::{Requirement, Scheme, Setting, Source, setting::OnlyIf};
use crate::{UrlParts, secret::Secret};

/// The setting that replaces the address from which keys are fetched.
pub(super) const KEY_ADDRESS: &str = "jwks_url";

/// Settings of one endpoint.
impl Scheme {
    /// Sets the URL as registered with the provider, for schemes that sign it.
    ///
    /// It is never taken from `Host` or `X-Forwarded-*`, which anyone can send. If it has a login
    /// or a fragment, a signature of the URL without them is accepted too.
    #[must_use]
    pub fn with_url(mut self, url: impl AsRef<str>) -> Self {
        let url = Secret::new(url.as_ref().to_owned());
        let as_sent = UrlParts::parse(url.text()).map(|parts| parts.as_sent().to_string());
        let as_sent = as_sent.filter(|sent| sent != url.text());
        self.url = Some(url);
        self.url_as_sent = as_sent.map(Secret::new);
        self
    }

    /// Sets this endpoint's id, without which Standard Webhooks' `v2a` entries are skipped.
    #[must_use]
    pub fn with_endpoint_id(mut self, id: impl AsRef<str>) -> Self {
        self.endpoint_id = Some(id.as_ref().trim().to_owned());
        self
    }

    /// Sets the token that a [hub challenge](crate::Handshake::hub_challenge) must present.
    #[must_use]
    pub fn with_verify_token(mut self, token: impl Into<String>) -> Self {
        self.verify_token = Some(Secret::new(token.into()));
        self
    }

    /// Sets how far a timestamp may be from our clock, on either side. The default is 300 s.
    #[must_use]
    pub fn with_tolerance(mut self, tolerance: Duration) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Sets the largest body that a receiver reads. The default is 10 MiB.
    #[must_use]
    pub fn with_max_body(mut self, bytes: usize) -> Self {
        self.max_body = bytes;
        self
    }

    /// Sets the most signatures that a request may carry. The default is 16.
    #[must_use]
    pub fn with_max_signatures(mut self, count: usize) -> Self {
        self.max_signatures = count;
        self
    }

    /// Sets the longest signature header, over all its lines. The default is 8 KiB.
    #[must_use]
    pub fn with_max_signature_header(mut self, bytes: usize) -> Self {
        self.max_signature_header = bytes;
        self
    }

    /// Gives a value to one of the scheme's [settings](Self::settings). A name or a value that the
    /// scheme doesn't know is reported when a verifier or a signer is made.
    ///
    /// ```
    /// # use hookwell_core as hookwell;
    /// use hookwell::{Keys, Verifier, providers};
    ///
    /// let paypal = providers::paypal()
    ///     .with_setting("webhook_id", "8PT597110X687430LKGECATA")
    ///     .with_setting("environment", "sandbox");
    /// Verifier::new(paypal, Keys::published())?;
    /// # Ok::<(), hookwell_core::SetupError>(())
    /// ```
    #[must_use]
    pub fn with_setting(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let name = name.as_ref().trim().to_ascii_lowercase().replace('-', "_");
        let value = value.as_ref().to_owned();
        self.given_settings.retain(|(other, _)| *other != name);
        self.given_settings.push((name.clone(), Secret::new(value.clone())));
        match name.as_str() {
            "endpoint_id" => self.with_endpoint_id(value),
            "verify_token" => self.with_verify_token(value),
            _ => self,
        }
    }

    /// The settings that [`with_setting`](Self::with_setting) can give.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    pub(super) fn declared(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.name() == name)
    }

    /// A setting's value, or its default.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let setting = self.declared(name)?;
        match self.given_settings.iter().find(|(other, _)| other == name) {
            Some((_, value)) => setting.accept(value.text()).ok(),
            None => setting.choices().first().map(String::as_str),
        }
    }

    pub(crate) fn replaced_key_address(&self) -> Option<&str> {
        self.setting(KEY_ADDRESS)
    }

    fn meets(&self, only_if: &OnlyIf) -> bool {
        only_if.0.iter().all(|(name, values)| {
            self.setting(name).is_some_and(|value| values.iter().any(|other| other == value))
        })
    }

    /// Where the keys for this endpoint's settings are published.
    pub(crate) fn key_source(&self) -> Option<&Source> {
        Some(&self.key_sources.iter().find(|source| self.meets(&source.only_if))?.from)
    }

    /// The requirements that apply under this endpoint's settings.
    pub(crate) fn active_requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|requirement| self.meets(&requirement.only_if))
    }

    #[inline]
    pub(crate) fn url(&self) -> Option<&str> {
        self.url.as_ref().map(Secret::text)
    }

    #[inline]
    pub(crate) fn url_as_sent(&self) -> Option<&str> {
        self.url_as_sent.as_ref().map(Secret::text)
    }
}
