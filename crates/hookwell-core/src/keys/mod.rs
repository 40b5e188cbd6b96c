//! Keys as users supply them.

mod format;
mod generate;
mod material;

use std::{fmt, path::Path, sync::Arc, time::SystemTime};

use zeroize::Zeroizing;

pub use format::KeyFormat;
pub(crate) use format::{KeyBytes, Role, decode_base64};
pub use generate::GeneratedKey;
pub(crate) use material::{Key, Material, hmac_sha256};

use crate::{Scheme, SetupError};

/// Secrets and public keys, as text. The scheme decides how the text becomes a key.
///
/// Outer white space is ignored. Where the provider's keys are encoded, one text may hold
/// several, separated by commas or white space. List the newest key first.
///
/// ```
/// # use hookwell_core as hookwell;
/// use std::time::{Duration, SystemTime};
/// use hookwell::{Keys, Verifier, providers};
///
/// let tomorrow = SystemTime::now() + Duration::from_secs(24 * 3600);
/// let keys = Keys::new("the new secret")
///     .with_label("new")
///     .and(Keys::new("the old secret").with_label("old").with_expiry(tomorrow));
/// assert!(!format!("{keys:?}").contains("old secret"));
/// Verifier::new(providers::github(), keys)?;
/// # Ok::<(), hookwell_core::SetupError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Keys(pub(crate) Vec<Supplied>);

#[derive(Debug, Clone)]
pub(crate) struct Supplied {
    pub(crate) secret: Secret,
    origin: Option<String>,
    label: Option<Arc<str>>,
    pub(crate) expiry: Option<SystemTime>,
}

impl Keys {
    /// The keys in `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self::with_origin(text.into(), None)
    }

    /// The keys in an environment variable.
    ///
    /// # Errors
    ///
    /// If the variable is unset or isn't text.
    pub fn from_env(name: &str) -> Result<Self, SetupError> {
        let origin = format!("the variable {name}");
        match std::env::var(name) {
            Ok(text) => Ok(Self::with_origin(text, Some(origin))),
            Err(std::env::VarError::NotPresent) => Err(SetupError::key(origin, "is not set")),
            Err(std::env::VarError::NotUnicode(_)) => Err(SetupError::key(origin, "is not UTF-8")),
        }
    }

    /// The keys in a file, such as a mounted secret.
    ///
    /// # Errors
    ///
    /// If the file can't be read as UTF-8.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SetupError> {
        let origin = format!("the file {}", path.as_ref().display());
        match std::fs::read_to_string(path) {
            Ok(text) => Ok(Self::with_origin(text, Some(origin))),
            Err(error) => Err(SetupError::key(origin, format!("can't be read: {error}"))),
        }
    }

    fn with_origin(text: String, origin: Option<String>) -> Self {
        Self(vec![Supplied { secret: Secret::new(text), origin, label: None, expiry: None }])
    }

    /// These keys, and then `others`.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// Names these keys in events and metrics. The default is each key's position, from `1`.
    #[must_use]
    pub fn with_label(mut self, label: impl Into<Arc<str>>) -> Self {
        let label = label.into();
        self.0.iter_mut().for_each(|key| key.label = Some(label.clone()));
        self
    }

    /// Stops accepting these keys at `time`.
    #[must_use]
    pub fn with_expiry(mut self, time: SystemTime) -> Self {
        self.0.iter_mut().for_each(|key| key.expiry = Some(time));
        self
    }

    /// Parses every key into ready state, once for each algorithm that it suits.
    pub(crate) fn prepare(&self, scheme: &Scheme, role: Role) -> Result<Vec<Arc<Key>>, SetupError> {
        let mut keys = Vec::new();
        let mut position = 0;
        for (index, supplied) in self.0.iter().enumerate() {
            let unusable = |problem: String| {
                let origin = supplied.origin.clone().unwrap_or_else(|| match self.0.len() {
                    1 => "the key".to_owned(),
                    _ => format!("key {}", index + 1),
                });
                SetupError::key(origin, problem)
            };
            let format = scheme.key_format.of(supplied.secret.text());
            for text in format.split(supplied.secret.text()).map_err(unusable)? {
                position += 1;
                let label = supplied.label.clone().unwrap_or_else(|| position.to_string().into());
                for bytes in format.decode(text, scheme, role).map_err(unusable)? {
                    for material in Material::all(scheme, &bytes).map_err(unusable)? {
                        let (label, expiry) = (label.clone(), supplied.expiry);
                        keys.push(Arc::new(Key { label, expiry, position, material }));
                    }
                }
            }
        }
        if keys.is_empty() {
            return Err(SetupError::key("the list of keys", "is empty"));
        }
        Ok(keys)
    }
}

impl FromIterator<Self> for Keys {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self(Vec::new()), Self::and)
    }
}

/// Text that is wiped when dropped and never printed.
#[derive(Clone)]
pub(crate) struct Secret(Zeroizing<String>);

impl Secret {
    pub(crate) fn new(text: String) -> Self {
        Self(Zeroizing::new(text))
    }

    /// The text without what editors and shells add around it.
    pub(crate) fn text(&self) -> &str {
        self.0.trim_start_matches('\u{FEFF}').trim()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<redacted>")
    }
}
