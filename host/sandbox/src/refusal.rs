//! Says why some bytes are no plugin, and what to do about it.

use std::fmt::Display;

use toolcell_catalog::internal::text::{clip, size};
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex};

use crate::MAX_COMPONENT_SIZE;
use crate::instance::Exports;

const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";
const OPERATIONS: &str = "toolcell:plugin/operations@0.1.0";
const PROVIDERS: &str = "toolcell:plugin/providers@0.1.0";
const CONNECTOR: &str = "toolcell:plugin/connector@0.1.0";
const DETECTION: &str = "toolcell:plugin/detection@0.1.0";
const RUNNER: &str = "toolcell:plugin/runner@0.1.0";
const BUILD: &str = "`cargo build --release --target wasm32-wasip2`";
const TRUNCATED: &str = "it is truncated. If it is not still being written, copy or build it again.";

/// What can be told without compiling.
pub(crate) fn check_header(wasm: &[u8]) -> Result<(), String> {
    Err(if wasm.is_empty() {
        "it is empty. If it is not still being written, copy or build it again.".to_owned()
    } else if wasm.len() as u64 > MAX_COMPONENT_SIZE {
        format!(
            "it is larger than the limit of {}. Build it without debug information.",
            size(MAX_COMPONENT_SIZE)
        )
    } else if !wasm.starts_with(MAGIC) && !MAGIC.starts_with(wasm) {
        format!("it is not binary WebAssembly. A plugin is the .wasm file that {BUILD} makes.")
    } else if wasm.len() < CORE_MODULE.len() {
        TRUNCATED.to_owned()
    } else if wasm.starts_with(CORE_MODULE) {
        format!("it is a core module, not a component. Build it with {BUILD}.")
    } else {
        return Ok(());
    })
}

pub(crate) fn not_compiled(error: &impl Display) -> String {
    let why = format!("{error:#}");
    if why.contains("unexpected end") || why.contains("out of bounds (bound") {
        return TRUNCATED.to_owned();
    }
    format!("it is not a valid component, or not one that fits the sandbox: {}", clip(&why, 500))
}

/// None if the component lacks the interface.
fn find_exports(component: &Component, interface: &str, run: &str) -> Option<Result<Exports, String>> {
    let interface = component.get_export_index(None, interface)?;
    let find = |name| match component.get_export(Some(&interface), name) {
        Some((ComponentItem::ComponentFunc(_), index)) => Ok(index),
        _ => Err(wrong_exports(&wasmtime::format_err!("there is no function `{name}`"))),
    };
    Some(find("describe").and_then(|describe| Ok(Exports { describe, run: find(run)? })))
}

pub(crate) fn check_providers(component: &Component) -> Option<Result<Exports, String>> {
    find_exports(component, PROVIDERS, "provide")
}

/// Its `describe` and `perform`, and its `check`.
pub(crate) fn check_connector(
    component: &Component,
) -> Option<Result<(Exports, ComponentExportIndex), String>> {
    let (perform, check) =
        (find_exports(component, CONNECTOR, "perform")?, find_exports(component, CONNECTOR, "check")?);
    Some(perform.and_then(|perform| Ok((perform, check?.run))))
}

/// What a component's exports make it.
pub(crate) enum Exported {
    Operations(Exports),
    Detection,
    Runner,
    ConnectorAlone,
    Functions,
}

pub(crate) fn check_world(component: &Component) -> Result<Exported, String> {
    if let Some(operations) = find_exports(component, OPERATIONS, "invoke") {
        return operations.map(Exported::Operations);
    }
    if component.get_export_index(None, DETECTION).is_some() {
        return Ok(Exported::Detection);
    }
    if component.get_export_index(None, RUNNER).is_some() {
        return Ok(Exported::Runner);
    }
    if component.get_export_index(None, CONNECTOR).is_some() {
        return Ok(Exported::ConnectorAlone);
    }
    let component_type = component.component_type();
    let exports: Vec<_> = component_type.exports(component.engine()).collect();
    let is_type = |item: &ComponentItem| matches!(item, ComponentItem::Type(_) | ComponentItem::Component(_));
    let is_ours = |name: &&str| name.starts_with("toolcell:plugin/");
    Err(if exports.is_empty() {
        "it exports nothing, so it is truncated or no plugin. Copy or build it again.".to_owned()
    } else if exports.iter().all(|(_, export)| is_type(&export.ty)) {
        "it is a WIT package, which has types but no code. Use a component that implements it.".to_owned()
    } else if let Some(name) = exports.iter().map(|(name, _)| *name).find(is_ours) {
        format!(
            "it is of the wrong world: it exports {}, but not {OPERATIONS}. \
             Build it for the world `tool`, as toolcell-sdk does, or for `detector` or `code-exec`.",
            clip(name, 300)
        )
    } else {
        return Ok(Exported::Functions);
    })
}

/// Wasmtime stops at the first import that it lacks, so they are all named here where their names tell.
pub(crate) fn not_linked(component: &Component, error: &wasmtime::Error) -> String {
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
    let Some((package, version)) = import.split('/').next().zip(import.split('@').nth(1)) else {
        return import == "wasi:logging/logging";
    };
    let is_stable = version.starts_with("0.2.") && !version.contains('-');
    match package {
        "wasi:cli" | "wasi:clocks" | "wasi:filesystem" | "wasi:io" | "wasi:random" | "wasi:sockets" => {
            is_stable
        }
        "wasi:http" => is_stable && cfg!(feature = "http"),
        "wasi:config" => version.starts_with("0.2."),
        "wasi:keyvalue" => matches!(version, "0.2.0-draft" | "0.2.0-draft2"),
        "wasi:logging" => matches!(version, "0.1.0-draft" | "0.1.0"),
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

pub(crate) fn wrong_exports(error: &wasmtime::Error) -> String {
    let why = format!("{error:#}");
    format!("its exports do not match toolcell:plugin@0.1.0: {}. Build it against that WIT.", clip(&why, 500))
}
