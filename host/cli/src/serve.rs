//! `toolcell serve`.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use toolcell::Scope;
use toolcell_server::HttpServer;

use crate::args::Options;
use crate::host::Host;

pub async fn stdio(scope: Scope) -> Result<()> {
    let (told_to_stop, loading) = (told_to_stop()?, scope.clone());
    // Upstream servers start while the client shakes hands.
    tokio::spawn(async move { loading.catalog().await });
    tokio::select! {
        served = toolcell_server::serve_stdio(scope) => served.context("the MCP connection failed"),
        () = told_to_stop => Ok(()),
    }
}

pub async fn http(host: &Host, address: &str, options: &Options) -> Result<()> {
    raise_descriptor_limit();
    let (told_to_stop, settings) = (told_to_stop()?, &host.settings);
    let store = host.store.as_ref().context("a server needs a database; name a folder with --data")?;
    let server = HttpServer::new(host.runtime.clone(), store.clone())
        .metrics(host.metrics.clone())
        .request_timeout(settings.request_timeout)
        .shutdown_grace(settings.shutdown_grace)
        .connections(settings.connections)
        .origins(settings.origins.clone());
    let port_alone = address.trim_start_matches(':').parse::<u16>().map(|port| format!("127.0.0.1:{port}"));
    let server = host.audit.clone().into_iter().fold(server, HttpServer::audit);
    let server = server.bind(port_alone.as_deref().unwrap_or(address)).await?;

    if let Err(error) = leave_address(server.address(), options) {
        tracing::warn!("`toolcell reload` will need --url, since the data folder cannot be written: {error}");
    }
    tracing::info!("listening on http://{}", server.address());
    if !store.has_keys().await? {
        tracing::warn!(
            "there is no key yet, so anyone on this machine is admin. `toolcell keys create` ends that."
        );
    }
    server.run(told_to_stop).await;
    if let Ok(file) = address_file(options) {
        let _ = fs::remove_file(file);
    }
    Ok(())
}

/// Where `toolcell reload` finds the server.
pub fn address_file(options: &Options) -> Result<PathBuf> {
    Ok(options.data_folder()?.join("server.url"))
}

fn leave_address(mut address: SocketAddr, options: &Options) -> Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    fs::create_dir_all(options.data_folder()?)?;
    Ok(fs::write(address_file(options)?, format!("http://{address}\n"))?)
}

/// The handlers are in place when this returns.
#[cfg(unix)]
fn told_to_stop() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With a handler, passing a limit on a file's size is an error like any full disk, and not the end.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn told_to_stop() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// The usual 1,024 would run out long before the connections do.
fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}
