//! Calls the plugins of a folder for one tenant, as an agent's loop would.
//!
//! `cargo xtask plugins`, then `cargo run --example folder`.

use std::time::Duration;

use serde_json::json;
use toolcell::{CallOptions, Runtime};

#[tokio::main]
async fn main() -> Result<(), toolcell::Error> {
    let runtime = Runtime::builder().plugins("target/plugins").build().await?;
    let acme = runtime.scope("acme", "prod")?;

    let catalog = acme.catalog().await;
    for diagnostic in catalog.diagnostics() {
        eprintln!("{diagnostic}");
    }
    // A model would be sent `catalog.openai_tools()` or `catalog.anthropic_tools()`.
    for tool in catalog.tools() {
        println!("offering {}", tool.name());
    }

    // A model's tool call gets JSON back, also when the call is wrong.
    println!("{}", catalog.dispatch("text__stats", r#"{"text": "to be or not to be"}"#).await);
    println!("{}", catalog.dispatch("text__stat", "{}").await);

    // The host's own calls get a typed error, and what the call used.
    let sum = acme.call("jq", "query", json!({"filter": "add", "input": [1, 2, 3]})).await?;
    println!("{sum} for {} fuel", sum.usage().fuel);

    let endless = json!({"filter": "last(repeat(1))", "input": null});
    let options = CallOptions::new().timeout(Duration::from_millis(100));
    if let Err(error) = acme.call_with("jq", "query", endless, options).await {
        println!("{}: {error}", error.kind().as_str());
    }
    Ok(())
}
