//! What a program holds of a runtime, and the operations that its requests become.

use std::sync::Arc;

use tokio::sync::Mutex;
use toolcell::{Error, ErrorKind, Result, ToolFilter};
use toolcell_catalog::internal::CatalogExt;

use crate::call::{CallRequest, Options, Wanted};
use crate::objects::{Object, Objects, Target};
use crate::process::Process;
use crate::request::{Query, Request, parse};
use crate::runtime::{Closer, OpenRequest, Opened};
use crate::{Body, Event, Misuse, Operation};

/// A runtime, or one of its scopes, catalogs or streams. Each keeps the runtime open.
#[derive(Clone)]
pub struct Handle(Arc<Entry>);

struct Entry {
    opened: Arc<Opened>,
    key: u64,
}

impl Handle {
    /// Prepares to open a runtime.
    pub fn open(request: &str) -> Result<Operation, Misuse> {
        let (request, process) = (parse::<OpenRequest>(request)?, Process::current());
        Ok(Operation::new(process, async move |_| {
            let entry = Entry { opened: request.run(process).await?, key: Objects::RUNTIME };
            Ok(Body::Handle(Self(Arc::new(entry))))
        }))
    }

    /// Answers a request that needs no waiting, with a `result` or an `error`.
    pub fn query(&self, query: &str) -> Result<Event, Misuse> {
        Ok(Event::end(0, self.answer(parse(query)?)))
    }

    /// Prepares a request. `arguments` are those of a call, and otherwise empty.
    pub fn request(&self, request: &str, arguments: String) -> Result<Operation, Misuse> {
        let (this, process) = (self.clone(), self.0.opened.process);
        Ok(match parse(request)? {
            Request::Call(call) => self.calling(call, arguments),
            Request::Close => Operation::new(process, |_| this.close()),
            Request::Stream(step) => {
                // Two steps at once could reach the stream in either order, so the lock is taken before the work begins.
                let busy = |_| {
                    Misuse("a stream takes one chunk at a time, so wait for the last one's events".to_owned())
                };
                let stream = match process.executor().and_then(|_| self.object()) {
                    Ok(Object::Stream(stream)) => Ok(stream.try_lock_owned().map_err(busy)?),
                    other => other.and(Err(unsuited())),
                };
                self.unless_closed(async move { Ok(Body::Json(step.run(&mut *stream?).await?.to_string())) })
            }
            Request::Guard(guard) => {
                guard.check()?;
                self.unless_closed(this.serve(Request::Guard(guard)))
            }
            request => self.unless_closed(this.serve(request)),
        })
    }

    /// Prepares the plainest call, without the cost of a request in JSON.
    pub fn call(&self, plugin: &str, operation: &str, arguments: String, user: Option<String>) -> Operation {
        let tool = Wanted::Id(plugin.to_owned(), operation.to_owned());
        self.calling(CallRequest { tool, options: Options::of_user(user), detailed: false }, arguments)
    }

    /// What closes the runtime, if this is the handle on the runtime itself.
    pub(crate) fn closer(&self) -> Option<Closer> {
        (self.0.key == Objects::RUNTIME).then(|| self.0.opened.closer.clone())
    }

    fn object(&self) -> Result<Object> {
        self.0.opened.objects.get(self.0.key)
    }

    fn beside(&self, object: Object) -> Result<Body> {
        let opened = self.0.opened.clone();
        Ok(Body::Handle(Self(Arc::new(Entry { key: opened.objects.add(object)?, opened }))))
    }

    fn answer(&self, query: Query) -> Result<Body> {
        let _context = self.0.opened.process.executor()?.enter();
        let target = match (query, self.object()?) {
            (Query::Scope(tenant, env), Object::Runtime(runtime)) => {
                Target::Scope(runtime.scope(tenant, env)?)
            }
            (query, Object::Target(Target::Catalog(catalog))) => match query {
                Query::List(listing) => return Ok(Body::Json(listing.of(&catalog).to_string())),
                Query::NeedsApproval { name, arguments } => {
                    return Ok(Body::Json(catalog.needs_approval(&name, &arguments.into()).to_string()));
                }
                Query::Narrowed(names) => Target::Catalog(catalog.narrowed(&ToolFilter::new(names))),
                Query::Offering(offer) => Target::Catalog(catalog.offering(offer)),
                Query::Scope(..) => return Err(unsuited()),
            },
            _ => return Err(unsuited()),
        };
        self.beside(Object::Target(target))
    }

    fn calling(&self, call: CallRequest, arguments: String) -> Operation {
        let this = self.clone();
        Operation::new(self.0.opened.process, async move |caller| {
            let _in_flight = this.0.opened.calls.token();
            let Object::Target(target) = this.object()? else { return Err(unsuited()) };
            call.run(&target, arguments, &this.0.opened, caller).await
        })
    }

    async fn serve(self, request: Request) -> Result<Body> {
        let (Object::Runtime(runtime), Object::Target(target)) =
            (self.0.opened.objects.get(Objects::RUNTIME)?, self.object()?)
        else {
            return Err(unsuited());
        };
        match (request, target) {
            (Request::Catalog, target) => {
                self.beside(Object::Target(Target::Catalog(target.catalog().await)))
            }
            (Request::Replacement, Target::Catalog(seen)) => {
                runtime.scope(seen.scope().tenant(), seen.scope().env())?.catalog_after(&seen).await;
                Ok(nothing())
            }
            (Request::Reload, Target::Scope(scope)) => {
                Ok(Body::Json(runtime.reload_scope(&scope).await.to_json().to_string()))
            }
            (Request::Guard(guard), target) => {
                let stream = guard.run(&target.catalog().await).await?;
                self.beside(Object::Stream(Arc::new(Mutex::new(Some(stream)))))
            }
            _ => Err(unsuited()),
        }
    }

    async fn close(self) -> Result<Body> {
        if let Some(closer) = self.closer() {
            closer.close().await;
        } else if let Ok(Object::Stream(stream)) = self.object() {
            *stream.lock().await = None;
        }
        Ok(nothing())
    }

    fn unless_closed(&self, work: impl Future<Output = Result<Body>> + Send + 'static) -> Operation {
        let opened = self.0.opened.clone();
        Operation::new(opened.process, async move |_| opened.unless_closed(work).await?)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Opened { process, objects, .. } = &*self.opened;
        if process.is_inherited() {
            // The runtime is the parent's to close.
            std::mem::forget(self.opened.clone());
        } else {
            process.release(objects.remove(self.key));
        }
    }
}

fn nothing() -> Body {
    Body::Json("null".to_owned())
}

fn unsuited() -> Error {
    Error::new(ErrorKind::Internal, "this object does not take that request")
}
