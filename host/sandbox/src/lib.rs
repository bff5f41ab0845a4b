//! Runs components under fuel, time, memory and output limits. No other crate names wasmtime.
//!
//! A [`Sandbox`] turns a plugin's bytes into a [`Component`], once per content, and a component into
//! catalog tools. A call to such a tool takes one of its scope's warm instances or makes a new one, and
//! puts it back only if the guest returned normally.
//!
//! ```
//! use toolcell_catalog::Plugin;
//! use toolcell_sandbox::{Config, PluginLocation, Sandbox};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell_catalog::Error> {
//! let sandbox = Sandbox::new(Config::default())?;
//! let plugin = Plugin::new("old", *b"\0asm\x01\0\0\0")?;
//! match sandbox.load(&plugin).await {
//!     Ok(component) => {
//!         let tools = component.tools(plugin.name(), plugin.settings(), PluginLocation::default())?;
//!         println!("{tools:?}");
//!     }
//!     Err(refusal) => assert!(refusal.message().contains("core module")),
//! }
//! # Ok(()) }
//! ```
//!
//! Hosts use the `toolcell` crate. What that does not re-export from here may change in any release.
//!
//! Each module uses only those before it: `bindings`, `compile`, `pool`, `store`, `instance`, `worlds`, `load`.

mod bindings;
mod compile;
mod instance;
mod load;
mod pool;
mod store;
mod worlds;

pub use self::compile::{
    Compiler, LARGE_COMPONENT, MAX_COMPONENT_SIZE, Outline, Requests, check_header, is_wasm,
};
pub use self::load::{Config, Sandbox, Stats};
pub use self::pool::{WarmLimits, open_file_limit};
#[cfg(feature = "http")]
pub use self::store::tls;
pub use self::store::{PluginLocation, Services};
#[cfg(feature = "openapi")]
pub use self::worlds::Api;
pub use self::worlds::Component;
