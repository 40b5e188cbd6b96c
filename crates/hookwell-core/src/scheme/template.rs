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
    /// Where the parts stand that follow `{id}` and `{nonce}` on the way to the body.
    inner_neighbours: [Option<usize>; 2],
}

impl Template {
    pub(crate) fn covers(&self, part: &Part) -> bool {
        self.covered & part.bit() != 0
    }

    /// The text that parts `part` from the body's side of the template. If `part` could contain
    /// it, the same signed bytes could be cut elsewhere, into another value and another body.
    pub(crate) fn separator_of(&self, part: &Part, time_format: TimeFormat) -> Option<&str> {
        let neighbour = match part {
            Part::Id => self.inner_neighbours[0],
            Part::Nonce => self.inner_neighbours[1],
            // A timestamp's own format already fixes its end.
            _ => None,
        };
        match self.parts.get(neighbour?)? {
            Part::Text(text) => Some(text),
            // With nothing between them, the time's own colons mark it off.
            Part::Timestamp if time_format == TimeFormat::Rfc3339 => Some(":"),
            _ => None,
        }
    }

    /// Whether `second` stands right after a part for which `first` holds.
    pub(crate) fn adjoins(&self, first: impl Fn(&Part) -> bool, second: &Part) -> bool {
        self.parts.windows(2).any(|pair| first(&pair[0]) && pair[1] == *second)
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
        let inner_neighbours = [Part::Id, Part::Nonce].map(|part| {
            let at = parts.iter().position(|other| *other == part)?;
            Some(if parts[..at].contains(&Part::Body) { at - 1 } else { at + 1 })
        });
        Self { parts, covered, inner_neighbours }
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
