//! A guest's standard streams. What a plugin prints goes to its log, and what a program prints is its result.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::log::{Channel, GuestLog};

const MAX_WRITE: usize = 64 << 10;

/// What one run of a program is given, and what it has printed.
pub(crate) struct ProgramIo {
    /// The command line, which starts with the program's name.
    arguments: Vec<String>,
    stdin: Bytes,
    /// The bytes of each channel.
    printed: Mutex<[Vec<u8>; 2]>,
    /// The most bytes of both channels together.
    limit: u64,
}

/// Stops a program that has printed more than its call may return.
#[derive(Debug)]
pub(crate) struct OverOutputLimit;

/// A guest's standard output or error. It never fills up, since a guest that cannot print would crash.
#[derive(Clone)]
struct Stream {
    log: GuestLog,
    channel: Channel,
    program: Option<Arc<ProgramIo>>,
}

impl ProgramIo {
    pub fn new(arguments: Vec<String>, stdin: String, limit: u64) -> Arc<Self> {
        Arc::new(Self { arguments, stdin: stdin.into(), printed: Mutex::default(), limit })
    }

    /// Returns the program's standard output and its standard error.
    pub fn take_printed(&self) -> [Vec<u8>; 2] {
        std::mem::take(&mut self.printed.lock())
    }
}

/// Gives a new instance its standard streams, and a program its arguments.
pub(super) fn connect(wasi: &mut WasiCtxBuilder, log: &GuestLog, program: Option<&Arc<ProgramIo>>) {
    let stream = |channel| Stream { log: log.clone(), channel, program: program.cloned() };
    wasi.stdout(stream(Channel::Stdout)).stderr(stream(Channel::Stderr));
    if let Some(program) = program {
        wasi.args(&program.arguments).stdin(MemoryInputPipe::new(program.stdin.clone()));
    }
}

impl Stream {
    fn print(&self, bytes: &[u8]) -> Result<(), OverOutputLimit> {
        if let Some(program) = &self.program {
            let mut printed = program.printed.lock();
            if (printed[0].len() + printed[1].len() + bytes.len()) as u64 > program.limit {
                return Err(OverOutputLimit);
            }
            printed[self.channel as usize].extend_from_slice(bytes);
        }
        // The log keeps the last words on standard error, which explain a program's crash too.
        if self.program.is_none() || self.channel == Channel::Stderr {
            self.log.write(self.channel, bytes);
        }
        Ok(())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE {
            return Err(StreamError::trap("it wrote more to a stream than check-write allowed"));
        }
        self.print(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE)
    }
}

#[async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.print(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl fmt::Display for OverOutputLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it printed more than its output limit")
    }
}

impl std::error::Error for OverOutputLimit {}
