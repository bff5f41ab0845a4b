//! The objects that a program holds, and the operations that its requests become.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use toolcell::{Catalog, Error, ErrorKind, GuardStream, Result, Scope, ToolFilter};
use toolcell_catalog::internal::CatalogExt;

use crate::call::{CallRequest, Options, Wanted};
use crate::mailbox::Caller;
use crate::process::Process;
use crate::request::{Query, Request, parse};
use crate::runtime::{OpenRequest, Opened};
use crate::{Body, Event, Misuse};

/// A runtime, or one of its scopes, catalogs or streams. Each keeps the runtime open.
#[derive(Clone)]
pub struct Handle {
    process: &'static Process,
    /// `None` only while the handle is dropped.
    state: Option<Arc<State>>,
}

struct State {
    object: Object,
    opened: Arc<Opened>,
}

enum Object {
    Runtime,
    Target(Target),
    /// `None` once it is closed.
    Stream(Arc<Mutex<Option<GuardStream>>>),
}

/// What has tools.
#[derive(Clone)]
pub(crate) enum Target {
    Scope(Scope),
    Catalog(Catalog),
}

type Work = BoxFuture<'static, Result<Body>>;

/// Work that has not begun.
pub struct Operation {
    pub(crate) process: &'static Process,
    begin: Box<dyn FnOnce(Caller) -> Work + Send>,
}

impl Handle {
    fn of(process: &'static Process, opened: Arc<Opened>, object: Object) -> Body {
        Body::Handle(Self { process, state: Some(Arc::new(State { object, opened })) })
    }

    fn state(&self) -> &State {
        self.state.as_deref().expect("a handle has its state until it is dropped")
    }

    fn beside(&self, object: Object) -> Body {
        Self::of(self.process, self.state().opened.clone(), object)
    }

    /// Answers a request that needs no waiting, with a `result` or an `error`.
    pub fn query(&self, query: &str) -> Result<Event, Misuse> {
        let (query, State { object, opened }) = (parse(query)?, self.state());
        let _context = match self.process.executor() {
            Ok(executor) => executor.enter(),
            Err(error) => return Ok(Event::end(0, Err(error))),
        };
        let of_catalog = |catalog| Ok(self.beside(Object::Target(Target::Catalog(catalog))));
        let outcome = match (query, object) {
            (Query::Scope(tenant, env), _) => opened
                .runtime
                .scope(tenant, env)
                .map(|scope| self.beside(Object::Target(Target::Scope(scope)))),
            (Query::List(listing), Object::Target(Target::Catalog(it))) => {
                Ok(Body::Json(listing.of(it).to_string()))
            }
            (Query::Narrowed(names), Object::Target(Target::Catalog(it))) => {
                of_catalog(it.narrowed(&ToolFilter::new(names)))
            }
            (Query::Offering(offer), Object::Target(Target::Catalog(it))) => of_catalog(it.offering(offer)),
            (Query::NeedsApproval { name, arguments }, Object::Target(Target::Catalog(it))) => {
                Ok(Body::Json(it.needs_approval(&name, &arguments.into()).to_string()))
            }
            _ => return Err(unsuited()),
        };
        Ok(Event::end(0, outcome))
    }

    /// Prepares a request. `arguments` are those of a call, and otherwise empty.
    pub fn request(&self, request: &str, arguments: String) -> Result<Operation, Misuse> {
        let request = parse(request)?;
        if let Request::Call(call) = request {
            return Ok(self.calling(call, arguments));
        }
        if self.process.is_inherited() {
            // Nothing of the parent's may be touched, and whoever runs the operation fails it.
            return Ok(Operation::new(self.process, async |_| Ok(nothing())));
        }
        let this = self.clone();
        Ok(match (request, &self.state().object) {
            (Request::Close, Object::Runtime) => Operation::new(self.process, async move |_| {
                this.state().opened.close().await;
                Ok(nothing())
            }),
            (Request::Close, Object::Stream(stream)) => {
                let stream = stream.clone();
                Operation::new(self.process, async move |_| {
                    *stream.lock().await = None;
                    Ok(nothing())
                })
            }
            (Request::Stream(step), Object::Stream(stream)) => {
                // Two steps at once could reach the stream in either order.
                let busy = |_| {
                    Misuse("a stream takes one chunk at a time, so wait for the last one's events".to_owned())
                };
                let mut stream = stream.clone().try_lock_owned().map_err(busy)?;
                self.while_open(async move { Ok(Body::Json(step.run(&mut stream).await?.to_string())) })
            }
            (request, Object::Target(target)) => self.while_open(this.serve(request, target.clone())),
            _ => return Err(unsuited()),
        })
    }

    /// Prepares the plainest call, without the cost of a request in JSON.
    pub fn call(&self, plugin: &str, operation: &str, arguments: String, user: Option<String>) -> Operation {
        let mut options = Options::default();
        options.user = user;
        let tool = Wanted::Id(plugin.to_owned(), operation.to_owned());
        self.calling(CallRequest { tool, options, detailed: false }, arguments)
    }

    fn calling(&self, call: CallRequest, arguments: String) -> Operation {
        let this = self.clone();
        Operation::new(self.process, async move |caller| {
            let State { object: Object::Target(target), opened } = this.state() else {
                return Err(unsuited().into());
            };
            let _in_flight = opened.operations.token();
            opened.check_open()?;
            call.run(target, arguments, opened, caller).await
        })
    }

    async fn serve(self, request: Request, target: Target) -> Result<Body> {
        let runtime = &self.state().opened.runtime;
        let scope = match &target {
            Target::Scope(scope) => scope.clone(),
            Target::Catalog(catalog) => runtime.scope(catalog.scope().tenant(), catalog.scope().env())?,
        };
        Ok(match request {
            Request::Catalog => self.beside(Object::Target(Target::Catalog(scope.catalog().await))),
            Request::Replacement => {
                scope.catalog_after(&target.catalog().await).await;
                nothing()
            }
            Request::Reload => Body::Json(runtime.reload_scope(&scope).await.to_json().to_string()),
            Request::Guard(guard) => {
                let stream = guard.run(&target.catalog().await).await?;
                self.beside(Object::Stream(Arc::new(Mutex::new(Some(stream)))))
            }
            Request::Call(_) | Request::Stream(_) | Request::Close => return Err(unsuited().into()),
        })
    }

    fn while_open(&self, work: impl Future<Output = Result<Body>> + Send + 'static) -> Operation {
        let this = self.clone();
        Operation::new(self.process, async move |_| this.state().opened.unless_closed(work).await?)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(last) = self.state.take().and_then(Arc::into_inner) {
            self.process.release(last);
        }
    }
}

impl Target {
    pub async fn catalog(&self) -> Catalog {
        match self {
            Self::Scope(scope) => scope.catalog().await,
            Self::Catalog(catalog) => catalog.clone(),
        }
    }
}

impl Operation {
    /// Prepares to open a runtime.
    pub fn open(request: &str) -> Result<Self, Misuse> {
        let (request, process) = (parse::<OpenRequest>(request)?, Process::current());
        Ok(Self::new(process, async move |_| {
            Ok(Handle::of(process, request.run(process).await?, Object::Runtime))
        }))
    }

    fn new<F>(process: &'static Process, begin: impl FnOnce(Caller) -> F + Send + 'static) -> Self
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

fn nothing() -> Body {
    Body::Json("null".to_owned())
}

fn unsuited() -> Misuse {
    Misuse("this object does not take that request".to_owned())
}

impl From<Misuse> for Error {
    fn from(misuse: Misuse) -> Self {
        Self::new(ErrorKind::Internal, misuse.0)
    }
}
