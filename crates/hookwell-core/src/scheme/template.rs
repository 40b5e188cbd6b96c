//! Templates of the signed bytes, such as `{id}.{timestamp}.{body}`.

use serde::Deserialize;

use crate::TimeFormat;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Id,
    Timestamp,
    Nonce,
    Body,
    Url,
    Method,
    EndpointId,
    Custom,
    /// Kept so that building a scheme can't fail. Validation reports it.
    Unknown(String),
}

impl Part {
    fn bit(&self) -> u8 {
        match self {
            Self::Text(_) | Self::Unknown(_) => 0,
            Self::Id => 1,
            Self::Timestamp => 1 << 1,
            Self::Nonce => 1 << 2,
            Self::Body => 1 << 3,
            Self::Url => 1 << 4,
            Self::Method => 1 << 5,
            Self::EndpointId => 1 << 6,
            Self::Custom => 1 << 7,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Template {
    pub(crate) parts: Vec<Part>,
    /// The values that it names, as a set, since every check asks several times.
    covered: u8,
    /// What follows `{id}`, and what follows `{nonce}`.
    boundaries: [Boundary; 2],
}

/// What lies beside a value, on the body's side.
#[derive(Debug, Clone, Default)]
struct Boundary {
    /// The first text or free value. Other parts don't count, since a body could repeat them.
    part: Option<Part>,
    is_past_timestamp: bool,
}

impl Boundary {
    fn of(value: &Part, parts: &[Part]) -> Self {
        let Some(at) = parts.iter().position(|part| part == value) else { return Self::default() };
        let onward = match parts[..at].contains(&Part::Body) {
            true => Vec::from_iter(parts[..at].iter().rev()),
            false => Vec::from_iter(&parts[at + 1..]),
        };
        let mut is_past_timestamp = false;
        for part in onward {
            match part {
                Part::Timestamp => is_past_timestamp = true,
                Part::Url | Part::Method | Part::EndpointId => {}
                _ => return Self { part: Some(part.clone()), is_past_timestamp },
            }
        }
        Self { part: None, is_past_timestamp }
    }

    fn separator(&self, time_format: TimeFormat) -> Option<&str> {
        match &self.part {
            // The time's own colons mark it off.
            _ if self.is_past_timestamp && time_format == TimeFormat::Rfc3339 => Some(":"),
            Some(Part::Text(text)) => Some(text),
            _ => None,
        }
    }
}

impl Template {
    pub(crate) fn covers(&self, part: &Part) -> bool {
        self.covered & part.bit() != 0
    }

    /// The text that parts `part` from the body's side of the template. If `part` could contain
    /// it, the same signed bytes could be cut elsewhere, into another value and another body.
    pub(crate) fn separator_of(&self, part: &Part, time_format: TimeFormat) -> Option<&str> {
        match part {
            Part::Id => self.boundaries[0].separator(time_format),
            Part::Nonce => self.boundaries[1].separator(time_format),
            // A timestamp's own format already fixes its end.
            _ => None,
        }
    }

    /// Whether the id or the nonce runs into another free value, with no separator.
    pub(crate) fn is_ambiguous(&self, time_format: TimeFormat) -> bool {
        self.boundaries.iter().any(|boundary| {
            matches!(boundary.part, Some(Part::Id | Part::Nonce | Part::Body))
                && boundary.separator(time_format).is_none()
        })
    }

    /// Whether the timestamp stands right after another value.
    pub(crate) fn has_value_before_timestamp(&self) -> bool {
        let mut pairs = self.parts.windows(2);
        pairs.any(|pair| !matches!(pair[0], Part::Text(_)) && pair[1] == Part::Timestamp)
    }
}

impl From<String> for Template {
    fn from(template: String) -> Self {
        let text = |text: &str| (!text.is_empty()).then(|| Part::Text(text.to_owned()));
        let mut pieces = template.split('{');
        let mut parts = Vec::from_iter(pieces.next().and_then(text));
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            parts.push(match name {
                "id" => Part::Id,
                "timestamp" => Part::Timestamp,
                "nonce" => Part::Nonce,
                "body" => Part::Body,
                "url" => Part::Url,
                "method" => Part::Method,
                "endpoint_id" => Part::EndpointId,
                "custom" => Part::Custom,
                _ => Part::Unknown(format!("{{{piece}")),
            });
            parts.extend(text(rest));
        }
        let covered = parts.iter().fold(0, |set, part| set | part.bit());
        let boundaries = [Part::Id, Part::Nonce].map(|value| Boundary::of(&value, &parts));
        Self { parts, covered, boundaries }
    }
}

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
}

impl<'a> Values<'a> {
    /// The signed bytes in pieces, so that a body is hashed where it lies.
    pub(crate) fn fill(self, template: &'a Template) -> impl Iterator<Item = &'a [u8]> {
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
        })
    }
}
