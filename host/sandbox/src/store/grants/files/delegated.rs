//! WASI's functions that change a folder and need no room in it. Each passes on to wasmtime-wasi, if the call may write.

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{HostDescriptor, NewTimestamp, PathFlags};

use crate::store::State;

type Handle = Resource<Descriptor>;

pub(super) async fn unlink_file(state: &mut State, (handle, path): (Handle, String)) -> FsResult<()> {
    state.quota_for_change(&handle)?;
    state.filesystem().unlink_file_at(handle, path).await
}

pub(super) async fn remove_directory(state: &mut State, (handle, path): (Handle, String)) -> FsResult<()> {
    state.quota_for_change(&handle)?;
    let parent = state.dir(&handle)?.dir;
    let removed = state.filesystem().remove_directory_at(handle, path.clone()).await;
    let ended =
        state.grants.files.sqlite_locks.extract_if(.., |lock| lock.is_ended_by(&parent, path.as_ref()));
    if ended.count() > 0 { Ok(()) } else { removed }
}

pub(super) async fn set_times(
    state: &mut State,
    request: (Handle, NewTimestamp, NewTimestamp),
) -> FsResult<()> {
    let (handle, accessed, modified) = request;
    state.quota_for_change(&handle)?;
    state.filesystem().set_times(handle, accessed, modified).await
}

pub(super) async fn set_times_at(
    state: &mut State,
    request: (Handle, PathFlags, String, NewTimestamp, NewTimestamp),
) -> FsResult<()> {
    let (handle, flags, path, accessed, modified) = request;
    state.quota_for_change(&handle)?;
    state.filesystem().set_times_at(handle, flags, path, accessed, modified).await
}
