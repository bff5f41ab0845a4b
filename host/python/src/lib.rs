//! `toolcell_host._native`, which passes requests and events between Python and `toolcell-binding`.
//!
//! `toolcell_host/_native.pyi` has its types.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use toolcell_binding::{Answer, Blocked, Body, Event, Misuse, Operation, Program, Step};

/// Whether an operation succeeded, and its result or error.
type Ending = (bool, Py<PyAny>);
/// An event's kind, operation, question and body.
type Received = (&'static str, u32, u32, Py<PyAny>);

#[pyclass(frozen, module = "toolcell_host._native")]
struct Handle(toolcell_binding::Handle);

#[pymethods]
impl Handle {
    fn query(&self, py: Python<'_>, query: &str) -> PyResult<Ending> {
        ending(py, py.detach(|| self.0.query(query)).map_err(misused)?)
    }

    fn call(
        &self,
        py: Python<'_>,
        plugin: &str,
        operation: &str,
        arguments: String,
        user: Option<String>,
    ) -> PyResult<Ending> {
        block_on(self.0.call(plugin, operation, arguments, user), py.None().bind(py))
    }
}

/// An event loop's operations. Its descriptor is readable when there are events.
#[pyclass(frozen, module = "toolcell_host._native")]
struct Inbox {
    inbox: toolcell_binding::Inbox,
    /// The reading and the writing end. The writer keeps both, since writing to a closed socket would raise SIGPIPE.
    sockets: Arc<(UnixStream, UnixStream)>,
}

#[pymethods]
impl Inbox {
    #[new]
    fn new() -> PyResult<Self> {
        let sockets = Arc::new(UnixStream::pair()?);
        sockets.0.set_nonblocking(true)?;
        sockets.1.set_nonblocking(true)?;
        let notified = sockets.clone();
        // A socket that is too full for this byte is readable already.
        Ok(Self { inbox: toolcell_binding::Inbox::new(move || drop((&notified.1).write(&[0]))), sockets })
    }

    fn fileno(&self) -> RawFd {
        self.sockets.0.as_raw_fd()
    }

    fn start(&self, id: u32, handle: Option<&Handle>, request: &str, arguments: String) -> PyResult<()> {
        self.inbox.start(id, operation(handle, request, arguments)?);
        Ok(())
    }

    fn cancel(&self, id: u32) {
        self.inbox.cancel(id);
    }

    fn take(&self, py: Python<'_>) -> PyResult<Vec<Received>> {
        let _ = (&self.sockets.0).read(&mut [0; 64]);
        self.inbox
            .take()
            .into_iter()
            .map(|it| Ok((it.kind, it.id, it.number, object(py, it.body)?)))
            .collect()
    }

    fn answer(&self, number: u32, json: Option<String>, refusal: Option<String>) {
        self.inbox.answer(number, Answer::new(json, refusal));
    }
}

#[pyfunction]
fn wait(
    handle: Option<&Handle>,
    request: &str,
    arguments: String,
    answer: &Bound<'_, PyAny>,
) -> PyResult<Ending> {
    block_on(operation(handle, request, arguments)?, answer)
}

#[pyfunction]
fn shut_down(py: Python<'_>) {
    py.detach(toolcell_binding::shut_down);
}

#[pyfunction]
fn run_command(py: Python<'_>, interpreter: PathBuf, first: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| toolcell_binding::run_command(Program::Interpreter(interpreter, first), arguments))
}

fn operation(handle: Option<&Handle>, request: &str, arguments: String) -> PyResult<Operation> {
    handle
        .map_or_else(|| toolcell_binding::Handle::open(request), |it| it.0.request(request, arguments))
        .map_err(misused)
}

/// Runs an operation on this thread, without the GIL. `answer` is called with each question.
fn block_on(operation: Operation, answer: &Bound<'_, PyAny>) -> PyResult<Ending> {
    let (py, mut blocked) = (answer.py(), Blocked::new(operation));
    loop {
        let served = match py.detach(|| blocked.step()) {
            Step::End(event) => return ending(py, event),
            Step::Question(Event { number, body, .. }) => {
                let answered = object(py, body).and_then(|question| answer.call1((question,))?.extract());
                answered.map(|(json, refusal)| blocked.answer(number, Answer::new(json, refusal)))
            }
            Step::Pause => py.check_signals(),
        };
        if let Err(interruption) = served {
            // Stopping a guest waits for its worker.
            py.detach(|| drop(blocked));
            return Err(interruption);
        }
    }
}

fn ending(py: Python<'_>, event: Event) -> PyResult<Ending> {
    Ok((event.kind == "result", object(py, event.body)?))
}

fn object(py: Python<'_>, body: Body) -> PyResult<Py<PyAny>> {
    match body {
        Body::Json(text) => text.into_py_any(py),
        Body::Handle(handle) => Handle(handle).into_py_any(py),
    }
}

fn misused(misuse: Misuse) -> PyErr {
    PyTypeError::new_err(misuse.to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Handle, Inbox, run_command, shut_down, wait};
}
