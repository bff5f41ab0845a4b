//! Finds the file and line of a guest's frame, in the DWARF that a debug build has.

use std::collections::HashMap;

use addr2line::Context;
use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};
use wasmtime::FrameInfo;

/// The section without which there are no lines.
pub(super) const LINE_TABLE: &str = ".debug_line";

/// The debug information of a component's first core module that has some.
#[derive(Default)]
pub(crate) struct SourceLines {
    module_name: Option<String>,
    imported_functions: usize,
    /// Where each function's body begins in the code section, by which DWARF counts addresses.
    bodies: Vec<u64>,
    sections: HashMap<String, Vec<u8>>,
}

/// A function on a guest's stack, which may have been inlined.
#[derive(PartialEq)]
pub(crate) struct SourceFrame {
    pub function: String,
    /// `FILE:LINE:COLUMN`.
    pub location: Option<String>,
}

impl SourceFrame {
    /// Returns the frame with the name that its module gives it, if any.
    pub fn named(frame: &FrameInfo) -> Option<Self> {
        Some(Self { function: demangle(frame.func_name()?), location: None })
    }
}

fn demangle(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

impl SourceLines {
    pub fn of(wasm: &[u8]) -> Option<Self> {
        let (mut module, mut code_start) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.ok()? {
                Payload::ImportSection(imports) => {
                    let is_function = |it: &wasmparser::Import| matches!(it.ty, TypeRef::Func(_));
                    module.imported_functions = imports.into_imports().flatten().filter(is_function).count();
                }
                Payload::CodeSectionStart { range, .. } => code_start = range.start,
                Payload::CodeSectionEntry(body) => {
                    module.bodies.push((body.range().start - code_start) as u64)
                }
                Payload::CustomSection(section) if section.name().starts_with(".debug_") => {
                    module.sections.insert(section.name().to_owned(), section.data().to_vec());
                }
                Payload::CustomSection(section) if let KnownCustom::Name(names) = section.as_known() => {
                    if let Some(Ok(Name::Module { name, .. })) = names.into_iter().next() {
                        module.module_name = Some(name.to_owned());
                    }
                }
                Payload::End(_) if module.sections.contains_key(LINE_TABLE) => return Some(module),
                Payload::End(_) => module = Self::default(),
                _ => {}
            }
        }
        None
    }

    /// Returns the functions of the frames, innermost first. A frame that DWARF does not know has only its name.
    pub fn resolve(&self, frames: &[&FrameInfo]) -> Vec<SourceFrame> {
        let section = |id: gimli::SectionId| {
            let bytes = self.sections.get(id.name()).map_or(&[][..], Vec::as_slice);
            gimli::Result::Ok(EndianSlice::new(bytes, LittleEndian))
        };
        let context = Dwarf::load(section).and_then(Context::from_dwarf).ok();
        let of_frame = |frame: &&FrameInfo| {
            let found =
                context.as_ref().zip(self.address(frame)).and_then(|(context, at)| look_up(context, at));
            found.unwrap_or_else(|| Vec::from_iter(SourceFrame::named(frame)))
        };
        frames.iter().flat_map(of_frame).collect()
    }

    fn address(&self, frame: &FrameInfo) -> Option<u64> {
        let index = (frame.func_index() as usize).checked_sub(self.imported_functions)?;
        let body = self.bodies.get(index).filter(|_| frame.module().name() == self.module_name.as_deref())?;
        Some(body + frame.func_offset()? as u64)
    }
}

fn look_up(context: &Context<EndianSlice<LittleEndian>>, address: u64) -> Option<Vec<SourceFrame>> {
    let (mut inlined, mut frames) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
    while let Some(frame) = inlined.next().ok()? {
        let location = frame
            .location
            .and_then(|it| Some(format!("{}:{}:{}", it.file?, it.line?, it.column.unwrap_or(1))));
        frames.push(SourceFrame { function: demangle(&frame.function?.raw_name().ok()?), location });
    }
    (!frames.is_empty()).then_some(frames)
}
