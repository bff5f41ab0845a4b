//! Opens a runtime, and closes it when the program asks, drops it or exits.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde::Deserialize;
use tokio_util::task::TaskTracker;
use toolcell::{CancellationToken, Error, ErrorKind, Result, Runtime};
use toolcell_cli::{Embedding, Program};

use crate::functions::{self, ToolDescription};
use crate::objects::{Objects, closed};
use crate::process::Process;

/// How long closing waits for cancelled calls. One whose thread is inside a function of the program cannot end.
const MAX_CALLS_WAIT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OpenRequest {
    options: Embedding,
    tools: Vec<ToolDescription>,
    hook: bool,
    approver: bool,
    /// The interpreter and the arguments with which it runs the command.
    command: (String, Vec<String>),
}

/// An open runtime. Handles and operations share it, and it closes when the last of them is dropped.
pub(crate) struct Opened {
    pub process: &'static Process,
    pub objects: Arc<Objects>,
    pub calls: TaskTracker,
    pub closer: Closer,
}

/// Closes a runtime, without keeping it open.
#[derive(Clone)]
pub(crate) struct Closer {
    pub closing: CancellationToken,
    pub closed: CancellationToken,
}

/// Counts an open SQLite file.
struct SqliteUse(&'static Process);

impl OpenRequest {
    pub async fn run(self, process: &'static Process) -> Result<Arc<Opened>> {
        let sqlite = self.options.uses_sqlite().then(|| SqliteUse::begin(process)).transpose()?;
        let tools: Result<Vec<_>> =
            self.tools.into_iter().enumerate().map(|(index, tool)| tool.into_tool(index)).collect();
        let mut builder = Runtime::builder().tool_source(tools?);
        if self.hook {
            builder = builder.hook(functions::hook);
        }
        if self.approver {
            builder = builder.approver(|call| functions::approver(call, "approver"));
        }
        let (interpreter, arguments) = self.command;
        let program =
            Program::Interpreter(interpreter.into(), arguments.into_iter().map(Into::into).collect());
        let host = self.options.start(program, builder).await.map_err(|error| {
            let kind = error.downcast_ref().map_or(ErrorKind::InvalidArguments, Error::kind);
            Error::new(kind, format!("{error:#}"))
        })?;

        let objects = Arc::new(Objects::new(host.runtime.clone()));
        let (closing, calls, closed) =
            (process.exiting.child_token(), TaskTracker::new(), CancellationToken::new());
        let opened = Opened {
            process,
            objects: objects.clone(),
            calls: calls.clone(),
            closer: Closer { closing: closing.clone(), closed: closed.clone() },
        };
        process.runtimes.spawn(async move {
            let _closed = closed.drop_guard();
            closing.cancelled().await;
            objects.close();
            calls.close();
            let _ = tokio::time::timeout(MAX_CALLS_WAIT, calls.wait()).await;
            host.stop().await;
            drop(sqlite);
        });
        Ok(Arc::new(opened))
    }
}

impl Closer {
    /// Cancels the calls in flight, and waits until their records are written.
    pub async fn close(&self) {
        self.closing.cancel();
        self.closed.cancelled().await;
    }
}

impl Opened {
    pub async fn unless_closed<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.closer.closing.run_until_cancelled(work).await.ok_or_else(closed)
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.closer.closing.cancel();
    }
}

impl SqliteUse {
    fn begin(process: &'static Process) -> Result<Self> {
        if process.has_inherited_sqlite {
            let message = "a SQLite database was open when this process forked, so using one here could corrupt it. \
                           Open runtimes only after the fork, or close them before it.";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        process.open_sqlite_files.fetch_add(1, SeqCst);
        Ok(Self(process))
    }
}

impl Drop for SqliteUse {
    fn drop(&mut self) {
        self.0.open_sqlite_files.fetch_sub(1, SeqCst);
    }
}
