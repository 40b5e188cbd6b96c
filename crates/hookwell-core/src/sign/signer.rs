//! The steps of signing.

use std::{iter::once, sync::Arc, time::SystemTime};

use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{draft::Draft, message::Message};
use crate::{
    Encoding, Field, Keys, Scheme, SetupError, SignError, Signature, json,
    keys::{Key, Keyring, Role},
    scheme::{ComputeHeader, Part, Place, Signed, Source, Values},
};

/// How long a token that we sign is valid, in seconds.
const TOKEN_LIFETIME: u64 = 300;

/// Plays a provider, for tests and tools. The [crate's example](crate) shows it in use.
#[derive(Debug, Clone)]
pub struct Signer {
    scheme: Arc<Scheme>,
    keys: Vec<Arc<Key>>,
}

impl Signer {
    /// A signer that adds a signature for each key, as a provider does during a rotation.
    /// Where the provider has room for one signature, only the first key signs.
    ///
    /// # Errors
    ///
    /// As [`Verifier::new`](crate::Verifier::new), and if there are only public keys.
    pub fn new(scheme: Scheme, keys: Keys) -> Result<Self, SetupError> {
        scheme.validate()?;
        let mut keys = Keyring::new(&scheme, keys, Role::Sign)?.keys;
        keys.retain(|key| key.material.sign(std::iter::empty()).is_some());
        if keys.is_empty() {
            return Err(SetupError::key("a public key", "can't sign; give the private key"));
        }
        Ok(Self { scheme: Arc::new(scheme), keys })
    }

    /// The scheme that this signer follows.
    pub fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    /// Makes the request, addressed to the [message's URL](Message::with_url), the
    /// [scheme's](Scheme::with_url) or else `/`, with any parameter that the provider adds.
    ///
    /// The body is sent as given, unless the scheme keeps its timestamp, its signature or a
    /// required value there. Required values and key addresses that the message has are kept.
    ///
    /// # Errors
    ///
    /// If a value doesn't fit in a header, or the scheme must write into a body that isn't a JSON
    /// object.
    pub fn sign(&self, message: &Message) -> Result<http::Request<Vec<u8>>, SignError> {
        let other_url = message.url.as_deref().filter(|url| self.scheme.url() != Some(url));
        let Some(url) = other_url else { return self.sign_for_own_url(message) };
        let scheme = Arc::new(Scheme::clone(&self.scheme).with_url(url));
        Self { scheme, keys: self.keys.clone() }.sign_for_own_url(message)
    }

    fn sign_for_own_url(&self, message: &Message) -> Result<http::Request<Vec<u8>>, SignError> {
        let scheme = &*self.scheme;
        let time = message.time.unwrap_or_else(SystemTime::now);
        let mut draft = Draft::new(scheme, message)?;
        draft.describe_event(message)?;
        match scheme.batch_pointer().filter(|_| scheme.quirks.signs_each_item) {
            Some(pointer) => self.sign_items(&mut draft, pointer, time)?,
            None => self.sign_draft(&mut draft, time)?,
        }
        self.add_computed_headers(&mut draft)?;
        if !draft.headers.contains_key(CONTENT_TYPE) {
            let content_type = match scheme.signatures_in[0].0 {
                Place::Body => "application/jwt",
                _ if draft.is_form() => "application/x-www-form-urlencoded",
                _ => "application/json",
            };
            draft.add_header(CONTENT_TYPE.as_str(), content_type.as_bytes())?;
        }
        draft.into_request()
    }

    fn add_computed_headers(&self, draft: &mut Draft<'_>) -> Result<(), SignError> {
        let quirks = &self.scheme.quirks;
        for &(name, compute) in &quirks.other_signatures {
            if let Some(value) = self.compute_header(draft, name, compute) {
                draft.put_secret(&[Field::header(name)], value)?;
            }
        }
        for &(name, compute) in &quirks.computed_headers {
            if let Some(value) = self.compute_header(draft, name, compute) {
                draft.add_header(name, value.as_bytes())?;
            }
        }
        Ok(())
    }

