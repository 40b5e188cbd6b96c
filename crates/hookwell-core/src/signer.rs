//! Signing a request as its provider would.

use std::{fmt, sync::Arc, time::SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, Method, header::CONTENT_TYPE};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Field, Keys, Request, Scheme, SetupError, SignError, TimeFormat, json,
    keys::{Key, Role},
    scheme::{Part, Place, Values},
};

/// An event to sign.
#[derive(Clone)]
pub struct Message {
    body: Vec<u8>,
    id: Option<String>,
    event_type: Option<String>,
    time: Option<SystemTime>,
    method: Method,
    headers: Vec<(String, String)>,
}

impl Message {
    /// A `POST` of `body`, sent now.
    pub fn new(body: impl Into<Vec<u8>>) -> Self {
        let (body, headers) = (body.into(), Vec::new());
        Self { body, id: None, event_type: None, time: None, method: Method::POST, headers }
    }

    /// A small JSON event with its id, type and creation time where `scheme` has them.
    /// For a scheme like Twilio's, with a custom part and no id, it is a form.
    pub fn example(scheme: &Scheme, id: &str, event_type: &str) -> Self {
        if scheme.custom_part.is_some() && scheme.event_id.is_empty() {
            let mut form = form_urlencoded::Serializer::new(String::new());
            return Self::new(form.extend_pairs([("id", id), ("type", event_type)]).finish())
                .with_id(id);
        }
        let mut body = serde_json::json!({ "id": id });
        let now = TimeFormat::Rfc3339.format(SystemTime::now()).unwrap_or_default();
        let values =
            [(&scheme.event_id, id), (&scheme.event_type, event_type), (&scheme.created_at, &now)];
        for (fields, value) in values {
            if let Some(pointer) = fields.iter().find_map(pointer) {
                json::insert(&mut body, pointer, value.into());
            }
        }
        let body = if scheme.batches { Value::Array(vec![body]) } else { body };
        Self::new(body.to_string()).with_id(id).with_event_type(event_type)
    }

    /// Sets the id header, if the provider has one. The default is a digest of the body.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Sets the type header, if the provider has one.
    #[must_use]
    pub fn with_event_type(self, event_type: impl Into<String>) -> Self {
        Self { event_type: Some(event_type.into()), ..self }
    }

    /// Sets the signed timestamp.
    #[must_use]
    pub fn with_time(self, time: SystemTime) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Sets the method.
    #[must_use]
    pub fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Adds a header. It takes the place of an id or type header of the same name.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The id that was set.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("id", &self.id).finish_non_exhaustive()
    }
}

/// Plays a provider, for tests and tools. The [crate's example](crate) shows it in use.
#[derive(Debug, Clone)]
pub struct Signer {
    scheme: Arc<Scheme>,
    keys: Vec<Arc<Key>>,
}

impl Signer {
    /// A signer that adds a signature for each key, as a provider does during a rotation.
    /// Where the provider's header holds one signature, only the first key signs.
    ///
    /// # Errors
    ///
    /// As [`Verifier::new`](crate::Verifier::new), and if there are only public keys.
    pub fn new(scheme: Scheme, keys: Keys) -> Result<Self, SetupError> {
        scheme.validate()?;
        let mut keys = keys.prepare(&scheme, Role::Sign)?;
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

    /// Makes the request, addressed to the scheme's [URL](Scheme::with_url) or else to `/`.
    ///
    /// The body is sent as given, unless the scheme keeps its timestamp or signature there.
    ///
    /// # Errors
    ///
    /// If a value doesn't fit in a header, or the scheme must write into a body that isn't a JSON
    /// object.
    pub fn sign(&self, message: &Message) -> Result<http::Request<Vec<u8>>, SignError> {
        let scheme = &*self.scheme;
        let mut draft =
            Draft { headers: HeaderMap::new(), body: message.body.clone(), entries: Vec::new() };
        for (name, value) in &message.headers {
            draft.add_header(name, value)?;
        }
        let is_json = json::raw_at(&message.body, "").is_some();
        let is_form = !is_json && message.body.contains(&b'=');
        let kind = if is_form { "application/x-www-form-urlencoded" } else { "application/json" };
        draft.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));

