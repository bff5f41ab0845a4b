//! An OpenAPI document as a plugin. The host reads the document once, for all scopes. The bundled plugin `openapi` makes
//! each request, with the grants of the document's sidecar, and is given only what that one operation needs.

mod omitted;
mod settings;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use toolcell_catalog::internal::text::{clip, duration, size};
use toolcell_catalog::internal::{ConnectorRequest, Definition, Handler, StandIn};
use toolcell_catalog::{Call, Digest, Hints, Output, PluginSettings, Result, Tool};
use toolcell_openapi::{Credential, Operation, Skipped};

use self::omitted::Omissions;
use super::Described;
use super::component::Component;
use super::connector::{ConnectorCall, ConnectorCode};
use super::describe::{refused, shorten_reasons};
use super::handler::{ToolHandler, Work};
use super::shared_tools::{PluginTools, entry_settings};
use crate::compile::descriptor::{MAX_TIME, Operations};
use crate::instance::{Code, Instance};
use crate::store::PluginLocation;

/// The memory limit for a document's compiled schemas. It applies to an estimate that is usually many times too high.
const MAX_FOOTPRINT: usize = 1 << 30;

/// What a document says about its API, from which a sidecar can be drafted.
pub struct Api {
    /// The base URLs of the operations.
    pub servers: Vec<String>,
    /// The security schemes that a secret can serve.
    pub credentials: Vec<Credential>,
    /// How many operations have each tag.
    pub tags: BTreeMap<String, usize>,
    /// The required arguments that look like a token, which a sidecar would rather omit.
    pub tokens: Vec<String>,
}

/// A document that has been read, with its schemas compiled.
pub(crate) struct Document {
    api: Api,
    operations: Operations,
    requests: HashMap<String, Request>,
    left_out: Vec<String>,
    omissions: Omissions,
}

struct Request {
    /// How the guest makes the request, as JSON.
    definition: Box<str>,
    /// The operation's tags, and then its `operationId`.
    labels: Vec<String>,
}

/// A document with the code that makes its requests.
#[derive(Clone)]
struct OpenApi {
    document: Arc<Document>,
    code: Arc<ConnectorCode>,
    /// Keeps the code loaded for the next document.
    _runner: Component,
}

impl Document {
    /// Reads a document, and blocks. An operation that cannot be offered costs only itself.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let began = Instant::now();
        let toolcell_openapi::Document { operations, skipped, servers, credentials } =
            toolcell_openapi::read(bytes).map_err(|why| format!("{why}."))?;
        let mut document = Self {
            api: Api { servers, credentials, tags: BTreeMap::new(), tokens: Vec::new() },
            operations: Operations::new(),
            requests: HashMap::with_capacity(operations.len()),
            left_out: Vec::new(),
            omissions: Omissions::default(),
        };
        for Skipped { operation, why } in skipped {
            document.leave_out(&operation, &why);
        }
        let mut footprint = 0;
        for operation in operations {
            if footprint > MAX_FOOTPRINT {
                let most = size(MAX_FOOTPRINT as u64);
                return Err(format!("its schemas could take more than {most}. Split the document."));
            }
            if began.elapsed() > MAX_TIME {
                return Err(format!("its schemas did not compile within {}. Split it.", duration(MAX_TIME)));
            }
            footprint += document.add(operation);
        }
        shorten_reasons(&mut document.left_out, "operations");
        if document.operations.is_empty() {
            let reasons = document.left_out.iter().take(3).flat_map(|why| [" ", why]);
            return Err(format!("it has no operation under `paths` to offer.{}", String::from_iter(reasons)));
        }
        document.api.tokens = omitted::required_tokens(&document.operations);
        Ok(document)
    }

    /// Compiles an operation's schema, and returns the estimate of its memory.
    fn add(&mut self, operation: Operation) -> usize {
        let Operation { name, id, mut tags, description, parameters, request, .. } = operation;
        let mut hints = Hints::default();
        (hints.read_only, hints.destructive) = (operation.read_only, operation.destructive);
        hints.idempotent = operation.idempotent;
        let serde_json::Value::Object(parameters) = parameters else { return 0 };
        match Definition::of_upstream(None, description, parameters, None, hints) {
            Ok(definition) => {
                let footprint = definition.footprint();
                tags.iter().for_each(|tag| *self.api.tags.entry(tag.clone()).or_default() += 1);
                tags.extend(id);
                self.requests.insert(name.clone(), Request { definition: request.into(), labels: tags });
                self.operations.insert(name, Arc::new(definition));
                footprint
            }
            Err(error) => {
                self.leave_out(&name, error.message());
                0
            }
        }
    }

    fn leave_out(&mut self, operation: &str, why: &str) {
        self.left_out.push(format!("its operation '{}' is left out: {why}.", clip(operation, 128)));
    }

    /// Makes the document a plugin, whose requests `runner` makes.
    pub fn into_component(self, digest: Digest, runner: Component) -> Result<Component> {
        let code =
            runner.0.connector.clone().ok_or_else(|| refused("its runner is of another world".to_owned()))?;
        let described = OpenApi { document: Arc::new(self), code, _runner: runner.clone() };
        Ok(Component::run_by(&runner, digest, "openapi", described))
    }
}

