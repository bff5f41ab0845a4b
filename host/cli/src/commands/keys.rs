//! `toolcell keys`. It works on the database, so no server need be running.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toolcell::ScopeId;
use toolcell_catalog::internal::text::one_line;
use toolcell_store::internal::{KeyExt, KeysExt};
use toolcell_store::{Key, Role, Store, Terms};

use crate::args::Options;
use crate::args::serving::{KeyRole, Keys, NewKey};
use crate::support::output::print;
use crate::support::paths::{local_user, location};

pub async fn run(command: Keys, options: &Options) -> Result<()> {
    let store = match command {
        Keys::Create(_) => options.store()?,
        _ => options.existing_store("keys").await?,
    };
    store.open().await?;
    let outcome = match command {
        Keys::Create(new) => create(&store, new, options).await,
        Keys::List { json } => list(&store.keys().await?, json),
        Keys::Revoke { id } => {
            let key = store.revoke_key(id.trim()).await?;
            let key = key.with_context(|| {
                format!("there is no such key in {}. `toolcell keys list` shows the ids.", location(&store))
            })?;
            store.record_key_change("revoke", &key, Some(&local_user())).await;
            print(format_args!("revoked {}", key.id))
        }
    };
    store.close().await;
    outcome
}

async fn create(store: &Store, new: NewKey, options: &Options) -> Result<()> {
    let scope = ScopeId::new(&options.tenant, &options.env)?;
    let is_narrowed =
        scope != ScopeId::new("default", "default")? || options.user.is_some() || new.tools.is_some();
    let mut terms = match (new.admin, new.role) {
        (true, _) | (_, KeyRole::Admin) => {
            ensure!(
                !is_narrowed,
                "an admin's key opens every scope. Leave out --admin, or --tenant, --env and --user."
            );
            Terms::admin()
        }
        (_, KeyRole::Metrics) => {
            ensure!(
                !is_narrowed,
                "the metrics are the whole server's. Leave out --tenant, --env, --user and --tools."
            );
            Terms::metrics()
        }
        (_, KeyRole::Call) => Terms::tenant(scope, Role::Call),
        (_, KeyRole::Manage) => Terms::tenant(scope, Role::Manage),
    };
    terms.name = new.name;
    terms.tools = new.tools;
    terms.offer = options.offer();
    terms.user = options.user.clone();
    terms.expires = new.expires_in.map(|lifetime| SystemTime::now() + lifetime);
    let (key, token) = store.create_key(terms).await?;
    store.record_key_change("create", &key, Some(&local_user())).await;
    if new.json {
        let mut shown = key.to_json();
        shown["key"] = token.into();
        return print(format_args!("{shown:#}"));
    }
    tracing::info!(
        "made the key {} ({}, {}) in {}. It is shown only now.",
        key.id,
        key.terms.role().as_str(),
        describe_access(&key),
        location(store)
    );
    print(token)
}

fn list(keys: &[Key], json: bool) -> Result<()> {
    if json {
        return print(format_args!("{:#}", keys.iter().map(KeyExt::to_json).collect::<Value>()));
    }
    let width = keys.iter().map(|key| describe_access(key).len()).max().unwrap_or_default();
    for key in keys {
        let role = key.terms.role().as_str();
        let access = describe_access(key);
        let created = humantime::format_rfc3339_seconds(key.created);
        let state = match key.revoked {
            Some(_) => "revoked",
            None if key.is_expired() => "expired",
            None => "active",
        };
        let line = format!("{}  {state:7}  {role:7}  {access:width$}  {created}  {}", key.id, key.terms.name);
        print(one_line(line.trim_end()))?;
    }
    Ok(())
}

fn describe_access(Key { terms, .. }: &Key) -> String {
    let scope = terms.scope().map_or("every scope".to_owned(), |it| format!("{}/{}", it.tenant(), it.env()));
    let user = terms.user.iter().map(|user| format!(" for {}", one_line(user)));
    let tools = terms.tools.iter().map(|tools| format!(" [{}]", tools.join(",")));
    let offer = terms.offer.map(|offer| format!(" as {offer}"));
    [scope].into_iter().chain(user).chain(tools).chain(offer).collect()
}
