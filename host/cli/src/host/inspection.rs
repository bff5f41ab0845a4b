//! Loads one plugin by itself, and describes what it is and which grants it asks for.

mod api;
mod sidecar;
mod wassette;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use toolcell::{Digest, Plugin, PluginSettings, Tool};
use toolcell_catalog::internal::ToolExt;
use toolcell_catalog::internal::text::{clip, one_line, size};
use toolcell_sandbox::{Component, Config, Outline, PluginLocation, Sandbox, check_header, is_wasm};

pub use self::wassette::Policy;
use crate::args::Options;
use crate::config::Settings;
use crate::host::compiler::child_compiler;
use crate::support::output;

/// Loads components for inspection. It shares a host's compile cache, so an inspected plugin then starts at once.
pub struct Inspector(Sandbox);

pub struct Inspection {
    name: String,
    digest: Digest,
    size: usize,
    outline: Outline,
    /// The component and its tools, or why a host would refuse it.
    loaded: Result<(Component, Vec<Tool>), String>,
    /// Wassette's policy for the component, from which the sidecar is then drafted.
    pub policy: Option<Policy>,
}

impl Inspector {
    pub fn new(options: &Options, settings: &Settings) -> Result<Self> {
        let code_cache = options.cache_folder();
        Ok(Self(Sandbox::new(Config {
            code_cache,
            compiler: child_compiler(options, settings)?,
            logs_guest_output: true,
            openapi_runner: Some(|| toolcell_bundled::OPENAPI.wasm()),
            ..Config::default()
        })?))
    }

    /// Fails only if the bytes are WebAssembly, and no component or program. `Inspection::refusal` tells whether it loads.
    pub async fn inspect(&self, name: &str, wasm: &[u8]) -> Result<Inspection> {
        let outline = is_wasm(wasm).then(|| Outline::of(wasm)).transpose().map_err(|why| anyhow!(why))?;
        let outline = outline.unwrap_or_default();
        let plugin = Plugin::new(name, wasm)?;
        let with_tools = |component: Component| {
            component
                .tools(name, &PluginSettings::default(), PluginLocation::default())
                .map(|tools| (component, tools))
        };
        let loaded = self.0.load(&plugin).await.and_then(with_tools).map_err(|why| one_line(why.message()));
        let (name, digest) = (name.to_owned(), plugin.digest());
        Ok(Inspection { name, digest, size: wasm.len(), outline, loaded, policy: None })
    }

    /// Like `inspect`, but fails unless a host would load the bytes from a `.wasm` file.
    pub async fn inspect_loadable(&self, name: &str, wasm: &[u8]) -> Result<Inspection> {
        check_header(wasm).map_err(|why| anyhow!(why))?;
        let inspection = self.inspect(name, wasm).await?;
        match inspection.refusal() {
            Some(why) => Err(anyhow!("{why}")),
            None => Ok(inspection),
        }
    }
}

impl Inspection {
    pub fn refusal(&self) -> Option<&str> {
        self.loaded.as_ref().err().map(String::as_str)
    }

    pub fn to_json(&self) -> Value {
        let operation = |tool: &Tool| {
            let mut json = tool.to_json();
            json["result"] = json!(tool.result().map(|schema| schema.as_json()));
            json
        };
        json!({
            "name": self.name,
            "digest": format!("{:?}", self.digest),
            "size": self.size,
            "world": self.component().and_then(Component::world),
            "operations": self.tools(false).map(operation).collect::<Value>(),
            "providers": self.tools(true).map(|it| it.id().operation()).collect::<Value>(),
            "left_out": self.component().map_or(&[][..], Component::left_out),
            "imports": self.outline.imports,
            "exports": self.outline.exports,
            "requests": self.component().and_then(Component::requests),
            "sidecar": self.sidecar(),
            "error": self.refusal(),
        })
    }

