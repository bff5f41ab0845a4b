//! Compiled code on disk, keyed by content and engine.
//!
//! An entry is read only if it ends in a checksum of itself and its key. Any trouble costs a compilation and nothing
//! more.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use toolcell_catalog::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::cache_folder::{CacheFolder, mark_used, open_trusted};
use super::compiler::NativeCode;
use super::engine::compatibility_hash;

const EXTENSION: &str = "toolcell-code";
/// Past this total size, the least recently used entries are deleted.
const MAX_SIZE: u64 = 1 << 30;
/// A larger entry is mapped, since copying it would take most of the start-up. A smaller one is not worth an open file.
#[cfg(unix)]
const MAX_COPIED: u64 = 4 << 20;

pub(crate) struct CodeCache {
    folder: CacheFolder,
    engine_hash: u64,
}

impl CodeCache {
    pub fn open(folder: PathBuf, engine: &Engine) -> Option<Self> {
        match CacheFolder::open(folder.clone(), EXTENSION) {
            Ok(folder) => Some(Self { folder, engine_hash: compatibility_hash(engine) }),
            Err(error) => {
                tracing::warn!(
                    "compiled code is not kept, since {} cannot be used: {error}",
                    folder.display()
                );
                None
            }
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder.path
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
        if let Err(error) = self.write(digest, &code.0).and_then(|()| self.folder.prune(MAX_SIZE, usize::MAX))
        {
            tracing::warn!("compiled code could not be kept in {}: {error}", self.folder().display());
        }
    }

    fn name(&self, digest: Digest) -> String {
        format!("{digest}-{:016x}", self.engine_hash)
    }

    #[cfg(unix)]
    fn map(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        self.folder.path_of(&self.name(digest)).metadata().ok().filter(|it| it.len() > MAX_COPIED)?;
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
        let (mut file, size) = open_trusted(&self.folder.path_of(&name))?;
        let length = size.checked_sub(stored.len() as u64)?;
        let computed = checksum(&name, (&file).take(length)).ok()?;
        file.read_exact(&mut stored).ok()?;
        mark_used(&file);
        (stored == computed).then_some((file, length))
    }

    fn write(&self, digest: Digest, code: &[u8]) -> io::Result<()> {
        let name = self.name(digest);
        self.folder.write(&name, [code, &checksum(&name, code)?])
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::compile::EngineKind;

    fn cache_in(folder: &tempfile::TempDir) -> CodeCache {
        CodeCache { folder: CacheFolder::open(folder.path().to_owned(), EXTENSION).unwrap(), engine_hash: 1 }
    }

    #[test]
    fn an_entry_is_read_only_under_its_own_key_and_unaltered() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, a, b) = (cache_in(&folder), Digest::of("a"), Digest::of("b"));
        let path = |digest| cache.folder.path_of(&cache.name(digest));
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
        let engine = Engine::new(&EngineKind::default().settings()).unwrap();
        let mut code = engine.precompile_component(EMPTY_COMPONENT).unwrap();
        code.resize(MAX_COPIED as usize + 1, 0);
        cache.write(digest, &code).unwrap();
        assert!(cache.map(&engine, digest).is_some());

        // Wasmtime never reads this byte, so only the checksum can tell.
        let path = cache.folder.path_of(&cache.name(digest));
        let mut entry = fs::read(&path).unwrap();
        entry[MAX_COPIED as usize] ^= 1;
        fs::write(&path, entry).unwrap();
        assert!(cache.get(&engine, digest).is_none());
    }

    #[cfg(unix)]
    #[test]
    fn an_entry_that_others_can_write_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, digest) = (cache_in(&folder), Digest::of("a"));
        cache.write(digest, b"code").unwrap();
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        fs::set_permissions(cache.folder.path_of(&cache.name(digest)), mode).unwrap();
        assert_eq!(cache.read(digest), None);
    }
}
