//! Inflating a body that was signed in its compressed form. Only verified bytes get here.

use crate::{Field, Request, Scheme, VerifyError};

const GZIP_MAGIC: &[u8] = b"\x1F\x8B\x08";
/// Deflate with the usual window of 32 KiB.
const ZLIB_MAGIC: &[u8] = b"\x78";

#[derive(Clone, Copy)]
enum Format {
    Gzip,
    /// What HTTP calls `deflate`.
    Zlib,
}

/// The inflated body, or `None` if it is to be handed over as it came.
#[inline]
pub(super) fn inflate(
    scheme: &Scheme,
    request: &Request<'_>,
) -> Result<Option<Vec<u8>>, VerifyError> {
    match format(scheme, request) {
        Some(format) => read(format, scheme, request.body()),
        None => Ok(None),
    }
}

#[inline]
fn format(scheme: &Scheme, request: &Request<'_>) -> Option<Format> {
    let is_declared = |name: &str| {
        request
            .header("content-encoding")
            .is_some_and(|ours| ours.eq_ignore_ascii_case(name.as_bytes()))
    };
    let (format, names): (_, &[&str]) = match request.body() {
        body if body.starts_with(GZIP_MAGIC) => (Format::Gzip, &["gzip", "x-gzip"]),
        body if body.starts_with(ZLIB_MAGIC) => (Format::Zlib, &["deflate"]),
        _ => return None,
    };
    // The header isn't signed. A replay without it must not hide the id, and so run again.
    (has_id_in_body(scheme) || names.iter().copied().any(is_declared)).then_some(format)
}

fn has_id_in_body(scheme: &Scheme) -> bool {
    scheme.event_id.iter().any(Field::is_in_body)
}

#[cfg(feature = "gzip")]
fn read(format: Format, scheme: &Scheme, body: &[u8]) -> Result<Option<Vec<u8>>, VerifyError> {
    use std::io::Read;

    use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

    let decoder: &mut dyn Read = match format {
        Format::Gzip => &mut MultiGzDecoder::new(body),
        Format::Zlib => &mut ZlibDecoder::new(body),
    };
    let mut plain = Vec::new();
    let read = decoder.take((scheme.max_body as u64).saturating_add(1)).read_to_end(&mut plain);
    if plain.len() > scheme.max_body {
        return Err(VerifyError::BodyTooLarge { limit: scheme.max_body });
    }
    // Bytes that only start like a compressed stream are the event as they are.
    Ok(read.is_ok().then_some(plain))
}

#[cfg(not(feature = "gzip"))]
fn read(format: Format, scheme: &Scheme, _: &[u8]) -> Result<Option<Vec<u8>>, VerifyError> {
    if matches!(format, Format::Gzip) && has_id_in_body(scheme) {
        let problem = "is compressed, and reading it needs hookwell's feature `gzip`";
        return Err(VerifyError::malformed("the body", problem));
    }
    Ok(None)
}
