//! Filling in a template.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::{
    CustomPart, Function, Scheme,
    template::{Derived, Part, Template},
};
use crate::{Request, json};

/// The values that a template can name.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub(crate) id: &'a [u8],
    pub(crate) timestamp: &'a [u8],
    pub(crate) nonce: &'a [u8],
    pub(crate) body: &'a [u8],
    pub(crate) url: &'a str,
    pub(crate) method: &'a str,
    pub(crate) endpoint_id: &'a str,
    pub(crate) custom: &'a [u8],
    /// What [`Scheme::derive`] gave for the template.
    pub(crate) derived: &'a [Vec<u8>],
}

impl<'a> Values<'a> {
    /// The signed bytes in pieces, so that a body is hashed where it lies.
    #[inline]
    pub(crate) fn fill(&self, template: &'a Template) -> impl Iterator<Item = &'a [u8]> {
        let mut derived = self.derived.iter();
        template.parts.iter().map(move |part| match part {
            Part::Text(text) | Part::Unknown(text) => text.as_bytes(),
            Part::Id => self.id,
            Part::Timestamp => self.timestamp,
            Part::Nonce => self.nonce,
            Part::Body => self.body,
            Part::Url => self.url.as_bytes(),
            Part::Method => self.method.as_bytes(),
            Part::EndpointId => self.endpoint_id.as_bytes(),
            Part::Custom => self.custom,
            Part::Derived(_) => derived.next().map_or(&[][..], Vec::as_slice),
        })
    }
}

impl Scheme {
    /// The template values that come from the settings and from the request itself.
    #[inline]
    pub(crate) fn values<'a>(&'a self, request: Request<'a>) -> Values<'a> {
        Values {
            id: b"",
            timestamp: b"",
            nonce: b"",
            custom: b"",
            derived: &[],
            body: request.body(),
            method: request.method(),
            url: self.url().unwrap_or_default(),
            endpoint_id: self.endpoint_id.as_deref().unwrap_or_default(),
        }
    }

    /// What `{custom}` may stand for. Without it there is one empty candidate and no allocation.
    #[inline]
    pub(crate) fn custom_candidates(&self, request: &Request<'_>) -> Cow<'static, [Vec<u8>]> {
        static NONE: [Vec<u8>; 1] = [Vec::new()];
        match &self.custom_part {
            Some(part) => self.compute_candidates(part, *request).into(),
            None => Cow::Borrowed(&NONE),
        }
    }

    fn compute_candidates(
        &self,
        part: &Function<CustomPart>,
        request: Request<'_>,
    ) -> Vec<Vec<u8>> {
        let mut candidates = (part.0)(self.url().unwrap_or_default(), request);
        for other in self.url_as_sent().map_or_else(Vec::new, |url| (part.0)(url, request)) {
            if !candidates.contains(&other) {
                candidates.push(other);
            }
        }
        candidates
    }

    /// Works out the template's derived parts. `None` if the request can't supply one.
    #[inline(always)]
    pub(crate) fn derive(
        &self,
        template: &Template,
        request: &Request<'_>,
    ) -> Option<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        for derived in &template.derived {
            values.push(self.derive_one(derived, *request, values.is_empty())?);
        }
        Some(values)
    }

    fn derive_one(&self, part: &Derived, request: Request<'_>, is_first: bool) -> Option<Vec<u8>> {
        let body = request.body();
        Some(match part {
            Derived::Payload => self.payload_in(request)?.into_owned(),
            Derived::BodySha256(None) => Sha256::digest(body).to_vec(),
            Derived::BodySha256(Some(encoding)) => encoding.encode(&Sha256::digest(body)).into(),
            #[cfg(feature = "x509")]
            Derived::BodyCrc32 => crc32fast::hash(body).to_string().into(),
            Derived::Setting(name) => self.setting(name)?.into(),
            Derived::SnsHost => sns_host(self.setting("topic_arn")?)?.into(),
            Derived::Line { name, is_optional } => line(body, name, *is_optional, is_first)?.into(),
        })
    }

    /// Each text that a requirement's template may stand for.
    pub(crate) fn texts(&self, template: &Template, request: Request<'_>) -> Vec<Vec<u8>> {
        let Some(derived) = &self.derive(template, &request) else { return Vec::new() };
        let text = |custom: &Vec<u8>| {
            let values = Values { derived, custom, ..self.values(request) };
            values.fill(template).collect::<Vec<_>>().concat()
        };
        if template.covers(&Part::Custom) {
            return self.custom_candidates(&request).iter().map(text).collect();
        }
        let text = text(&Vec::new());
        let mut settings = template.settings().filter_map(|name| self.declared(name));
        let Some(list) = settings.find(|setting| setting.is_list) else { return vec![text] };
        let mut texts = Vec::new();
        for value in String::from_utf8_lossy(&text).split(',').map(str::trim) {
            if !value.is_empty() {
                texts.push(value.into());
                texts.extend(list.other_spelling.and_then(|spell| spell(value)).map(Vec::from));
            }
        }
        texts
    }

    /// The text of a template that names only settings. `None` if one of them isn't given.
    pub(crate) fn address(&self, template: &Template) -> Option<String> {
        let no_headers: [(&str, &str); 0] = [];
        String::from_utf8(self.texts(template, Request::new(&no_headers, b"")).pop()?).ok()
    }
}

/// A member's name and string, each on a line.
fn line(body: &[u8], name: &str, is_optional: bool, is_first: bool) -> Option<String> {
    let value = match json::raw_at(body, &format!("/{name}")) {
        None if json::has_other_spelling(json::without_bom(body), &[name]) => return None,
        None | Some("null") => return is_optional.then(String::new),
        Some(raw) => serde_json::from_str::<String>(raw).ok()?,
    };
    // With line feeds in two values, the same bytes could be cut into other members.
    (is_first || !value.contains('\n')).then(|| format!("{name}\n{value}\n"))
}

/// The host of Amazon SNS for a topic such as `arn:aws:sns:eu-west-1:123456789012:orders`.
pub(crate) fn sns_host(topic_arn: &str) -> Option<String> {
    let parts: Vec<_> = topic_arn.split(':').collect();
    let ["arn", partition, "sns", region, _account, _name] = parts[..] else { return None };
    let domain = match partition {
        "aws" | "aws-us-gov" => "amazonaws.com",
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => return None,
    };
    let is_region = region.ends_with(|c: char| c.is_ascii_digit())
        && region.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_region.then(|| format!("sns.{region}.{domain}"))
}
