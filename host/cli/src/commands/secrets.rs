//! `toolcell secrets`. A value comes on standard input, since arguments show in the list of processes.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolcell::ScopeId;
use toolcell_delivery::Delivery;
use toolcell_delivery::internal::SecretsExt;
use toolcell_store::internal::SecretId;

use crate::args::Options;
use crate::args::people::Secrets;
use crate::host;
use crate::support::input::read_arguments;
use crate::support::output::{print, say};
use crate::support::paths::local_user;

pub async fn run(command: Secrets, options: &Options) -> Result<()> {
    let settings = options.settings()?;
    let store = match command {
        Secrets::Set { .. } => options.store()?,
        _ => options.existing_store("secrets").await?,
    };
    store.open().await?;
    let delivery = host::delivery(store.clone(), &settings, options.data_folder().ok().as_deref())?;
    let outcome = run_on(&delivery, command, options).await;
    store.close().await;
    outcome
}

async fn run_on(delivery: &Delivery, command: Secrets, options: &Options) -> Result<()> {
    let (scope, by) = (ScopeId::new(&options.tenant, &options.env)?, local_user());
    let id =
        |name: &str| SecretId { scope: scope.clone(), user: options.user.clone(), name: name.to_owned() };
    match command {
        Secrets::Set { name, json } => {
            delivery.put_secret(id(&name), read_secret(json)?, Some(&by)).await?;
            print(format_args!("stored {name}"))
        }
        Secrets::Delete { name } => {
            let was_stored = delivery.delete_secret(id(&name), Some(&by)).await?;
            ensure!(was_stored, "there is no such secret. `toolcell secrets list` shows them.");
            print(format_args!("deleted {name}"))
        }
        Secrets::List { json } => {
            let secrets = delivery.list_secrets(&scope, options.user.as_deref()).await?;
            if json {
                return print(format_args!("{:#}", json!(secrets)));
            }
            for secret in &secrets {
                let [updated, kind, name] =
                    ["updated_at", "kind", "name"].map(|key| secret[key].as_str().unwrap_or("-"));
                print(format_args!("{updated}  {kind:10}  {name}"))?;
            }
            Ok(())
        }
    }
}

fn read_secret(is_json: bool) -> Result<Value> {
    if io::stdin().is_terminal() {
        say("Paste the value, then press Enter and Ctrl-D.");
    }
    let text = read_arguments("standard input", Ok(io::stdin()))?;
    if is_json {
        return serde_json::from_str(&text).context("standard input is not valid JSON");
    }
    Ok(json!({"value": text.trim_end_matches(['\r', '\n'])}))
}
