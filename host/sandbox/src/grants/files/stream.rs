//! The stream through which a guest's libc writes to a file.

use std::io;
use std::mem::replace;

use async_trait::async_trait;
use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::{DynOutputStream, FsResult, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, poll_noop, spawn};

use super::changes::Writable;
use crate::state::State;

const MAX_WRITE: usize = 64 << 10;

struct FileStream {
    file: Writable,
    /// None if it appends.
    offset: Option<u64>,
    progress: Progress,
}

enum Progress {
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
    let stream = FileStream { file: Writable::of(state, handle)?, offset, progress: Progress::Ready };
    Ok(state.table().push(Box::new(stream) as DynOutputStream)?)
}

impl FileStream {
    fn begin(&mut self, bytes: Bytes) -> impl Future<Output = io::Result<()>> + use<> {
        let next = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        self.file.clone().write(bytes, replace(&mut self.offset, next))
    }

    fn end(&mut self, outcome: io::Result<()>) {
        self.progress = outcome.map_or_else(Progress::Failed, |()| Progress::Ready);
    }
}

#[async_trait]
impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        if let Progress::Writing(writing) = &mut self.progress {
            let Some(outcome) = poll_noop(std::pin::Pin::new(writing)) else { return Ok(0) };
            self.end(outcome);
        }
        match replace(&mut self.progress, Progress::Closed) {
            Progress::Failed(error) => Err(StreamError::LastOperationFailed(error.into())),
            Progress::Closed => Err(StreamError::Closed),
            open => {
                self.progress = open;
                Ok(MAX_WRITE)
            }
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("it wrote more to a file than `check-write` allowed"));
        }
        if !bytes.is_empty() {
            self.progress = Progress::Writing(spawn(self.begin(bytes)));
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    /// Spares the task that [`write`](Self::write) needs.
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
        if let Progress::Writing(writing) = &mut self.progress {
            let outcome = writing.await;
            self.end(outcome);
        }
    }
}
