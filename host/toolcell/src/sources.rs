//! The places that tools come from. Each module has one [`ToolSource`](toolcell_catalog::ToolSource).

#[cfg(feature = "bundled")]
pub(crate) mod bundled;
pub(crate) mod folder;
pub(crate) mod stored;
pub(crate) mod supplied;
#[cfg(feature = "upstream")]
pub(crate) mod upstream;
#[cfg(feature = "workspace")]
pub(crate) mod workspaces;
