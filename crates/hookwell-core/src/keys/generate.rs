//! New keys in a provider's format.

use zeroize::Zeroizing;

use super::{KeyBytes, KeyFormat, Keys, Material, Secret};
use crate::{Encoding, Scheme, SetupError};

/// A new secret or key pair, for playing the sender.
#[derive(Debug, Clone)]
pub struct GeneratedKey {
    secret: Secret,
    public_key: Option<String>,
}

impl GeneratedKey {
    /// The text that signs: a shared secret, or a private key.
    pub fn secret(&self) -> &str {
        self.secret.text()
    }

    /// The text that verifies, if it isn't the secret itself.
    pub fn public_key(&self) -> Option<&str> {
        self.public_key.as_deref()
    }

    /// Keys that can both sign and verify.
    pub fn into_keys(self) -> Keys {
        Keys::new(self.secret())
    }
}

impl Keys {
    /// Makes a secret in the provider's format, or a key pair if it has no shared secrets.
    ///
    /// # Errors
    ///
    /// If the system has no source of randomness.
    pub fn generate(scheme: &Scheme) -> Result<GeneratedKey, SetupError> {
        if scheme.algorithms().iter().all(|algorithm| algorithm.has_public_key()) {
            return Self::generate_pair(scheme);
        }
        let bytes = random()?;
        let text = match scheme.key_format {
            KeyFormat::Text | KeyFormat::Hex => Encoding::Hex.encode(&bytes),
            KeyFormat::Base64 => Encoding::Base64.encode(&bytes),
            KeyFormat::WhsecText => format!("whsec_{}", Encoding::Hex.encode(&bytes)),
            _ => format!("whsec_{}", Encoding::Base64.encode(&bytes)),
        };
        Ok(GeneratedKey { secret: Secret::new(text), public_key: None })
    }

    /// Makes a key pair in the provider's format.
    ///
    /// # Errors
    ///
    /// If the provider has no public keys, or the system has no source of randomness.
    pub fn generate_pair(scheme: &Scheme) -> Result<GeneratedKey, SetupError> {
        let bytes = random()?;
        let secret = Secret::new(format!("whsk_{}", Encoding::Base64.encode(&bytes)));
        let pair = Material::all(scheme, &KeyBytes::Private(bytes))
            .map_err(|problem| SetupError::key("a key pair", problem))?;
        let public_key = pair.first().map(|public| match scheme.key_format {
            KeyFormat::Hex => Encoding::Hex.encode(&public.bytes),
            KeyFormat::Base64 => Encoding::Base64.encode(&public.bytes),
            _ => format!("whpk_{}", Encoding::Base64.encode(&public.bytes)),
        });
        Ok(GeneratedKey { secret, public_key })
    }
}

fn random() -> Result<Zeroizing<Vec<u8>>, SetupError> {
    let mut bytes = Zeroizing::new(vec![0; 32]);
    getrandom::fill(&mut bytes)
        .map_err(|error| SetupError::key("a new key", format!("can't be made: {error}")))?;
    Ok(bytes)
}
