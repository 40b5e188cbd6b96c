//! How signatures are written as text.

use base64::{
    Engine,
    engine::general_purpose::{
        STANDARD_PAD_INDIFFERENT as BASE64, URL_SAFE_NO_PAD, URL_SAFE_PAD_INDIFFERENT,
    },
};
use serde::Deserialize;
use zeroize::Zeroizing;

/// How a signature is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Encoding {
    /// Hex, read in either case.
    Hex,
    /// Base64 in the standard alphabet, read with or without padding.
    Base64,
    /// The whole header as it stands, for [`Algorithm::Token`](crate::Algorithm::Token).
    Plain,
    /// Hex that a signer writes in upper case, read in either case.
    UpperHex,
    /// Base64 in the URL-safe alphabet, written without padding and read with or without.
    Base64Url,
    /// The last part of a compact JSON Web Signature, such as a JWT. See
    /// [`Signature::jws`](crate::Signature::jws).
    Jws,
}

/// A signature's bytes. Only RSA's are too long for the stack: ECDSA's take 72 bytes in DER.
pub(crate) type Decoded = smallvec::SmallVec<[u8; 72]>;

/// Room for the longest MAC or digest, which is SHA-512's.
pub(crate) type TagBuffer = [u8; 64];

impl Encoding {
    /// Decodes what may be a MAC or a digest, without allocating. `None` if it is too long for one.
    #[inline(always)]
    pub(crate) fn decode_tag<'t>(self, text: &[u8], out: &'t mut TagBuffer) -> Option<&'t [u8]> {
        let len = match self {
            Self::Hex | Self::UpperHex => {
                let len = text.len() / 2;
                const_hex::decode_to_slice(text, out.get_mut(..len)?).ok()?;
                len
            }
            Self::Base64 => BASE64.decode_slice(text, out).ok()?,
            Self::Base64Url => URL_SAFE_PAD_INDIFFERENT.decode_slice(text, out).ok()?,
            Self::Jws => URL_SAFE_NO_PAD.decode_slice(text, out).ok()?,
            Self::Plain => {
                out.get_mut(..text.len())?.copy_from_slice(text);
                text.len()
            }
        };
        Some(&out[..len])
    }

    /// Decodes text of any length.
    pub(crate) fn decode_long(self, text: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Hex | Self::UpperHex => const_hex::decode(text).ok(),
            Self::Base64 => BASE64.decode(text).ok(),
            Self::Base64Url => URL_SAFE_PAD_INDIFFERENT.decode(text).ok(),
            Self::Jws => URL_SAFE_NO_PAD.decode(text).ok(),
            Self::Plain => Some(text.to_vec()),
        }
    }

    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => const_hex::encode(bytes),
            Self::UpperHex => const_hex::encode_upper(bytes),
            Self::Base64 => BASE64.encode(bytes),
            Self::Base64Url | Self::Jws => URL_SAFE_NO_PAD.encode(bytes),
            Self::Plain => String::from_utf8_lossy(bytes).into_owned(),
        }
    }
}

/// Decodes base64 that may be broken into lines.
pub(crate) fn decode_wrapped_base64(text: &[u8]) -> Option<Vec<u8>> {
    let joined: Vec<_> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    Encoding::Base64.decode_long(&Zeroizing::new(joined))
}

/// Decodes a key from base64 in either alphabet, with or without padding.
pub(crate) fn decode_base64(text: &str) -> Option<Zeroizing<Vec<u8>>> {
    BASE64.decode(text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text)).ok().map(Zeroizing::new)
}

#[cfg(test)]
mod tests {
    use super::Encoding::*;

    #[test]
    fn a_tag_of_any_length_decodes_as_long_text_does() {
        for encoding in [Hex, UpperHex, Base64, Base64Url, Jws, Plain] {
            for len in 0..70 {
                let whole = encoding.encode(&vec![b'~'; len]);
                for text in [&whole, whole.trim_end_matches('='), &format!("{whole}A")] {
                    let long = encoding.decode_long(text.as_bytes());
                    assert_eq!(
                        encoding.decode_tag(text.as_bytes(), &mut [0; 64]),
                        long.as_deref().filter(|bytes| bytes.len() <= 64),
                        "{encoding:?} {text}"
                    );
                }
            }
        }
    }
}
