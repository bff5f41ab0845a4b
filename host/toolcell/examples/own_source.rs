//! A host with no plugin folder. Each tenant's components come from the host's own store, and the `greeter`
//! plugin calls one of the host's functions.
//!
//! `cargo xtask plugins`, then `cargo run --example own_source`.

use std::collections::HashMap;

use serde_json::json;
use toolcell::{
    BoxError, Call, CallOptions, Error, Plugin, PluginSettings, PluginSource, Runtime, ScopeId, Tool,
    async_trait,
};

/// Stands for a database of what each tenant has uploaded.
struct Uploads(HashMap<&'static str, Vec<Plugin>>);

#[async_trait]
impl PluginSource for Uploads {
    async fn plugins(&self, scope: &ScopeId) -> Result<Vec<Plugin>, BoxError> {
        Ok(self.0.get(scope.tenant().as_str()).cloned().unwrap_or_default())
    }
}

/// Travels with a call. Native tools can read it, and guests cannot.
struct Customers(HashMap<u64, &'static str>);

async fn look_up(call: Call) -> Result<serde_json::Value, Error> {
    let id = call.arguments()["id"].as_u64().unwrap_or_default();
    let name = call.data::<Customers>().and_then(|customers| customers.0.get(&id));
    name.map(|name| json!({"name": name})).ok_or_else(|| Error::tool(format!("there is no customer {id}")))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let lookup = Tool::builder("crm", "lookup")
        .description("Finds a customer by id.")
        .parameters(json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}))
        .run(look_up)?;

    let wasm =
        std::fs::read("target/examples/greeter.wasm").map_err(|_| "run `cargo xtask plugins` first")?;
    let mut granted = PluginSettings::default();
    granted.calls.push("crm__lookup".into());
    let greeter = Plugin::new("greeter", wasm)?;
    let uploads = [("acme", vec![greeter.clone().with_settings(granted)]), ("globex", vec![greeter])];

    let runtime =
        Runtime::builder().tool_source(vec![lookup]).plugin_source(Uploads(uploads.into())).build().await?;

    // One tenant has the plugin and the grant, one only the plugin, and one neither.
    for tenant in ["acme", "globex", "initech"] {
        let options = CallOptions::new().data(Customers([(7, "Ada")].into()));
        let catalog = runtime.scope(tenant, "prod")?.catalog().await;
        println!(
            "{tenant}: {}",
            catalog.dispatch_with("greeter__greet", json!({"customer": 7}), options).await
        );
    }
    Ok(())
}
