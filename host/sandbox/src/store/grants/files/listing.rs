//! Lists a folder for a guest in batches. wasmtime-wasi would hold all entries at once.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use cap_fs_ext::FileTypeExt;
use cap_primitives::fs::{self, DirEntry, ReadDir};
use tokio::task::spawn_blocking;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorType, DirectoryEntry, DirectoryEntryStream,
};
use wasmtime_wasi::p2::{FsError, FsResult};

use crate::pool::FilePermit;
use crate::store::State;

const BATCH: usize = 256;
/// The size of the system's buffer for an open folder.
const READER_SIZE: usize = 32 << 10;

/// What a guest's `directory-entry-stream` stands for.
#[derive(Default)]
struct Listing {
    /// The entries that were read and not yet returned, with `None` for a name that is not UTF-8.
    batch: VecDeque<Option<DirectoryEntry>>,
    /// The reader with permits for its two descriptors, or `None` once the batch has the last entry.
    rest: Option<(ReadDir, [FilePermit; 2])>,
    /// The bytes that the listing counts as against the instance's memory limit.
    size: u64,
}

pub(super) async fn open(
    state: &mut State,
    (handle,): (Resource<Descriptor>,),
) -> FsResult<Resource<DirectoryEntryStream>> {
    let folder = state.dir(&handle)?.dir;
    let permits = [state.claim_descriptor()?.0, state.claim_descriptor()?.0];
    let listing = read_batch(state, move || Ok((fs::read_base_dir(&folder)?, permits))).await?;
    Ok(Resource::new_own(state.table().push(listing)?.rep()))
}

/// Returns the next entry. A guest's libc ends a listing at its first error, so a name that is not UTF-8 is skipped.
pub(super) async fn next(
    state: &mut State,
    (stream,): (Resource<DirectoryEntryStream>,),
) -> FsResult<Option<DirectoryEntry>> {
    let handle = Resource::<Listing>::new_borrow(stream.rep());
    loop {
        let listing = state.table().get_mut(&handle)?;
        match listing.batch.pop_front() {
            Some(None) => state.grants.files.unlisted = state.grants.files.unlisted.saturating_add(1),
            Some(entry) => return Ok(entry),
            None => {
                let Listing { rest, size, .. } = std::mem::take(listing);
                state.memory.held -= size;
                let Some(rest) = rest else { return Ok(None) };
                let refilled = read_batch(state, || Ok(rest)).await?;
                *state.table().get_mut(&handle)? = refilled;
            }
        }
    }
}

pub(super) fn close(state: &mut State, stream: u32) -> wasmtime::Result<()> {
    let listing: Listing = state.table().delete(Resource::new_own(stream))?;
    state.memory.held -= listing.size;
    Ok(())
}

async fn read_batch(
    state: &mut State,
    reader: impl FnOnce() -> io::Result<(ReadDir, [FilePermit; 2])> + Send + 'static,
) -> FsResult<Listing> {
    let reading = spawn_blocking(move || {
        let (mut reader, permits) = reader()?;
        let described = reader.by_ref().map(|entry| describe(&entry?));
        // An entry may be deleted while its folder is being read.
        let present =
            described.filter(|entry| !entry.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound));
        let batch: VecDeque<_> = present.take(BATCH).collect::<io::Result<_>>()?;
        let rest = (batch.len() == BATCH).then_some((reader, permits));
        let names: usize = batch.iter().flatten().map(|entry| entry.name.len()).sum();
        let reader_size = if rest.is_some() { READER_SIZE } else { 0 };
        let size = names + batch.len() * size_of::<DirectoryEntry>() + reader_size;
        io::Result::Ok(Listing { batch, rest, size: size as u64 })
    });
    let listing = reading.await.map_err(io::Error::from)??;
    state.memory.hold(listing.size).map_err(FsError::trap)?;
    Ok(listing)
}

fn describe(entry: &DirEntry) -> io::Result<Option<DirectoryEntry>> {
    let type_ = match entry.metadata()?.file_type() {
        kind if kind.is_dir() => DescriptorType::Directory,
        kind if kind.is_file() => DescriptorType::RegularFile,
        kind if kind.is_symlink() => DescriptorType::SymbolicLink,
        kind if kind.is_block_device() => DescriptorType::BlockDevice,
        kind if kind.is_char_device() => DescriptorType::CharacterDevice,
        _ => DescriptorType::Unknown,
    };
    Ok(entry.file_name().into_string().ok().map(|name| DirectoryEntry { type_, name }))
}
