//! Exports `providers` in a world of its own, so that a plugin without providers leaves the interface out.

use self::provider_bindings::exports::toolcell::plugin::providers::Guest;
use super::{Exported, Host, failure, host, types};
use crate::Context;

#[expect(missing_docs, reason = "generated glue for the component ABI")]
pub mod provider_bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package toolcell:sdk; world provider { export toolcell:plugin/providers@0.1.0; }",
        world: "toolcell:sdk/provider",
        with: {
            "toolcell:plugin/host@0.1.0": crate::component::host,
            "toolcell:plugin/types@0.1.0": crate::component::types,
        },
        pub_export_macro: true,
        default_bindings_module: "::toolcell_sdk::__private::provider_bindings",
    });
}

impl<T: Exported> Guest for T {
    fn describe() -> String {
        T::plugin().describe_providers().to_string()
    }

    fn provide(context: &host::Context, name: String, request: String) -> Result<String, types::Failure> {
        T::plugin().run_provider(&Context::new(Host(context)), &name, &request).map_err(failure)
    }
}
