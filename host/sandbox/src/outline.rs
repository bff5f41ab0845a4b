//! What a component's file says of it, read without compiling.

use wasmparser::{ComponentTypeRef, Parser, Payload};

use crate::refusal;

/// The names on a component's outside.
#[derive(Debug, Default)]
pub struct Outline {
    /// Interfaces and functions, as the file orders them.
    pub imports: Vec<String>,
    /// Likewise.
    pub exports: Vec<String>,
}

impl Outline {
    /// The error says why the bytes are no component.
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        refusal::check_header(wasm)?;
        Self::read(wasm).map_err(|error| refusal::not_compiled(&error))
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
                        let is_type = matches!(import.ty, ComponentTypeRef::Type(_));
                        outline.imports.extend((!is_type).then(|| import.name.name.to_owned()));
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

/// The contents of the custom sections of one name, at any depth.
pub(crate) fn custom_sections<'a>(wasm: &'a [u8], name: &str) -> impl Iterator<Item = &'a [u8]> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).filter_map(move |payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}
