//! Compiled functions that are kept across components, so that an interpreter, or what an edit left alone, is not
//! compiled again.
//!
//! Cranelift's key is a SHA-256 of the function and of the compiler's settings. Each compilation adds its new functions
//! as one file, a *pack*: their number, an index of them, and then their code. A function is used only if it matches
//! its checksum, so any trouble costs a compilation and nothing more.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use toolcell_catalog::Digest;
use wasmtime::CacheStore;

use super::cache_folder::{CacheFolder, mark_used, open_trusted};

const SUBFOLDER: &str = "functions";
const EXTENSION: &str = "toolcell-functions";
/// Past either limit, the least recently used packs are deleted. Every compilation reads the index of each.
const MAX_SIZE: u64 = 512 << 20;
const MAX_PACKS: usize = 128;
/// One compilation adds no more than this, so that it cannot displace all other packs.
const MAX_PACK_SIZE: usize = 128 << 20;
/// An entry of an index is a key, and the length and checksum of the function's code.
const ENTRY_SIZE: usize = size_of::<Key>() + 4 + 4;

type Key = [u8; 32];

/// The functions that one compilation can reuse. The default has no packs, and keeps nothing afterwards.
#[derive(Debug, Default)]
pub(super) struct FunctionCache {
    folder: Option<CacheFolder>,
    /// What the names of this engine's packs end in.
    suffix: String,
    packs: Vec<Pack>,
    stored: HashMap<Key, Location>,
    new: Mutex<NewFunctions>,
}

#[derive(Debug)]
struct Pack {
    file: Mutex<File>,
    is_used: AtomicBool,
}

#[derive(Debug)]
struct Location {
    pack: usize,
    offset: u64,
    length: u32,
    checksum: u32,
}

#[derive(Debug, Default)]
struct NewFunctions {
    code: HashMap<Key, Vec<u8>>,
    size: usize,
}

impl FunctionCache {
    /// Creates and checks the packs' folder in that of the code cache. Returns its absolute path, or else logs why it
    /// cannot be used. The host does this, since a child compiler has no log.
    pub fn prepare_folder(code_cache: &Path) -> Option<PathBuf> {
        let folder = code_cache.join(SUBFOLDER);
        match std::path::absolute(&folder).and_then(|path| CacheFolder::open(path, EXTENSION)) {
            Ok(opened) => Some(opened.path),
            Err(error) => {
                tracing::warn!(
                    "compiled functions are not kept, since {} cannot be used: {error}",
                    folder.display()
                );
                None
            }
        }
    }

    /// Opens the packs that engines with this hash have left in a folder.
    pub fn open(folder: &Path, engine_hash: u64) -> io::Result<Self> {
        let folder = CacheFolder::open(folder.to_owned(), EXTENSION)?;
        let mut cache = Self { suffix: format!("-{engine_hash:016x}"), ..Self::default() };
        for (path, _) in folder.files()?.into_iter().take(MAX_PACKS) {
            if path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(cache.suffix.as_bytes()))
            {
                cache.add_pack(&path);
            }
        }
        Ok(Self { folder: Some(folder), ..cache })
    }

    /// Adds the functions of a pack, unless it is untrusted or cut short.
    fn add_pack(&mut self, path: &Path) -> Option<()> {
        let (mut file, size) = open_trusted(path)?;
        let mut count = [0; 4];
        file.read_exact(&mut count).ok()?;
        let index_size = u64::from(u32::from_le_bytes(count)) * ENTRY_SIZE as u64;
        let mut index = Vec::new();
        (&file).take(index_size).read_to_end(&mut index).ok()?;

        let mut offset = count.len() as u64 + index_size;
        let pack = self.packs.len();
        self.packs.push(Pack { file: file.into(), is_used: AtomicBool::new(false) });
        for entry in index.as_chunks::<ENTRY_SIZE>().0 {
            let (key, numbers) = entry.split_first_chunk()?;
            let (length, checksum) = (numbers.first_chunk()?, numbers.last_chunk()?);
            let (length, checksum) = (u32::from_le_bytes(*length), u32::from_le_bytes(*checksum));
            let end = Some(offset + u64::from(length)).filter(|end| *end <= size)?;
            self.stored.entry(*key).or_insert(Location { pack, offset, length, checksum });
            offset = end;
        }
        Some(())
    }

    fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let location = self.stored.get(key)?;
        let (pack, mut code) = (&self.packs[location.pack], vec![0; location.length as usize]);
        {
            let mut file = pack.file.lock();
            file.seek(SeekFrom::Start(location.offset)).and_then(|_| file.read_exact(&mut code)).ok()?;
        }
        pack.is_used.store(true, Relaxed);
        (checksum(key, &code) == location.checksum).then_some(code)
    }

    /// Keeps the functions that were compiled since the cache was opened.
    pub fn save(&self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        self.packs
            .iter()
            .filter(|pack| pack.is_used.load(Relaxed))
            .for_each(|pack| mark_used(&pack.file.lock()));
        let new = Vec::from_iter(std::mem::take(&mut *self.new.lock()).code);
        if new.is_empty() {
            return Ok(());
        }
        let mut index = Vec::from((new.len() as u32).to_le_bytes());
        for (key, code) in &new {
            index.extend(key);
            index.extend((code.len() as u32).to_le_bytes());
            index.extend(checksum(key, code).to_le_bytes());
        }
        let parts = [&index].into_iter().chain(new.iter().map(|(_, code)| code)).map(Vec::as_slice);
        folder.write(&format!("{}{}", Digest::of(&index), self.suffix), parts)?;
        folder.prune(MAX_SIZE, MAX_PACKS)
    }
}

