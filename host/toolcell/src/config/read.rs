//! Reads files of a bounded size, however an editor encoded them.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use toolcell_catalog::internal::text;
use toolcell_catalog::internal::text::size;

const MAX_TEXT: u64 = 1 << 20;

/// Why a file or a component could not be used.
#[derive(Clone, PartialEq)]
pub(crate) struct Failure {
    /// The reason, as a sentence about the file.
    pub why: String,
    /// Whether the machine failed, which says nothing about the file.
    pub is_transient: bool,
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self { why, is_transient: false }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { why: format!("it cannot be read: {error}."), is_transient: is_transient(&error) }
    }
}

/// Whether an error is the machine's, such as a lack of descriptors or memory, or an unreachable network volume. Any
/// other error is one that an operator can cause by changing the folder.
pub(crate) fn is_transient(error: &io::Error) -> bool {
    #[cfg(unix)]
    if rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::LOOP) {
        return false;
    }
    use ErrorKind::{InvalidFilename, IsADirectory, NotADirectory, NotFound, PermissionDenied};
    !matches!(error.kind(), NotFound | PermissionDenied | NotADirectory | IsADirectory | InvalidFilename)
}

/// Refuses anything but a regular file before it is opened, since opening a pipe would block for ever.
pub(crate) fn metadata(path: &Path) -> Result<Metadata, Failure> {
    let metadata = path.metadata()?;
    if metadata.is_file() {
        Ok(metadata)
    } else {
        Err("it is not a regular file. Remove or rename it.".to_owned().into())
    }
}

/// Reads a whole file of up to `limit` bytes. The error is a sentence about the file.
pub fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    try_bytes(path, limit).map_err(|failure| failure.why)
}

pub(crate) fn try_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Failure> {
    let too_large = || format!("it is larger than the limit of {}. Make it smaller.", size(limit)).into();
    let length = metadata(path)?.len();
    if length > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Reads a file of up to 1 MiB, and [decodes](decode) it.
pub fn text(path: &Path) -> Result<String, String> {
    try_text(path).map_err(|failure| failure.why)
}

pub(crate) fn try_text(path: &Path) -> Result<String, Failure> {
    Ok(decode(&try_bytes(path, MAX_TEXT)?)?)
}

/// A file's bytes as text, in which every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = text::decode(bytes).ok_or("it is not UTF-8 text. Save it as UTF-8.")?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
