//! Compiled code on disk, keyed by content and engine.
//!
//! An entry is native code that runs unchecked. So it is read only from a folder and a file that nobody
//! else can write, and only if it ends in a checksum of itself and its key. Any trouble costs a
//! compilation and nothing more.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcell_catalog::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compiler::NativeCode;

const EXTENSION: &str = "toolcell-code";
/// Past this total size, the least recently used entries are deleted.
const MAX_SIZE: u64 = 1 << 30;
/// A larger entry is mapped, since copying it would take most of the start-up. A smaller one is not worth an open file.
#[cfg(unix)]
const MAX_COPIED: u64 = 4 << 20;

pub(crate) struct CodeCache {
    folder: PathBuf,
    engine_hash: u64,
}

impl CodeCache {
    pub fn open(folder: PathBuf, engine: &Engine) -> Option<Self> {
        if let Err(error) = create_private(&folder) {
            tracing::warn!("compiled code is not kept, since {} cannot be used: {error}", folder.display());
            return None;
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Some(Self { folder, engine_hash: hasher.finish() })
    }

    pub fn get(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        // Mapping fails where the file system forbids running code.
        #[cfg(unix)]
        if let Some(component) = self.map(engine, digest) {
            return Some(component);
        }
        NativeCode(self.read(digest)?).load(engine).ok()
    }

    pub fn put(&self, digest: Digest, code: &NativeCode) {
        if let Err(error) = self.write(digest, &code.0).and_then(|()| self.prune(MAX_SIZE)) {
            tracing::warn!("compiled code could not be kept in {}: {error}", self.folder.display());
        }
    }

    fn name(&self, digest: Digest) -> String {
        format!("{digest}-{:016x}.{EXTENSION}", self.engine_hash)
    }

    #[cfg(unix)]
    fn map(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        self.folder.join(self.name(digest)).metadata().ok().filter(|it| it.len() > MAX_COPIED)?;
        let (file, _) = self.checked(digest)?;
        // Opening the entry by its name again could find another file than the one that was checked.
        let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: as in `NativeCode::load`. The file must also not change while it is mapped: nobody else can write to
        // it, and an entry is only ever replaced whole or removed. Wasmtime ignores the checksum at its end.
        unsafe { Component::deserialize_file(engine, path) }.ok()
    }

    fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        let (mut file, length) = self.checked(digest)?;
        let mut code = vec![0; length.try_into().ok()?];
        file.rewind().and_then(|()| file.read_exact(&mut code)).ok().map(|()| code)
    }

    /// Opens an entry if it can be trusted, and returns it with the length of its code.
    fn checked(&self, digest: Digest) -> Option<(File, u64)> {
        let name = self.name(digest);
        let mut stored = [0; 4];
        let mut file = File::open(self.folder.join(&name)).ok()?;
        let length = file.metadata().ok().filter(is_private)?.len().checked_sub(stored.len() as u64)?;
        let computed = checksum(&name, (&file).take(length)).ok()?;
        file.read_exact(&mut stored).ok()?;
        // The time only orders entries for pruning, and a read-only cache is still of use.
        let _ = file.set_modified(SystemTime::now());
        (stored == computed).then_some((file, length))
    }

    fn write(&self, digest: Digest, code: &[u8]) -> io::Result<()> {
        let name = self.name(digest);
        // With this suffix, what a crash leaves behind is pruned like any entry.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(&checksum(&name, code)?)?;
        file.persist(self.folder.join(name))?;
        Ok(())
    }

    fn prune(&self, max_size: u64) -> io::Result<()> {
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let mut entries: Vec<_> = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
            .filter_map(|path| {
                path.metadata().and_then(|it| Ok((it.modified()?, it.len(), path.clone()))).ok()
            })
            .collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.iter().rev() {
            total += size;
            if total > max_size {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// A CRC is enough to find damage. Whoever can forge an entry could forge a stronger hash too.
fn checksum(name: &str, code: impl Read) -> io::Result<[u8; 4]> {
    let mut hasher = crc32fast::Hasher::new();
    let mut input = BufReader::with_capacity(128 << 10, name.as_bytes().chain(code));
    while let piece @ [_, ..] = input.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        input.consume(length);
    }
    Ok(hasher.finalize().to_le_bytes())
}

fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    if is_private(&folder.metadata()?) {
        return Ok(());
    }
    Err(io::Error::other("other users can write to it. Make it your own, with mode 700."))
}

#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Outside Unix, a user's cache folder is private by its inherited permissions.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache_in(folder: &tempfile::TempDir) -> CodeCache {
        CodeCache { folder: folder.path().to_owned(), engine_hash: 1 }
    }

    #[test]
    fn an_entry_is_read_only_under_its_own_key_and_unaltered() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, a, b) = (cache_in(&folder), Digest::of("a"), Digest::of("b"));
        let path = |digest| folder.path().join(cache.name(digest));
        cache.write(a, b"code").unwrap();
        assert_eq!(cache.read(a).unwrap(), b"code");
        assert_eq!(CodeCache { engine_hash: 2, ..cache_in(&folder) }.read(a), None);

        fs::copy(path(a), path(b)).unwrap();
        assert_eq!(cache.read(b), None);

        let whole = fs::read(path(a)).unwrap();
        for damaged in [&whole[..0], &whole[..whole.len() - 1], &[b"C", &whole[1..]].concat()] {
            fs::write(path(a), damaged).unwrap();
            assert_eq!(cache.read(a), None);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_large_entry_is_mapped_unless_it_is_damaged() {
        const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
        let folder = tempfile::tempdir().unwrap();
        let (cache, digest) = (cache_in(&folder), Digest::of("a"));
        let engine = Engine::new(&crate::compile::engine::settings(false)).unwrap();
        let mut code = engine.precompile_component(EMPTY_COMPONENT).unwrap();
        code.resize(MAX_COPIED as usize + 1, 0);
        cache.write(digest, &code).unwrap();
        assert!(cache.map(&engine, digest).is_some());

        // Wasmtime never reads this byte, so only the checksum can tell.
        let path = folder.path().join(cache.name(digest));
        let mut entry = fs::read(&path).unwrap();
        entry[MAX_COPIED as usize] ^= 1;
        fs::write(&path, entry).unwrap();
        assert!(cache.get(&engine, digest).is_none());
    }

    #[cfg(unix)]
    #[test]
    fn what_others_can_write_is_not_trusted() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let (cache, digest) = (cache_in(&folder), Digest::of("a"));
        cache.write(digest, b"code").unwrap();
        fs::set_permissions(folder.path().join(cache.name(digest)), PermissionsExt::from_mode(0o666))
            .unwrap();
        assert_eq!(cache.read(digest), None);

        fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        assert!(create_private(folder.path()).is_err());
    }

    #[test]
    fn pruning_keeps_the_recently_used_and_what_is_not_ours() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, used, unused) = (cache_in(&folder), Digest::of("a"), Digest::of("b"));
        fs::write(folder.path().join("notes.txt"), [0; 1000]).unwrap();
        for (digest, age) in [(used, 200), (unused, 100)] {
            cache.write(digest, &[0; 100]).unwrap();
            let file = File::options().append(true).open(folder.path().join(cache.name(digest))).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        cache.read(used).unwrap();
        cache.prune(200).unwrap();
        assert!(cache.read(used).is_some());
        assert_eq!(cache.read(unused), None);
        assert!(folder.path().join("notes.txt").exists());
    }
}
