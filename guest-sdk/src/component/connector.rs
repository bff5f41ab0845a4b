//! Exports `connector`, in a world of its own.

use self::connector_bindings::exports::toolcell::plugin::connector::{ConnectorError, Guest};
use super::{Host, failure, host, output, types};
use crate::{Connector, Context, exact};

#[expect(missing_docs, reason = "generated glue for the component ABI")]
pub mod connector_bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package toolcell:sdk-connector; world serving { export toolcell:plugin/connector@0.1.0; }",
        world: "toolcell:sdk-connector/serving",
        with: {
            "toolcell:plugin/host@0.1.0": crate::component::host,
            "toolcell:plugin/types@0.1.0": crate::component::types,
        },
        pub_export_macro: true,
        default_bindings_module: "::toolcell_sdk::__private::connector_bindings",
    });
}

impl<T: Connector> Guest for T {
    fn describe() -> String {
        <T as Connector>::describe().to_string()
    }

    fn check(context: &host::Context, definition: String) -> Result<(), types::Failure> {
        let check =
            || <T as Connector>::check(&Context::new(Host(context)), serde_json::from_str(&definition)?);
        check().map_err(failure)
    }

    fn perform(
        context: &host::Context,
        definition: String,
        action: String,
        request: String,
    ) -> Result<types::Output, ConnectorError> {
        let context = Context::new(Host(context));
        let perform = || {
            let request =
                if T::EXACT_NUMBERS { exact::parse(&request) } else { serde_json::from_str(&request) };
            <T as Connector>::perform(&context, serde_json::from_str(&definition)?, &action, request?)
        };
        match perform() {
            Ok(value) if T::EXACT_NUMBERS => Ok(output(exact::to_string(&value), context)),
            Ok(value) => Ok(output(value.to_string(), context)),
            Err(error) if error.is_uncertain() => Err(ConnectorError::Uncertain(failure(error))),
            Err(error) => Err(ConnectorError::Refused(failure(error))),
        }
    }
}