    /// `None` if the message has a header of this name already.
    fn compute_header(
        &self,
        draft: &Draft<'_>,
        name: &str,
        compute: ComputeHeader,
    ) -> Option<String> {
        if draft.headers.contains_key(name) {
            return None;
        }
        let request = draft.request();
        let event = &self.scheme.payload_in(request)?;
        compute(Signed { request, event, url: &draft.url, secret: &self.keys[0].material.bytes })
    }

    fn sign_items(
        &self,
        draft: &mut Draft<'_>,
        pointer: &str,
        time: SystemTime,
    ) -> Result<(), SignError> {
        let no_batch = || SignError(format!("the body must have an array of items at `{pointer}`"));
        let batch = std::mem::take(&mut draft.body);
        let mut signed = Vec::new();
        for item in json::items(&batch, pointer).ok_or_else(no_batch)? {
            draft.body = item.to_vec();
            self.sign_draft(draft, time)?;
            signed.push(String::from_utf8_lossy(&draft.body).into_owned());
        }
        let items = format!("[{}]", signed.join(","));
        draft.body = json::set(&batch, pointer, &items).ok_or_else(no_batch)?;
        Ok(())
    }

    fn sign_draft(&self, draft: &mut Draft<'_>, time: SystemTime) -> Result<(), SignError> {
        let scheme = &*self.scheme;
        let timestamp = (scheme.time_format.format(time))
            .ok_or_else(|| SignError("its time is out of range".into()))?;
        let nonce = if scheme.nonce.is_empty() {
            String::new()
        } else {
            const_hex::encode(Sha256::digest(&draft.body))
        };
        // A timestamp that is signed as text is a string. One that is just in the body is a number.
        let number = timestamp.parse::<u64>().ok().filter(|_| !scheme.ever_signs(&Part::Timestamp));
        draft.put_first(&scheme.timestamp, number.map_or(timestamp.clone().into(), Value::from))?;
        draft.put_first(&scheme.nonce, nonce.clone().into())?;
        self.name_key_and_algorithm(draft)?;
        draft.meet_requirements()?;

        let mut signatures = if scheme.uses_jws() {
            self.token(draft, time).into_iter().collect()
        } else {
            self.signatures(draft, &timestamp, &nonce)?
        };
        if scheme.quirks.has_header_for_each_key {
            for (header, signature) in scheme.signatures_in.chunks(1).zip(signatures) {
                draft.put_secret(header, signature)?;
            }
            return Ok(());
        }
        if let Some(name) = scheme.quirks.signature_named_by.and_then(|name| scheme.setting(name)) {
            signatures.iter_mut().for_each(|signature| *signature = format!("{name}|{signature}"));
        }
        let mut entries = [std::mem::take(&mut draft.entries), signatures];
        if scheme.quirks.timestamp_last {
            entries.reverse();
        }
        let text = entries.concat().join(&scheme.separator);
        // A body that was signed before may have further signatures, which are now out of date.
        for field in &scheme.signatures_in[1..] {
            if matches!(field.0, Place::Json(_)) && draft.has(field) {
                draft.put(field, text.as_str().into())?;
            }
        }
        draft.put_secret(&scheme.signatures_in, text)
    }

