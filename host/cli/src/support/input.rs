//! Reads arguments, a plan or a script from a file or from standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toolcell::internal::read;
use toolcell::{Arguments, Error, ErrorKind};
use toolcell_catalog::internal::text::size;

/// Reads a file, or standard input for `-`. `what` says in errors what the file is.
pub fn read_file_or_stdin(what: &str, path: &Path) -> toolcell::Result<String> {
    match path.to_str() {
        Some("-") => read_arguments("standard input", Ok(io::stdin())),
        _ => read_arguments(&format!("{what} {}", path.display()), File::open(path)),
    }
}

/// Reads text up to the size limit of a call's arguments. `name` names the source in errors.
pub fn read_arguments(name: &str, source: io::Result<impl Read>) -> toolcell::Result<String> {
    let refused = |problem: String| {
        Error::new(ErrorKind::InvalidArguments, format!("{name} {problem}")).with_field("", problem)
    };
    let mut bytes = Vec::new();
    let limit = Arguments::MAX_SIZE as u64;
    source
        .and_then(|source| source.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| refused(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(refused(format!("is larger than the limit of {}", size(limit))));
    }
    read::decode(&bytes).map_err(|_| refused("is not text: it must be UTF-8".to_owned()))
}
