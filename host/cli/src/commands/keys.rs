//! `toolcell keys`. It works on the database, so no server need be running.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolcell::ScopeId;
use toolcell_catalog::internal::PluginLevel;
use toolcell_catalog::internal::text::one_line;
use toolcell_store::internal::AuditExt;
use toolcell_store::{Change, Key, Role, Store, Terms};

use crate::args::Options;
use crate::args::serving::{Keys, NewKey, TenantRole};
use crate::support::output::print;
use crate::support::paths::local_user;

pub async fn run(command: Keys, options: &Options) -> Result<()> {
    let store = options.store()?;
    let location = store.file().map_or("the database".to_owned(), |file| file.display().to_string());
    ensure!(
        matches!(command, Keys::Create(_)) || store.file().is_none_or(Path::exists),
        "there are no keys, since {location} does not exist. Give the server's --data or --database."
    );
    store.open().await?;
    let outcome = match command {
        Keys::Create(new) => create(&store, &location, new, options).await,
        Keys::List { json } => list(&store.keys().await?, json),
        Keys::Revoke { id } => {
            let key = store.revoke_key(id.trim()).await?;
            let key = key.with_context(|| {
                format!("there is no such key in {location}. `toolcell keys list` shows the ids.")
            })?;
            record(&store, "revoke", &key).await;
            print(format_args!("revoked {}", key.id))
        }
    };
    store.close().await;
    outcome
}

async fn create(store: &Store, location: &str, new: NewKey, options: &Options) -> Result<()> {
    let scope = ScopeId::new(&options.tenant, &options.env)?;
    ensure!(
        !new.admin || scope == ScopeId::new("default", "default")?,
        "an admin's key opens every scope. Leave out --admin, or --tenant and --env."
    );
    let mut terms = match (new.admin, new.role) {
        (true, _) => Terms::admin(),
        (_, TenantRole::Call) => Terms::tenant(scope, Role::Call),
        (_, TenantRole::Manage) => Terms::tenant(scope, Role::Manage),
    };
    terms.name = new.name;
    terms.tools = new.tools;
    let (key, token) = store.create_key(terms).await?;
    record(store, "create", &key).await;
    if new.json {
        let mut shown = to_json(&key);
        shown["key"] = token.into();
        return print(format_args!("{shown:#}"));
    }
    tracing::info!(
        "made the key {} ({}, {}) in {location}. It is shown only now.",
        key.id,
        key.terms.role().as_str(),
        describe_access(&key)
    );
    print(token)
}

async fn record(store: &Store, action: &str, key: &Key) {
    let level = key.terms.scope().cloned().map_or(PluginLevel::Everyone, PluginLevel::Scope);
    let change = Change::new(action, "key", &key.terms.name, Some(&key.id));
    store.record_changes(&level, Some(&local_user()), [change]).await;
}

fn list(keys: &[Key], json: bool) -> Result<()> {
    if json {
        return print(format_args!("{:#}", keys.iter().map(to_json).collect::<Value>()));
    }
    let width = keys.iter().map(|key| describe_access(key).len()).max().unwrap_or_default();
    for key in keys {
        let role = key.terms.role().as_str();
        let access = describe_access(key);
        let created = humantime::format_rfc3339_seconds(key.created);
        let state = if key.revoked.is_some() { "revoked" } else { "active" };
        let line = format!("{}  {state:7}  {role:6}  {access:width$}  {created}  {}", key.id, key.terms.name);
        print(one_line(line.trim_end()))?;
    }
    Ok(())
}

fn describe_access(key: &Key) -> String {
    let scope =
        key.terms.scope().map_or("every scope".to_owned(), |it| format!("{}/{}", it.tenant(), it.env()));
    match &key.terms.tools {
        Some(tools) => format!("{scope} [{}]", tools.join(",")),
        None => scope,
    }
}

fn to_json(Key { id, terms, created, revoked, .. }: &Key) -> Value {
    let time = |time: &_| humantime::format_rfc3339_seconds(*time).to_string();
    json!({
        "id": id,
        "name": terms.name,
        "role": terms.role(),
        "tenant": terms.scope().map(|it| it.tenant().as_str()),
        "env": terms.scope().map(|it| it.env().as_str()),
        "tools": terms.tools,
        "created": time(created),
        "revoked": revoked.as_ref().map(time),
    })
}
