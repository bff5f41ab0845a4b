//! Runs a model's JavaScript or TypeScript on QuickJS, for the tool `run_code`.
//!
//! The engine and the globals of `js/` are set up once, before the snapshot from which each script's instance starts.
//! The host enforces every right and limit, so nothing here needs to be hidden from a script.
#![cfg(target_family = "wasm")]

mod calls;
mod engine;
mod event_loop;
mod natives;
mod shorten;
mod snapshot;
mod source;

use serde::{Deserialize, Serialize};

use self::bindings::exports::toolcell::plugin::interpreter::Guest;
use self::bindings::toolcell::plugin::host::Context;
use self::bindings::toolcell::plugin::types::Output;

#[expect(unsafe_code, reason = "generated glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "
            package toolcell:run-code;

            world plugin {
                include toolcell:plugin/run-code@0.1.0;
                export toolcell:plugin/initializer@0.1.0;
            }
        ",
        world: "toolcell:run-code/plugin",
        generate_all,
        // The host undoes whatever `draw-hash-seed` does, so that must not run the constructors.
        disable_run_ctors_once_workaround: true,
    });

    use super::RunCode;
    export!(RunCode with_types_in self);
}

struct RunCode;

#[derive(Deserialize)]
struct Limits {
    calls: u32,
    output: u64,
    memory: u64,
}

/// Why a script failed, in the form that `wit/run-code.wit` describes.
#[derive(Default, Serialize)]
struct Failure {
    message: String,
    line: Option<u32>,
    call: Option<u32>,
    out_of_memory: bool,
}

impl Limits {
    /// The limit for QuickJS's heap. It counts neither the stack and static data, nor gaps and copies.
    fn heap(&self) -> usize {
        (self.memory / 4 * 3).saturating_sub(3 << 20).max(1).try_into().unwrap_or(usize::MAX)
    }
}

impl Failure {
    fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }
}

impl Guest for RunCode {
    fn run(context: &Context, code: String, limits: String) -> Result<Output, String> {
        let outcome = serde_json::from_str(&limits)
            .map_err(Failure::new)
            .and_then(|limits| engine::run(context, &code, &limits));
        outcome.map_err(|failure| serde_json::to_string(&failure).unwrap_or_default())
    }
}
