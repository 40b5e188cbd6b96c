//! What the engine asks of a scheme.

use std::borrow::Cow;

use super::{Part, Plan, Scheme, Signature};
use crate::{Encoding, Request, form};

impl Scheme {
    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan::new(self))
    }

    #[inline]
    pub(crate) fn ever_signs(&self, part: &Part) -> bool {
        self.plan().ever_signs(part)
    }

    pub(crate) fn has_public_key(&self) -> bool {
        self.plan().has_public_key
    }

    /// The kinds of signature that this endpoint's settings allow.
    pub(crate) fn usable_signatures(&self) -> impl Iterator<Item = &Signature> {
        self.signatures.iter().filter(|signature| self.can_use(signature))
    }

    pub(crate) fn can_use(&self, signature: &Signature) -> bool {
        self.endpoint_id.is_some() || !signature.template.covers(&Part::EndpointId)
    }

    /// Whether signatures come as tokens, which can't stand beside other kinds.
    pub(crate) fn uses_jws(&self) -> bool {
        self.plan().uses_jws
    }

    /// Whether the signature is in a JSON body, and covers values that are parsed out of it.
    #[inline]
    pub fn signs_parsed_json(&self) -> bool {
        self.plan().signs_parsed_json
    }

    pub(crate) fn uses_basic(&self) -> bool {
        let is_basic = |kind: &Signature| kind.prefix.eq_ignore_ascii_case("Basic ");
        self.signatures.iter().any(|kind| is_basic(kind) && kind.encoding == Encoding::Base64)
    }

    /// Whether tokens bring their key in a chain of certificates.
    pub(crate) fn has_chain(&self) -> bool {
        #[cfg(feature = "x509")]
        return matches!(self.key_source(), Some(super::Source::Chain(_)));
        #[cfg(not(feature = "x509"))]
        false
    }

    /// The event's bytes, unless they are a token's claims.
    pub(crate) fn payload_in<'a>(&self, request: Request<'a>) -> Option<Cow<'a, [u8]>> {
        if let Some(field) = &self.payload {
            return field.read(request).ok()?;
        }
        let body = request.body();
        // The body decides, since the content type isn't signed.
        let json = self.form_payload.as_ref().and_then(|name| {
            body.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
            form::encoded_value(body, name)
        });
        Some(json.map_or(body.into(), |json| json.into_owned().into_bytes().into()))
    }
}
