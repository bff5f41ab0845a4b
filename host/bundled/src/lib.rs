//! The plugins that are part of Toolcell, as bytes.

/// The component of `plugins/stream-guard`.
pub const STREAM_GUARD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stream_guard.wasm"));
