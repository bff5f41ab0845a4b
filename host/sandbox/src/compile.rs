//! Wasmtime's engine, the compiler and its cache, and what a component's bytes and descriptions say about it.

mod code_cache;
mod compiler;
pub(crate) mod descriptor;
mod engine;
mod outline;
mod ticker;

pub(crate) use self::code_cache::CodeCache;
pub use self::compiler::Compiler;
pub(crate) use self::compiler::{CompileError, with_progress};
pub use self::descriptor::Requests;
pub(crate) use self::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES, new_engine};
pub use self::outline::{LARGE_COMPONENT, MAX_COMPONENT_SIZE, Outline};
pub(crate) use self::outline::{check_header, custom_sections, is_large, not_compiled};
pub(crate) use self::ticker::Ticker;
