//! A loaded component, and what a catalog can be offered of it.

use std::fmt;
use std::sync::{Arc, Weak};

use toolcell_catalog::internal::{Connector, Detector, PluginSettingsExt, Runner, ToolExt};
use toolcell_catalog::{Digest, Isolation, Limits, PluginSettings, Result, Tool, ToolId};

use crate::connector::{Connection, ConnectorPlugin};
use crate::descriptor::{Operations, Requests};
use crate::detector::{Detection, DetectorPlugin};
use crate::engine::Machine;
use crate::handler::PluginHandler;
use crate::instance::Code;
use crate::role::{PluginLocation, Role};
use crate::runner::{Described, RunnerPlugin};
use crate::shared_tools::SharedTools;
use crate::typed::Typed;

/// A plugin's code, compiled, linked and described. All scopes share it, and cloning it is cheap.
#[derive(Clone)]
pub struct Component(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub machine: Arc<Machine>,
    pub digest: Digest,
    pub is_large: bool,
    pub world: World,
    pub connection: Option<Arc<Connection>>,
    pub tools: SharedTools,
}

pub(crate) enum World {
    Tool { code: Arc<Code>, operations: Operations, providers: Result<Operations, String> },
    Typed(Arc<Code>, Typed),
    Detector(Arc<Detection>),
    Runner(Arc<Described>),
    ConnectorAlone,
}

impl Component {
    /// Its operations and providers, as entries for a plugin with this name and these settings. All who ask
    /// with the same ones get the same entries. Fails on a bad name.
    pub fn tools(&self, name: &str, settings: &PluginSettings, site: PluginLocation) -> Result<Vec<Tool>> {
        let (code, operations, providers, functions) = match &self.0.world {
            World::Tool { code, operations, providers } => (code, operations, providers.as_ref().ok(), None),
            World::Typed(code, typed) => (code, &typed.operations, None, Some(&typed.functions)),
            World::Detector(_) | World::Runner(_) | World::ConnectorAlone => return Ok(Vec::new()),
        };
        let fingerprint = self.fingerprint(name, settings);
        let role = Role::new(name, settings.clone(), site, self.machine().services.clone());
        let mut known = self.0.tools.of(fingerprint, role);
        let shared = Arc::new(PluginHandler {
            component: self.clone(),
            code: code.clone(),
            function: None,
            role: known.role.clone(),
            fingerprint,
        });
        let all = operations.iter().chain(providers.into_iter().flatten());
        let tools = all.enumerate().map(|(place, (operation, definition))| {
            known.tool(place, || {
                let id = ToolId::new(name, operation)?;
                let prefixed = settings.prefix || definition.is_provider();
                let handler = match functions.and_then(|it| it.get(operation)).cloned() {
                    function @ Some(_) => {
                        Arc::new(PluginHandler { function, ..PluginHandler::clone(&shared) })
                    }
                    None => shared.clone(),
                };
                let mut definition = match settings.description(operation) {
                    Some(words) => Arc::new(definition.described(words)),
                    None => definition.clone(),
                };
                if settings.exclusive.iter().any(|name| name.eq_ignore_ascii_case(operation)) {
                    definition = Arc::new(Arc::unwrap_or_clone(definition).exclusive(true));
                }
                Ok(Tool::from_parts(id, prefixed, definition, settings.limits, handler))
            })
        });
        tools.collect()
    }

    /// The name of its world, if that is one of ours.
    pub fn world(&self) -> Option<&'static str> {
        match self.0.world {
            World::Tool { .. } => Some("tool"),
            World::Detector(_) => Some("detector"),
            World::Runner(_) => Some("code-exec"),
            World::ConnectorAlone => Some("connector"),
            World::Typed(..) => None,
        }
    }

    /// What it asks to be granted, if its world lets it ask.
    pub fn requests(&self) -> Option<&Requests> {
        let World::Tool { code, .. } = &self.0.world else { return None };
        Some(&code.requests)
    }

    /// A sentence for each typed function that is not offered.
    pub fn left_out(&self) -> &[String] {
        let World::Typed(_, typed) = &self.0.world else { return &[] };
        &typed.left_out
    }

    /// Why its context providers are left out, if they are. Its tools work all the same.
    pub fn provider_fault(&self) -> Option<&str> {
        let World::Tool { providers, .. } = &self.0.world else { return None };
        providers.as_ref().err().map(String::as_str)
    }

    /// It as a detector with this name, if it is one. Of its settings, only the isolation and the config count.
    pub fn detector(
        &self,
        name: &str,
        settings: &PluginSettings,
        limits: Limits,
    ) -> Option<Arc<dyn Detector>> {
        let World::Detector(detection) = &self.0.world else { return None };
        Some(Arc::new(DetectorPlugin {
            component: self.clone(),
            detection: detection.clone(),
            role: Role::without_grants(name),
            limits,
            config: settings.config.clone(),
            fingerprint: (settings.isolation == Isolation::Warm).then(|| self.fingerprint(name, settings)),
        }))
    }

    /// It as the plugin that runs plans, if it is of that world.
    pub fn runner(&self, name: &str, limits: Limits) -> Option<Arc<dyn Runner>> {
        let World::Runner(described) = &self.0.world else { return None };
        let (described, role) = (described.clone(), Role::without_grants(name));
        Some(Arc::new(RunnerPlugin { component: self.clone(), described, role, limits }))
    }

    /// It as a connector with this name, if it exports one.
    pub fn connector(&self, name: &str) -> Option<Arc<dyn Connector>> {
        let connection = self.0.connection.clone()?;
        Some(Arc::new(ConnectorPlugin { name: name.to_owned(), component: self.clone(), connection }))
    }

    fn fingerprint(&self, name: &str, settings: &PluginSettings) -> Digest {
        Digest::of(format!("{:?}", (name, self.0.digest, settings)))
    }

    pub(crate) fn downgrade(&self) -> Weak<Loaded> {
        Arc::downgrade(&self.0)
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.0.machine
    }
}

impl PartialEq for Component {
    fn eq(&self, other: &Self) -> bool {
        self.0.digest == other.0.digest
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Component").field(&self.0.digest).finish()
    }
}
