//! `toolcell serve`: serves the tools over standard input and output, or over HTTP.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use toolcell::{Offer, Scope};
use toolcell_catalog::internal::CatalogExt;
use toolcell_server::HttpServer;
use toolcell_server::internal::{Auth, HttpServerExt, Model, serve_stdio_as};
use toolcell_store::internal::KeysExt;

use crate::args::Options;
use crate::args::serving::Serve;
use crate::config::{ProxyFlags, Settings};
use crate::host::Host;
use crate::support::errors::is_unknown_format;
use crate::support::output::say;
use crate::support::signals::stop_signal;

pub async fn run(host: &Host, scope: &Scope, arguments: &Serve, options: &Options) -> Result<()> {
    if host.settings.offer.contains(Offer::CODE) {
        tokio::spawn(prepare_scripts(scope.clone()));
    }
    match &arguments.listen {
        Some(address) => http(host, address, arguments, options).await,
        None => stdio(scope.clone(), options.user.as_deref(), &host.settings).await,
    }
}

/// Compiles the plugin that runs scripts before the first one comes, and tells the operator if there is none.
async fn prepare_scripts(scope: Scope) {
    if let Err(error) = scope.catalog().await.prepare_scripts().await {
        tracing::error!("{error}");
    }
}

async fn stdio(scope: Scope, user: Option<&str>, settings: &Settings) -> Result<()> {
    let stop_signal = stop_signal()?;
    let loading = scope.clone();
    // Load the catalog now, so that upstream MCP servers start during the client's handshake.
    tokio::spawn(async move { loading.catalog().await });
    tokio::select! {
        served = serve_stdio_as(scope, user, settings.offer, settings.elicits) => served.context("the MCP connection failed"),
        () = stop_signal => Ok(()),
    }
}

async fn http(host: &Host, address: &str, arguments: &Serve, options: &Options) -> Result<()> {
    let stop_signal = stop_signal()?;
    let settings = &host.settings;
    let ProxyFlags { format, agent, .. } = &settings.flags;
    ensure!(
        settings.proxy.upstream.is_some() || !settings.models.is_empty() || (format.is_none() && !agent),
        "--format and --agent are for the proxy. Name the model's server with --upstream."
    );
    let store = host.store.as_ref().context("a server needs a database; name a folder with --data")?;
    let mut server = HttpServer::new(host.runtime.clone(), store.clone())
        .delivery(host.delivery().await?.clone())
        .metrics(host.metrics.clone())
        .request_timeout(settings.request_timeout)
        .shutdown_grace(settings.shutdown_grace)
        .connections(settings.connections)
        .origins(settings.origins.clone())
        .quotas(host.quotas.clone())
        .auth(settings.auth.clone())
        .elicits(settings.elicits)
        .offer(settings.offer)
        .models(settings.proxy.clone(), settings.models.clone());
    if let Some(audit) = &host.audit {
        server = server.audit(audit.clone());
    }
    if let (Some(certificate), Some(key)) = (&arguments.tls_cert, &arguments.tls_key) {
        server = server.tls(certificate, key);
    }
    let scheme = if arguments.tls_cert.is_some() { "https" } else { "http" };
    let port_alone = address.trim_start_matches(':').parse::<u16>().map(|port| format!("127.0.0.1:{port}"));
    let server = server.bind(port_alone.as_deref().unwrap_or(address)).await?;
    host.delivery().await?.run_updaters(&host.runtime).await?;

    if let Err(error) = write_address_file(scheme, server.address(), &settings.auth, options) {
        tracing::warn!("`toolcell reload` will need --url, since the data folder cannot be written: {error}");
    }
    tracing::info!("listening on {scheme}://{}", server.address());
    if arguments.is_authors {
        say(format_args!("Console: {scheme}://{0}/\nMCP:     {scheme}://{0}/mcp", server.address()));
    } else if settings.auth.issuers.is_empty() && !store.has_keys().await? {
        tracing::warn!(
            "there is no key yet, so anyone on this machine is admin. `toolcell keys create` ends that."
        );
    }
    let outcome = tokio::select! {
        () = server.run(stop_signal) => Ok(()),
        Err(error) = check_models(host) => Err(error),
    };
    if let Ok(file) = options.address_file() {
        let _ = fs::remove_file(file);
    }
    outcome
}

/// Checks each model's format by opening a guard stream, which also compiles the guard before the first request.
/// Plugins may add formats, so this waits for them to load. It runs beside the server, so health probes do not wait.
async fn check_models(host: &Host) -> Result<()> {
    let settings = &host.settings;
    let scope = host.runtime.scope("default", "default")?;
    let models = settings.models.iter().map(|(_, model)| model).chain([&settings.proxy]);
    for model in models.filter(|model| model.upstream.is_some()) {
        let catalog = scope.catalog().await;
        let model = Model { format: model.format.clone().filter(|_| !model.is_auto()), ..model.clone() };
        match catalog.guard(model.guard_options()).await {
            Ok(mut stream) => drop(stream.finish().await),
            // An unknown format is fatal, unless a plugin is broken: that plugin may provide the format.
            Err(error)
                if is_unknown_format(&error) && !catalog.diagnostics().iter().any(|it| it.is_error()) =>
            {
                return Err(error.into());
            }
            Err(error) => tracing::error!("the proxy cannot serve tenant 'default': {error}"),
        }
    }
    Ok(())
}

fn write_address_file(scheme: &str, mut address: SocketAddr, auth: &Auth, options: &Options) -> Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    fs::create_dir_all(options.data_folder()?)?;
    // A certificate is for the public name, and seldom for an address.
    let url = auth.url.clone().filter(|_| scheme == "https").unwrap_or(format!("{scheme}://{address}"));
    Ok(fs::write(options.address_file()?, format!("{url}\n"))?)
}
