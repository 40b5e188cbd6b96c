//! The keys that seal tenants' secrets. They are never in the database.
//!
//! A sealed value is the master key's id, a random nonce, and the output of AES-256-GCM-SIV. The
//! id and the tenant's place are its associated data, so a value opens only in the row that it was
//! made for.

use std::{fmt, sync::Arc};

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::*;
use bytes::Bytes;
use hookwell_receiver::store::StoreError;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::secrets::trim;
use crate::{AdminError, Inbox, store::tenants::TenantKey};

const ID_LEN: usize = 16;

/// The key that seals [stored tenants'](super::StoredTenants) secrets, and perhaps others that
/// only open them. All of a consumer's sources share it.
///
/// Each tenant is sealed with AES-256-GCM-SIV, for its own row. Any key passes until the first
/// tenant is put. The gateway's `--check` opens no database, so it checks only the key's form.
#[derive(Clone)]
pub struct MasterKey {
    sealing: Arc<Key>,
    others: Vec<Arc<Key>>,
}

struct Key {
    id: String,
    cipher: RandomizedNonceKey,
}

/// Why a text is no [`MasterKey`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("{origin} {problem}")]
pub struct MasterKeyError {
    origin: String,
    problem: &'static str,
}

impl MasterKey {
    /// The key in `text`, which is 32 random bytes in base64. Outer white space is ignored.
    ///
    /// # Errors
    ///
    /// If it is anything else.
    pub fn new(text: &str) -> Result<Self, MasterKeyError> {
        Self::parse(text).map_err(|problem| MasterKeyError { origin: "the key".into(), problem })
    }

    /// The key in an environment variable.
    ///
    /// # Errors
    ///
    /// If the variable is unset, or holds no key.
    pub fn from_env(name: &str) -> Result<Self, MasterKeyError> {
        let text = std::env::var(name).map(Zeroizing::new).map_err(|_| "is not set to any text");
        let key = text.and_then(|text| Self::parse(&text));
        key.map_err(|problem| MasterKeyError { origin: format!("the variable {name}"), problem })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        const WANTED: &str =
            "is not 32 bytes in base64; `openssl rand -base64 32` makes such a key";

        let text = trim(text).trim_end_matches('=');
        let bytes =
            BASE64_STANDARD_NO_PAD.decode(text).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(text));
        let bytes = Zeroizing::new(bytes.map_err(|_| WANTED)?);
        if bytes.len() != AES_256_GCM_SIV.key_len() {
            return Err(WANTED);
        }
        let cipher = RandomizedNonceKey::new(&AES_256_GCM_SIV, &bytes).map_err(|_| WANTED)?;
        let digest = Sha256::new_with_prefix("hookwell master key id").chain_update(&*bytes);
        let id = const_hex::encode(&digest.finalize()[..ID_LEN / 2]);
        Ok(Self { sealing: Arc::new(Key { id, cipher }), others: Vec::new() })
    }

    /// Also opens what `other` has sealed, for the time in which one key replaces another.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.others.push(other.sealing);
        self.others.extend(other.others);
        self
    }

    /// What the store calls the key that seals. It says nothing about the key itself.
    pub fn id(&self) -> &str {
        &self.sealing.id
    }

    /// Checks that it has every key that the inbox's tenants are sealed under. It reads one tenant
    /// for each of those keys.
    ///
    /// # Errors
    ///
    /// [`BadInput`](crate::ErrorKind::BadInput) if it lacks one, or else if the store fails.
    pub async fn check(&self, inbox: &Inbox) -> Result<(), AdminError> {
        let mut after = String::new();
        while let Some(row) = inbox.store().next_master_key(inbox.consumer(), &after).await? {
            // A row that disagrees with itself is damaged, which must not stop the others.
            let is_intact = row.sealed.get(..ID_LEN) == Some(row.key_id.as_bytes());
            if is_intact && self.find(row.key_id.as_bytes()).is_none() {
                return Err(AdminError::bad_input(format!(
                    "this is not the master key that the stored tenants are sealed under: its id \
                     is {}, and {:?} of {:?} needs {}; to replace a key, give both until all are \
                     sealed again",
                    self.id(),
                    row.name,
                    row.source,
                    row.key_id.escape_debug(),
                )));
            }
            after = row.key_id;
        }
        Ok(())
    }

    fn find(&self, id: &[u8]) -> Option<&Arc<Key>> {
        self.others.iter().chain([&self.sealing]).find(|key| key.id.as_bytes() == id)
    }

    pub(super) fn seal(&self, tenant: TenantKey<'_>, plain: &[u8]) -> Result<Bytes, StoreError> {
        let Key { id, cipher } = &*self.sealing;
        // With room for the tag, so that growing leaves no copy behind.
        let mut text = Zeroizing::new(Vec::with_capacity(plain.len() + AES_256_GCM_SIV.tag_len()));
        text.extend_from_slice(plain);
        let nonce = cipher.seal_in_place_append_tag(associated(id, tenant), &mut *text);
        let nonce = nonce.map_err(|_| StoreError::permanent("the secrets can't be sealed"))?;
        Ok([id.as_bytes(), &nonce.as_ref()[..], &text[..]].concat().into())
    }

    pub(super) fn open(
        &self,
        tenant: TenantKey<'_>,
        sealed: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, &'static str> {
        const DAMAGED: &str = "are damaged, or were sealed for another tenant";

        let (id, rest) = sealed.split_at_checked(ID_LEN).ok_or(DAMAGED)?;
        let (nonce, text) = rest.split_first_chunk::<NONCE_LEN>().ok_or(DAMAGED)?;
        let key = self.find(id).ok_or("are sealed under a master key that this process lacks")?;
        let mut text = Zeroizing::new(text.to_vec());
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let plain = key.cipher.open_in_place(nonce, associated(&key.id, tenant), &mut text);
        let length = plain.map_err(|_| DAMAGED)?.len();
        text.truncate(length);
        Ok(text)
    }
}

