//! What can go wrong. No message holds a key, a signature or any part of a body.

/// Why a request is not accepted as genuine.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// A value that the check needs is absent.
    #[error("{wanted} is missing")]
    #[non_exhaustive]
    MissingHeader {
        /// Where the value should have been.
        wanted: String,
    },
    /// A value that the check needs can't be used.
    #[error("{place} {problem}")]
    #[non_exhaustive]
    MalformedHeader {
        /// Where the value is.
        place: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The timestamp is further in the past than the tolerance.
    #[error("timestamp is {age_secs} s old; tolerance is {tolerance_secs} s")]
    #[non_exhaustive]
    TimestampTooOld {
        /// How far behind our clock the timestamp is.
        age_secs: u64,
        /// How far it may be.
        tolerance_secs: u64,
    },
    /// The timestamp is further in the future than the tolerance.
    #[error("timestamp is {ahead_secs} s in the future; tolerance is {tolerance_secs} s")]
    #[non_exhaustive]
    TimestampInFuture {
        /// How far ahead of our clock the timestamp is.
        ahead_secs: u64,
        /// How far it may be.
        tolerance_secs: u64,
    },
    /// No signature matches any key.
    #[error("no signature matches; saw {signatures} signature(s) and have {keys} unexpired key(s)")]
    #[non_exhaustive]
    SignatureMismatch {
        /// How many entries had a prefix that the scheme knows.
        signatures: usize,
        /// How many unexpired keys there were.
        keys: usize,
    },
    /// The delivery is addressed to another of the provider's customers.
    #[error("{place} doesn't match {setting}, so the delivery is meant for someone else")]
    #[non_exhaustive]
    WrongRecipient {
        /// Where the delivery names its recipient.
        place: String,
        /// The setting that names this endpoint.
        setting: String,
    },
    /// The key must be [fetched](crate::Verifier::key_request) first. The request may be genuine,
    /// so answer with a status that makes the sender retry.
    #[error("the provider's public key has not been fetched")]
    #[non_exhaustive]
    KeyUnavailable {},
    /// The signature matches, but the compressed body inflates past the scheme's limit.
    #[error("the body inflates to more than the limit of {limit} bytes")]
    #[non_exhaustive]
    BodyTooLarge {
        /// The [largest body](crate::Scheme::max_body), in bytes.
        limit: usize,
    },
}

impl VerifyError {
    /// The stable name of this failure, as used in HTTP answers and by the command line.
    pub fn code(&self) -> &'static str {
        match self {
            Self::MissingHeader { .. } => "missing_header",
            Self::MalformedHeader { .. } => "malformed_header",
            Self::TimestampTooOld { .. } => "timestamp_too_old",
            Self::TimestampInFuture { .. } => "timestamp_in_future",
            Self::SignatureMismatch { .. } => "signature_mismatch",
            Self::WrongRecipient { .. } => "wrong_recipient",
            Self::KeyUnavailable { .. } => "key_unavailable",
            Self::BodyTooLarge { .. } => "body_too_large",
        }
    }

    #[cold]
    pub(crate) fn malformed(place: impl ToString, problem: impl Into<String>) -> Self {
        Self::MalformedHeader { place: place.to_string(), problem: problem.into() }
    }
}

/// Why a verifier or a signer can't start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A key can't be used.
    #[error("{origin} {problem}")]
    #[non_exhaustive]
    Key {
        /// Where the key came from, such as the name of a variable.
        origin: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A scheme is incomplete or unsafe.
    #[error("scheme field `{field}`: {problem}")]
    #[non_exhaustive]
    Scheme {
        /// The field at fault, by its name in a scheme file.
        field: String,
        /// What is wrong with it.
        problem: String,
    },
}

impl SetupError {
    /// The stable name of this failure: `bad_key` or `bad_scheme`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Key { .. } => "bad_key",
            Self::Scheme { .. } => "bad_scheme",
        }
    }

    pub(crate) fn key(origin: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Key { origin: origin.into(), problem: problem.into() }
    }

    pub(crate) fn scheme(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Scheme { field: field.into(), problem: problem.into() }
    }
}

/// Why a message can't be signed under a scheme.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("can't sign the message: {0}")]
pub struct SignError(pub(crate) String);
