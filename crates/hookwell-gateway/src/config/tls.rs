//! A port's `tls` table.

use serde::Deserialize;

use super::{document::Place, secret::Value};
use crate::{
    Error,
    server::{Identity, IdentityError, TlsConfig},
};

/// The port then speaks only TLS 1.2 and 1.3. Both values are given as secrets. Files are read
/// every 5 seconds, so a renewal needs no signal. If they can't be used, that is logged and the old
/// certificate stays.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TlsTable {
    /// The whole chain in PEM, with the server's own certificate first.
    ///
    /// Default: required
    cert: Value,
    /// Its private key in PEM, with no passphrase.
    ///
    /// Default: required
    key: Value,
}

impl TlsTable {
    pub(super) fn build(&self, at: &Place<'_>) -> Result<TlsConfig, Error> {
        let certificates = self.cert.secret(&at.key("cert"))?.text;
        let key = self.key.secret(&at.key("key"))?.text;
        let identity = Identity::from_pem(&certificates, &key).map_err(|error| match error {
            IdentityError::Certificate => at.key("cert").fault(error),
            IdentityError::Key | IdentityError::Mismatch => at.key("key").fault(error),
        })?;
        Ok(TlsConfig { identity, files: self.cert.path(at).zip(self.key.path(at)) })
    }
}
