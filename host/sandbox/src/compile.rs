//! Wasmtime's engine, the compiler and its caches, snapshots, and what a component's bytes and descriptions say about it.

mod cache_folder;
mod code_cache;
mod compiler;
pub(crate) mod descriptor;
mod engine;
mod function_cache;
mod outline;
mod preview1;
mod snapshot;
mod source_lines;

pub(crate) use self::code_cache::CodeCache;
pub use self::compiler::Compiler;
pub(crate) use self::compiler::{CompileError, NativeCode, with_progress};
pub use self::descriptor::Requests;
pub(crate) use self::engine::{
    EngineKind, MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES, new_engine, new_resident_engine,
    new_script_engine,
};
pub use self::outline::{LARGE_COMPONENT, MAX_COMPONENT_SIZE, Outline, check_header, is_wasm};
pub(crate) use self::outline::{custom_sections, has_interpreter, is_large, not_compiled};
pub(crate) use self::snapshot::is_initializer;
pub(crate) use self::source_lines::{SourceFrame, SourceLines};
