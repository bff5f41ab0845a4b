//! End-to-end tests, through real components, the real command and real clients. Each module is one area.

mod calls;
mod cli;
mod code;
mod database;
mod grants;
mod guard;
mod layout;
mod loading;
mod plugins;
mod proxy;
mod server;
mod support;
mod upstream;
mod workspace;