    /// The kinds of signature that one key can make, each with that key in the form for it.
    fn kinds<'a>(
        &'a self,
        forms: &'a [Arc<Key>],
    ) -> impl Iterator<Item = (&'a Signature, &'a Key)> {
        self.scheme.usable_signatures().filter_map(|kind| {
            Some((kind, &**forms.iter().find(|key| key.material.algorithm == kind.algorithm)?))
        })
    }

    /// Writes what tells a receiver which key and which hash to use.
    fn name_key_and_algorithm(&self, draft: &mut Draft<'_>) -> Result<(), SignError> {
        let scheme = &self.scheme;
        let request = draft.request();
        if !self.kinds(&self.keys).any(|(kind, _)| kind.applies_to(&request))
            && let Some(condition) =
                self.kinds(&self.keys).find_map(|(kind, _)| kind.condition.as_ref())
        {
            draft.put(&condition.when, condition.equals.clone().into())?;
        }
        let Some(source) = scheme.key_source() else { return Ok(()) };
        let id = self.keys[0].material.made_up_id();
        let reference = match source {
            Source::Certificate { patterns, .. } => patterns
                .first()
                .and_then(|pattern| Some(scheme.address(pattern)?.replace('*', &id))),
            _ => Some(id),
        };
        match source.reference().filter(|field| !draft.has(field)).zip(reference) {
            Some((field, reference)) => draft.put(field, reference.into()),
            None => Ok(()),
        }
    }

    fn signatures(
        &self,
        draft: &Draft<'_>,
        timestamp: &str,
        nonce: &str,
    ) -> Result<Vec<String>, SignError> {
        let scheme = &self.scheme;
        let request = draft.request();
        let unfit = || SignError("its URL or its body lacks what the scheme signs".into());
        let candidates = scheme.custom_candidates(&request);
        let signed_id = scheme.event_id.iter().filter(|_| scheme.ever_signs(&Part::Id));
        let id = signed_id.filter_map(|field| field.read(request).ok()?).next();
        let values = Values {
            id: id.as_deref().unwrap_or_default(),
            timestamp: timestamp.as_bytes(),
            nonce: nonce.as_bytes(),
            custom: candidates.first().ok_or_else(unfit)?,
            ..scheme.values(request)
        };
        // Providers that list signatures also put a timestamp among them, or separate by spaces.
        let lists = scheme.quirks.lists_signatures
            || scheme.quirks.has_header_for_each_key
            || scheme.separator == " "
            || scheme.timestamp.iter().any(|field| matches!(field.0, Place::Entry(_)));
        let keys = self.keys.chunk_by(|a, b| a.position == b.position);
        let usable =
            keys.filter_map(|forms| self.kinds(forms).find(|(kind, _)| kind.applies_to(&request)));
        let sign = |(kind, key): (&Signature, &Key)| {
            let derived = &scheme.derive(&kind.template, &request)?;
            let signature = key.material.sign(Values { derived, ..values }.fill(&kind.template))?;
            Some(kind.prefix.clone() + &kind.encoding.encode(&signature))
        };
        usable
            .take(if lists { usize::MAX } else { 1 })
            .map(|pair| sign(pair).ok_or_else(unfit))
            .collect()
    }

    fn token(&self, draft: &Draft<'_>, time: SystemTime) -> Option<String> {
        let (kind, key) = self.kinds(&self.keys).next()?;
        let mut header = json!({ "alg": kind.algorithm.jws_name(), "typ": "JWT" });
        if kind.algorithm.has_public_key() {
            header["kid"] = key.material.made_up_id().into();
        }
        let mut claims = draft.claims.clone();
        // Claims that are the event itself stay as they are.
        if !matches!(&self.scheme.payload, Some(Field(Place::Claim(at))) if at.is_empty()) {
            let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let now = since_epoch.as_secs();
            for (name, value) in [("/iat", now), ("/nbf", now), ("/exp", now + TOKEN_LIFETIME)] {
                claims = json::set(&claims, name, &value.to_string())?;
            }
            // Some libraries refuse a token without an id, or with one that they have seen.
            let unique =
                Sha256::new_with_prefix(&claims).chain_update(since_epoch.as_nanos().to_be_bytes());
            let id = Value::from(const_hex::encode(&unique.finalize()[..16]));
            claims = json::set(&claims, "/jti", &id.to_string())?;
        }
        let header = Encoding::Jws.encode(header.to_string().as_bytes());
        let payload = Encoding::Jws.encode(if kind.is_detached() { &draft.body } else { &claims });
        let signature = key.material.sign(once(format!("{header}.{payload}").as_bytes()))?;
        let sent = if kind.is_detached() { "" } else { &payload };
        Some(format!("{}{header}.{sent}.{}", kind.prefix, Encoding::Jws.encode(&signature)))
    }
}