    pub fn to_text(&self) -> String {
        let is_program = self.outline.is_preview_1
            || self.outline.exports.iter().all(|it| it.starts_with("wasi:cli/run@"));
        let world = match self.component() {
            Some(component) if component.world().is_none() && is_program => "a WASI command",
            Some(component) => {
                component.world().unwrap_or("its own, so its typed functions are the operations")
            }
            None => "unknown, since it does not load",
        };
        let lines = [
            ("Name", vec![self.name.clone()]),
            ("World", vec![world.to_owned()]),
            ("Digest", vec![format!("{:?}", self.digest)]),
            ("Size", vec![size(self.size as u64)]),
            ("Operations", self.tools(false).map(signature).collect()),
            ("Providers", self.tools(true).map(signature).collect()),
            ("Left out", self.component().map(|it| it.left_out().to_vec()).unwrap_or_default()),
            ("Tags", self.tags()),
            ("Exports", self.outline.exports.clone()),
            ("Imports", self.outline.imports.clone()),
            ("Asks for", self.component().map(|_| self.describe_requests()).unwrap_or_default()),
        ];
        let sidecar = self.component().map(|_| format!("\n\n{}", self.sidecar()));
        table(lines) + &sidecar.unwrap_or_default()
    }

    /// Lists the operations and the requested grants, for an operator who has just added the plugin.
    pub fn summary(&self) -> String {
        let operations = self.tools(false).map(|tool| tool.id().operation()).collect::<Vec<_>>().join(", ");
        table([
            ("  Operations", Vec::from_iter(Some(operations).filter(|it| !it.is_empty()))),
            ("  Asks for", self.describe_requests()),
        ])
    }

    pub fn wants_grants(&self) -> bool {
        !self.requested_grants().is_empty()
    }

    fn describe_requests(&self) -> Vec<String> {
        let requested = self.requested_grants();
        if !requested.is_empty() {
            return requested;
        }
        let cannot_ask = self.component().is_some_and(|it| it.world().is_none());
        let nothing = if cannot_ask {
            "nothing, though only its author knows if it needs dirs or env"
        } else {
            "nothing"
        };
        vec![nothing.to_owned()]
    }

    fn requested_grants(&self) -> Vec<String> {
        if let Some(api) = self.component().and_then(Component::api) {
            return api::requested_grants(api);
        }
        let Some(requests) = self.component().and_then(Component::requests) else {
            // A component of another world cannot ask, so its imports are all that there is to go by.
            let hints = [("wasi:http/outgoing-handler", "hosts"), ("wasi:keyvalue/", "keyvalue")];
            let hinted = hints.into_iter().filter(|(import, _)| self.imports(import));
            return hinted.map(|(_, grant)| format!("{grant}, to judge by its imports")).collect();
        };
        let lists = [
            ("hosts", &requests.hosts),
            ("dirs", &requests.dirs),
            ("databases", &requests.databases),
            ("env", &requests.env),
            ("calls", &requests.calls),
            ("secrets", &requests.secrets),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        let lines = lists.map(|(grant, items)| format!("{grant}: {}", items.join(", ")));
        lines.chain(requests.keyvalue.then(|| "keyvalue".to_owned())).collect()
    }

    fn imports(&self, prefix: &str) -> bool {
        self.outline.imports.iter().any(|import| import.starts_with(prefix))
    }

    /// The tags of an OpenAPI document, each with the number of its operations.
    fn tags(&self) -> Vec<String> {
        let tags = self.component().and_then(Component::api).into_iter().flat_map(|api| &api.tags);
        let tags = Vec::from_iter(tags.map(|(tag, count)| format!("{tag} ({count})")));
        tags.chunks(6).map(|some| some.join(", ")).collect()
    }

    fn component(&self) -> Option<&Component> {
        self.loaded.as_ref().ok().map(|(component, _)| component)
    }

    fn tools(&self, providers: bool) -> impl Iterator<Item = &Tool> {
        let all = self.loaded.iter().flat_map(|(_, tools)| tools);
        all.filter(move |tool| tool.provider_descriptor().is_some() == providers)
    }
}

/// Describes a tool in one line, such as `convert(value, unit?)  Converts a length.`
fn signature(tool: &Tool) -> String {
    let schema = tool.parameters().as_json();
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let names: Vec<_> =
        names.map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" })).collect();
    format!("{}({})  {}", tool.id().operation(), names.join(", "), output::summary(tool))
}

/// Lays out labelled rows. The values come from an untrusted plugin, so each is clipped and put on one line.
fn table<const N: usize>(rows: [(&str, Vec<String>); N]) -> String {
    let lines = rows.iter().flat_map(|(label, values)| {
        let labels = [*label].into_iter().chain(std::iter::repeat(""));
        labels.zip(values).map(|(label, value)| format!("{label:14}{}", one_line(&clip(value, 2000))))
    });
    lines.collect::<Vec<_>>().join("\n")
}
