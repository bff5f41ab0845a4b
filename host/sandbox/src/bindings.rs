//! The generated bindings that several worlds share: the interfaces `types` and `host` of `toolcell:plugin`.
//!
//! Bindings that only one world or one grant uses are generated in its own file.

wasmtime::component::bindgen!({
    world: "tool",
    imports: {
        "toolcell:plugin/host.[method]context.call": async | trappable,
        "toolcell:plugin/host.[method]context.wait-any": async | trappable,
        "toolcell:plugin/host.[method]context.has-secret": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub use self::toolcell::plugin::{host, types};
