//! What a server must be kept from, whatever its entry names. These checks block on the file system.

use std::path::{Path, PathBuf, is_separator};

use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::ResolvedPath;

use crate::offer::overlap::Protected;
use crate::sources::upstream::connection::ConnectionState;

/// The kernel's own folders, which show the host's processes and disks.
const KERNEL: [&str; 3] = ["/proc", "/sys", "/dev"];
/// An ordinary folder, though it lies in `/dev`.
const SHARED_MEMORY: &str = "/dev/shm";

pub(super) struct Bounds<'a> {
    scope: &'a ScopeId,
    plugin_folders: &'a [PathBuf],
    protected: Vec<PathBuf>,
    links: Vec<ResolvedPath>,
    /// The protected paths and what the plugin folders link to, each with the links on the way to it.
    pub closed: Vec<PathBuf>,
    /// The folders in which a server may have put anything, such as a link.
    pub writable: Vec<ResolvedPath>,
    /// The scope's own folders in the entry's paths, which are those that a `{tenant}` or the like names.
    scoped: Vec<PathBuf>,
}

impl<'a> Bounds<'a> {
    pub fn new(state: &'a ConnectionState, private_root: &Path) -> Self {
        let context = &state.host.context;
        let protected = [&context.protected[..], &[private_root.to_owned()]].concat();
        let links = Vec::from_iter(state.host.folders.iter().flat_map(|folder| folder.links().to_vec()));
        let resolved = Vec::from_iter(protected.iter().map(|path| ResolvedPath::of(path)));
        Self {
            scope: &state.scope,
            plugin_folders: &context.plugin_folders,
            closed: resolved.iter().chain(&links).flat_map(ResolvedPath::steps).cloned().collect(),
            writable: vec![ResolvedPath::of(private_root)],
            scoped: Vec::new(),
            protected,
            links,
        }
    }

    pub fn protected(&self) -> Protected<'_> {
        Protected {
            scope: self.scope,
            paths: &self.protected,
            plugin_folders: self.plugin_folders,
            links: &self.links,
        }
    }

    /// Whether a resolved path is closed, or lies in something that is.
    pub fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|closed| path.starts_with(closed))
    }

    pub fn holds_closed(&self, folder: &Path) -> bool {
        self.closed.iter().any(|closed| closed.starts_with(folder))
    }

    /// Whether a plugin could be granted this resolved path to read, as it can parts of the plugin folder.
    pub fn may_read(&self, path: &Path) -> bool {
        !self.protected().is_shown_by(path)
    }

    /// Whether a resolved folder has more in it than this scope may read.
    pub fn holds_others(&self, folder: &Path) -> bool {
        !self.may_read(folder) || self.holds_other_scopes(folder)
    }

    /// Whether a resolved folder has what the entry's placeholders name for other scopes.
    pub fn holds_other_scopes(&self, folder: &Path) -> bool {
        let mut of_all_scopes = self.scoped.iter().filter_map(|own| own.parent());
        of_all_scopes.any(|it| ResolvedPath::of(it).end().starts_with(folder))
    }

    /// Notes the scope's own folder on the way to `path`, if `written` has a placeholder for one.
    pub fn note_scoped(&mut self, written: &str, path: &Path) {
        self.scoped.extend(scoped_part(written, path).map(Path::to_owned));
    }

    /// Likewise for text that may be no path. A new scope has no folder yet, but the one for all scopes is there.
    pub fn note_if_path(&mut self, written: &str, path: &Path) {
        let is_path = |own: &&Path| {
            own.exists() || (written.contains(is_separator) && own.parent().is_some_and(Path::is_dir))
        };
        self.scoped.extend(scoped_part(written, path).filter(is_path).map(Path::to_owned));
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder.end()))
    }

    /// Whether a server could have chosen where the path leads, by a link out of a folder that it writes. The scope's
    /// own folders count too, since its other servers may write there.
    pub fn is_redirected(&self, path: &ResolvedPath) -> bool {
        let leaves =
            |folder: &ResolvedPath| path.passes_through(folder) && !path.end().starts_with(folder.end());
        self.writable.iter().any(leaves) || self.scoped.iter().any(|folder| leaves(&ResolvedPath::of(folder)))
    }
}

/// The start of `path` up to the part for which `written` has its first placeholder of a scope.
fn scoped_part<'p>(written: &str, path: &'p Path) -> Option<&'p Path> {
    let written = written.replace("${", "$");
    let start = ["{tenant}", "{env}", "{user}"].iter().filter_map(|it| written.find(it)).min()?;
    let below = written[start..].split(is_separator).skip(1).filter(|part| !["", "."].contains(part));
    path.ancestors().nth(below.count())
}

pub(super) fn is_of_kernel(path: &Path) -> bool {
    KERNEL.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(SHARED_MEMORY)
}

/// Whether a path is one of the system's, lies in one, or holds one.
pub(super) fn overlaps_system(path: &Path) -> bool {
    toolcell_confine::system_paths().iter().any(|own| own.starts_with(path) || path.starts_with(own))
}
