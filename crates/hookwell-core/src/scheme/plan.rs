//! What follows from a scheme's values, worked out once so that no request has to.

use super::{Description, Field, Part, Place, Signature, field::Name};
use crate::Encoding;

/// A scheme makes its plan when it is first asked, and drops it at any change.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// The parts that any template names, as a set of [bits](Part::bit).
    covered: u8,
    id_separators: Vec<String>,
    nonce_separators: Vec<String>,
    pub(super) kept_headers: Vec<Name>,
    pub(super) signs_id: bool,
    pub(super) signs_parsed_json: bool,
    pub(super) has_public_key: bool,
    pub(crate) uses_jws: bool,
}

impl Plan {
    pub(super) fn new(scheme: &Description) -> Self {
        let kinds = &scheme.signatures;
        let uses_jws = kinds.first().is_some_and(|kind| kind.encoding == Encoding::Jws);
        Self {
            covered: kinds.iter().fold(0, |set, kind| set | kind.template.covered),
            id_separators: separators(scheme, &Part::Id),
            nonce_separators: separators(scheme, &Part::Nonce),
            kept_headers: kept_headers(scheme),
            signs_id: signs_id(scheme),
            signs_parsed_json: matches!(scheme.signatures_in.first(), Some(Field(Place::Json(_))))
                && (uses_jws || kinds.iter().any(|kind| kind.template.has_lines())),
            has_public_key: kinds.iter().any(|kind| kind.algorithm.has_public_key()),
            uses_jws,
        }
    }

    pub(crate) fn ever_signs(&self, part: &Part) -> bool {
        self.covered & part.bit() != 0
    }

    /// The texts that `part` must not contain, under any of the scheme's templates.
    pub(crate) fn separators_of(&self, part: &Part) -> &[String] {
        match part {
            Part::Id => &self.id_separators,
            Part::Nonce => &self.nonce_separators,
            _ => &[],
        }
    }
}

fn separators(scheme: &Description, part: &Part) -> Vec<String> {
    let of =
        |kind: &Signature| kind.template.separator_of(part, scheme.time_format).map(str::to_owned);
    let mut separators: Vec<_> = scheme.signatures.iter().filter_map(of).collect();
    separators.dedup();
    separators
}

fn kept_headers(scheme: &Description) -> Vec<Name> {
    let Description { event_id, event_type, timestamp, created_at, test_flag, .. } = scheme;
    let fields = [event_id, event_type, timestamp, created_at, test_flag].into_iter().flatten();
    let named = fields.flat_map(Field::parts).filter_map(Field::header_name);
    let mut kept = Vec::<Name>::new();
    for name in named.chain(scheme.kept_headers.iter().map(String::as_str)) {
        if !kept.iter().any(|other| other.text.eq_ignore_ascii_case(name)) {
            kept.push(name.to_owned().into());
        }
    }
    kept
}

fn signs_id(scheme: &Description) -> bool {
    let kinds = &scheme.signatures;
    let is_signed = |field: &Field| {
        (field.is_in_body() && !scheme.unsigned_body)
            || kinds.iter().all(|kind| kind.signs_member(field))
    };
    kinds.iter().all(|kind| kind.template.covers(&Part::Id))
        || scheme.quirks.id_in_custom_part
        || (!scheme.event_id.is_empty() && scheme.event_id.iter().all(is_signed))
}

#[cfg(test)]
mod tests {
    use crate::{Field, providers};

    #[test]
    fn a_change_to_a_scheme_that_has_been_used_counts() {
        let github = providers::github();
        assert!(!github.signs_id() && github.kept_headers().all(|name| name != "X-Attempt"));

        let changed = github.clone().with_event_id(Field::json("/id"));
        assert!(changed.signs_id() && !github.signs_id());
        let changed = changed.with_kept_headers(["X-Attempt", "x-attempt"]);
        let is_new = |name: &&str| name.eq_ignore_ascii_case("X-Attempt");
        assert_eq!(changed.kept_headers().filter(is_new).count(), 1);
    }
}
