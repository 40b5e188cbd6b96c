//! Genuine requests, and the ones that only look so.

use std::{fmt, time::SystemTime};

use hookwell_core::{GeneratedKey, Keys, Message, Scheme, Signer, json};

use crate::Error;

/// How a message is signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// As the provider signs it.
    Genuine,
    /// As during a rotation, with the signature of a key that the endpoint lacks listed first.
    OtherKeyFirst,
    /// The same, with that signature listed last.
    OtherKeyLast,
    /// Signed with the wrong key.
    Forged,
    /// Without its signature header.
    Unsigned,
    /// With a field added to the body after signing.
    Altered,
    /// Signed twice the tolerance ago.
    Stale,
}

impl Variant {
    /// Whether an endpoint should accept it.
    pub fn is_genuine(self) -> bool {
        matches!(self, Self::Genuine | Self::OtherKeyFirst | Self::OtherKeyLast)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Genuine => "genuine",
            Self::OtherKeyFirst | Self::OtherKeyLast => "rotated",
            Self::Forged => "forged",
            Self::Unsigned => "unsigned",
            Self::Altered => "altered",
            Self::Stale => "stale",
        })
    }
}

pub(crate) struct Signers {
    genuine: Signer,
    other_first: Signer,
    other_last: Signer,
    forger: Signer,
    lists_signatures: bool,
}

impl Signers {
    pub(crate) fn new(scheme: Scheme, keys: Keys) -> Result<Self, Error> {
        let signer = |keys| Signer::new(scheme.clone(), keys);
        let genuine = signer(keys.clone())?;
        let other = Keys::generate(&scheme)?.into_keys();
        let other_first = signer(other.clone().and(keys.clone()))?;
        let other_last = signer(keys.and(other.clone()))?;
        // An endpoint may check only public-key signatures, so a forgery has one of those too.
        let pair = Keys::generate_pair(&scheme).map(GeneratedKey::into_keys);
        let forger = signer([other.clone()].into_iter().chain(pair).collect())?;

        // Where there is room for one signature, further keys change nothing.
        let probe = Message::example(&scheme, "probe", "probe").with_time(SystemTime::now());
        let (one, two) = (signer(other)?.sign(&probe), other_first.sign(&probe));
        let lists_signatures = matches!((one, two), (Ok(one), Ok(two))
            if one.headers() != two.headers() || one.body() != two.body());
        Ok(Self { genuine, other_first, other_last, forger, lists_signatures })
    }

    pub(crate) fn scheme(&self) -> &Scheme {
        self.genuine.scheme()
    }

    pub(crate) fn sign(
        &self,
        variant: Variant,
        message: &Message,
    ) -> Result<http::Request<Vec<u8>>, Error> {
        let unsupported = |reason| Error::Unsupported { variant, reason };
        Ok(match variant {
            Variant::Genuine => self.genuine.sign(message)?,
            Variant::OtherKeyFirst | Variant::OtherKeyLast if !self.lists_signatures => {
                return Err(unsupported("the scheme has room for one signature"));
            }
            Variant::OtherKeyFirst => self.other_first.sign(message)?,
            Variant::OtherKeyLast => self.other_last.sign(message)?,
            Variant::Forged => self.forger.sign(message)?,
            Variant::Unsigned => {
                let mut request = self.genuine.sign(message)?;
                // The signer marks the signature header, and no other, as sensitive.
                let signature = request.headers().iter().find(|(_, value)| value.is_sensitive());
                let name = signature.map(|(name, _)| name.clone());
                let name = name.ok_or(unsupported("the scheme has no signature header"))?;
                request.headers_mut().remove(name);
                request
            }
            Variant::Altered if !self.scheme().signs_body() => {
                return Err(unsupported("the scheme doesn't sign the body"));
            }
            Variant::Altered => self.genuine.sign(message)?.map(alter),
            Variant::Stale => {
                let tolerance = self.scheme().tolerance();
                let tolerance = tolerance.ok_or(unsupported("the scheme has no timestamp"))?;
                let age = tolerance.saturating_mul(2).max(std::time::Duration::from_secs(2));
                let time = SystemTime::now().checked_sub(age);
                let time = time.filter(|time| *time >= SystemTime::UNIX_EPOCH);
                let time = time.ok_or(unsupported("the tolerance has no practical limit"))?;
                self.genuine.sign(&message.clone().with_time(time))?
            }
        })
    }
}

/// Keeps the body well-formed, so that only a signature check has a reason to refuse it.
fn alter(mut body: Vec<u8>) -> Vec<u8> {
    let brace = body.iter().position(|byte| *byte == b'{');
    match brace.filter(|_| json::raw_at(&body, "").is_some()) {
        Some(brace) => {
            let is_empty = body[brace + 1..].trim_ascii_start().starts_with(b"}");
            let member = if is_empty { r#""altered":true"# } else { r#""altered":true,"# };
            body.splice(brace + 1..brace + 1, member.bytes());
        }
        None => body.extend(b"&altered=true"),
    }
    body
}
