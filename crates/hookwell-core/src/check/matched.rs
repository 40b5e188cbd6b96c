//! Remembering the signature that matched, in a form that is cheap to make and to move.

use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub(crate) enum Matched {
    /// The usual signature is no longer than its digest, which few callers ask for.
    Whole([u8; 32]),
    Digest([u8; 32]),
}

impl Matched {
    #[inline]
    pub(crate) fn new(signature: &[u8]) -> Self {
        match signature.try_into() {
            Ok(bytes) => Self::Whole(bytes),
            Err(_) => Self::Digest(Sha256::digest(signature).into()),
        }
    }

    /// The signature's SHA-256.
    pub(crate) fn fingerprint(self) -> [u8; 32] {
        match self {
            Self::Whole(bytes) => Sha256::digest(bytes).into(),
            Self::Digest(digest) => digest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_the_digest_whatever_the_length() {
        for len in [20, 32, 64, 256] {
            let signature = vec![7; len];
            assert_eq!(Matched::new(&signature).fingerprint(), *Sha256::digest(&signature));
        }
    }
}
