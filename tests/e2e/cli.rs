//! The `toolcell` command.

mod authoring;
mod managing;
mod output;
mod pinning;
mod policies;
mod replay;
mod trace;
