//! Follows a path through its symbolic links.

use std::path::{Component, Path, PathBuf};

/// The number of symbolic links that Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A path's target, which need not exist yet, and the symbolic links on the way to it.
#[derive(Clone, Default, PartialEq)]
pub struct ResolvedPath {
    end: PathBuf,
    links: Vec<PathBuf>,
}

impl ResolvedPath {
    /// Resolves `path`. This blocks on the file system.
    pub fn of(path: &Path) -> Self {
        let mut resolved = Self::default();
        resolved.follow(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        resolved
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir {
                self.end.pop();
                continue;
            }
            let next = self.end.join(part);
            match next.read_link() {
                Ok(target) if self.links.len() < MAX_LINKS => {
                    self.links.push(next);
                    self.follow(&target);
                }
                _ => self.end = next.canonicalize().unwrap_or(next),
            }
        }
    }

    /// The path's target.
    pub fn end(&self) -> &Path {
        &self.end
    }

    /// The links on the way, and then the target. Whoever can write at one of them can redirect the path.
    pub fn steps(&self) -> impl Iterator<Item = &PathBuf> {
        self.links.iter().chain([&self.end])
    }

    /// Whether the target, or any link on the way, is inside `folder`.
    pub fn passes_through(&self, folder: &Self) -> bool {
        self.steps().any(|step| step.starts_with(&folder.end))
    }
}
