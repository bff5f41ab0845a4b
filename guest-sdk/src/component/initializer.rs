//! Exports `initializer`, in a world of its own.

use std::hash::RandomState;
use std::hint::black_box;
use std::panic;

use self::initializer_bindings::exports::toolcell::plugin::initializer::Guest;
use self::initializer_bindings::wasi::logging::logging::{Level, log};
use crate::Result;

/// The free heap that instances start with. Growing a memory costs two system calls, and a small call then needs none.
const SPARE_HEAP: usize = 256 << 10;

#[expect(missing_docs, reason = "generated glue for the component ABI")]
pub mod initializer_bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package toolcell:sdk-initializer;

            package wasi:logging@0.1.0-draft {
                interface logging {
                    enum level { trace, debug, info, warn, error, critical }
                    log: func(level: level, context: string, message: string);
                }
            }

            world initializing {
                import wasi:logging/logging@0.1.0-draft;
                export toolcell:plugin/initializer@0.1.0;
            }
        ",
        world: "toolcell:sdk-initializer/initializing",
        generate_all,
        // The host undoes whatever `draw-hash-seed` does, so that must not run the constructors.
        disable_run_ctors_once_workaround: true,
        pub_export_macro: true,
        default_bindings_module: "::toolcell_sdk::__private::initializer_bindings",
    });
}

/// Implemented by the type that `#[init]` exports.
pub trait Initializer {
    /// Calls the author's function.
    fn run() -> Result<()>;
}

impl<T: Initializer> Guest for T {
    fn initialize() -> Result<(), String> {
        wit_bindgen::rt::run_ctors_once();
        // An initialiser has no standard error, where the usual hook would print.
        panic::set_hook(Box::new(|panic| log(Level::Critical, "", &format!("it {panic}"))));
        let outcome = T::run();
        drop(panic::take_hook());
        drop(black_box(Vec::<u8>::with_capacity(SPARE_HEAP)));
        outcome.map_err(|error| error.to_string())
    }

    fn draw_hash_seed() {
        black_box(RandomState::new());
    }
}
