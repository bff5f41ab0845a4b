//! Turns a WASI preview 1 command into a component, so that it runs under the same grants and limits as any other.
//!
//! Wasmtime's adapter keeps its state in pages that it adds to the program's memory. Go, and C with an older libc, take
//! those pages for their heap. The adapter also reports every exit code as 0 or 1. So the module is first rewritten: the
//! adapter gets a memory of its own, and each import a [wrapper](wrappers) that copies between the two.

mod signatures;
mod wrappers;

use std::convert::Infallible;

use toolcell_catalog::internal::text::clip;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, EntityType, ExportKind, ExportSection, FunctionSection, ImportSection, MemorySection,
    MemoryType, Module, SectionId, TypeSection, ValType,
};
use wasmparser::{ExternalKind, KnownCustom, Parser, Payload, TypeRef};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use self::signatures::{Kind, Signature};
use self::wrappers::Wrappers;
use super::outline::{BUILD, not_compiled};

const START: &str = "_start";
const EXIT: (&str, &str) = ("wasi:cli/exit@0.2.12", "exit-with-code");
const EXIT_WIT: &str = "package toolcell:command;
    world command { import wasi:cli/exit@0.2.12; }
    package wasi:cli@0.2.12 { interface exit { exit: func(status: result); exit-with-code: func(status-code: u8); } }";

/// A core module that exports `_start`, and imports only functions of preview 1.
#[derive(Default)]
pub(super) struct Command {
    /// The imported functions, in the module's order. One may be there twice.
    pub imports: Vec<&'static Signature>,
    start: u32,
    /// The index of the exported memory.
    memory: u32,
    memories: u32,
    types: u32,
    functions: u32,
}

/// Rewrites a command. Its functions become: the new imports, a wrapper for each old import, its own, and one helper.
struct Rewriter<'a> {
    command: &'a Command,
    wrappers: Wrappers,
}

impl Command {
    /// Reads a core module's imports and exports. The error says why it is no command.
    pub fn of(module: &[u8]) -> Result<Self, String> {
        let (mut command, mut start, mut foreign) = (Self::default(), None, None);
        let mut read = || {
            for payload in Parser::new(0).parse_all(module) {
                match payload? {
                    Payload::TypeSection(types) => command.types = types.count(),
                    Payload::FunctionSection(functions) => command.functions = functions.count(),
                    Payload::MemorySection(memories) => command.memories = memories.count(),
                    Payload::ImportSection(imports) => {
                        for import in imports.into_imports() {
                            let import = import?;
                            let is_wasi = import.module == PREVIEW_1 && matches!(import.ty, TypeRef::Func(_));
                            match signatures::find(import.name).filter(|_| is_wasi) {
                                Some(signature) => command.imports.push(signature),
                                None => foreign = foreign.or(Some((import.module, import.name))),
                            }
                        }
                    }
                    Payload::ExportSection(exports) => {
                        for export in exports {
                            match export.map(|it| (it.name, it.kind, it.index))? {
                                (START, ExternalKind::Func, index) => start = Some(index),
                                ("memory", ExternalKind::Memory, index) => command.memory = index,
                                _ => {}
                            }
                        }
                    }
                    _ => {}
                }
            }
            wasmparser::Result::<()>::Ok(())
        };
        read().map_err(|error| not_compiled(&error))?;
        match (start, foreign) {
            (None, _) => Err(format!(
                "it is a core module, not a component, and it is no WASI program, since it lacks `{START}`. Build it \
                 with {BUILD}."
            )),
            (_, Some((module, name))) => Err(format!(
                "it is a core module that imports '{}' from '{}', which WASI preview 1 lacks. Build the program for \
                 wasip1 without threads, or a plugin with {BUILD}.",
                clip(name, 100),
                clip(module, 100)
            )),
            (Some(start), None) => Ok(Self { start, ..command }),
        }
    }
}

