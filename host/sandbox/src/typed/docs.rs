//! Reads WIT doc comments from `package-docs` sections: a version byte, and then JSON.

use std::collections::HashMap;

use serde::Deserialize;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};

use super::names::{Export, short_name};
use crate::outline::custom_sections;

/// Of all sections together. What is past it is not read.
const MAX_SIZE: usize = 4 << 20;

/// An interface or a world.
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
    /// By field or case.
    pub items: HashMap<String, String>,
}

/// The short name of an interface, which is empty for a world, and a name in it.
type Path = (String, String);

#[derive(Default)]
pub(super) struct Docs {
    functions: HashMap<Path, String>,
    types: HashMap<Path, TypeDocs>,
    /// Compiled types have no names, so they are told by their members. None where that is not enough.
    by_members: HashMap<String, Option<Path>>,
}

impl Docs {
    /// Docs that cannot be read are no reason to refuse a component.
    pub fn of(component: &Component, wasm: &[u8]) -> Self {
        let (mut docs, mut read) = (Self::default(), 0);
        for section in custom_sections(wasm, "package-docs") {
            read += section.len();
            if let Some(Ok(package)) =
                section.get(1..).filter(|_| read <= MAX_SIZE).map(serde_json::from_slice)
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

    /// An export is listed apart only if an import has its name, so exports come last.
    fn add(&mut self, interface: &str, section: Section) {
        let path = |name| (interface.to_owned(), name);
        for (name, docs) in section.funcs.into_iter().chain(section.func_exports) {
            let (FunctionDocs::Text(docs) | FunctionDocs::WithStability { docs }) = docs;
            self.functions.extend(docs.map(|text| (path(name), text)));
        }
        self.types.extend(section.types.into_iter().map(|(name, docs)| (path(name), docs)));
        let inner = section.interfaces.into_iter().chain(section.interface_exports);
        inner.filter(|(name, _)| name.len() <= 128).for_each(|(name, inner)| self.add(&name, inner));
        // A component does not say which world it is of, so the order is at least a stable one.
        let mut worlds = Vec::from_iter(section.worlds);
        worlds.sort_by(|(a, _), (b, _)| a.cmp(b));
        worlds.into_iter().for_each(|(_, world)| self.add("", world));
    }

    fn match_types(&mut self, component: &Component) {
        let (engine, outside) = (component.engine(), component.component_type());
        for (name, item) in outside.imports(engine).chain(outside.exports(engine)) {
            match item.ty {
                ComponentItem::ComponentInstance(it) => it
                    .exports(engine)
                    .for_each(|(inner, item)| self.match_type(short_name(name), inner, item.ty)),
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
