//! Explains why a component that compiled is not a plugin, and what to do about it.

use toolcell_catalog::internal::text::clip;
use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use crate::compile::is_initializer;
use crate::worlds::OPERATIONS;

/// Checks that a component which is of none of Toolcell's worlds may have functions to offer.
pub(super) fn check_foreign_exports(component: &Component) -> Result<(), String> {
    let component_type = component.component_type();
    let exports: Vec<_> = component_type.exports(component.engine()).collect();
    let is_type = |item: &ComponentItem| matches!(item, ComponentItem::Type(_) | ComponentItem::Component(_));
    let is_ours = |name: &&str| name.starts_with("toolcell:plugin/") && !is_initializer(name);
    Err(if exports.is_empty() {
        "it exports nothing, so it is truncated or no plugin. Copy or build it again.".to_owned()
    } else if exports.iter().all(|(_, export)| is_type(&export.ty)) {
        "it is a WIT package, which has types but no code. Use a component that implements it.".to_owned()
    } else if let Some(name) = exports.iter().map(|(name, _)| *name).find(is_ours) {
        format!(
            "it is of the wrong world: it exports {}, but not {OPERATIONS}. \
             Build it for the world `tool`, as toolcell-sdk does, or for `detector`, `code-exec` or `run-code`.",
            clip(name, 300)
        )
    } else {
        return Ok(());
    })
}

/// Explains a failure to link. Wasmtime stops at the first missing import, so this finds all of them by their names.
pub(super) fn not_linked(component: &Component, error: &wasmtime::Error) -> String {
    let (engine, component_type) = (component.engine(), component.component_type());
    let imports =
        component_type.imports(engine).filter(|(name, it)| !is_provided(name) && needs_host(engine, &it.ty));
    let missing = match imports.map(|(name, _)| name).collect::<Vec<_>>().join(", ") {
        foreign if foreign.is_empty() => format!("{error:#}"),
        foreign => foreign,
    };
    format!(
        "it needs an import that is missing here: {}. A plugin may import Toolcell's own interfaces, and the \
         command-line, {}config, logging and key-value (0.2.0-draft and -draft2) interfaces of WASI 0.2. Compose it \
         with a component that exports the rest.",
        clip(&missing, 500),
        if cfg!(feature = "http") { "HTTP, " } else { "" }
    )
}

fn is_provided(import: &str) -> bool {
    let package = import.split_once('/').map_or(import, |(package, _)| package);
    let Some(version) = import.split('@').nth(1) else { return import == "wasi:logging/logging" };
    let is_stable = version.starts_with("0.2.") && !version.contains('-');
    match package {
        "wasi:cli" | "wasi:clocks" | "wasi:filesystem" | "wasi:io" | "wasi:random" | "wasi:sockets" => {
            is_stable
        }
        "wasi:http" => is_stable && cfg!(feature = "http"),
        "wasi:config" => version.starts_with("0.2."),
        "wasi:keyvalue" => matches!(version, "0.2.0-draft" | "0.2.0-draft2"),
        "wasi:logging" => matches!(version, "0.1.0-draft" | "0.1.0"),
        _ if import.starts_with("toolcell:plugin/databases@") && !cfg!(feature = "databases") => false,
        "toolcell:plugin" => version.starts_with("0.1."),
        _ => false,
    }
}

fn needs_host(engine: &Engine, item: &ComponentItem) -> bool {
    match item {
        ComponentItem::ComponentInstance(it) => it.exports(engine).any(|(_, it)| needs_host(engine, &it.ty)),
        item => !matches!(item, ComponentItem::Type(_)),
    }
}
