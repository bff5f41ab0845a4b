//! A file that is removed unless it is renamed or kept.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;

use cap_std::fs::{Dir, OpenOptions};

const PREFIX: &str = ".toolcell-";
const SUFFIX: &str = ".tmp";

/// Whether `name` is that of one of this crate's temporary files, which a killed process can leave behind.
pub fn is_temporary(name: &OsStr) -> bool {
    let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX));
    digits.is_some_and(|digits| digits.len() == 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

pub(crate) struct Temporary<'a> {
    pub file: File,
    dir: &'a Dir,
    name: String,
    is_kept: bool,
}

impl<'a> Temporary<'a> {
    /// Creates a temporary file with the default mode.
    pub fn new(dir: &'a Dir) -> io::Result<Self> {
        Self::with(dir, OpenOptions::new())
    }

    /// Creates a temporary file that only the host's user can open.
    pub fn private(dir: &'a Dir) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        Self::with(dir, options)
    }

    fn with(dir: &'a Dir, mut options: OpenOptions) -> io::Result<Self> {
        let name = format!("{PREFIX}{:016x}{SUFFIX}", RandomState::new().hash_one(std::process::id()));
        let file = dir.open_with(&name, options.read(true).write(true).create_new(true))?.into_std();
        Ok(Self { file, dir, name, is_kept: false })
    }

    pub fn rename(mut self, name: &OsStr) -> io::Result<()> {
        self.dir.rename(&self.name, self.dir, name)?;
        self.is_kept = true;
        Ok(())
    }

    /// Leaves the file in its folder, and returns its name.
    pub fn keep(mut self) -> String {
        self.is_kept = true;
        self.name.clone()
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = self.dir.remove_file(&self.name);
        }
    }
}
