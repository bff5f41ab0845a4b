//! Outgoing `wasi:http`, to the granted hosts alone. Redirects are the guest's to follow, so each is checked.

mod connect;
mod credentials;
mod reply;
mod signature;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response, Uri};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use toolcell_catalog::internal::{CallExt, Destination};
use toolcell_catalog::{Call, CancellationToken};
use wasmtime::component::Linker;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

pub(crate) use self::connect::Clients;
use crate::open_files::OpenFiles;
use crate::role::Role;
use crate::state::{MAX_HEADERS, State};

const REQUESTS_AT_ONCE: usize = 16;
/// What a guest may write into a request before the host has sent it.
const WRITE_AHEAD: usize = 64 << 10;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// An instance's side of HTTP.
pub(crate) struct Egress {
    context: WasiHttpCtx,
    hooks: Hooks,
}

struct Hooks {
    role: Arc<Role>,
    open_files: Arc<OpenFiles>,
    call: Option<Call>,
    /// Requests run as tasks of their own. This ends them with their call.
    call_ended: CancellationToken,
    room: Arc<Semaphore>,
}

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

impl Egress {
    fn new(role: Arc<Role>, open_files: Arc<OpenFiles>) -> Box<Self> {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADERS);
        let room = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        Box::new(Self {
            context,
            hooks: Hooks { role, open_files, call: None, call_ended: CancellationToken::new(), room },
        })
    }

    pub fn end_call(&mut self) {
        if self.hooks.call.take().is_some() {
            std::mem::take(&mut self.hooks.call_ended).cancel();
            self.hooks.room = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let mut egress =
            self.egress.take().unwrap_or_else(|| Egress::new(self.role.clone(), self.open_files.clone()));
        if egress.hooks.call.is_none() {
            egress.hooks.call.clone_from(&self.call);
        }
        let wasi = self.take_wasi();
        let (egress, wasi) = (self.egress.insert(egress), self.wasi.insert(wasi));
        WasiHttpCtxView { ctx: &mut egress.context, hooks: &mut egress.hooks, table: &mut wasi.table }
    }
}

impl WasiHttpHooks for Hooks {
    /// The client then derives it from the address that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        WRITE_AHEAD
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (role, call, ended) = (self.role.clone(), self.call.clone(), self.call_ended.clone());
        let open_files = self.open_files.clone();
        // Checked now, so that a refusal is on record even if the guest never waits for it.
        let checked =
            call.ok_or(Error::HttpRequestDenied).and_then(|call| Ok((check(&role, &call, &request)?, call)));
        let place = self.room.clone().try_acquire_owned().map_err(|_| Error::ConnectionLimitReached);
        Box::new(async move {
            let ((to, call), place, options) = (checked?, place?, options.unwrap_or_default());
            let sent = ended.run_until_cancelled(send(role, call, open_files, &to, request, options)).await;
            let (response, pump) = sent.ok_or(Error::ConnectionTerminated)??;
            let pump = async move {
                let _place = place;
                ended.run_until_cancelled(pump).await;
                Ok(())
            };
            Ok((response, Box::new(pump) as Pending<()>))
        })
    }
}

fn check(role: &Role, call: &Call, request: &Request<WasiBody>) -> Result<Destination, Error> {
    // One would open a tunnel, and the other echo a secret.
    let method = request.method().as_str();
    if [Method::CONNECT, Method::TRACE].iter().any(|it| it.as_str().eq_ignore_ascii_case(method)) {
        return Err(Error::HttpRequestMethodInvalid);
    }
    let to = destination(request.uri()).ok_or(Error::HttpRequestUriInvalid)?;
    if role.origins.as_ref().is_some_and(|origins| !origins.contains(&to)) {
        role.refuse(call, &format!("a request to {}, which is not its record's origin", to.entry()), "");
        return Err(Error::HttpRequestDenied);
    }
    if !to.is_in(&role.settings.hosts) {
        let entry = to.entry();
        role.refuse(call, &format!("a request to {entry}"), &format!("[allow] hosts = [{entry:?}]"));
        return Err(Error::HttpRequestDenied);
    }
    call.note_request();
    Ok(to)
}

/// None unless the authority is a plain host with an optional port.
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
    role: Arc<Role>,
    call: Call,
    open_files: Arc<OpenFiles>,
    to: &Destination,
    mut request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<(Response<WasiBody>, impl Future<Output = ()> + use<>), Error> {
    let secrets = credentials::attach(&role, &call, to, &mut request).await?;
    let is_head = request.method() == Method::HEAD;
    let client = role.clients.of(call.scope(), &role.settings.hosts, open_files);
    let patience =
        options.first_byte_timeout.map(|it| it.saturating_add(options.connect_timeout.unwrap_or_default()));
    let answered = timeout(patience.unwrap_or(Duration::MAX), client.request(request)).await;
    let response = answered.map_err(|_| Error::HttpResponseTimeout)?.map_err(|error| {
        let error = connect::classify(&error);
        if matches!(error, Error::DestinationIpProhibited) {
            // The address is left out: a tenant reads this too, and could map the network with it.
            let entry = to.entry();
            let line = if to.name == "localhost" { entry.clone() } else { format!("{entry}@ITS-ADDRESS") };
            let what = format!("a request to {entry}, which has a private address");
            role.refuse(&call, &what, &format!("[allow] hosts = [{line:?}]"));
            return Error::HttpRequestDenied;
        }
        error
    })?;
    let bounds = reply::Bounds { role, call, pause: options.between_bytes_timeout };
    reply::relay(response, is_head, secrets, bounds)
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
