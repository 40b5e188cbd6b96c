//! Refuses schemes that can't work, or that would prove less than their author thinks.

use http::Uri;

use super::{Algorithm, Encoding, Field, Part, Place, Scheme, Signature};
use crate::{SetupError, entries::is_separator};

type Checked = Result<(), SetupError>;

fn require(holds: bool, field: &str, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(SetupError::scheme(field, problem)) }
}

impl Scheme {
    /// Checks the description and this endpoint's settings.
    pub(crate) fn validate(&self) -> Checked {
        self.validate_description()?;
        if self.signs_url() {
            let url = self.url().and_then(|url| url.parse::<Uri>().ok());
            let problem = format!(
                "{} signs the endpoint's public URL, so give that in full, such as \
                 https://example.com/hook",
                self.name
            );
            require(url.is_some_and(|url| url.scheme().is_some()), "url", &problem)?;
        }
        let id_fits =
            self.endpoint_id.as_ref().is_none_or(|id| !id.is_empty() && !id.contains('.'));
        require(id_fits, "endpoint_id", "must not be empty or contain `.`")?;
        let usable = self.usable_signatures().next().is_some();
        require(usable, "endpoint_id", "is needed, because every template signs it")?;
        let token_fits = self.verify_token.as_ref().is_none_or(|token| !token.text().is_empty());
        require(token_fits, "verify_token", "is empty")
    }

    pub(crate) fn validate_description(&self) -> Checked {
        let named = !self.name.is_empty() && !self.name.contains(char::is_control);
        require(named, "name", "is empty or has a control character")?;
        require(!self.signatures_in.is_empty(), "signatures_in", "is empty")?;
        require(!self.signatures.is_empty(), "signatures", "is empty")?;
        let separates = !self.separator.is_empty() && self.separator.bytes().all(is_separator);
        require(separates, "separator", "must be made of spaces, commas or semicolons")?;
        require(self.success_status.is_success(), "success_status", "must be 2xx")?;
        self.validate_fields()?;
        for (index, signature) in self.signatures.iter().enumerate() {
            self.validate_signature(signature, &format!("signatures[{index}]"))?;
        }
        let public = self.signatures.iter().any(|signature| signature.algorithm.has_public_key());
        let shared = self.signatures.iter().any(|signature| !signature.algorithm.has_public_key());
        self.key_format
            .suits(shared, public)
            .map_err(|problem| SetupError::scheme("key_format", problem))
    }

    fn validate_fields(&self) -> Checked {
        let lists = [
            ("signatures_in", &self.signatures_in),
            ("timestamp", &self.timestamp),
            ("nonce", &self.nonce),
            ("event_id", &self.event_id),
            ("event_type", &self.event_type),
            ("created_at", &self.created_at),
            ("test_flag", &self.test_flag),
        ];
        for (name, fields) in lists {
            fields.iter().try_for_each(|field| validate_field(field, name))?;
            let overrules_body = matches!(name, "event_type" | "created_at" | "test_flag")
                && !self.unsigned_body
                && !fields.is_sorted_by_key(|field| !field.is_in_body());
            require(!overrules_body, name, "must list the signed body before any header")?;
        }
        require(
            !self.batches || self.event_id.iter().all(Field::is_in_body),
            "event_id",
            "must be in the body, or all the items of a batch would count as one event",
        )?;
        for (index, handshake) in self.handshakes.iter().enumerate() {
            let name = &format!("handshakes[{index}]");
            handshake.fields().try_for_each(|field| validate_field(field, name))?;
            handshake.suits(self).map_err(|problem| SetupError::scheme(name, problem))?;
        }
        for name in self.kept_headers() {
            validate_field(&Field::header(name), "kept_headers")?;
            let secret = (self.signatures_in.iter().filter_map(Field::header_name))
                .chain(["authorization", "proxy-authorization", "cookie"])
                .any(|secret| secret.eq_ignore_ascii_case(name));
            require(!secret, "kept_headers", &format!("`{name}` holds a secret or a signature"))?;
        }
        Ok(())
    }

    fn validate_signature(&self, signature: &Signature, name: &str) -> Checked {
        let Signature { algorithm, encoding, template, .. } = signature;
        let token = *algorithm == Algorithm::Token;
        let paired = token == (*encoding == Encoding::Plain);
        require(paired, &format!("{name}.encoding"), "`plain` and `token` only go together")?;

        require(
            !token || self.signatures.len() == 1,
            name,
            "a token can't stand beside other kinds",
        )?;

        let name = &format!("{name}.template");
        require(!token || template.parts.is_empty(), name, "must be empty: a token signs nothing")?;
        for part in &template.parts {
            let (given, problem) = match part {
                Part::Unknown(text) => (false, &*format!("`{text}` is not a known name in braces")),
                Part::Id => (!self.event_id.is_empty(), "has {id}, but `event_id` is not set"),
                Part::Nonce => (!self.nonce.is_empty(), "has {nonce}, but `nonce` is not set"),
                Part::Timestamp => {
                    (!self.timestamp.is_empty(), "has {timestamp}, but `timestamp` is not set")
                }
                Part::Custom => (self.custom_part.is_some(), "has {custom}, but no custom part"),
                _ => continue,
            };
            require(given, name, problem)?;
        }
        require(
            !template.covers(&Part::Body) || !self.signatures_in.iter().any(Field::is_in_body),
            name,
            "has {body}, but a signature can't cover the body that holds it",
        )?;
        require(
            !template.is_ambiguous(self.time_format),
            name,
            "has no text between two of {id}, {nonce} and {body}, so anyone could move bytes across",
        )?;
        let covers_body = template.covers(&Part::Body) || template.covers(&Part::Custom);
        require(
            covers_body || self.unsigned_body,
            name,
            "doesn't cover {body}, so anyone could change it; if the provider really leaves it \
             unsigned, set `unsigned_body`",
        )?;
        let time_in_body = covers_body && self.timestamp.iter().all(Field::is_in_body);
        require(
            self.timestamp.is_empty() || time_in_body || template.covers(&Part::Timestamp),
            name,
            "doesn't cover {timestamp}, so anyone could change it",
        )
    }
}

fn validate_field(field: &Field, name: &str) -> Checked {
    match &field.0 {
        Place::Header(header) => {
            let problem = format!("{:?} is not a header name", header.text);
            require(header.parsed.is_some(), name, &problem)
        }
        Place::Json(pointer) => {
            let problem = format!("{pointer:?} is not a JSON pointer, which starts with `/`");
            require(pointer.starts_with('/'), name, &problem)
        }
        Place::Entry(prefix) => {
            require(name == "timestamp", name, "only a timestamp can be an entry")?;
            let whole = prefix.ends_with(|last: char| last.is_ascii_punctuation());
            require(whole, name, "an entry is named by its whole prefix, such as `t=`")
        }
        Place::Form(_) | Place::BodyDigest | Place::Computed(_) => Ok(()),
    }
}
