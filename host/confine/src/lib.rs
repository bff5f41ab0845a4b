//! Confines a native process to some files and some network.
//!
//! [`Rules`] say what a process may reach, and [`prepare`] makes a command start under them. Linux enforces them by
//! Landlock and seccomp, and by namespaces where it allows those. [`support`] tells what this system can do. The process,
//! and all that it starts, lives only as long as its [`Lifeline`].
//!
//! ```
//! use toolcell_confine::{Files, InPlace, Network, Rules, prepare, system_paths};
//!
//! # #[cfg(target_os = "linux")] {
//! let files = Files::InPlace(InPlace { readable: system_paths(), ..InPlace::default() });
//! let rules = Rules { files, network: Network::None, cwd: "/".into() };
//! let mut command = std::process::Command::new("/bin/ls");
//! let _lifeline = prepare(command.arg("/home"), Some(&rules), None)?;
//! assert!(!command.output()?.status.success());
//! # }
//! # Ok::<(), toolcell_confine::Error>(())
//! ```
//!
//! Hosts use the `toolcell` crate. What is here may change in any release.

#[cfg(target_os = "linux")]
mod linux;
mod paths;
#[cfg(not(target_os = "linux"))]
mod portable;
mod rules;
mod scratch;

use std::net::TcpListener;
use std::{fmt, io};

#[cfg(target_os = "linux")]
pub use self::linux::{Lifeline, Limit, Resources, prepare, support};
pub use self::paths::{system_paths, toolchain_paths, without};
#[cfg(not(target_os = "linux"))]
pub use self::portable::{Lifeline, Resources, prepare, support};
pub use self::rules::{Access, Files, Grant, InPlace, Mask, Network, Rules, View};
pub use self::scratch::Scratch;

/// The means of confinement that a system has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// Every rule is enforced.
    Namespaces,
    /// Landlock and seccomp alone. Masks and [`Grant::at`] have no effect, layers are read-only, the process has no
    /// `/proc` or loopback of its own, and it can change the modes and times of this user's files.
    WithoutNamespaces,
}

/// What the host learns once a process has started.
#[derive(Default)]
pub struct Started {
    /// The socket that [`Network::Through`] asked for.
    pub listener: Option<TcpListener>,
    /// Whether the kernel refused a [layer](Access::Layer), whose folder is then read-only.
    pub lacks_layer: bool,
}

/// Why a process cannot be started under its rules.
#[derive(Debug)]
pub enum Error {
    /// This system cannot enforce them. The text says what that would take.
    Unsupported(String),
    /// The preparation failed.
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(why) => f.write_str(why),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