impl Described for OpenApi {
    fn tools(
        &self,
        component: &Component,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Result<Vec<Tool>> {
        let key = stand_in_key(component, name, settings, &location);
        let reduced = self.document.omissions.apply(&self.document.operations, settings)?;
        let location = PluginLocation { settings: String::new(), ..location };
        let tools = PluginTools::lock(component, &self.code.code, name, &shared_settings(settings), location);
        let stand_in =
            Arc::new(StandIn { key, kind: tools.plugin.kind(false), keeps: Box::new(tools.plugin.clone()) });
        tools.list(reduced.as_deref().unwrap_or(&self.document.operations), |_, _| stand_in.clone())
    }

    fn operations(&self) -> Option<&Operations> {
        Some(&self.document.operations)
    }

    fn left_out(&self) -> &[String] {
        &self.document.left_out
    }

    fn check_settings(&self, settings: &PluginSettings) -> Vec<String> {
        settings::warnings(&self.document, settings)
    }

    fn labels(&self, operation: &str) -> &[String] {
        self.document.requests.get(operation).map_or(&[], |request| &request.labels)
    }
}

/// Returns the settings that scopes must have in common to share a document's entries.
fn shared_settings(all: &PluginSettings) -> PluginSettings {
    let mut shared = entry_settings(all);
    shared.config.extend(all.config.get(omitted::KEY).map(|names| (omitted::KEY.to_owned(), names.clone())));
    shared
}

fn stand_in_key(
    component: &Component,
    name: &str,
    settings: &PluginSettings,
    location: &PluginLocation,
) -> Digest {
    Digest::of(format!("{} {}", component.fingerprint(name, &shared_settings(settings)), location.component))
}

impl Work for OpenApi {
    async fn run(
        &self,
        instance: &mut Instance,
        code: &Code,
        call: &Call,
    ) -> wasmtime::Result<Result<Output>> {
        let definition = &self.document.requests[call.tool().id().operation()].definition;
        let request = ConnectorRequest {
            definition,
            action: Some(("call", call.arguments_json())),
            grant: None,
            credentials: None,
        };
        ConnectorCall { connector: &self.code, request }.run(instance, code, call).await
    }
}

impl Component {
    /// Returns the API that the plugin describes, if it is an OpenAPI document.
    pub fn api(&self) -> Option<&Api> {
        Some(&self.described::<OpenApi>()?.document.api)
    }

    /// If the plugin is an OpenAPI document, returns the handler that has its grants, and the key under which a catalog
    /// must hold it. The document's [entries](Self::tools) have no grants, so that all scopes can share them.
    pub fn api_handler(
        &self,
        name: &str,
        settings: &PluginSettings,
        location: PluginLocation,
    ) -> Option<(Digest, Arc<dyn Handler>)> {
        let (work, key) =
            (self.described::<OpenApi>()?.clone(), stand_in_key(self, name, settings, &location));
        let plugin = PluginTools::lock(self, &work.code.code, name, settings, location).plugin;
        Some((key, Arc::new(ToolHandler { plugin, work })))
    }
}
