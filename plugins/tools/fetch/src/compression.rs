//! Decompresses a reply, up to a limit.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use toolcell_sdk::Result;
use toolcell_sdk::http::Response;

/// The limit on decompressed bytes, which equals the host's default limit for a reply.
const MAX_DECOMPRESSED_BYTES: usize = 16 << 20;
const MAX_CODINGS: usize = 3;
/// The host sets this header if it sent a secret. It has masked the secret's echoes only in the bytes as received.
const SCRUBBED_HEADER: &str = "toolcell-scrubbed";

/// The body without its `Content-Encoding`, and then without the gzip of a file such as `notes.txt.gz`.
pub fn decompressed_body(response: &Response) -> Result<Cow<'_, [u8]>> {
    let headers = response.headers().iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-encoding"));
    let codings = headers.flat_map(|(_, value)| value.split(',')).map(|it| it.trim().to_ascii_lowercase());
    let codings: Vec<_> = codings.filter(|it| !matches!(it.as_str(), "" | "identity" | "none")).collect();
    if codings.len() > MAX_CODINGS {
        return Err(format!("{} is compressed more than {MAX_CODINGS} times over", response.url()).into());
    }
    let mut body = Cow::Borrowed(response.bytes());
    for coding in codings.iter().rev().filter(|_| !response.bytes().is_empty()) {
        body = decompress(response, coding, &body)?.into();
    }
    if body.starts_with(b"\x1f\x8b\x08") {
        body = decompress(response, "gzip", &body)?.into();
    }
    Ok(body)
}

fn decompress(response: &Response, coding: &str, compressed: &[u8]) -> Result<Vec<u8>> {
    let refusal = |why: &str| format!("{} came compressed as {coding:.40}, {why}", response.url());
    if response.header(SCRUBBED_HEADER).is_some() {
        return Err(refusal(
            "and is not unpacked, since it could show the secret that was sent for it; ask for an uncompressed version",
        )
        .into());
    }
    let decoder: Box<dyn Read> = match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(compressed)),
        "deflate" if has_zlib_header(compressed) => Box::new(ZlibDecoder::new(compressed)),
        // Some servers send raw deflate, without the zlib header that the standard asks for.
        "deflate" => Box::new(DeflateDecoder::new(compressed)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(compressed, 4096)),
        _ => return Err(refusal("which cannot be read here; try another source").into()),
    };
    read_bounded(decoder).map_err(|why| refusal(&format!("and {why}")).into())
}

fn has_zlib_header(compressed: &[u8]) -> bool {
    matches!(*compressed, [method, flags, ..] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

/// Reads a decoder to its end, up to the limit. The error is a sentence without its subject.
pub fn read_bounded(decoder: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match decoder.take(MAX_DECOMPRESSED_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Ok(size) if size <= MAX_DECOMPRESSED_BYTES => Ok(bytes),
        Ok(_) => Err(format!(
            "unpacks to more than {} MiB; look for a smaller version",
            MAX_DECOMPRESSED_BYTES >> 20
        )),
        Err(error) => Err(format!("is damaged or cut short ({error}); try again, or try another source")),
    }
}
