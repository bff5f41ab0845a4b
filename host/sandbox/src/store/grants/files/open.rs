//! Opens a file or folder for a guest. Unlike wasmtime-wasi, it never waits for a pipe, and counts what it opens.

use std::io;
use std::path::Path;

use cap_fs_ext::{
    FileTypeExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt,
};
use cap_primitives::fs::{self, Metadata, OpenOptions};
use tokio::task::spawn_blocking;
use wasmtime::component::Resource;
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::filesystem::{Descriptor, Dir, File};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode, OpenFlags, PathFlags};

use crate::store::State;

pub(super) type Request = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub(super) async fn open_at(state: &mut State, request: Request) -> FsResult<Resource<Descriptor>> {
    let (handle, path_flags, path, open_flags, flags) = request;
    let (parent, preopen) = (state.dir(&handle)?, state.grants.files.preopen_index(&handle)?);
    let (options, mode) = options(path_flags, open_flags, flags)?;
    if mode.contains(OpenMode::WRITE) && parent.perms.write_not_permitted() {
        return Err(ErrorCode::NotPermitted.into());
    }
    if open_flags.contains(OpenFlags::TRUNCATE) {
        state.quota_for_change(&handle)?;
    }
    let (permit, tenant) = state.claim_descriptor()?;
    let (folder, name) = (parent.dir.clone(), path.clone());
    let open = move || {
        let file = fs::open(&folder, Path::new(&name), &options)?;
        io::Result::Ok((Metadata::from_file(&file)?, file, permit))
    };
    let (metadata, file, _permit) = if open_flags.contains(OpenFlags::CREATE) {
        let growth = state.creation(parent.dir.clone(), path.into(), FollowSymlinks::Yes)?;
        state.grants.files.quota(&handle)?.change(growth, open).await?
    } else {
        spawn_blocking(open).await.map_err(io::Error::from)??
    };
    let descriptor = if metadata.is_dir() {
        Descriptor::Dir(Dir::new(file, parent.perms, mode, false))
    } else if open_flags.contains(OpenFlags::DIRECTORY) {
        return Err(ErrorCode::NotDirectory.into());
    } else if metadata.file_type().is_fifo() {
        // WASI reads and writes at an offset, which a pipe does not have.
        return Err(ErrorCode::Unsupported.into());
    } else {
        Descriptor::File(File::new(file, parent.perms, mode, false))
    };
    let (Descriptor::Dir(Dir { dir: opened, .. }) | Descriptor::File(File { file: opened, .. })) =
        &descriptor;
    state.open_files.count(&tenant, opened);
    if let Ok(quota) = state.grants.files.quota(&handle) {
        quota.note_open(opened);
    }
    Ok(state.add_descriptor(descriptor, preopen)?)
}

fn options(path: PathFlags, open: OpenFlags, flags: DescriptorFlags) -> FsResult<(OpenOptions, OpenMode)> {
    let synchronous = DescriptorFlags::FILE_INTEGRITY_SYNC
        | DescriptorFlags::DATA_INTEGRITY_SYNC
        | DescriptorFlags::REQUESTED_WRITE_SYNC;
    if flags.intersects(synchronous) {
        return Err(ErrorCode::Unsupported.into());
    }
    if open.contains(OpenFlags::DIRECTORY) && open != OpenFlags::DIRECTORY {
        return Err(ErrorCode::Invalid.into());
    }
    let reads = flags.contains(DescriptorFlags::READ) || !flags.contains(DescriptorFlags::WRITE);
    let writes =
        flags.contains(DescriptorFlags::WRITE) || open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
    let follows = path.contains(PathFlags::SYMLINK_FOLLOW);
    let mut options = OpenOptions::new();
    options.read(reads).write(writes).truncate(open.contains(OpenFlags::TRUNCATE));
    options.create(open.contains(OpenFlags::CREATE));
    options.create_new(open.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE));
    options.maybe_dir(true).nonblock(true).follow(if follows {
        FollowSymlinks::Yes
    } else {
        FollowSymlinks::No
    });
    let mut mode = OpenMode::empty();
    mode.set(OpenMode::READ, reads);
    mode.set(OpenMode::WRITE, writes);
    Ok((options, mode))
}
