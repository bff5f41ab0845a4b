use std::fmt;
use std::sync::{Arc, Weak};

use toolcell_catalog::{Digest, Handler, PluginSettings, Result, Tool, ToolId};

use crate::descriptor::Operations;
use crate::engine::Machine;
use crate::handler::PluginHandler;
use crate::instance::Code;
use crate::role::{Role, Site};

/// A plugin's code, compiled, linked and described. All scopes share it, and cloning it is cheap.
#[derive(Clone)]
pub struct Component(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub machine: Arc<Machine>,
    pub digest: Digest,
    pub code: Code,
    pub operations: Operations,
    pub providers: Result<Operations, String>,
}

impl Component {
    /// Its operations and providers, as entries for a plugin with this name and these settings. Fails on a
    /// bad name.
    pub fn tools(&self, name: &str, settings: &PluginSettings, site: Site) -> Result<Vec<Tool>> {
        let handler: Arc<dyn Handler> = Arc::new(PluginHandler {
            component: self.clone(),
            role: Arc::new(Role::new(name, settings.clone(), site, self.machine().services.clone())),
            fingerprint: Digest::of(format!("{:?}", (name, self.0.digest, settings))),
        });
        let tools = self.0.operations.iter().chain(self.0.providers.iter().flatten()).map(
            |(operation, definition)| {
                let id = ToolId::new(name, operation)?;
                let prefixed = settings.prefix || definition.is_provider();
                Ok(Tool::from_parts(id, prefixed, definition.clone(), settings.limits, handler.clone()))
            },
        );
        tools.collect()
    }

    /// Why its context providers are left out, if they are. Its tools work all the same.
    pub fn provider_fault(&self) -> Option<&str> {
        self.0.providers.as_ref().err().map(String::as_str)
    }

    pub(crate) fn downgrade(&self) -> Weak<Loaded> {
        Arc::downgrade(&self.0)
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.0.machine
    }

    pub(crate) fn code(&self) -> &Code {
        &self.0.code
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
