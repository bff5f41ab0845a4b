//! Code mode: scripts that call the catalog, the search, and the ways in which tools are offered.

mod approval;
mod failures;
mod language;
mod offers;
mod search;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcell::{Call, CallOptions, Catalog, Error, Hints, Offer, Output, RuntimeBuilder, Tool};

use crate::support::Folder;
use crate::support::gauge::Gauge;

/// A scope with `jq`, `text` and a few native tools, offered as `code`.
struct Scripts {
    catalog: Catalog,
    gauge: Gauge,
    /// The arguments of each call of `shop__save`.
    saved: Arc<Mutex<Vec<Value>>>,
    _folder: Folder,
}

fn read_only(plugin: &str, operation: &str) -> toolcell::ToolBuilder {
    let mut hints = Hints::default();
    hints.read_only = true;
    Tool::builder(plugin, operation).hints(hints)
}

impl Scripts {
    async fn start() -> Self {
        Self::with(|builder| builder).await
    }

    async fn with(configure: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> Self {
        let (folder, gauge, saved) =
            (Folder::with(&["jq", "text"]), Gauge::default(), Arc::new(Mutex::new(Vec::new())));
        let kept = saved.clone();
        let save = move |call: Call| {
            let kept = kept.clone();
            async move {
                tokio::time::sleep(std::time::Duration::from_millis(
                    call.arguments()["ms"].as_u64().unwrap_or(0),
                ))
                .await;
                kept.lock().unwrap().push(call.arguments());
                Ok(json!("saved"))
            }
        };
        let echo = async |call: Call| Ok(Output::from_json(call.arguments_json().to_owned()));
        let draw = async |call: Call| {
            Ok(Output::from(call.arguments()["value"].take())
                .with_attachment("image/png", b"\x89PNG".to_vec()))
        };
        let tools = vec![
            gauge.tool(128 << 20),
            Tool::builder("shop", "save").run(save).unwrap(),
            Tool::builder("shop", "delete").run(async |_| Ok(json!("deleted"))).unwrap(),
            read_only("shop", "echo").run(echo).unwrap(),
            read_only("shop", "draw").run(draw).unwrap(),
            read_only("my-crm", "get-sum").run(async |_| Ok(json!("hyphen"))).unwrap(),
            read_only("my-crm", "get_sum").run(async |_| Ok(json!("underscore"))).unwrap(),
        ];
        let runtime = configure(folder.builder().builtin_tools().tool_source(tools)).build().await.unwrap();
        let catalog = runtime.scope("acme", "prod").unwrap().catalog().await.offering(Offer::CODE);
        Self { catalog, gauge, saved, _folder: folder }
    }

    async fn run_with(&self, code: &str, options: CallOptions) -> Result<Output, Error> {
        self.catalog.call_named("run_code", json!({"code": code}), options).await
    }

    async fn run(&self, code: &str) -> Result<Output, Error> {
        self.run_with(code, CallOptions::new()).await
    }

    /// The report of a script that must succeed.
    async fn report(&self, code: &str) -> Value {
        self.run(code).await.unwrap_or_else(|error| panic!("{code}\n{}", error.to_json())).value()
    }

    fn saved(&self) -> Value {
        json!(*self.saved.lock().unwrap())
    }
}

/// Each call of a report or of an error, as `TOOL OUTCOME`.
fn outcomes(report: &Value) -> Vec<String> {
    let calls = report["calls"].as_array().unwrap_or_else(|| panic!("{report}"));
    calls
        .iter()
        .map(|call| format!("{} {}", call["tool"].as_str().unwrap(), call["outcome"].as_str().unwrap()))
        .collect()
}

fn without_approval(builder: RuntimeBuilder) -> RuntimeBuilder {
    let mut code = toolcell::CodeSettings::default();
    code.approve = toolcell::Approve::default();
    builder.code(code)
}
