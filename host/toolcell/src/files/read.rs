//! Reads files of a bounded size, however an editor encoded them.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::Path;

use toolcell_catalog::text::size;

const MAX_TEXT: u64 = 1 << 20;

/// Refuses what is no plain file before opening it, since opening a pipe would wait for ever.
pub(crate) fn metadata(path: &Path) -> Result<Metadata, String> {
    let metadata = path.metadata().map_err(unreadable)?;
    if metadata.is_file() {
        Ok(metadata)
    } else {
        Err("it is not a regular file. Remove or rename it.".to_owned())
    }
}

/// The whole file. The error completes a sentence about it.
pub fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is larger than the limit of {}. Make it smaller.", size(limit));
    let length = metadata(path)?.len();
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// A file of up to 1 MiB, [decoded](decode).
pub fn text(path: &Path) -> Result<String, String> {
    decode(&bytes(path, MAX_TEXT)?)
}

/// UTF-8, or UTF-16 with a byte order mark as PowerShell writes it. Every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |body: &[u8], unit: fn([u8; 2]) -> u16| match body.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok(),
        _ => None,
    };
    let text = match bytes {
        [0xff, 0xfe, body @ ..] => utf16(body, u16::from_le_bytes),
        [0xfe, 0xff, body @ ..] => utf16(body, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, body @ ..] | body => str::from_utf8(body).ok().map(str::to_owned),
    };
    let text: String =
        text.filter(|text| !text.contains('\0')).ok_or("it is not UTF-8 text. Save it as UTF-8.")?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn unreadable(error: std::io::Error) -> String {
    format!("it cannot be read: {error}.")
}
