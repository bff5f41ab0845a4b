//! WASI's functions that can make a folder larger, each under the folder's quota.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use cap_primitives::fs::{self, DirOptions};
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, PathFlags};

use super::quota::{Quota, counted_size, growth_to};
use super::sqlite_lock::SqliteLock;
use crate::store::State;

/// An open file of a writable folder.
#[derive(Clone)]
pub(super) struct Writable {
    file: Arc<File>,
    quota: Arc<Quota>,
}

impl Writable {
    pub fn of(state: &mut State, handle: &Resource<Descriptor>) -> FsResult<Self> {
        let Descriptor::File(open) = state.table().get(handle)? else {
            return Err(ErrorCode::BadDescriptor.into());
        };
        Ok(Self { file: open.file.clone(), quota: state.quota_for_change(handle)? })
    }

    /// Writes at `offset`, or appends if there is none. The quota's lock keeps other writers from moving the cursor.
    pub async fn write(self, bytes: Bytes, offset: Option<u64>) -> io::Result<()> {
        let (measured, file, length) = (self.file.clone(), self.file, bytes.len() as u64);
        let growth = move || match offset {
            _ if length == 0 => Ok(0),
            Some(offset) => growth_to(&measured, offset.saturating_add(length)),
            None => growth_to(&measured, measured.metadata()?.len().saturating_add(length)),
        };
        let write = move || match offset {
            Some(offset) => (&*file).seek(SeekFrom::Start(offset)).and_then(|_| (&*file).write_all(&bytes)),
            None => append(&file, &bytes),
        };
        self.quota.change(growth, write).await
    }
}

/// Appends with `O_APPEND`, since another process may be appending too.
#[cfg(unix)]
fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
    let flags = fcntl_getfl(file)?;
    fcntl_setfl(file, flags | OFlags::APPEND)?;
    let written = file.write_all(bytes);
    fcntl_setfl(file, flags)?;
    written
}

#[cfg(not(unix))]
fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::End(0))?;
    file.write_all(bytes)
}

pub(super) async fn write(state: &mut State, request: (Resource<Descriptor>, Vec<u8>, u64)) -> FsResult<u64> {
    let (handle, bytes, offset) = request;
    let length = bytes.len() as u64;
    Writable::of(state, &handle)?.write(bytes.into(), Some(offset)).await?;
    Ok(length)
}

pub(super) async fn set_size(state: &mut State, (handle, size): (Resource<Descriptor>, u64)) -> FsResult<()> {
    let Writable { file, quota } = Writable::of(state, &handle)?;
    let measured = file.clone();
    Ok(quota.change(move || growth_to(&measured, size), move || file.set_len(size)).await?)
}

pub(super) async fn create_directory(
    state: &mut State,
    (handle, path): (Resource<Descriptor>, String),
) -> FsResult<()> {
    let (parent, path) = (state.dir(&handle)?.dir, PathBuf::from(path));
    let quota = state.grants.files.quota(&handle)?;
    let growth = state.creation(parent.clone(), path.clone(), fs::FollowSymlinks::No)?;
    if path.extension().is_none_or(|it| it != "lock") {
        return Ok(quota.change(growth, move || fs::create_dir(&parent, &path, &DirOptions::new())).await?);
    }
    // Taking over a stale lock is a change, though its folder exists.
    state.quota_for_change(&handle)?;
    let (_permit, tenant) = state.claim_descriptor()?;
    if let Some(lock) = quota.change(growth, move || SqliteLock::create_folder(parent, path)).await? {
        state.open_files.count(&tenant, &lock.file);
        state.grants.files.sqlite_locks.push(lock);
    }
    Ok(())
}

pub(super) async fn link(
    state: &mut State,
    request: (Resource<Descriptor>, PathFlags, String, Resource<Descriptor>, String),
) -> FsResult<()> {
    let (from_folder, flags, from_path, to_folder, to_path) = request;
    let (from, to) = (Target::of(state, (from_folder, from_path))?, Target::of(state, (to_folder, to_path))?);
    if flags.contains(PathFlags::SYMLINK_FOLLOW) {
        return Err(ErrorCode::Invalid.into());
    }
    from.check_same_grant(&to)?;
    let source = from.clone();
    let growth = move || Ok(counted_size(&fs::stat(&source.parent, &source.path, fs::FollowSymlinks::No)?));
    Ok(to.quota.change(growth, move || fs::hard_link(&from.parent, &from.path, &to.parent, &to.path)).await?)
}

pub(super) async fn rename(
    state: &mut State,
    request: (Resource<Descriptor>, String, Resource<Descriptor>, String),
) -> FsResult<()> {
    let (from_folder, from_path, to_folder, to_path) = request;
    let (from, to) = (Target::of(state, (from_folder, from_path))?, Target::of(state, (to_folder, to_path))?);
    from.check_same_grant(&to)?;
    let growth = || Ok(0);
    Ok(to.quota.change(growth, move || fs::rename(&from.parent, &from.path, &to.parent, &to.path)).await?)
}

/// A path below an open folder that is writable.
#[derive(Clone)]
struct Target {
    parent: Arc<File>,
    path: PathBuf,
    quota: Arc<Quota>,
}

impl Target {
    fn of(state: &mut State, (handle, path): (Resource<Descriptor>, String)) -> FsResult<Self> {
        Ok(Self {
            parent: state.dir(&handle)?.dir,
            path: path.into(),
            quota: state.quota_for_change(&handle)?,
        })
    }

    /// A handle keeps the quota that it was opened under, so what it names may not move to another folder's.
    fn check_same_grant(&self, other: &Self) -> FsResult<()> {
        if self.quota.is_of_same_folder(&other.quota) { Ok(()) } else { Err(ErrorCode::CrossDevice.into()) }
    }
}
