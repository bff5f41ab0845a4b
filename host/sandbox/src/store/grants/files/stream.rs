//! The stream through which a guest's libc writes to a file.

use std::io;
use std::mem::replace;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use toolcell_catalog::Call;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::{DynOutputStream, FsResult, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, poll_noop, spawn};

use super::changes::Writable;
use crate::store::State;

const MAX_WRITE: usize = 64 << 10;

/// The call that an instance's streams write for. A guest can keep a stream from one call to the next.
#[derive(Clone, Default)]
pub(super) struct StreamsCall(Arc<Mutex<Option<Call>>>);

struct FileStream {
    file: Writable,
    call: StreamsCall,
    /// Where the next write goes, or `None` if the stream appends.
    offset: Option<u64>,
    write_state: WriteState,
}

enum WriteState {
    Ready,
    Writing(AbortOnDropJoinHandle<io::Result<()>>),
    Failed(io::Error),
    Closed,
}

pub(super) fn open(
    state: &mut State,
    handle: &Resource<Descriptor>,
    offset: Option<u64>,
) -> FsResult<Resource<DynOutputStream>> {
    let file = Writable::of(state, handle)?;
    let call = state.grants.files.streams_call.get_or_insert_default().clone();
    call.set(state.call.as_ref());
    let stream = FileStream { file, call, offset, write_state: WriteState::Ready };
    Ok(state.table().push(Box::new(stream) as DynOutputStream)?)
}

impl StreamsCall {
    pub fn set(&self, call: Option<&Call>) {
        *self.0.lock() = call.cloned();
    }
}

impl FileStream {
    fn begin(&mut self, bytes: Bytes) -> impl Future<Output = io::Result<()>> + use<> {
        let next = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        // The call is asked now, since the write may run after its end.
        let allowed = self
            .call
            .0
            .lock()
            .as_ref()
            .map_or(Err(io::ErrorKind::PermissionDenied.into()), super::check_write);
        let write = self.file.clone().write(bytes, replace(&mut self.offset, next));
        async move {
            allowed?;
            write.await
        }
    }

    fn end(&mut self, outcome: io::Result<()>) {
        self.write_state = outcome.map_or_else(WriteState::Failed, |()| WriteState::Ready);
    }
}

#[async_trait]
impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        if let WriteState::Writing(writing) = &mut self.write_state {
            let Some(outcome) = poll_noop(std::pin::Pin::new(writing)) else { return Ok(0) };
            self.end(outcome);
        }
        match replace(&mut self.write_state, WriteState::Closed) {
            WriteState::Failed(error) => Err(StreamError::LastOperationFailed(error.into())),
            WriteState::Closed => Err(StreamError::Closed),
            open => {
                self.write_state = open;
                Ok(MAX_WRITE)
            }
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("it wrote more to a file than `check-write` allowed"));
        }
        if !bytes.is_empty() {
            self.write_state = WriteState::Writing(spawn(self.begin(bytes)));
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    /// Writes without spawning the task that [`write`](Self::write) needs.
    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write_ready().await?;
        let outcome = self.begin(bytes).await;
        self.end(outcome);
        self.flush()
    }

    async fn cancel(&mut self) {
        self.ready().await;
    }
}

#[async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {
        if let WriteState::Writing(writing) = &mut self.write_state {
            let outcome = writing.await;
            self.end(outcome);
        }
    }
}
