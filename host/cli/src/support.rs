//! What several commands share: input and output, files, paths, the log and signals.

pub mod disk;
pub mod errors;
pub mod input;
pub mod logging;
pub mod output;
pub mod paths;
pub mod questions;
pub mod signals;
