//! Outgoing `wasi:http`, only to the granted hosts. The guest follows redirects itself, so each of them is checked.

mod connect;
mod credentials;
mod reply;
mod scrubber;
mod signature;
mod socket;
mod target;

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response, Uri};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use toolcell_catalog::internal::{CallExt, Destination, RestrictionExt, Write};
use toolcell_catalog::{Call, CancellationToken};
use wasmtime::component::Linker;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

pub(crate) use self::connect::Clients;
use super::Grant;
use crate::pool::OpenFiles;
use crate::store::trace::describe_request;
use crate::store::{MAX_HEADERS, PluginBinding, Remedy, State};

const REQUESTS_AT_ONCE: usize = 16;
/// How long one more request waits. A finished request's task frees its slot only after the guest has dropped the reply.
const SLOT_WAIT: std::time::Duration = std::time::Duration::from_secs(1);
/// How many bytes a guest may write into a request before the host has sent them.
const WRITE_AHEAD: usize = 64 << 10;

type HttpFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// An instance's HTTP state, which is made on first use.
#[derive(Default)]
pub(super) struct Http(Option<Box<Egress>>);

struct Egress {
    context: WasiHttpCtx,
    hooks: Hooks,
}

struct Hooks {
    binding: Arc<PluginBinding>,
    open_files: Arc<OpenFiles>,
    call: Option<Call>,
    /// Requests run as tasks of their own. This token ends them with their call.
    call_ended: CancellationToken,
    request_slots: Arc<Semaphore>,
}

impl Grant for Http {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
    }

    fn end_call(state: &mut State, _: &Call) {
        if let Some(egress) = &mut state.grants.http.0
            && egress.hooks.call.take().is_some()
        {
            std::mem::take(&mut egress.hooks.call_ended).cancel();
            egress.hooks.request_slots = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        }
    }
}

impl Egress {
    fn new(binding: Arc<PluginBinding>, open_files: Arc<OpenFiles>) -> Box<Self> {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADERS);
        let request_slots = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        Box::new(Self {
            context,
            hooks: Hooks {
                binding,
                open_files,
                call: None,
                call_ended: CancellationToken::new(),
                request_slots,
            },
        })
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let mut egress = self
            .grants
            .http
            .0
            .take()
            .unwrap_or_else(|| Egress::new(self.binding.clone(), self.open_files.clone()));
        if egress.hooks.call.is_none() {
            egress.hooks.call.clone_from(&self.call);
        }
        let wasi = self.take_wasi();
        let (egress, wasi) = (self.grants.http.0.insert(egress), self.wasi.insert(wasi));
        WasiHttpCtxView { ctx: &mut egress.context, hooks: &mut egress.hooks, table: &mut wasi.table }
    }
}

impl WasiHttpHooks for Hooks {
    /// The client derives the `Host` header itself, from the address that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        WRITE_AHEAD
    }

    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: HttpFuture<()>,
    ) -> HttpFuture<(Response<WasiBody>, HttpFuture<()>)> {
        let (binding, call, ended) = (self.binding.clone(), self.call.clone(), self.call_ended.clone());
        let open_files = self.open_files.clone();
        let span = call
            .as_ref()
            .map(|call| binding.trace(call, || describe_request(request.method(), request.uri())))
            .unwrap_or_default();
        // The request is checked now, so that a refusal is recorded even if the guest never waits for the response.
        let checked = call
            .ok_or(Error::HttpRequestDenied)
            .and_then(|call| Ok((check(&binding, &call, &mut request)?, call)));
        let (slot, slots) = (self.request_slots.clone().try_acquire_owned().ok(), self.request_slots.clone());
        let call_ended = ended.clone();
        let sending = async move {
            let ((to, call), options) = (checked?, options.unwrap_or_default());
            let slot = match slot {
                Some(slot) => Some(slot),
                None => {
                    tokio::time::timeout(SLOT_WAIT, slots.acquire_owned()).await.ok().and_then(Result::ok)
                }
            };
            let slot = slot.ok_or(Error::ConnectionLimitReached)?;
            let sent =
                ended.run_until_cancelled(send(binding, call, open_files, &to, request, options)).await;
            let (response, pump) = sent.ok_or(Error::ConnectionTerminated)??;
            let pump = async move {
                let _slot = slot;
                ended.run_until_cancelled(pump).await;
                Ok(())
            };
            Ok::<_, Error>((response, Box::new(pump) as HttpFuture<()>))
        };
        Box::new(async move {
            let sent = sending.await;
            if !call_ended.is_cancelled() {
                span.end(|| {
                    sent.as_ref().map_or_else(Error::to_string, |(response, _)| response.status().to_string())
                });
            }
            sent
        })
    }
}

