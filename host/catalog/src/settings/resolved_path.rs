//! Follows a path through its symbolic links.

use std::path::{Component, Path, PathBuf};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// Where a path leads, also if the end of it does not exist yet, and the links on the way.
#[derive(Clone, Default, PartialEq)]
pub struct ResolvedPath {
    end: PathBuf,
    links: Vec<PathBuf>,
}

impl ResolvedPath {
    /// Blocks on the file system.
    pub fn of(path: &Path) -> Self {
        let mut route = Self::default();
        route.follow(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        route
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

    /// Where it leads.
    pub fn end(&self) -> &Path {
        &self.end
    }

    /// Whoever can write at one of these can have it lead elsewhere.
    pub fn steps(&self) -> impl Iterator<Item = &PathBuf> {
        self.links.iter().chain([&self.end])
    }

    /// Whether any step is in a folder.
    pub fn passes_through(&self, folder: &Self) -> bool {
        self.steps().any(|step| step.starts_with(&folder.end))
    }
}
