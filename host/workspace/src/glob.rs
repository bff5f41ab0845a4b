//! The `glob` of a search or a listing.

use std::path::{Path, PathBuf};

use ignore::overrides::{Override, OverrideBuilder};
use toolcell_catalog::{Error, Result};

use crate::root::quoted;
use crate::spelling::as_typed;

const MAX_GLOB: usize = 4096;

/// A glob as ripgrep's `--glob` takes it.
pub(crate) struct Glob {
    pattern: Override,
    /// Whether the glob began with `!`.
    excludes: bool,
    /// The folder that is walked. A glob with a `/` may start there, or at the workspace.
    base: PathBuf,
}

impl Glob {
    pub fn new(text: &str, base: &Path) -> Result<Self> {
        let invalid = |why: &dyn ToString| {
            let why = quoted(why.to_string().rsplit("': ").next().unwrap_or_default());
            Error::tool(format!(
                "the glob {} is not valid: {why}. Write one such as `*.rs`, `src/**/*.{{ts,tsx}}` or `!tests`",
                quoted(text)
            ))
        };
        if text.len() > MAX_GLOB {
            return Err(invalid(&format!("it is over {MAX_GLOB} bytes")));
        }
        let positive = text.strip_prefix('!').unwrap_or(text);
        // The glob is read as a line of a .gitignore, where `./` never matches and `#` starts a comment.
        let line = match as_typed(positive) {
            line if line.starts_with("./") => line[1..].to_owned(),
            line if line.starts_with('#') => format!("\\{line}"),
            line => line,
        };
        let pattern = OverrideBuilder::new(".").add(&line).and_then(|builder| builder.build());
        let pattern = pattern.map_err(|error| invalid(&error))?;
        Ok(Self { pattern, excludes: text.starts_with('!'), base: base.to_owned() })
    }

    /// Whether a file or folder is left out, with all that is in it.
    pub fn prunes(&self, path: &Path, is_dir: bool) -> bool {
        self.excludes && self.matches(path, is_dir)
    }

    /// Whether an entry that was not pruned is wanted itself.
    pub fn selects(&self, path: &Path, is_dir: bool) -> bool {
        self.excludes || self.matches(path, is_dir)
    }

    fn matches(&self, path: &Path, is_dir: bool) -> bool {
        let fits =
            |path: &Path| self.pattern.matched(as_typed(&path.to_string_lossy()), is_dir).is_whitelist();
        fits(path) || path.strip_prefix(&self.base).is_ok_and(|below| below != path && fits(below))
    }
}