        let digest = || const_hex::encode(Sha256::digest(&message.body));
        let id = message.id.clone().unwrap_or_else(|| format!("evt_{}", &digest()[..24]));
        let timestamp = (scheme.time_format.format(message.time.unwrap_or_else(SystemTime::now)))
            .ok_or_else(|| SignError("its time is out of range".into()))?;
        let headed =
            [(&scheme.event_id, Some(&id)), (&scheme.event_type, message.event_type.as_ref())];
        for (fields, value) in headed {
            if let Some((name, value)) = fields.iter().find_map(Field::header_name).zip(value)
                && !draft.headers.contains_key(name)
            {
                draft.add_header(name, value)?;
            }
        }
        // A timestamp that is signed as text is a string. One that is just in the body is a number.
        let number = timestamp.parse::<u64>().ok().filter(|_| !scheme.ever_signs(&Part::Timestamp));
        draft.put(&scheme.timestamp, number.map_or(timestamp.clone().into(), Value::from))?;
        let nonce = if scheme.nonce.is_empty() { String::new() } else { digest() };
        draft.put(&scheme.nonce, nonce.clone().into())?;

        let url = scheme.url().unwrap_or("/");
        let request =
            Request::new(&draft.headers, &draft.body).with_method(message.method.as_str());
        let request = request.with_target(url);
        let candidates = scheme.custom_candidates(request);
        let id = scheme.event_id.iter().find_map(|field| field.read(request).ok()?);
        let values = Values {
            id: id.as_deref().unwrap_or_default(),
            timestamp: timestamp.as_bytes(),
            nonce: nonce.as_bytes(),
            custom: candidates
                .first()
                .ok_or_else(|| SignError("its URL doesn't suit its body".into()))?,
            ..scheme.values(request)
        };
        let signatures = self.signatures(values);
        draft.entries.extend(signatures);
        draft.put(&scheme.signatures_in, draft.entries.join(&scheme.separator).into())?;

        // A token is the secret itself, and `Debug` hides a sensitive value.
        let name = scheme.signatures_in.first().and_then(Field::header_name);
        if let Some(value) = name.and_then(|name| draft.headers.get_mut(name)) {
            value.set_sensitive(true);
        }

        let mut request = http::Request::new(draft.body);
        *request.method_mut() = message.method.clone();
        *request.uri_mut() = url.parse().map_err(|_| SignError("its URL is not valid".into()))?;
        *request.headers_mut() = draft.headers;
        Ok(request)
    }

    fn signatures(&self, values: Values<'_>) -> Vec<String> {
        let scheme = &self.scheme;
        // Providers that list signatures also put a timestamp among them, or separate by spaces.
        let lists = scheme.separator == " "
            || scheme.timestamp.iter().any(|field| matches!(field.0, Place::Entry(_)));
        let per_key = self.keys.chunk_by(|a, b| a.position == b.position).filter_map(|forms| {
            scheme.usable_signatures().find_map(|kind| {
                let key = forms.iter().find(|key| key.material.algorithm == kind.algorithm)?;
                let signature = key.material.sign(values.fill(&kind.template))?;
                Some(kind.prefix.clone() + &kind.encoding.encode(&signature))
            })
        });
        per_key.take(if lists { usize::MAX } else { 1 }).collect()
    }
}

struct Draft {
    headers: HeaderMap,
    body: Vec<u8>,
    /// What the signature header will list.
    entries: Vec<String>,
}

impl Draft {
    /// Writes `value` to the first of `fields`, if there is one.
    fn put(&mut self, fields: &[Field], value: Value) -> Result<(), SignError> {
        let Some(field) = fields.first() else { return Ok(()) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match &field.0 {
            Place::Header(name) => self.add_header(&name.text, &text)?,
            Place::Entry(prefix) => self.entries.push(format!("{prefix}{text}")),
            Place::Json(pointer) => {
                let body = serde_json::from_slice(&self.body).ok().and_then(|mut body| {
                    json::insert(&mut body, pointer, value).map(|()| body.to_string())
                });
                let problem =
                    || SignError(format!("the body must be a JSON object, to hold `{pointer}`"));
                self.body = body.ok_or_else(problem)?.into_bytes();
            }
            Place::Form(name) => {
                let pair = form_urlencoded::Serializer::new(String::new())
                    .append_pair(name, &text)
                    .finish();
                self.body.extend(format!("&{pair}").bytes());
            }
            Place::BodyDigest | Place::Computed(_) => {
                return Err(SignError(format!("nothing can be written to {field}")));
            }
        }
        Ok(())
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<(), SignError> {
        let unfit =
            || SignError(format!("header {name:?} has a character that headers can't hold"));
        let name = HeaderName::try_from(name).map_err(|_| unfit())?;
        let value = HeaderValue::try_from(value).map_err(|_| unfit())?;
        self.headers.try_append(name, value).map(drop).map_err(|error| SignError(error.to_string()))
    }
}

fn pointer(field: &Field) -> Option<&str> {
    match &field.0 {
        Place::Json(pointer) => Some(pointer),
        _ => None,
    }
}
