//! A scope's plugins, with their health and their grants.

mod health;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use toolcell::{Catalog, Diagnostic, DiagnosticKind, Offer, ScopeId, Tool};
use toolcell_catalog::internal::{CatalogExt, ProviderExt, ToolExt, ToolKind};
use toolcell_store::internal::HealthExt;
use toolcell_store::{AuditEntry, Role};

use super::ServerState;
use super::access::{Caller, InScope};
use super::shapes::{self, Plugin, Problem};
use crate::failure::Failure;

/// How many of the scope's latest audit entries a plugin's health is judged by.
const RECENT_ENTRIES: u16 = 1000;
/// How long the list of plugins waits for the audit trail, since the list is also needed while the database hangs.
const TRAIL_TIMEOUT: Duration = Duration::from_secs(3);

type ByName<'a> = BTreeMap<&'a str, Plugin>;

/// Lists the scope's plugins, including those that did not load. It needs the role `manage`.
#[utoipa::path(
    get, path = "/v1/tenants/{tenant}/envs/{env}/plugins", params(shapes::ScopePath),
    responses(
        (status = 200, description = "The plugins", body = shapes::Plugins),
        (status = "default", description = "A failure", body = shapes::Error),
    ),
)]
pub(super) async fn list_plugins(
    State(node): State<Arc<ServerState>>,
    caller: Caller,
    InScope(view): InScope,
) -> Result<Json<shapes::Plugins>, Failure> {
    caller.require(Role::Manage)?;
    let catalog = view.catalog_with(|_| true).await.offering(Offer::TOOLS);
    let mut plugins = loaded(&catalog);
    let mut problems = Vec::new();
    for diagnostic in catalog.diagnostics() {
        let level = if diagnostic.is_error() { "error" } else { "warning" };
        let problem = Problem { level, message: diagnostic.message.clone() };
        match diagnostic.plugin.as_deref() {
            Some(name) => add_problem(entry(&mut plugins, name), diagnostic, problem),
            None => problems.push(problem),
        }
    }
    let trail = recent_entries(&node, view.scope.id()).await.unwrap_or_else(|| {
        let message = "The audit trail cannot be read, so no plugin's health reflects its calls.".to_owned();
        problems.push(Problem { level: "warning", message });
        Vec::new()
    });
    for plugin in plugins.values_mut() {
        let warnings = [health::missing_grants(plugin), health::failing_calls(plugin, &trail)];
        for message in warnings.into_iter().flatten() {
            if plugin.health == "ok" {
                plugin.health = "warning";
            }
            plugin.problems.push(Problem { level: "warning", message });
        }
    }
    Ok(Json(shapes::Plugins { plugins: plugins.into_values().collect(), problems }))
}

async fn recent_entries(node: &ServerState, scope: &ScopeId) -> Option<Vec<AuditEntry>> {
    let store = &node.server.store;
    let reading = store.unless_down(async {
        node.flush_audit().await;
        store.audit_trail(scope, None, RECENT_ENTRIES).await
    });
    tokio::time::timeout(TRAIL_TIMEOUT, reading).await.ok()?.ok()
}

fn loaded(catalog: &Catalog) -> ByName<'_> {
    let mut plugins = ByName::new();
    for tool in catalog.tools().iter().filter(|tool| !tool.is_builtin()) {
        describe(&mut plugins, catalog, tool).tools.push(tool.name().to_owned());
    }
    for provider in catalog.providers() {
        describe(&mut plugins, catalog, provider.entry()).providers.push(provider.name().to_owned());
    }
    // A narrowed key sees only what it was given.
    if catalog.filter().is_none() {
        let detectors = catalog.detectors().filter(|it| !it.is_bundled()).map(|it| (it.name(), "detector"));
        let connectors =
            catalog.connectors().iter().filter(|it| !it.is_bundled()).map(|it| (it.name(), "connector"));
        for (name, kind) in detectors.chain(connectors) {
            entry(&mut plugins, name).kind.get_or_insert(kind);
        }
    }
    plugins
}

fn entry<'a, 'b>(plugins: &'b mut ByName<'a>, name: &'a str) -> &'b mut Plugin {
    plugins.entry(name).or_insert_with(|| Plugin { name: name.to_owned(), health: "ok", ..Plugin::default() })
}

fn describe<'a, 'b>(plugins: &'b mut ByName<'a>, catalog: &Catalog, tool: &'a Tool) -> &'b mut Plugin {
    let plugin = entry(plugins, tool.id().plugin());
    let limits = tool.limits();
    if plugin.kind.is_some() {
        return plugin;
    }
    plugin.kind = Some(match tool.kind() {
        ToolKind::Component { .. } => "component",
        ToolKind::Upstream => "upstream",
        ToolKind::Native | ToolKind::Builtin => "native",
    });
    if let Some(mut profile) = catalog.profile(tool) {
        let timeout_ms = limits.timeout.as_millis() as u64;
        plugin.digest = tool.digest().map(|digest| digest.to_string());
        plugin.limits = json!({"fuel": limits.fuel, "timeout_ms": timeout_ms, "memory": limits.memory, "output": limits.output});
        let take = |key: &str| profile.get_mut(key).map(Value::take).unwrap_or_default();
        [plugin.origin, plugin.isolation, plugin.requested, plugin.granted] =
            ["origin", "isolation", "requested", "granted"].map(take);
    }
    plugin
}

/// Adds a problem to a plugin. The first one sets its health, since the most serious diagnostics come first.
fn add_problem(plugin: &mut Plugin, diagnostic: &Diagnostic, problem: Problem) {
    if plugin.problems.is_empty() {
        let is_compiling = matches!(diagnostic.kind, DiagnosticKind::Compiling { .. });
        plugin.health = if is_compiling { "compiling" } else { problem.level };
    }
    if plugin.origin.is_null() {
        plugin.origin = diagnostic.origin.as_str().into();
    }
    plugin.problems.push(problem);
}
