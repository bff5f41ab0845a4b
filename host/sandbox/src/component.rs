use std::fmt;
use std::sync::{Arc, Weak};

use toolcell_catalog::{Digest, Handler, PluginSettings, Result, Tool, ToolId};

use crate::descriptor::Operations;
use crate::engine::Machine;
use crate::handler::PluginHandler;
use crate::instance::Code;
use crate::state::Role;

/// A plugin's code, compiled, linked and described. All scopes share it, and cloning it is cheap.
#[derive(Clone)]
pub struct Component(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub machine: Arc<Machine>,
    pub digest: Digest,
    pub code: Code,
    pub operations: Operations,
}

impl Component {
    /// Its operations as the tools of a plugin with this name and these settings. Fails on a bad name.
    pub fn tools(&self, name: &str, settings: &PluginSettings) -> Result<Vec<Tool>> {
        let handler: Arc<dyn Handler> = Arc::new(PluginHandler {
            component: self.clone(),
            role: Arc::new(Role { name: name.into(), settings: settings.clone() }),
            fingerprint: Digest::of(format!("{:?}", (name, self.0.digest, settings))),
        });
        let tools = self.0.operations.iter().map(|(operation, definition)| {
            let id = ToolId::new(name, operation)?;
            Ok(Tool::from_parts(id, settings.prefix, definition.clone(), settings.limits, handler.clone()))
        });
        tools.collect()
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

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Component").field(&self.0.digest).finish()
    }
}
