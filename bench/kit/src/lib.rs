//! What the benchmarks share.

pub mod mcp;
pub mod measure;
pub mod memory;
pub mod rest;
