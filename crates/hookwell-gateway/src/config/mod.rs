//! The gateway's settings: reading them, and refusing every one that can't work.
//!
//! The file is read in two steps. serde turns its text into `…Table` types, and checks each value
//! by itself. Their `build` methods then read the secrets and check the values against each other,
//! which gives the [`Settings`].
//!
//! `docs/gateway-reference.md` is generated from the doc comments of `File` and the `…Table` types,
//! so those speak to the file's author, and their links start from `docs/`. A field's last
//! paragraph may give its default.

mod changes;
mod database;
mod deserializer;
mod destination;
mod document;
mod recovery;
mod reply;
mod secret;
mod settings;
mod single;
mod source;
mod tenants;
mod tls;
mod tokens;
mod values;

use std::{fmt, net::SocketAddr, path::Path};

use self::document::Document;
pub use self::single::SingleSource;
pub(crate) use self::{
    changes::Changes,
    destination::{DestinationConfig, Retry},
    document::read_text,
    secret::names_a_secret,
    settings::{AdminConfig, Settings},
    source::{Entrance, Route, SourceConfig},
    values::parse_duration,
};
use crate::Error;

/// Settings that have been checked, with their secrets read.
pub struct Config {
    pub(crate) settings: Settings,
    read: Box<dyn Fn() -> Result<Settings, Error> + Send + Sync>,
}

impl Config {
    /// Reads a TOML file, and the secrets and scheme files that it names. Paths in the file are
    /// relative to its folder. No database is opened and no request is made.
    ///
    /// # Errors
    ///
    /// At the first fault, with its line and its key.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_path(path.as_ref(), None)
    }

    /// Like [`from_file`](Self::from_file), with an IP address and a port in place of the file's
    /// `listen`.
    ///
    /// # Errors
    ///
    /// As `from_file`, and if `listen` is not an address.
    pub fn from_file_listening_on(path: impl AsRef<Path>, listen: &str) -> Result<Self, Error> {
        Self::from_path(path.as_ref(), Some(single::listen_address(listen)?))
    }

    fn from_path(path: &Path, listen: Option<SocketAddr>) -> Result<Self, Error> {
        let path = path.to_owned();
        Self::new(move || Settings::read(&Document::read(&path)?, listen))
    }

    /// Checks the settings of a gateway that has no file. `describe` is called now, and again
    /// at each [reload](crate::Gateway::reload).
    ///
    /// # Errors
    ///
    /// If `describe` fails, or an address, a URL or a key can't be used.
    pub fn from_single_source<E: fmt::Display>(
        describe: impl Fn() -> Result<SingleSource, E> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::new(move || describe().map_err(Error::config)?.settings())
    }

    fn new(
        read: impl Fn() -> Result<Settings, Error> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Ok(Self { settings: read()?, read: Box::new(read) })
    }

    /// Settings that work, but probably not as their author expects.
    pub fn warnings(&self) -> &[String] {
        &self.settings.warnings
    }

    /// Whether the file asks for logs as JSON. The program that runs the gateway sets up logging.
    pub fn wants_json_logs(&self) -> bool {
        self.settings.json_logs
    }

    /// The settings as they are now, unless they differ in what only a restart can change.
    pub(crate) fn read_again(&self) -> Result<(Settings, Changes), Error> {
        let settings = (self.read)()?;
        let changes = match (&self.settings.outline, &settings.outline) {
            (Some(old), Some(new)) => new.changes_since(old),
            _ => Changes::Unknown,
        };
        changes.check_reloadable()?;
        Ok((settings, changes))
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("listen", &self.settings.listen).finish_non_exhaustive()
    }
}
