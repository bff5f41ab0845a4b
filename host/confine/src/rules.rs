//! What a confined process may reach, as data.

use std::path::PathBuf;

/// What a process may reach. It can never signal or inspect another process, or connect to the host's abstract sockets.
pub struct Rules {
    /// The files that it may use.
    pub files: Files,
    /// The network that it may use.
    pub network: Network,
    /// The folder in which it starts.
    pub cwd: PathBuf,
}

/// The two ways to grant files.
pub enum Files {
    /// The process sees the host's tree, and may open parts of it.
    InPlace(InPlace),
    /// The process sees a tree that has only what is granted.
    View(View),
}

/// Grants in the host's own tree. All paths have their links resolved.
#[derive(Default)]
pub struct InPlace {
    /// Files and folders that may be read and run.
    pub readable: Vec<PathBuf>,
    /// Folders that may also be written. The first is `/dev/shm` too.
    pub writable: Vec<PathBuf>,
    /// Exceptions within those, each folder before its contents.
    pub masks: Vec<(PathBuf, Mask)>,
    /// Pairs of a file and the file that is seen in its place. Like masks, they take namespaces.
    pub replaced: Vec<(PathBuf, PathBuf)>,
}

/// An exception within a granted folder.
#[derive(Clone, Copy)]
pub enum Mask {
    /// A folder that may not be renamed.
    Pinned,
    /// A file or folder that may not be changed.
    ReadOnly,
    /// A file that may not be opened.
    HiddenFile,
    /// A folder that may not be entered.
    HiddenFolder,
}

/// A tree of a process's own. The process cannot connect to a Unix socket of the host's, even in a granted folder.
pub struct View {
    /// What the tree has. A path that does not exist is left out.
    pub grants: Vec<Grant>,
    /// Paths, with their links resolved, that no grant of a folder above them includes. Such a folder is granted by its
    /// other entries, as they are at the start. A grant of something within a closed folder holds.
    pub closed: Vec<PathBuf>,
    /// An empty folder for this process alone, on the file system of its layers. Its `TMPDIR` is made there.
    pub scratch: PathBuf,
}

/// A file or folder of a [`View`].
#[derive(Clone)]
pub struct Grant {
    /// The host's path. The links on the way to it are in the view too.
    pub path: PathBuf,
    /// A second path at which the process sees it.
    pub at: Option<PathBuf>,
    /// What the process may do with it.
    pub access: Access,
}

impl Grant {
    /// A grant that is seen only at its own path.
    pub fn new(path: impl Into<PathBuf>, access: Access) -> Self {
        Self { path: path.into(), at: None, access }
    }
}

/// What a process may do with a [`Grant`].
#[derive(Clone, PartialEq)]
pub enum Access {
    /// Read and run.
    Read,
    /// Change too.
    Write,
    /// Change, but the changes go to this folder, which is made if it is missing, and the granted one stays as it is.
    Layer(PathBuf),
}

/// The network of a process.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// All that the host reaches.
    Host,
    /// A loopback of its own.
    None,
    /// A loopback of its own, on which the host [listens](crate::Started::listener) at this port of 127.0.0.1.
    Through(u16),
}
