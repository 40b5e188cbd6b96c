//! Templates of the signed bytes, such as `{id}.{timestamp}.{body}`.

use serde::Deserialize;

use crate::{Encoding, TimeFormat};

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
    Derived(Derived),
    /// Kept so that building a scheme can't fail. Validation reports it.
    Unknown(String),
}

/// A value that has to be worked out, where the other parts are borrowed as they are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Derived {
    Payload,
    /// As bytes if it has no encoding.
    BodySha256(Option<Encoding>),
    #[cfg(feature = "x509")]
    BodyCrc32,
    Setting(String),
    SnsHost,
    Line {
        name: String,
        is_optional: bool,
    },
}

impl Derived {
    fn parse(name: &str) -> Option<Self> {
        Some(match name.split_once(':') {
            Some(("setting", name)) => Self::Setting(name.to_owned()),
            Some(("line", name)) => Self::Line {
                name: name.trim_end_matches('?').to_owned(),
                is_optional: name.ends_with('?'),
            },
            _ => match name {
                "payload" => Self::Payload,
                "body_sha256" => Self::BodySha256(Some(Encoding::Hex)),
                "body_sha256_base64url" => Self::BodySha256(Some(Encoding::Base64Url)),
                "body_sha256_raw" => Self::BodySha256(None),
                #[cfg(feature = "x509")]
                "body_crc32" => Self::BodyCrc32,
                "sns_host" => Self::SnsHost,
                _ => return None,
            },
        })
    }
}

impl Part {
    pub(super) fn bit(&self) -> u8 {
        match self {
            Self::Text(_) | Self::Derived(_) | Self::Unknown(_) => 0,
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
    pub(super) covered: u8,
    /// The derived parts, in order.
    pub(crate) derived: Vec<Derived>,
    /// What follows `{id}`, and what follows `{nonce}`.
    boundaries: [Boundary; 2],
}

/// What comes next to the id or the nonce, in the direction of the body. It decides whether a
/// forger could move bytes between that value and its neighbour.
#[derive(Debug, Clone, Default)]
struct Boundary {
    /// The nearest literal text, or value that the sender chooses. The URL, the method and the
    /// endpoint id are skipped: a body can contain them, so they mark nothing.
    part: Option<Part>,
    is_past_timestamp: bool,
}

impl Boundary {
    fn of(value: &Part, parts: &[Part]) -> Self {
        let Some(at) = parts.iter().position(|part| part == value) else { return Self::default() };
        let onward: Vec<_> = if parts[..at].contains(&Part::Body) {
            parts[..at].iter().rev().collect()
        } else {
            parts[at + 1..].iter().collect()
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
            // An RFC 3339 time has colons, so a value without any can't swallow it.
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

    /// Whether any change to the body changes the bytes. A CRC doesn't count: anyone can match it.
    pub(crate) fn covers_body(&self) -> bool {
        self.covers(&Part::Body)
            || self
                .derived
                .iter()
                .any(|part| matches!(part, Derived::Payload | Derived::BodySha256(_)))
    }

    /// Whether a line that is always there signs the member at `pointer`.
    pub(crate) fn covers_member(&self, pointer: &str) -> bool {
        self.derived.iter().any(|derived| {
            matches!(derived, Derived::Line { name, is_optional: false }
                if pointer.strip_prefix('/') == Some(name))
        })
    }

    pub(crate) fn is_body_alone(&self) -> bool {
        self.parts == [Part::Body]
    }

    /// The text with `word` for each setting. `None` if it names anything but settings.
    pub(crate) fn with_settings_as(&self, word: &str) -> Option<String> {
        let texts = self.parts.iter().map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Derived(Derived::Setting(_) | Derived::SnsHost) => Some(word),
            _ => None,
        });
        texts.collect()
    }

    pub(crate) fn has_lines(&self) -> bool {
        self.derived.iter().any(|derived| matches!(derived, Derived::Line { .. }))
    }

    /// The names of the settings that it uses.
    pub(crate) fn settings(&self) -> impl Iterator<Item = &str> {
        self.derived.iter().filter_map(|derived| match derived {
            Derived::Setting(name) => Some(name.as_str()),
            Derived::SnsHost => Some("topic_arn"),
            _ => None,
        })
    }

    /// The text that `part` must not contain. If it could, the same signed bytes could be cut
    /// elsewhere, into another value and another body.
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
            matches!(
                boundary.part,
                Some(Part::Id | Part::Nonce | Part::Body | Part::Derived(Derived::Payload))
            ) && boundary.separator(time_format).is_none()
        })
    }

    /// Whether what follows the timestamp could be read as more of it: another value, or text
    /// that starts with one of `marks`.
    pub(crate) fn could_extend_timestamp(&self, marks: &[char]) -> bool {
        self.parts.windows(2).any(|pair| match pair {
            [Part::Timestamp, Part::Text(text)] => text.starts_with(marks),
            _ => pair[0] == Part::Timestamp,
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
        let mut parts = Vec::new();
        parts.extend(pieces.next().and_then(text));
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
                _ => Derived::parse(name)
                    .map_or_else(|| Part::Unknown(format!("{{{piece}")), Part::Derived),
            });
            parts.extend(text(rest));
        }
        let covered = parts.iter().fold(0, |set, part| set | part.bit());
        let boundaries = [Part::Id, Part::Nonce].map(|value| Boundary::of(&value, &parts));
        let derived: Vec<_> = parts
            .iter()
            .filter_map(|part| match part {
                Part::Derived(derived) => Some(derived.clone()),
                _ => None,
            })
            .collect();
        Self { parts, covered, derived, boundaries }
    }
}
