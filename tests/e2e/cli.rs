//! The `toolcell` command.

mod authoring;
mod managing;
mod output;
