//! The plugins that are part of Toolcell, as bytes.

/// The component of `plugins/stream-guard`.
pub const STREAM_GUARD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stream_guard.wasm"));

/// The component of `plugins/code-exec`.
pub const CODE_EXEC: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/code_exec.wasm"));
