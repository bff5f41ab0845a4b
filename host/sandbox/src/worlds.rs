//! The kinds of plugin. Each is a module that drives an instance, and implements [`World`] to be listed in [`WORLDS`].

mod code_exec;
mod component;
mod connector;
mod context;
mod describe;
mod detector;
mod handler;
#[cfg(feature = "openapi")]
mod openapi;
mod profile;
mod program;
mod results;
mod run_code;
mod shared_tools;
mod taping;
mod tool;
mod typed;

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use toolcell_catalog::{PluginSettings, Result, Tool};
use wasmtime::component::{Component as Compiled, Linker};

pub use self::component::Component;
pub(crate) use self::component::Loaded;
pub(crate) use self::describe::{Candidate, DescribePermits, is_host_error, off_thread, refused};
#[cfg(feature = "openapi")]
pub use self::openapi::Api;
#[cfg(feature = "openapi")]
pub(crate) use self::openapi::Document;
pub(crate) use self::tool::OPERATIONS;
use crate::compile::descriptor::Operations;
use crate::store::{PluginLocation, State};

/// Toolcell's own worlds. A component is of the first that matches it.
const WORLDS: &[&dyn World] = &[
    &tool::ToolWorld,
    &detector::DetectorWorld,
    &code_exec::CodeExecWorld,
    &run_code::RunCodeWorld,
    &connector::ConnectorWorld,
];

/// What a component is if it is of none of Toolcell's worlds.
pub(crate) const FALLBACK: &dyn World = &typed::TypedWorld;

/// One kind of plugin: how to recognise a component of that kind, and how to learn what it offers.
#[async_trait]
pub(crate) trait World: Sync {
    /// The world's name in WIT, if it is one of Toolcell's.
    fn name(&self) -> Option<&'static str>;

    /// Defines the imports that the world adds, once for all components.
    fn link(&self, _: &mut Linker<State>) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Whether a component's exports are of this world. An error refuses the component.
    fn matches(&self, compiled: &Compiled) -> Result<bool>;

    /// Learns what a component of this world offers.
    async fn describe(&self, candidate: &Candidate<'_>) -> Result<Arc<dyn Described>>;
}

/// What a world has learnt about a component. The world gets its own type back from [`Component::described`].
pub(crate) trait Described: Any + Send + Sync {
    /// Returns the component's catalog entries for a plugin with this name and these settings, if the world has any.
    fn tools(&self, _: &Component, _name: &str, _: &PluginSettings, _: PluginLocation) -> Result<Vec<Tool>> {
        Ok(Vec::new())
    }

    /// Returns all of the operations, whichever of them a plugin's settings select.
    fn operations(&self) -> Option<&Operations> {
        None
    }

    /// Returns a sentence for each operation that cannot be offered, which says why.
    fn left_out(&self) -> &[String] {
        &[]
    }

    /// Returns a sentence for each setting that is likely a mistake for this component.
    fn check_settings(&self, _: &PluginSettings) -> Vec<String> {
        Vec::new()
    }

    /// Returns what else `operations` in a sidecar may call an operation, beside its name.
    fn labels(&self, _operation: &str) -> &[String] {
        &[]
    }
}

/// Defines the imports of all worlds.
pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    context::link(linker)?;
    WORLDS.iter().try_for_each(|world| world.link(linker))
}

/// Returns a component's world, if it is one of Toolcell's.
pub(crate) fn find(compiled: &Compiled) -> Result<Option<&'static dyn World>> {
    for &world in WORLDS {
        if world.matches(compiled)? {
            return Ok(Some(world));
        }
    }
    Ok(None)
}
