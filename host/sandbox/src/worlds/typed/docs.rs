//! Reads WIT doc comments from `package-docs` sections: a version byte, and then JSON.

use std::collections::HashMap;

use serde::Deserialize;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::names::{Export, short_name};
use crate::compile::custom_sections;

/// The most bytes that are read of all sections together.
const MAX_SIZE: usize = 4 << 20;

/// The docs of a package, an interface or a world.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    funcs: HashMap<String, FunctionDocs>,
    func_exports: HashMap<String, FunctionDocs>,
    types: HashMap<String, TypeDocs>,
    interfaces: HashMap<String, Section>,
    interface_exports: HashMap<String, Section>,
    worlds: HashMap<String, Section>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FunctionDocs {
    Text(Option<String>),
    WithStability { docs: Option<String> },
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub(super) struct TypeDocs {
    pub docs: Option<String>,
    /// The docs of each field or case, by its name.
    pub items: HashMap<String, String>,
}

/// The short name of an interface, which is empty for a world, and a name in it.
type Path = (String, String);

#[derive(Default)]
pub(super) struct Docs {
    functions: HashMap<Path, String>,
    types: HashMap<Path, TypeDocs>,
    /// Compiled types have no names, so they are recognised by their members' names. `None` where those are ambiguous.
    by_members: HashMap<String, Option<Path>>,
}

impl Docs {
    /// Reads a component's docs. Sections that cannot be read are skipped, and are no reason to refuse it.
    pub fn of(component: &Component, wasm: &[u8]) -> Self {
        let (mut docs, mut read) = (Self::default(), 0);
        for section in custom_sections(wasm, "package-docs") {
            read += section.len();
            if read <= MAX_SIZE
                && let Some(json) = section.get(1..)
                && let Ok(package) = serde_json::from_slice(json)
            {
                docs.add("", package);
            }
        }
        if !docs.types.is_empty() {
            docs.match_types(component);
        }
        docs
    }

    pub fn of_function(&self, export: &Export) -> Option<&str> {
        let interface = export.interface.as_deref().map_or("", short_name);
        self.functions.get(&(interface.to_owned(), export.name.clone())).map(String::as_str)
    }

    pub fn of_type(&self, ty: &Type) -> Option<&TypeDocs> {
        self.types.get(self.by_members.get(&members(ty)?)?.as_ref()?)
    }

    /// Adds a section's docs. An export is listed separately only if an import has its name, so exports are added last.
    fn add(&mut self, interface: &str, section: Section) {
        let path = |name| (interface.to_owned(), name);
        for (name, docs) in section.funcs.into_iter().chain(section.func_exports) {
            let (FunctionDocs::Text(docs) | FunctionDocs::WithStability { docs }) = docs;
            if let Some(text) = docs {
                self.functions.insert(path(name), text);
            }
        }
        self.types.extend(section.types.into_iter().map(|(name, docs)| (path(name), docs)));
        for (name, inner) in section.interfaces.into_iter().chain(section.interface_exports) {
            if name.len() <= 128 {
                self.add(&name, inner);
            }
        }
        // A component does not say which world it implements, so all are read, in a stable order.
        let mut worlds = Vec::from_iter(section.worlds);
        worlds.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (_, world) in worlds {
            self.add("", world);
        }
    }

    fn match_types(&mut self, component: &Component) {
        let (engine, outside) = (component.engine(), component.component_type());
        for (name, item) in outside.imports(engine).chain(outside.exports(engine)) {
            match item.ty {
                ComponentItem::ComponentInstance(interface) => {
                    for (inner, item) in interface.exports(engine) {
                        self.match_type(short_name(name), inner, item.ty);
                    }
                }
                item => self.match_type("", name, item),
            }
        }
    }

    fn match_type(&mut self, interface: &str, name: &str, item: ComponentItem) {
        let path = (interface.to_owned(), name.to_owned());
        let (ComponentItem::Type(ty), Some(docs)) = (item, self.types.get(&path)) else { return };
        let Some(members) = members(&ty) else { return };
        let known = self.by_members.entry(members).or_insert(Some(path));
        known.take_if(|known| self.types.get(known) != Some(docs));
    }
}

fn members(ty: &Type) -> Option<String> {
    let names: Vec<_> = match ty {
        Type::Record(record) => record.fields().map(|field| field.name).collect(),
        Type::Variant(variant) => variant.cases().map(|case| case.name).collect(),
        Type::Enum(cases) => cases.names().collect(),
        Type::Flags(flags) => flags.names().collect(),
        _ => return None,
    };
    Some(names.join(" "))
}
