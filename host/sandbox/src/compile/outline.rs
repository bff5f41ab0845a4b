//! What can be read from a component's bytes without compiling them.

use std::fmt::Display;

use toolcell_catalog::Plugin;
use toolcell_catalog::internal::text::{clip, size};
use wasmparser::{ComponentTypeRef, Parser, Payload};

use super::preview1::Command;

/// The size of the largest component that is compiled.
pub const MAX_COMPONENT_SIZE: u64 = 128 << 20;
/// From this size on, as with an interpreter in it, a component takes seconds to compile.
pub const LARGE_COMPONENT: u64 = 4 << 20;

const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";
pub(super) const BUILD: &str = "`cargo build --release --target wasm32-wasip2`";
const TRUNCATED: &str = "it is truncated. If it is not still being written, copy or build it again.";

/// The names that a component imports and exports.
#[derive(Debug, Default)]
pub struct Outline {
    /// The imported interfaces and functions, in the file's order.
    pub imports: Vec<String>,
    /// The exported items, in the file's order.
    pub exports: Vec<String>,
    /// Whether the file is a WASI preview 1 command, which becomes a component when it is compiled.
    pub is_preview_1: bool,
}

impl Outline {
    /// Reads a component's outline. The error says why the bytes are not a component.
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        check_header(wasm)?;
        if is_core_module(wasm) {
            let imports = Command::of(wasm)?.imports.iter().map(|it| it.name.to_owned()).collect();
            return Ok(Self { imports, exports: vec!["_start".to_owned()], is_preview_1: true });
        }
        Self::read(wasm).map_err(|error| not_compiled(&error))
    }

    fn read(wasm: &[u8]) -> wasmparser::Result<Self> {
        let (mut outline, mut depth) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        let import = import?;
                        if !matches!(import.ty, ComponentTypeRef::Type(_)) {
                            outline.imports.push(import.name.name.to_owned());
                        }
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        outline.exports.push(export?.name.name.to_owned());
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

pub(crate) fn is_large(plugin: &Plugin) -> bool {
    plugin.wasm().len() as u64 >= LARGE_COMPONENT
}

/// Whether one of the toolchains for Python or JavaScript says that it made the component.
pub(crate) fn has_interpreter(wasm: &[u8]) -> bool {
    const TOOLCHAINS: [&str; 2] = ["componentize", "component-init"];
    let mut producers =
        custom_sections(wasm, "producers").map(|it| String::from_utf8_lossy(it).to_lowercase());
    producers.any(|text| TOOLCHAINS.iter().any(|name| text.contains(name)))
}

/// Whether the bytes begin as WebAssembly does, or are too few to tell.
pub fn is_wasm(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || MAGIC.starts_with(bytes)
}

pub(super) fn is_core_module(wasm: &[u8]) -> bool {
    wasm.starts_with(CORE_MODULE)
}

/// Refuses bytes whose size or header shows that they are neither a component nor a core module.
pub fn check_header(wasm: &[u8]) -> Result<(), String> {
    Err(if wasm.is_empty() {
        "it is empty. If it is not still being written, copy or build it again.".to_owned()
    } else if wasm.len() as u64 > MAX_COMPONENT_SIZE {
        format!(
            "it is larger than the limit of {}. Build it without debug information.",
            size(MAX_COMPONENT_SIZE)
        )
    } else if !is_wasm(wasm) {
        format!("it is not binary WebAssembly. A plugin is the .wasm file that {BUILD} makes.")
    } else if wasm.len() < CORE_MODULE.len() {
        TRUNCATED.to_owned()
    } else {
        return Ok(());
    })
}

/// Explains an error of the parser or the compiler.
pub(crate) fn not_compiled(error: &impl Display) -> String {
    let why = format!("{error:#}");
    if why.contains("unexpected end") || why.contains("out of bounds (bound") {
        return TRUNCATED.to_owned();
    }
    format!("it is not a valid component, or not one that fits the sandbox: {}", clip(&why, 500))
}

/// Returns the contents of the custom sections with this name, at any depth.
pub(crate) fn custom_sections<'a>(wasm: &'a [u8], name: &str) -> impl Iterator<Item = &'a [u8]> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).filter_map(move |payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}
