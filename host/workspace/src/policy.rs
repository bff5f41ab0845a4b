//! What an operator allows in a workspace.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use toolcell_catalog::internal::ResolvedPath;
use toolcell_catalog::internal::text::{clip, duration, one_line};
use toolcell_catalog::{Approve, Error, Result};

use crate::spelling::as_typed;
use crate::tools::ToolKind;

/// A scope's folder, and what `code_exec` may do in it.
///
/// ```
/// let mut workspace = toolcell_workspace::Workspace::new("/srv/work/acme");
/// workspace.write = true;
/// workspace.hidden.push(".env".into());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workspace {
    /// The folder.
    pub dir: PathBuf,
    /// Whether patches and commands may change the folder.
    pub write: bool,
    /// Whether commands may run.
    pub run: bool,
    /// Whether commands may use the network: all of it, the host's own loopback included.
    pub network: bool,
    /// Runs commands with all the rights of the host's user.
    pub unconfined: bool,
    /// What may not be changed, as lines of a `.gitignore` in any letter case. Default: `.git`.
    pub read_only: Vec<String>,
    /// What may not even be read, in the same form.
    pub hidden: Vec<String>,
    /// Files and folders that commands may read, beside the system's programs and the toolchains.
    pub readable: Vec<PathBuf>,
    /// Files and folders that nothing may read, even within the readable paths or the workspace. A path that `readable`
    /// names inside a private folder stays readable.
    pub private: Vec<PathBuf>,
    /// The host's environment variables that commands get.
    pub env: Vec<String>,
    /// The time limit of a command that names none. Default: 2 minutes.
    pub timeout: Duration,
    /// The longest time limit that a command may ask for. Default: 30 minutes.
    pub max_timeout: Duration,
    /// The bytes of memory that the workspace's commands may use. Default: 4 GiB.
    pub memory: u64,
    /// How many processes and threads the workspace's commands may have. Default: 1,024.
    pub processes: u64,
    /// The bytes of a plan's result, past which its outputs shrink. Default: 4 MiB, and at most 16.
    pub result: u64,
    /// Which of `read`, `list`, `search`, `apply_patch`, `ast_search` and `bash` are also offered as tools of
    /// their own.
    pub tools: Vec<String>,
    /// Which of `code_exec` and those tools need a person's approval. A plan can use any tool, so any name covers it.
    pub approve: Approve,
}

impl Workspace {
    /// The largest [`result`](Self::result).
    #[doc(hidden)]
    pub const MAX_RESULT: u64 = 16 << 20;

    /// A folder that may only be read.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            write: false,
            run: false,
            network: false,
            unconfined: false,
            read_only: vec![GIT.to_owned()],
            hidden: Vec::new(),
            readable: Vec::new(),
            private: Vec::new(),
            env: Vec::new(),
            timeout: Duration::from_secs(120),
            max_timeout: Duration::from_secs(1800),
            memory: 4 << 30,
            processes: 1024,
            result: 4 << 20,
            tools: Vec::new(),
            approve: Approve::default(),
        }
    }

    /// Fails on an invalid glob, or on an unknown name in `tools`.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.tools.iter().try_for_each(|name| ToolKind::named(name).map(drop))?;
        if let Approve::Named(names) = &self.approve {
            let mut others = names.iter().filter(|name| !name.eq_ignore_ascii_case("code_exec"));
            others.try_for_each(|name| ToolKind::named(name).map(drop))?;
        }
        PolicyGlobs::of(self).map(drop)
    }

    /// Tells a model what it may not do here, so that it does not plan for it.
    pub(crate) fn describe(&self) -> String {
        let ops = match (self.write, self.run) {
            (true, true) => "This workspace allows patches and commands.",
            (true, false) => "This workspace allows patches, but no commands: verify-run is forbidden.",
            (false, true) => {
                "This workspace is read-only. It allows commands, but no patches: repo-patch is forbidden."
            }
            (false, false) => {
                "This workspace is read-only. It allows neither patches nor commands: repo-patch and verify-run \
                 are forbidden."
            }
        };
        let mut sentences = vec![ops.to_owned()];
        if self.run && !self.unconfined {
            let network = if self.network { "may use the network" } else { "have no network access" };
            sentences.push(format!("Commands {network}, and can read little outside the workspace."));
        }
        if self.run {
            let [usual, most] = [self.timeout.min(self.max_timeout), self.max_timeout].map(duration);
            sentences.push(format!("A command is ended after {usual}; timeout_ms can give it up to {most}."));
        }
        let listed = |globs: &[String]| one_line(&clip(&globs.join(", "), MAX_DESCRIBED_GLOBS));
        if self.write && !self.read_only.is_empty() {
            sentences.push(format!(
                "These paths are read-only, and cannot be changed: {}.",
                listed(&self.read_only)
            ));
        }
        if !self.hidden.is_empty() {
            sentences.push(format!("These paths are hidden, and cannot be read: {}.", listed(&self.hidden)));
        }
        sentences.join(" ")
    }

    /// Adds the private paths that lie inside the workspace to `hidden`. Blocks on the file system.
    pub(crate) fn hide_private(&mut self) {
        let dir = ResolvedPath::of(&self.dir);
        for path in self.private.iter().map(|path| ResolvedPath::of(path)).filter(|it| it.end() != dir.end())
        {
            let Ok(inside) = path.end().strip_prefix(dir.end()) else { continue };
            let escaped = |c: char| r"\*?[]{} ".contains(c).then_some('\\').into_iter().chain([c]);
            let parts =
                inside.iter().map(|part| String::from_iter(part.to_string_lossy().chars().flat_map(escaped)));
            self.hidden.push(parts.fold(String::new(), |glob, part| format!("{glob}/{part}")));
        }
    }
}

pub(crate) const GIT: &str = ".git";
/// The most bytes of a list of globs in a description, since clients cut a long description.
const MAX_DESCRIBED_GLOBS: usize = 400;

/// The globs of a policy, compiled.
pub(crate) struct PolicyGlobs {
    pub read_only: Globs,
    pub hidden: Globs,
}

/// A list of globs. Globs and names are compared as they are typed, since a tool finds a file by that spelling too.
pub(crate) struct Globs(Gitignore);

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a glob matches this path itself.
    pub fn names(&self, path: &Path, is_dir: bool) -> bool {
        self.0.matched(typed(path), is_dir).is_ignore()
    }

    /// Whether a glob matches the path or a folder above it.
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        self.0.matched_path_or_any_parents(typed(path), is_dir).is_ignore()
    }
}

fn typed(path: &Path) -> Cow<'_, Path> {
    if path.as_os_str().is_ascii() {
        return Cow::Borrowed(path);
    }
    Cow::Owned(PathBuf::from(as_typed(&path.to_string_lossy())))
}

impl PolicyGlobs {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let compile = |globs: &[String]| {
            let mut builder = GitignoreBuilder::new(".");
            builder.case_insensitive(true)?;
            for glob in globs {
                builder.add_line(None, &as_typed(glob.strip_prefix("./").map_or(glob, |_| &glob[1..])))?;
            }
            builder.build().map(Globs)
        };
        let compile = |globs| compile(globs).map_err(|error| Error::tool(error.to_string()));
        Ok(Self { read_only: compile(&workspace.read_only)?, hidden: compile(&workspace.hidden)? })
    }
}
