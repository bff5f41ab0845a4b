//! Write tools for Toolcell as plain Rust functions.
//!
//! A doc comment is the tool's description, and the types are its schemas.
//!
//! ```
//! use toolcell_sdk::{Context, Error, Result, plugin};
//!
//! #[plugin]
//! mod maths {
//!     /// Divides one number by another.
//!     #[tool(read_only)]
//!     fn divide(
//!         context: &Context,
//!         dividend: f64,
//!         /// Anything but zero.
//!         divisor: f64,
//!     ) -> Result<f64> {
//!         context.info(format!("dividing for {}", context.tenant()));
//!         if divisor == 0.0 {
//!             return Err(Error::new("cannot divide by zero").field("/divisor", "must not be 0"));
//!         }
//!         Ok(dividend / divisor)
//!     }
//! }
//!
//! # fn main() {
//! // In a native test, a tool is an ordinary function.
//! let context = Context::for_test().with_tenant("acme");
//! assert_eq!(maths::divide(&context, 1.0, 4.0).unwrap(), 0.25);
//! assert_eq!(context.logs()[0].message, "dividing for acme");
//! # }
//! ```
//!
//! A tool reaches the web through [`http`], queries a [`database`], and keeps what must last in a [`Store`].
//!
//! Make the crate a `cdylib`, and build it with `cargo build --release --target wasm32-wasip2`.

mod calls;
#[cfg(target_family = "wasm")]
mod component;
mod connector;
mod context;
pub mod database;
mod error;
pub mod exact;
pub mod http;
mod operation;
mod provider;
mod store;
#[cfg(not(target_family = "wasm"))]
mod testing;

pub use calls::Calls;
pub use connector::Connector;
pub use context::{Attachment, Context, Level};
pub use error::{Error, FieldError, Result};
pub use operation::Plugin;
pub use schemars::{self, JsonSchema};
pub use serde;
pub use serde_json::{self, Value, json};
pub use store::Store;
#[cfg(not(target_family = "wasm"))]
pub use testing::{LogLine, Progress};
/// Marks the plugin's initialiser: a function without parameters that returns nothing or [`Result<()>`]. A crate has
/// at most one.
///
/// The host runs it once, when it compiles the plugin, and every instance of every tenant starts from the memory that
/// it left. Even an empty one makes instances start sooner, since their heap is then set up.
///
/// ```
/// use std::sync::LazyLock;
///
/// static SQUARES: LazyLock<Vec<u64>> = LazyLock::new(|| (0..100_000).map(|n| n * n).collect());
///
/// #[toolcell_sdk::init]
/// fn prepare() {
///     LazyLock::force(&SQUARES);
/// }
/// # fn main() { assert_eq!(SQUARES[3], 9) }
/// ```
///
/// It has no tenant and no grants. The plugin is refused if it prints, or uses the clock, random numbers, variables,
/// files or the network. It may fill a `HashMap`, and each instance still gets its own seed for later ones. Native
/// tests do not run it.
pub use toolcell_sdk_macros::init;
/// Turns a module into a plugin. A crate has one.
///
/// Each function marked `#[tool]` becomes an operation:
///
/// - Its doc comment is the description, and a parameter's doc comment describes that parameter.
/// - A parameter's type implements `Deserialize` and [`JsonSchema`], or is `&str` or `&[T]`. An `Option`
///   may be left out. `#[serde(..)]` and `#[schemars(..)]` work on a parameter as they do on a field.
/// - One parameter may be `&`[`Context`]. It is no part of the schema.
/// - It returns `T` or [`Result<T>`], where `T` implements `Serialize` and [`JsonSchema`].
/// - `#[tool(read_only)]`, `destructive` and `idempotent` tell clients about its effects, and
///   `name = "..."` names the operation differently from the function.
/// - `#[tool(attaches)]` says that a result may come with an image or a sound, so that every client gets it.
/// - `#[tool(exclusive)]` makes the tool run alone: no other call of the plugin runs in the same scope meanwhile.
///
/// Each function marked `#[provider]` becomes a source of text for a model's prompt:
///
/// - It takes parameters as a tool does, and returns `String` or [`Result<String>`].
/// - `#[provider(global)]` belongs in every prompt. The others are read on request.
/// - `uri = "note://{title}"` and `media_type = "..."` describe it as an MCP resource. Each `{part}` fills
///   the text parameter of that name. With `binary`, the text is bytes in base64. `name = "..."` renames it.
///
/// `#[plugin(calls = ["crm__lookup"])]` says what the plugin would like to be granted, as do `hosts`,
/// `dirs`, `databases`, `env`, `secrets` and a bare `keyvalue`. Only the operator grants.
///
/// The module sees everything that its parent sees, and gains a static [`Plugin`] named `PLUGIN`.
pub use toolcell_sdk_macros::plugin;

/// What the macro's code refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_family = "wasm")]
    pub use crate::component::initializer::{Initializer, initializer_bindings};
    #[cfg(target_family = "wasm")]
    pub use crate::component::{
        Exported, bindings, connector::connector_bindings, providers::provider_bindings,
    };
    pub use crate::operation::{
        Operation, Parameter, Returned, check_parameter, parameter_schema, parse, reply, result_schema,
    };
    pub use crate::provider::{Provider, provided};
}