/// Returns the component that runs a preview 1 command. The result is validated when it is compiled.
pub(super) fn adapt(module: &[u8]) -> Result<Vec<u8>, String> {
    let command = Command::of(module)?;
    let mut rewriter = Rewriter { command: &command, wrappers: Wrappers::new(&command) };
    let mut rewritten = Module::new();
    rewriter
        .parse_core_module(&mut rewritten, Parser::new(0), module)
        .map_err(|error| not_compiled(&error))?;
    let mut rewritten = rewritten.finish();
    let mut wit = wit_parser::Resolve::default();
    wit.push_str("command.wit", EXIT_WIT)
        .and_then(|package| wit.select_world(&[package], None))
        .and_then(|world| embed_component_metadata(&mut rewritten, &wit, world, StringEncoding::UTF8))
        .and_then(|()| ComponentEncoder::default().module(&rewritten)?.adapter(PREVIEW_1, ADAPTER)?.encode())
        .map_err(|error| not_compiled(&error))
}

impl Rewriter<'_> {
    /// The index of the type that is added for a signature of the table.
    fn type_of(&self, signature: &Signature) -> u32 {
        self.command.types.saturating_add(signatures::position(signature))
    }

    fn add_memory(memories: &mut MemorySection) {
        let (memory64, shared) = (false, false);
        memories.memory(MemoryType { minimum: 1, maximum: None, memory64, shared, page_size_log2: None });
    }
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index.saturating_add(self.wrappers.imports.len() as u32))
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: wasmparser::TypeSectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_type_section(self, types, section)?;
        for signature in signatures::ALL {
            let errno = (signature.kind != Kind::Exit).then_some(ValType::I32);
            types.ty().function(signature.value_types(), errno);
        }
        types.ty().function([ValType::I32], [ValType::I32]);
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        _: wasmparser::ImportSectionReader<'_>,
    ) -> Result<(), Error> {
        for signature in &self.wrappers.imports {
            let (module, name) =
                if signature.kind == Kind::Exit { EXIT } else { (PREVIEW_1, signature.name) };
            imports.import(module, name, EntityType::Function(self.type_of(signature)));
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: wasmparser::FunctionSectionReader<'_>,
    ) -> Result<(), Error> {
        for signature in &self.command.imports {
            functions.function(self.type_of(signature));
        }
        utils::parse_function_section(self, functions, section)?;
        functions.function(self.command.types.saturating_add(signatures::ALL.len() as u32));
        Ok(())
    }

    fn parse_memory_section(
        &mut self,
        memories: &mut MemorySection,
        section: wasmparser::MemorySectionReader<'_>,
    ) -> Result<(), Error> {
        utils::parse_memory_section(self, memories, section)?;
        Self::add_memory(memories);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Result<(), Error> {
        let lacks_memory = matches!(after, Some(SectionId::Function | SectionId::Table))
            && matches!(before, Some(SectionId::Tag | SectionId::Global | SectionId::Export));
        if lacks_memory {
            let mut memories = MemorySection::new();
            Self::add_memory(&mut memories);
            module.section(&memories);
        }
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        _: wasmparser::ExportSectionReader<'_>,
    ) -> Result<(), Error> {
        exports.export(START, ExportKind::Func, self.function_index(self.command.start)?);
        exports.export("memory", ExportKind::Memory, self.command.memories);
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: wasmparser::CodeSectionReader<'_>,
    ) -> Result<(), Error> {
        for signature in &self.command.imports {
            code.function(&self.wrappers.wrapper(signature));
        }
        utils::parse_code_section(self, code, section)?;
        code.function(&self.wrappers.reserve());
        Ok(())
    }

    /// Keeps only the names. Debug information would point at the old code, and a component's type at the old exports.
    fn parse_custom_section(
        &mut self,
        module: &mut Module,
        section: wasmparser::CustomSectionReader<'_>,
    ) -> Result<(), Error> {
        if let KnownCustom::Name(names) = section.as_known()
            && let Ok(names) = self.custom_name_section(names)
        {
            module.section(&names);
        }
        Ok(())
    }
}
