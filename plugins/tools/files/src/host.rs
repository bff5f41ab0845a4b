//! The host functions that the plugin imports. Native tests get simple substitutes.

pub use self::target::{Replacement, is_available, preopens, take_unlisted};

#[cfg(target_family = "wasm")]
mod target {
    use std::io::{self, ErrorKind};
    use std::path::Path;

    use wasip2::filesystem::types::DescriptorFlags;

    use self::bindings::toolcell::plugin::folders::{self, Refusal};
    pub use self::bindings::toolcell::plugin::folders::{is_available, take_unlisted};

    #[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
    mod bindings {
        wit_bindgen::generate!({ path: "../../../wit", world: "folder-imports" });
    }

    /// The host takes only a few MiB from a guest at once.
    const CHUNK: usize = 1 << 20;

    /// The name of each granted folder, and whether it is writable.
    pub fn preopens() -> Vec<(String, bool)> {
        let is_writable = |flags: DescriptorFlags| flags.contains(DescriptorFlags::MUTATE_DIRECTORY);
        let folders = wasip2::filesystem::preopens::get_directories().into_iter();
        folders.map(|(descriptor, name)| (name, descriptor.get_flags().is_ok_and(is_writable))).collect()
    }

    /// A pending replacement of a file's content. While it is open, no other call replaces the file.
    pub struct Replacement(folders::Replacement);

    impl Replacement {
        pub fn open(folder: &str, path: &Path) -> io::Result<Self> {
            Ok(Self(folders::Replacement::open(folder, &path.to_string_lossy())?))
        }

        /// Replaces the content. The file keeps its mode, owner and hard links, and after a failure its old content.
        pub fn commit(self, content: &[u8]) -> io::Result<()> {
            content.chunks(CHUNK).try_for_each(|chunk| self.0.write(chunk))?;
            Ok(self.0.commit()?)
        }
    }

    impl From<Refusal> for io::Error {
        fn from(refusal: Refusal) -> Self {
            match refusal {
                Refusal::ReadOnly => ErrorKind::ReadOnlyFilesystem.into(),
                Refusal::NotPermitted => ErrorKind::PermissionDenied.into(),
                Refusal::DiskFull => ErrorKind::StorageFull.into(),
                Refusal::Other(cause) => Self::other(cause),
            }
        }
    }
}

#[cfg(not(target_family = "wasm"))]
mod target {
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    pub fn preopens() -> Vec<(String, bool)> {
        Vec::new()
    }

    pub fn is_available(folder: &str) -> bool {
        Path::new(folder).is_dir()
    }

    pub fn take_unlisted() -> u32 {
        0
    }

    pub struct Replacement(PathBuf);

    impl Replacement {
        pub fn open(folder: &str, path: &Path) -> io::Result<Self> {
            Ok(Self(Path::new(folder).join(path)))
        }

        pub fn commit(self, content: &[u8]) -> io::Result<()> {
            fs::write(self.0, content)
        }
    }
}
