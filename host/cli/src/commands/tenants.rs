//! `toolcell tenants`. It works on the database, which running servers follow.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolcell::TenantId;
use toolcell::internal::erase_upstream_folders;
use toolcell_catalog::internal::Erasure;
use toolcell_catalog::internal::text::one_line;
use toolcell_store::Store;
use toolcell_store::internal::{ErasureExt, ExportExt, TenantChange, TenantRow, TenantsExt};

use crate::args::Options;
use crate::args::people::{Quotas, Tenant, Tenants};
use crate::support::output::print;
use crate::support::paths::{local_user, location};
use crate::support::questions::confirm;

const PAGE: u16 = 1000;

pub async fn run(command: Tenants, options: &Options) -> Result<()> {
    let store = options.existing_store("tenants").await?;
    let outcome = run_on(&store, command, options).await;
    store.close().await;
    outcome
}

async fn run_on(store: &Store, command: Tenants, options: &Options) -> Result<()> {
    match command {
        Tenants::List { json } => list(store, json).await,
        Tenants::Quotas(quotas) => set_quotas(store, &quotas.tenant.id(options)?, &quotas).await,
        Tenants::Suspend(tenant) => set_suspended(store, &tenant.id(options)?, true).await,
        Tenants::Resume(tenant) => set_suspended(store, &tenant.id(options)?, false).await,
        Tenants::Export(tenant) => export(store, &tenant.id(options)?, options.user.as_deref()).await,
        Tenants::Erase { tenant, yes } => erase(store, &tenant.id(options)?, yes, options).await,
    }
}

impl Tenant {
    /// The tenant that is named. `default` is never assumed, since these commands can destroy.
    fn id(&self, options: &Options) -> Result<TenantId> {
        ensure!(
            options.env.as_str() == "default",
            "this is for all of a tenant's environments. Leave out --env."
        );
        let flag = Some(&options.tenant).filter(|it| it.as_str() != "default");
        ensure!(
            self.id.as_ref().zip(flag).is_none_or(|(id, flag)| id == flag),
            "two tenants are named. Name one."
        );
        self.id.as_ref().or(flag).cloned().context("name a tenant. `toolcell tenants list` shows them.")
    }
}

async fn list(store: &Store, json: bool) -> Result<()> {
    let mut rows = Vec::<TenantRow>::new();
    while let page = store.tenants(rows.last().map_or("", |last| &last.tenant), PAGE).await?
        && !page.is_empty()
    {
        rows.extend(page);
    }
    if json {
        return print(format_args!("{:#}", json!(rows)));
    }
    let width = rows.iter().map(|row| row.tenant.len()).max().unwrap_or_default();
    for TenantRow { tenant, suspended, quotas } in rows {
        let state = if suspended { "suspended" } else { "active" };
        let quotas = if quotas == json!({}) { String::new() } else { quotas.to_string() };
        print(format!("{tenant:width$}  {state:9}  {quotas}").trim_end())?;
    }
    Ok(())
}

async fn set_quotas(store: &Store, tenant: &TenantId, arguments: &Quotas) -> Result<()> {
    let stored = store.tenant(tenant).await?.map_or(json!({}), |row| row.quotas);
    let mut quotas = if arguments.reset { json!({}) } else { stored.clone() };
    let Quotas { concurrency, calls, fuel, .. } = arguments;
    for (key, text) in [("concurrency", concurrency), ("calls", calls), ("fuel", fuel)] {
        let Some(text) = text else { continue };
        let table = if arguments.per_user { &mut quotas["per_user"] } else { &mut quotas };
        table[key] = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.as_str()));
    }
    if quotas != stored {
        let change = TenantChange { quotas: Some(quotas.clone()), suspended: None };
        store.change_tenant(tenant, change, Some(&local_user())).await?;
    }
    print(format_args!("{quotas:#}"))
}

async fn set_suspended(store: &Store, tenant: &TenantId, is_suspended: bool) -> Result<()> {
    if store.tenant(tenant).await?.is_none() {
        tracing::warn!("{}", unknown(store, tenant));
    }
    let change = TenantChange { suspended: Some(is_suspended), quotas: None };
    store.change_tenant(tenant, change, Some(&local_user())).await?;
    print(format_args!("{} {tenant}", if is_suspended { "suspended" } else { "resumed" }))
}

async fn export(store: &Store, tenant: &TenantId, user: Option<&str>) -> Result<()> {
    ensure!(store.tenant(tenant).await?.is_some(), unknown(store, tenant));
    let (sender, mut pieces) = mpsc::channel::<String>(4);
    let reading = async move { anyhow::Ok(store.export(tenant, user, &sender).await?) };
    let writing = async {
        while let Some(piece) = pieces.recv().await {
            io::stdout()
                .write_all(piece.as_bytes())
                .context("the export is incomplete, since it cannot be written")?;
        }
        Ok(())
    };
    tokio::try_join!(reading, writing).map(drop)
}

async fn erase(store: &Store, tenant: &TenantId, is_confirmed: bool, options: &Options) -> Result<()> {
    let user = options.user.as_deref();
    let subject = user.map(|user| format!("user '{}' of ", one_line(user))).unwrap_or_default();
    let subject = format!("{subject}tenant '{tenant}'");
    if store.tenant(tenant).await?.is_none() {
        tracing::warn!("{}", unknown(store, tenant));
    }
    let question = format!("Erase {subject} from {}? It cannot be undone.", location(store));
    ensure!(is_confirmed || confirm(question).await != Some(false), "nothing was erased");
    store.erase(tenant, user, Some(&local_user())).await?;
    if let Ok(folder) = options.upstream_folder() {
        erase_upstream_folders(&folder, Erasure::of(tenant, user))
            .with_context(|| format!("the database is done, but not {}", folder.display()))?;
    }
    print(format_args!("erased {subject}"))
}

fn unknown(store: &Store, tenant: &TenantId) -> String {
    format!(
        "nothing is stored for tenant '{tenant}' in {}. `toolcell tenants list` shows the tenants.",
        location(store)
    )
}
