//! Work that a request has asked for, until an inbox or a blocked thread runs it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use toolcell::{Error, ErrorKind, Result};

use crate::Body;
use crate::mailbox::Caller;
use crate::process::Process;

pub(crate) type Work = BoxFuture<'static, Result<Body>>;

/// Work that has not begun.
pub struct Operation {
    pub(crate) process: &'static Process,
    begin: Box<dyn FnOnce(Caller) -> Work + Send>,
}

impl Operation {
    pub(crate) fn new<F>(process: &'static Process, begin: impl FnOnce(Caller) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Body>> + Send + 'static,
    {
        let panicked = |_| Err(Error::new(ErrorKind::Internal, "the host panicked; see its log"));
        let begin = move |caller| {
            AssertUnwindSafe(begin(caller)).catch_unwind().map(move |it| it.unwrap_or_else(panicked)).boxed()
        };
        Self { process, begin: Box::new(begin) }
    }

    pub(crate) fn run(self, caller: Caller) -> Work {
        (self.begin)(caller)
    }
}
