//! Unpacks a compressed reply, up to a limit.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use toolcell_sdk::Result;
use toolcell_sdk::http::Response;

/// The host's default limit for a reply that is not compressed.
const MAX_UNPACKED: usize = 16 << 20;
const MAX_CODINGS: usize = 3;
/// The host sets this header if it sent a secret, and has overwritten the secret's echoes in the bytes as they came.
const SCRUBBED: &str = "toolcell-scrubbed";

/// The body without its `Content-Encoding`, and then without the gzip of a file such as `notes.txt.gz`.
pub fn unpacked_body(response: &Response) -> Result<Cow<'_, [u8]>> {
    let headers = response.headers().iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-encoding"));
    let codings = headers.flat_map(|(_, value)| value.split(',')).map(|it| it.trim().to_ascii_lowercase());
    let codings: Vec<_> = codings.filter(|it| !matches!(it.as_str(), "" | "identity" | "none")).collect();
    if codings.len() > MAX_CODINGS {
        return Err(format!("{} is compressed more than {MAX_CODINGS} times over", response.url()).into());
    }
    let mut body = Cow::Borrowed(response.bytes());
    for coding in codings.iter().rev().filter(|_| !response.bytes().is_empty()) {
        body = unpack(response, coding, &body)?.into();
    }
    if body.starts_with(b"\x1f\x8b\x08") {
        body = unpack(response, "gzip", &body)?.into();
    }
    Ok(body)
}

fn unpack(response: &Response, coding: &str, packed: &[u8]) -> Result<Vec<u8>> {
    let refusal = |why: &str| format!("{} came compressed as {coding:.40}, {why}", response.url());
    if response.header(SCRUBBED).is_some() {
        return Err(refusal(
            "and is not unpacked, since it could show the secret that was sent for it; ask for an uncompressed version",
        )
        .into());
    }
    let decoder: Box<dyn Read> = match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
        // Some servers leave out the zlib header that the standard asks for.
        "deflate" if has_zlib_header(packed) => Box::new(ZlibDecoder::new(packed)),
        "deflate" => Box::new(DeflateDecoder::new(packed)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(packed, 4096)),
        _ => return Err(refusal("which cannot be read here; try another source").into()),
    };
    read_bounded(decoder).map_err(|why| refusal(&format!("and {why}")).into())
}

fn has_zlib_header(packed: &[u8]) -> bool {
    matches!(*packed, [method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

/// Reads a decoder to its end. The error is a sentence without its subject.
pub fn read_bounded(decoder: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match decoder.take(MAX_UNPACKED as u64 + 1).read_to_end(&mut bytes) {
        Ok(size) if size <= MAX_UNPACKED => Ok(bytes),
        Ok(_) => Err(format!("unpacks to more than {} MiB; look for a smaller version", MAX_UNPACKED >> 20)),
        Err(error) => Err(format!("is damaged or cut short ({error}); try again, or try another source")),
    }
}