fn associated(id: &str, TenantKey { consumer, source, name }: TenantKey<'_>) -> Aad<String> {
    Aad::from(serde_json::json!([id, consumer, source, name]).to_string())
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MasterKey").field("id", &self.id()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TENANT: TenantKey<'_> = TenantKey { consumer: "app", source: "shop", name: "42" };

    fn key(byte: u8) -> MasterKey {
        MasterKey::new(&format!(" {}\r\n", BASE64_STANDARD.encode([byte; 32]))).unwrap()
    }

    #[test]
    fn a_value_opens_only_whole_in_its_own_row_and_under_its_own_key() {
        let sealed = key(1).seal(TENANT, b"sesame").unwrap();
        assert_ne!(sealed, key(1).seal(TENANT, b"sesame").unwrap());
        assert_eq!(*key(2).and(key(1)).open(TENANT, &sealed).unwrap(), b"sesame");
        assert!(key(2).open(TENANT, &sealed).is_err());
        for other in [
            TenantKey { consumer: "other", ..TENANT },
            TenantKey { source: "shop4", name: "2", ..TENANT },
            TenantKey { name: "43", ..TENANT },
        ] {
            assert!(key(1).open(other, &sealed).is_err());
        }
        for index in 0..sealed.len() {
            let mut changed = sealed.to_vec();
            changed[index] ^= 1;
            assert!(key(1).open(TENANT, &changed).is_err());
            assert!(key(1).open(TENANT, &sealed[..index]).is_err());
        }
    }

    #[test]
    fn only_32_bytes_are_a_key() {
        for text in ["", "sesame", &BASE64_STANDARD.encode([1; 31]), &"ab".repeat(32)] {
            assert!(MasterKey::new(text).unwrap_err().to_string().contains("32 bytes"));
        }
    }
}