fn check(
    binding: &PluginBinding,
    call: &Call,
    request: &mut Request<WasiBody>,
) -> Result<Destination, Error> {
    // CONNECT would open a tunnel, and TRACE would echo a secret.
    let method = request.method().as_str();
    if [Method::CONNECT, Method::TRACE].iter().any(|it| it.as_str().eq_ignore_ascii_case(method)) {
        return Err(Error::HttpRequestMethodInvalid);
    }
    let to = destination(request.uri()).ok_or(Error::HttpRequestUriInvalid)?;
    if binding.origins.as_ref().is_some_and(|origins| !origins.contains(&to)) {
        let what = format!("a request to {}, which is not its record's origin", to.entry());
        binding.refuse(call, &what, Remedy::None);
        return Err(Error::HttpRequestDenied);
    }
    if !to.is_in(&binding.settings.hosts) {
        let entry = to.entry();
        binding.refuse(call, &format!("a request to {entry}"), Remedy::AllowHost(&entry));
        return Err(Error::HttpRequestDenied);
    }
    target::normalize(request)?;
    if !target::is_allowed(request, &to, &binding.settings.hosts) {
        let entry = format!("{} {}{}", request.method(), to.entry(), request.uri().path());
        binding.refuse(call, &format!("the request {entry}"), Remedy::AllowHost(&entry));
        return Err(Error::HttpRequestDenied);
    }
    if !target::is_safe(request) && !call.try_write(Write::Request) {
        return Err(Error::HttpRequestDenied);
    }
    call.note_request();
    Ok(to)
}

/// Returns a URI's host and port, or `None` unless its authority is a plain host with an optional port.
fn destination(uri: &Uri) -> Option<Destination> {
    let (authority, host) = (uri.authority()?.as_str(), uri.host().filter(|host| !host.is_empty())?);
    let port = match authority.strip_prefix(host)? {
        "" if is_encrypted(uri) => 443,
        "" => 80,
        port => port.strip_prefix(':')?.parse().ok()?,
    };
    Some(Destination::new(host, port))
}

fn is_encrypted(uri: &Uri) -> bool {
    uri.scheme() == Some(&http::uri::Scheme::HTTPS)
}

async fn send(
    binding: Arc<PluginBinding>,
    call: Call,
    open_files: Arc<OpenFiles>,
    to: &Destination,
    mut request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<(Response<WasiBody>, impl Future<Output = ()> + use<>), Error> {
    let scrubber = credentials::attach(&binding, &call, to, &mut request).await?;
    let is_head = request.method() == Method::HEAD;
    let client = binding.clients.of(call.scope(), &binding.settings.hosts, open_files);
    let time_limit =
        options.first_byte_timeout.map(|it| it.saturating_add(options.connect_timeout.unwrap_or_default()));
    let answered = timeout(time_limit.unwrap_or(Duration::MAX), client.request(request)).await;
    let response = answered.map_err(|_| Error::HttpResponseTimeout)?.map_err(|error| {
        let error = connect::classify(&error);
        if matches!(error, Error::DestinationIpProhibited) {
            // The address is left out: a tenant reads this too, and could map the network with it.
            let entry = to.entry();
            let pattern = if to.name == "localhost" { entry.clone() } else { format!("{entry}@ITS-ADDRESS") };
            let what = format!("a request to {entry}, which has a private address");
            binding.refuse(&call, &what, Remedy::AllowHost(&pattern));
            return Error::HttpRequestDenied;
        }
        error
    })?;
    let bounds = reply::Bounds { binding, call, pause: options.between_bytes_timeout };
    reply::relay(response, is_head, scrubber, bounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authority_is_a_host_and_a_port_and_nothing_else() {
        let entry =
            |uri: &str| destination(&uri.parse().unwrap()).map(|to| format!("{} {}", to.name, to.port));
        assert_eq!(entry("https://A.example/x").unwrap(), "a.example 443");
        assert_eq!(entry("http://[::1]:81").unwrap(), "[::1] 81");
        for bad in ["http://a.example@b.example", "http://a:1@a:2", "http://a.example:99999", "http://:80"] {
            assert_eq!(entry(bad), None, "{bad}");
        }
    }
}