impl CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        let key = key.try_into().ok()?;
        self.read(key).or_else(|| self.new.lock().code.get(key).cloned()).map(Cow::Owned)
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        let mut new = self.new.lock();
        let Ok(key) = key.try_into() else { return false };
        let fits = new.size + ENTRY_SIZE + code.len() <= MAX_PACK_SIZE;
        if fits {
            new.size += ENTRY_SIZE + code.len();
            new.code.insert(key, code);
        }
        fits
    }
}

fn checksum(key: &Key, code: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(code);
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const FUNCTIONS: [(Key, &[u8]); 2] = [([1; 32], b"first"), ([2; 32], b"the second")];

    /// Saves `FUNCTIONS` in a new folder, and returns it with the path of their pack.
    fn saved() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let cache = FunctionCache::open(folder.path(), 1).unwrap();
        assert!(FUNCTIONS.iter().all(|(key, code)| cache.insert(key, code.to_vec())));
        cache.save().unwrap();
        let (pack, _) = cache.folder.unwrap().files().unwrap().remove(0);
        (folder, pack)
    }

    /// Returns how many of `FUNCTIONS` are found. Each that is must be right.
    fn found(folder: &tempfile::TempDir, engine_hash: u64) -> usize {
        let cache = FunctionCache::open(folder.path(), engine_hash).unwrap();
        let found = FUNCTIONS.iter().filter_map(|(key, code)| Some((cache.get(key)?, code)));
        found.inspect(|(read, code)| assert_eq!(read, *code)).count()
    }

    #[test]
    fn a_function_is_found_again_only_by_the_same_engine() {
        let (folder, _) = saved();
        assert_eq!((found(&folder, 1), found(&folder, 2)), (2, 0));
    }

    #[test]
    fn no_damage_gives_wrong_code() {
        let (folder, pack) = saved();
        let whole = fs::read(&pack).unwrap();
        for position in 0..whole.len() {
            let mut altered = whole.clone();
            altered[position] ^= 0x81;
            for damaged in [&altered[..], &whole[..position]] {
                fs::write(&pack, damaged).unwrap();
                assert!(found(&folder, 1) < 2, "{position}");
            }
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_pack_that_others_can_write_is_not_read() {
        let (folder, pack) = saved();
        fs::set_permissions(pack, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
        assert_eq!(found(&folder, 1), 0);
    }

    #[test]
    fn one_compilation_adds_a_bounded_pack() {
        let cache = FunctionCache::default();
        assert!(cache.insert(&[1; 32], vec![0; MAX_PACK_SIZE / 2]));
        assert!(!cache.insert(&[2; 32], vec![0; MAX_PACK_SIZE / 2]));
    }
}
